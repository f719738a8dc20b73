"""The fleet's page: when it was made, what needs attention, and the way to each site."""

import time
from collections.abc import Callable
from datetime import datetime
from urllib.parse import quote

from spancast.arrays import DAY, HOUR
from spancast.fleet.concerns import Row, latest_moment, named
from spancast.fleet.outcome import LEFT, Outcome
from spancast.notes import without_paths
from spancast.operation.health import CHECKED_DAYS, SCORED_DAYS
from spancast.report.page import Link, Page, Section, Table, weather_credits
from spancast.report.wording import UNKNOWN, percent

SCORES = ("coverage", "promised", "skill", "missing", "flagged")
_MOST_WORDS_OF_STATE = 40


def fleet_page(
    sites: list[Row], groups: list[Row], file_of: Callable[[str], str], test_from: str | None = None
) -> Page:
    """`file_of` gives the file in a site's folder to which its name leads."""

    def table(rows: list[Row], header: list[str], rest: Callable[[Outcome], list[str]]) -> Table:
        cells = [[_link(one, file_of), _state(one, texts), *rest(one)] for one, texts in rows]
        marked = frozenset(at for at, (_, texts) in enumerate(rows) if texts)
        return Table(header, cells, 2, marked, searchable=len(rows) > 20)

    span = f"from {test_from} on" if test_from else f"of the last {SCORED_DAYS} days"
    key = (
        f"Coverage is the share of outcomes inside the band, in the forecasts {span}. Skill is how "
        "much smaller the median's error is than that of the best simple baseline. Missing and "
        f"flagged are shares of the last {CHECKED_DAYS} days' readings."
    )
    header = ["Site", "State", "Read up to", *map(str.capitalize, SCORES)]
    of_sites = table(sites, header, lambda one: [_read_until(one), *_shares(one, SCORES)])
    sections = [Section("Sites, worst first", [of_sites, key])]
    if groups:
        scores = SCORES[:2] if test_from else ()
        header = ["Group", "State", *map(str.capitalize, scores), "Width against summed bounds"]
        totals = table(groups, header, lambda one: [*_shares(one, scores), percent(one.width, 0)])
        sections.append(Section("Totals", [totals]))
    now = int(time.time())
    failed = sum(one.failed for one, _ in sites)
    doubtful = sum(bool(texts) for _, texts in sites) - failed
    counts = {"Sites": len(sites), "Failed": failed, "Worth a look": doubtful}
    credits = dict.fromkeys(one.credit for one, _ in sites)
    return Page(
        "Fleet backtest" if test_from else "Fleet",
        _verdict(sites, groups),
        sections,
        f"Made {datetime.fromtimestamp(now).astimezone():%a %d %b %Y, %H:%M %Z}.",
        {label: f"{count:,}" for label, count in counts.items()},
        _all_behind([one for one, _ in sites], now),
        credits=[link for credit in credits for link in weather_credits(credit)],
        outdated=None if test_from else (now + DAY + HOUR, "This page is more than a day old."),
    )


def _verdict(sites: list[Row], groups: list[Row]) -> list[str]:
    troubled, totals = ([row for row in rows if row[1]] for rows in (sites, groups))
    if troubled:
        needs = "needs" if len(troubled) == 1 else "need"
        of = f"{len(troubled):,} of {len(sites):,} sites" if len(sites) > 1 else "The site"
        sentences = [f"{of} {needs} attention: {named(troubled)}."]
    else:
        sentences = ["No site needs attention."]
    if totals:
        sentences.append(f"Totals to look at: {named(totals)}.")
    return sentences


def _all_behind(sites: list[Outcome], now: int) -> list[str]:
    """Sites are late against the newest one, which cannot show that every feed has stopped."""
    dues = [one.due for one in sites if one.due is not None]
    newest = next((one for one in sites if one.moment == latest_moment(sites)), None)
    if not dues or not newest or not newest.issued:
        return []
    # A plain clock may be that of any zone.
    slack = 3 * HOUR + (0 if datetime.fromisoformat(newest.issued).tzinfo else 12 * HOUR)
    if (late := now - max(dues)) <= slack:
        return []
    age = f"{late // DAY:,} days" if late >= 2 * DAY else f"{late // HOUR} hours"
    return [f"No site has readings of the present: even the newest are {age} late."]


def _link(outcome: Outcome, file_of: Callable[[str], str]) -> str | Link:
    if outcome.action == "failed":
        return outcome.name
    return Link(outcome.name, f"{quote(outcome.name)}/{file_of(outcome.name)}")


def _state(outcome: Outcome, texts: list[str]) -> str:
    if outcome.failed:
        return f"{'Not issued' if outcome.action == LEFT else 'Failed'}: {without_paths(texts[0])}"
    words = without_paths(" ".join(f"{text.removesuffix('.')}." for text in texts)).split()
    cut = " \u2026" if len(words) > _MOST_WORDS_OF_STATE else ""
    return " ".join(words[:_MOST_WORDS_OF_STATE]) + cut or "fine"


def _shares(outcome: Outcome, names: tuple[str, ...]) -> list[str]:
    return [percent(getattr(outcome.health, name, None)) for name in names]


def _read_until(outcome: Outcome) -> str:
    stamp = outcome.health and outcome.health.read_until
    return stamp.replace("T", " ") if stamp else UNKNOWN
