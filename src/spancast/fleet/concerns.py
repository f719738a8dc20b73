"""What is worth a look about each site and total, and which is the worst."""

from spancast.arrays import HOUR
from spancast.errors import Interface
from spancast.fleet.outcome import Outcome
from spancast.operation.health import SCORED_DAYS

Row = tuple[Outcome, list[str]]
"""A site or a total, and what is worth a look."""

# How much of each trouble is worth a look. A site ranks by its worst, as a multiple of these.
_UNDER_COVERAGE, _OVER_COVERAGE, _BAD_READINGS, _BEHIND_HOURS, _NO_SKILL = 0.06, 0.08, 0.05, 3, 0.1
_FEWEST_DAYS = 7


def latest_moment(outcomes: list[Outcome]) -> int:
    """The fleet's present: the time of its newest forecast."""
    return max((one.moment for one in outcomes if one.moment is not None), default=0)


def _weighed(site: Outcome, present: int) -> dict[str, float]:
    """What is wrong with a site. A weight of one or more is worth a look."""
    health, found = site.health, {}
    if (due := site.moment if site.due is None else site.due) is not None:
        hours = (present - due) / HOUR
        late = f"{hours:,.0f} h" if hours < 72 else f"{hours / 24:,.0f} days"
        found[f"{late} behind with its readings"] = hours / _BEHIND_HOURS
    if health and health.days >= _FEWEST_DAYS:
        # Chance moves the scores of a short record further, by the root of its length.
        trust = min(health.days / SCORED_DAYS, 1) ** 0.5
        if health.coverage is not None:
            excess = trust * (health.coverage - health.promised)
            found["band too narrow"] = -excess / _UNDER_COVERAGE
            found["band too wide"] = excess / _OVER_COVERAGE
        if health.skill is not None:
            found["worse than the baseline"] = -trust * health.skill / _NO_SKILL
    if health:
        found["readings missing"] = (health.missing or 0) / _BAD_READINGS
        found["readings flagged"] = (health.flagged or 0) / _BAD_READINGS
    notes = (note.spelled(Interface.FLEET) for note in site.notes)
    return dict.fromkeys(notes, float("inf") if site.failed else 1) | found


def concerns_of(site: Outcome, present: int) -> list[str]:
    """What is worth a look, the worst first."""
    return _worth_a_look(_weighed(site, present))


def _worth_a_look(weights: dict[str, float]) -> list[str]:
    return sorted((text for text in weights if weights[text] >= 1), key=lambda text: -weights[text])


def ranked(sites: list[Outcome], groups: list[Outcome]) -> tuple[list[Row], list[Row]]:
    """The sites and the totals, each worst first."""
    present = latest_moment(sites + groups)

    def rows(outcomes: list[Outcome]) -> list[Row]:
        weighed = [(one, _weighed(one, present)) for one in outcomes]
        weighed.sort(key=lambda pair: -max(pair[1].values(), default=0))
        return [(one, _worth_a_look(weights)) for one, weights in weighed]

    return rows(sites), rows(groups)


def named(rows: list[Row], most: int = 5) -> str:
    more = f" and {len(rows) - most:,} more" if len(rows) > most else ""
    return ", ".join(one.name for one, _ in rows[:most]) + more
