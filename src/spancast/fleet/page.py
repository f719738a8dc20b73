"""The fleet's page: who may be overloaded, what needs attention, and each site's forecast."""

import re
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from urllib.parse import quote

from spancast.arrays import DAY, HOUR
from spancast.errors import Interface
from spancast.fleet.summary import MOST_NAMED, WARNING_CHANCE, Outcome, Row, latest_moment, ranked
from spancast.notes import Note, without_paths
from spancast.operation.folder import folder_name
from spancast.operation.health import CHECKED_DAYS
from spancast.operation.status import Outlook, Overload
from spancast.report.page import Link, Page, Section, Table, weather_credits
from spancast.wording import UNKNOWN, counted, exact, length_of_time, listed, number, percent

_MOST_WORDS_OF_STATE = 60
_SEARCHABLE_FROM_ROWS = 21
_BARS = "\u2581\u2582\u2583\u2584\u2585\u2586\u2587"
"""Block characters of rising height, which draw a forecast in a table's cell."""


def fleet_page(
    outcomes: Sequence[Outcome],
    file_of: Callable[[str], str | None],
    test_from: str | None = None,
) -> Page:
    """The page of a live fleet or, with `test_from`, of its backtest.

    `file_of` gives the file in a site's folder to which its name leads, or None for no link.
    """
    sites, groups = ranked(outcomes)

    def link(one: Outcome) -> str | Link:
        file = None if one.failed else file_of(one.name)
        return Link(one.name, f"{quote(folder_name(one.name))}/{file}") if file else one.name

    def table(rows: list[Row], header: list[str], rest: Callable[[Outcome], list[str]]) -> Table:
        outlook = [] if test_from else ["Forecast", "Its median"]
        cells = [
            [link(one), _state(one, notes), *_outlook(one.outlook)[: len(outlook)], *rest(one)]
            for one, notes in rows
        ]
        marked = frozenset(at for at, (_, notes) in enumerate(rows) if notes)
        header = [header[0], "State", *outlook, *header[1:]]
        return Table(header, cells, 2, marked, searchable=len(rows) >= _SEARCHABLE_FROM_ROWS)

    overloads = [(site, one) for site in outcomes for one in site.overloads]
    overloads = [pair for pair in overloads if pair[1].chance >= WARNING_CHANCE]
    overloads.sort(key=lambda pair: (-pair[1].chance, pair[1].day, pair[0].name))
    sections = [_overload_section(overloads, link)] if overloads else []

    days = sorted({one.health.days for one in outcomes if one.health and one.health.days}) or [0]
    last_days = f"{days[0]} to " * (len(days) > 1) + counted(days[-1], "day")
    span = f"from {test_from} on" if test_from else f"of the last {last_days}"
    coverages = sorted({one.health.promised for one in outcomes if one.health})
    promised = listed([percent(coverage, 0) for coverage in coverages], MOST_NAMED)
    key = (
        f"Coverage is the share of outcomes inside the band, in the forecasts {span}. "
        + (f"The bands promise {promised}. " if promised else "")
        + "Skill is how much smaller the median's error is than that of the best simple baseline. "
        f"Unsound is the share of the last {CHECKED_DAYS} days' readings that are missing or "
        "flagged."
    )
    shown = ("coverage", "skill", "unsound")
    header = ["Site", "Read up to", *map(str.capitalize, shown)]
    of_sites = table(sites, header, lambda one: [_read_until(one), *_shares(one, shown)])
    sections.append(Section("Sites, worst first", [of_sites, key]))
    if groups:
        header = ["Group", "Coverage", "Width against summed bounds"]
        totals = table(groups, header, lambda g: [*_shares(g, shown[:1]), percent(g.width, 0)])
        sections.append(Section("Totals", [totals]))

    now, failed = int(time.time()), sum(one.failed for one, _ in sites)
    at_risk = list(dict.fromkeys(site.name for site, _ in overloads))
    counts = {"Sites": len(sites), "May be overloaded": len(at_risk), "Failed": failed}
    counts["Worth a look"] = sum(bool(notes) for _, notes in sites) - failed
    if not at_risk:
        del counts["May be overloaded"]
    credits = dict.fromkeys(one.credit for one, _ in sites)
    return Page(
        "Fleet backtest" if test_from else "Fleet",
        _verdict(at_risk, sites, groups),
        sections,
        f"Made {datetime.fromtimestamp(now).astimezone():%a %d %b %Y, %H:%M %Z}.",
        {label: f"{count:,}" for label, count in counts.items()},
        _all_behind([one for one, _ in sites], now),
        credits=[link for credit in credits for link in weather_credits(credit)],
        outdated=None if test_from else (now + DAY + HOUR, "This page is more than a day old."),
        interface=Interface.FLEET,
    )


def _overload_section(
    overloads: list[tuple[Outcome, Overload]], link: Callable[[Outcome], str | Link]
) -> Section:
    """The table of likely overloads, which leads the page."""
    rows: list[list[str | Link]] = []
    for site, one in overloads:
        unit = site.outlook.unit if site.outlook else None
        day, likeliest = f"{datetime.fromisoformat(one.day):%a %d %b}", number(one.value, unit)
        limit = f"{'above' if one.side == 'high' else 'below'} {exact(one.threshold, unit)}"
        rows.append([link(site), day, percent(one.chance, 0), limit, one.time[11:16], likeliest])
    header = ["Site", "Day", "Chance", "Threshold", "Likeliest time", "Median value"]
    key = (
        f"These are the days with a chance of at least {WARNING_CHANCE:.0%} that some period "
        "passes the threshold. overloads.csv also has those that are less likely."
    )
    table = Table(header, rows, 2, searchable=len(rows) >= _SEARCHABLE_FROM_ROWS)
    return Section("Overloads, likeliest first", [table, key])


def _verdict(at_risk: list[str], sites: list[Row], groups: list[Row]) -> list[str]:
    """The page's first sentences: who may be overloaded, and what needs attention."""
    troubled, totals = ([one.name for one, notes in rows if notes] for rows in (sites, groups))
    sentences = [f"{listed(at_risk, MOST_NAMED)} may be overloaded."] if at_risk else []
    if troubled:
        needs = "needs" if len(troubled) == 1 else "need"
        of = f"{len(troubled):,} of {len(sites):,} sites" if len(sites) > 1 else "The site"
        sentences.append(f"{of} {needs} attention: {listed(troubled, MOST_NAMED)}.")
    if totals:
        sentences.append(f"Totals to look at: {listed(totals, MOST_NAMED)}.")
    return sentences or ["No site needs attention."]


def _all_behind(sites: list[Outcome], now: int) -> list[Note]:
    """Warn if every feed has stopped, which comparing sites with the newest one cannot show."""
    dues, present = [one.due for one in sites if one.due is not None], latest_moment(sites)
    newest = next((one for one in sites if one.moment == present), None)
    if not dues or not newest or not newest.issued:
        return []
    # A plain clock may be that of any zone.
    slack = 3 * HOUR + (0 if datetime.fromisoformat(newest.issued).tzinfo else 12 * HOUR)
    if (late := now - max(dues)) <= slack:
        return []
    sentence = (
        f"No site has readings of the present: even the newest are {length_of_time(late)} late."
    )
    return [Note("readings-behind", sentence)]


def _state(outcome: Outcome, notes: list[Note]) -> str:
    """The cause of a failure, or the first sentence of each concern. The site's page has more."""
    texts = [without_paths(note.spelled(Interface.FLEET)) for note in notes]
    if outcome.failed:
        return f"Failed: {texts[0]}"
    if words := " ".join(re.split(r"(?<=\.) (?=[A-Z])", text)[0] for text in texts).split():
        is_cut = len(words) > _MOST_WORDS_OF_STATE
        return " ".join(words[:_MOST_WORDS_OF_STATE]) + " \u2026" * is_cut
    is_judged = outcome.health and outcome.health.is_judged
    return "fine" if is_judged else "fine, but too new to judge"


def _outlook(outlook: Outlook | None) -> list[str]:
    """A forecast's median as a row of small bars, and its lowest and highest value."""
    if outlook is None:
        return [UNKNOWN] * 2
    low, high = min(outlook.outline), max(outlook.outline)
    steps = (len(_BARS) - 1) / ((high - low) or 1)
    bars = "".join(_BARS[round((value - low) * steps)] for value in outlook.outline)
    return [bars, f"{number(outlook.lowest)} to {number(outlook.highest, outlook.unit)}"]


def _shares(outcome: Outcome, names: tuple[str, ...]) -> list[str]:
    return [percent(getattr(outcome.health, name, None)) for name in names]


def _read_until(outcome: Outcome) -> str:
    stamp = outcome.health and outcome.health.read_until
    return f"{datetime.fromisoformat(stamp):%d %b %H:%M}" if stamp else UNKNOWN
