"""What became of each site in a run, what needs attention, and the tables that say so."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Self

import pandas as pd

from spancast.arrays import HOUR
from spancast.errors import InputError, Interface
from spancast.evaluation.recent_scores import RECENT_DAYS
from spancast.notes import Note, collected, distinct
from spancast.operation.health import Health
from spancast.operation.status import Overload, Status
from spancast.wording import listed

LEFT = "left as it was"
"""The action of a site that could not be issued at `--issued`. Its files stay."""
MOST_NAMED = 5
"""So many sites are named in one sentence, and the rest are counted."""
SCORES = ("coverage", "promised", "skill", "missing", "flagged")
WARNING_CHANCE = 0.1
"""From this chance of passing a threshold on some day, a site needs attention."""

# How much of each trouble is worth a look. A site ranks by its worst, as a multiple of these.
_UNDER_COVERAGE, _OVER_COVERAGE = 0.06, 0.08
_BAD_READINGS_SHARE, _BEHIND_HOURS, _NEGATIVE_SKILL = 0.05, 3, 0.1
_OVERLOAD_WEIGHT = 1e6
"""A likely overload ranks above every other trouble but a failure."""


@dataclass(frozen=True)
class Outcome(Status):
    """A site's status after a run. If it failed, its one note is the cause."""

    name: str
    action: str
    """fitted, refitted, updated, backtested, totalled, failed, or left as it was."""
    is_group: bool = False

    @classmethod
    def of(cls, name: str, action: str, status: Status) -> Self:
        return cls(name, action, status.is_total, **vars(status))

    @classmethod
    def of_failure(cls, name: str, fault: Exception) -> Self:
        """The outcome of a site whose run raised `fault`.

        A slip in `--issued` is no fault of the site's, so it is then left as it was, with its
        forecast.
        """
        is_slip = isinstance(fault, InputError) and "--issued " in fault.message
        return cls(name, LEFT if is_slip else "failed", notes=(Note.of_failure(fault),))

    @property
    def failed(self) -> bool:
        return self.action in ("failed", LEFT)


Row = tuple[Outcome, list[Note]]
"""A site or a total, and what is worth a look about it, the worst first."""


def attempt(name: str, work: Callable[[], Outcome], on_fault: Callable[..., Outcome]) -> Outcome:
    """The work's outcome with the notes that it told, or else `on_fault(name, exception)`."""
    try:
        with collected() as notes:
            outcome = work()
    except Exception as fault:
        return on_fault(name, fault)
    return replace(outcome, notes=tuple(distinct(outcome.notes, notes)))


def with_groups(sites: Mapping[str, Outcome], groups: Mapping[str, Outcome]) -> list[Outcome]:
    """The sites' outcomes, and then the groups'. A group's meter is listed only if it failed."""
    outcomes = [one for name, one in sites.items() if name not in groups]
    for name, total in groups.items():
        outcomes.append(replace(total, is_group=True))
        if (meter := sites.get(name)) and meter.failed and not total.failed:
            outcomes.append(replace(meter, name=f"{name} (meter)", is_group=True))
    return outcomes


def digest(notes: Mapping[str, Iterable[Note]]) -> list[Note]:
    """Many sites' notes, each led by its site's name. Past five sites, a code is only counted."""
    by_code: dict[str, dict[str, list[Note]]] = {}
    for name, own in notes.items():
        for note in own:
            by_code.setdefault(note.code, {}).setdefault(name, []).append(note)
    found = []
    for code, sites in by_code.items():
        names = list(sites)
        found += [note.about(name) for name in names[:MOST_NAMED] for note in sites[name]]
        if rest := names[MOST_NAMED:]:
            found.append(
                Note(code, f"The same kind of note ({code}) is on {listed(rest, MOST_NAMED)}.")
            )
    return found


def latest_moment(outcomes: Iterable[Status]) -> int:
    """The fleet's present: the time of its newest forecast."""
    return max((one.moment for one in outcomes if one.moment is not None), default=0)


def at_present(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The outcomes as of the fleet's present, by which a late site's first days may be over."""
    present = latest_moment(outcomes)
    return [one.as_of(present) for one in outcomes]


def lateness(site: Status, present: int) -> dict[Note, float]:
    """A note if the site's readings are 3 hours or more behind the fleet's `present`; else nothing.

    It comes with its weight for ranking, which is the lateness in multiples of 3 hours.
    """
    due = site.moment if site.due is None else site.due
    if due is None or (hours := (present - due) / HOUR) < _BEHIND_HOURS:
        return {}
    late = f"{hours:,.0f} h" if hours < 72 else f"{hours / 24:,.0f} days"
    sentence = f"It is {late} behind with its readings."
    return {Note("readings-behind", sentence): hours / _BEHIND_HOURS}


def _weighed(site: Outcome, present: int) -> dict[Note, float]:
    """The notes that are worth a look about a site, the worst first, each with its weight.

    A weight is the trouble as a multiple of the least that is worth a look, so it is at least 1.
    `present` is the time of the fleet's newest forecast.
    """
    troubles: dict[tuple[str, str], float] = {}
    if (health := site.health) and health.is_judged:
        # Chance moves the scores of a short record further, by the root of its length.
        certainty = min(health.days / RECENT_DAYS, 1) ** 0.5
        if health.coverage is not None:
            excess = certainty * (health.coverage - health.promised)
            troubles["band-too-narrow", "Its band has been too narrow."] = -excess / _UNDER_COVERAGE
            troubles["band-too-wide", "Its band has been too wide."] = excess / _OVER_COVERAGE
        if health.skill is not None:
            worse = "skill-negative", "It has been worse than the baseline."
            troubles[worse] = -certainty * health.skill / _NEGATIVE_SKILL
    for what in ("missing", "flagged") if health else ():
        share = getattr(health, what) or 0
        sentence = f"{share:.0%} of the last week's readings are {what}."
        troubles[f"many-readings-{what}", sentence] = share / _BAD_READINGS_SHARE
    for one in site.overloads:
        way = "pass" if one.side == "high" else "fall below"
        sentence = (
            f"It may {way} {one.threshold:g} on {one.day}, with a chance of {one.chance:.0%}."
        )
        troubles["overload", sentence] = (
            (one.chance >= WARNING_CHANCE) * one.chance * _OVERLOAD_WEIGHT
        )
    found = {Note(*words): weight for words, weight in troubles.items() if weight >= 1}
    own = dict.fromkeys(site.notes, float("inf") if site.failed else 1)
    weights = own | lateness(site, present) | found
    return dict(sorted(weights.items(), key=lambda pair: -pair[1]))


def concerns_of(site: Outcome, present: int) -> list[Note]:
    """What is worth a look, the worst first."""
    return list(_weighed(site, present))


def ranked(outcomes: Sequence[Outcome]) -> tuple[list[Row], list[Row]]:
    """The sites and the groups, each with the worst first."""
    present = latest_moment(outcomes)
    weighed = [(one, _weighed(one, present)) for one in outcomes]
    weighed.sort(key=lambda pair: -max(pair[1].values(), default=0))
    rows = [(one, list(own)) for one, own in weighed]
    return [row for row in rows if not row[0].is_group], [row for row in rows if row[0].is_group]


def summary_frame(rows: Iterable[Row]) -> pd.DataFrame:
    """The table of `summary.csv`: each site's state, coverage, skill and data health."""
    table = []
    for outcome, concerns in rows:
        health = outcome.health or Health(float("nan"))
        scores = {name: getattr(health, name) for name in ("promised", *SCORES, "read_until")}
        notes = "; ".join(note.spelled(Interface.FLEET) for note in concerns)
        state = {"name": outcome.name, "status": "failed" if outcome.failed else "ok"}
        last = {"notes": notes, "baseline": health.baseline}
        table.append(state | {"issued": outcome.issued} | scores | last)
    return pd.DataFrame(table).astype(dict.fromkeys(SCORES, float)).round(4)


def overloads_frame(overloads: Mapping[str, Iterable[Overload]]) -> pd.DataFrame:
    """The table of `overloads.csv`, from each site's overloads: the highest chance first."""
    rows = [{"site": name, **asdict(one)} for name, own in overloads.items() for one in own]
    table = pd.DataFrame(rows, columns=["site", *(one.name for one in fields(Overload))])
    order = {"chance": False, "day": True, "site": True}
    return table.sort_values(list(order), ascending=list(order.values()), ignore_index=True)
