"""The page of one forecast: what is coming, what to watch for, and how far to trust it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from spancast.arrays import DAY, HOUR, Columns, FloatArray
from spancast.charts.band import BAND, outlook_figure
from spancast.charts.figure import FROM_ZERO, PERCENT, Axis, Figure, decimals_for, time_lines
from spancast.forecasting.forecast import source_labels
from spancast.history.history import History
from spancast.history.public_holidays import calendar_of
from spancast.methods.recipe import Explanation
from spancast.notes import Note
from spancast.options import ForecastOptions, ramp_parts
from spancast.report.explanation import expert_blocks, parts_blocks
from spancast.report.page import (
    MOST_WITHOUT_SEARCH,
    Block,
    Choice,
    Details,
    Link,
    Page,
    Section,
    Table,
)
from spancast.report.peaks import peak_blocks, peak_sentences
from spancast.report.text import CHANCES
from spancast.wording import (
    FULL_DATE,
    UNKNOWN,
    band_name,
    chance,
    exact,
    listed,
    number,
    percent,
    signed,
    with_unit,
)


@dataclass(frozen=True)
class Member:
    """One site or smaller group in a group, as the group's page lists it."""

    name: str
    href: str | None
    """The way to its own page, if it has one."""
    state: str
    """What its own notes say, if it has any."""
    weather_run: str | None
    """When the weather that it used was issued, in ISO 8601."""
    needs_a_look: bool


@dataclass(frozen=True)
class ForecastView:
    """What a forecast's page shows, as plain values, whether a site or a group made it."""

    name: str
    quantity: str
    """What the axis calls it."""
    unit: str | None
    history: History
    """For the clock, and for the readings that led up to the issue."""
    options: ForecastOptions
    """For the band's coverage, the threshold, the ramp and the imbalance costs."""
    rows: Columns
    """The columns of the forecast table, with `issued` and `time` as moments."""
    sources: Sequence[str] = ()
    """The names behind the codes in `source`, if the table has that column."""
    fallbacks: Sequence[str] = ()
    """Those of the sources that stand in when some of the usual inputs are missing."""
    earlier: Columns = field(default_factory=dict)
    """Forecasts of the last days: `issued`, `time` and `band` (lower, median, upper)."""
    notes: Sequence[Note] = ()
    basis: Sequence[str] = ()
    """Sentences on what the forecast rests on: the model, the readings and the weather run."""
    explanation: Explanation | None = None
    daily_peaks: Columns = field(default_factory=dict)
    held: float | None = None
    """The share of recent outcomes that fell inside the band."""
    track_record: Sequence[str] = ()
    """Sentences on how the recent forecasts did."""
    links: Sequence[Link] = ()
    credits: Sequence[Link] = ()
    weather: dict[str, tuple[FloatArray, str | None]] = field(default_factory=dict)
    """Each known-ahead column's value in each period, and its unit."""
    costs: tuple[FloatArray, FloatArray] | None = None
    """The imbalance costs behind each period's bid: of being short, and of being long."""
    members: Sequence[Member] = ()
    due: int | None = None
    """The moment by which newer readings should have led to a newer page."""

    @cached_property
    def fallen_back(self) -> dict[int, str]:
        """The source of each period, by its index, that is a fallback or has stale readings."""
        if not self.sources:
            return {}
        codes, stale = self.rows["source"], self.rows["stale"].astype(int)
        is_fallback = np.isin(self.sources, self.fallbacks)[codes] | stale
        labels = source_labels(self.sources)[codes, stale]
        return {place: labels[place] for place in np.flatnonzero(is_fallback).tolist()}

    @cached_property
    def outlook(self) -> Figure:
        """The main chart: the readings, the earlier forecasts and this one."""
        shown = self.rows, self.earlier, self.history
        return outlook_figure(*shown, self.options, self.quantity, self.unit)

    def chart(self, title: str, series: Columns, y_axis: Axis | str, unit: str | None) -> Figure:
        """Draw some named series over the periods that are forecast."""
        return time_lines(title, series, self.history.clock, self.rows["time"], y_axis, unit)


_AMOUNTS = {"up": "Upward reserve", "down": "Downward reserve"}
_AMOUNTS |= {name: name.capitalize() for name in (*BAND, "mean", "possible", "bid")}
_MOST_PERIODS_LISTED = 200
_LEAST_CHANCE_DRAWN = 0.05
_GRACE = 3 * HOUR
"""How long after they were due missing readings make a page say that its site is late."""


def _at(view: ForecastView, place: int) -> str:
    """The start of the forecast's period at index `place`, in words, with a date if need be."""
    times = view.rows["time"]
    within_a_week = times[-1] - view.rows["issued"][0] < 6 * DAY
    pattern = "%a %H:%M" if within_a_week else "%a %d %b %H:%M"
    return view.history.clock.written(times[place], pattern)


def _likeliest(view: ForecastView, column: str) -> str:
    """Say when the chance in this column is highest."""
    place = int(view.rows[column].argmax())
    highest = float(view.rows[column][place])
    if highest < 0.005:
        return f"{chance(highest)} in every period"
    return f"highest at {_at(view, place)} ({chance(highest)})"


def _summary(view: ForecastView) -> list[str]:
    """The verdict: the peak, the chances, the bids and any fallback."""
    rows, unit, options = view.rows, view.unit, view.options
    peak = int(rows["median"].argmax())
    lower, median, upper = (rows[name][peak] for name in BAND)
    sentences = peak_sentences(view.daily_peaks, view.history.clock, options, unit) or [
        f"Expect {'a peak of ' if len(rows['time']) > 1 else ''}{number(median, unit)} at "
        f"{_at(view, peak)}, with a {band_name(options.coverage)} of {number(lower)} to "
        f"{number(upper, unit)}."
    ]
    for side, threshold in options.thresholds.items():
        if side in rows:
            limit = exact(threshold, unit)
            sentences.append(
                f"The chance that a period is {side} {limit} is {_likeliest(view, side)}."
            )
    if options.ramp and "ramp_up" in rows:
        size, _, window = options.ramp.partition("/")
        size = size if ramp_parts(options.ramp)[1] or not unit else f"{size} {unit}"
        sentences.append(
            f"The chance of a rise of {size} within {window} is {_likeliest(view, 'ramp_up')}; "
            f"that of such a fall is {_likeliest(view, 'ramp_down')}."
        )
    if "bid" in rows:
        gap = float(np.mean(rows["bid"] - rows["median"]))
        side = signed(gap, "above", "below", unit) if gap else "at"
        sentences.append(
            f"The bids with the least expected cost lie {side} the median, on average."
            + _costs_sentence(view)
        )
    if fallback := view.fallen_back:
        count, first = len(rows["time"]), _at(view, min(fallback))
        which = f"{len(fallback)} of the {count} periods, the first at {first},"
        which = "Every period" if len(fallback) == count else which
        sources = listed(list(dict.fromkeys(fallback.values())))
        sentences.append(f"{which} had to fall back on: {sources}.")
    return sentences


def _costs_sentence(view: ForecastView) -> str:
    """Give the imbalance costs behind the bids: one number, or the range over the periods."""
    if view.costs is None or np.isnan(sum(view.costs)).all():
        return ""
    short, long = (
        " to ".join(dict.fromkeys(f"{end(cost):,.4g}" for end in (np.nanmin, np.nanmax)))
        for cost in view.costs
    )
    return f" They rest on a cost of {short} for being short, and {long} for being long."


def _holiday_sentences(view: ForecastView) -> list[str]:
    """Name the public holidays among the days that are forecast."""
    if not view.options.holidays:
        return []
    numbers = np.unique(view.history.clock.local(view.rows["time"]) // DAY)
    days = numbers.astype("datetime64[D]").tolist()
    calendar = calendar_of(view.options.holidays, range(days[0].year, days[-1].year + 1))
    return [f"{day:%a %d %b} is a holiday: {calendar[day]}." for day in days if day in calendar]


def _key_figures(view: ForecastView) -> dict[str, str]:
    """The highest and lowest median, the expected energy and the recent coverage, by label."""
    rows, unit, found = view.rows, view.unit, {}
    if len(rows["time"]) > 1:
        ends = {"highest": rows["median"].argmax(), "lowest": rows["median"].argmin()}
        for word, place in ends.items():
            if rows["lower"][place] < rows["upper"][place]:  # nobody needs telling of the night
                label = f"{word} median, {_at(view, int(place))}"
                found[label] = number(rows["median"][place], unit)
    if "mean" in rows and unit and unit.endswith("W"):
        hours = view.history.period / HOUR
        label = f"expected energy over {len(rows['time']) * hours:.4g}\N{NO-BREAK SPACE}h"
        found[label] = number(float(rows["mean"].sum()) * hours, f"{unit}h")
    if view.held is not None:
        found[f"lately inside the {band_name(view.options.coverage)}"] = percent(view.held)
    return found


def _periods(view: ForecastView) -> list[Block]:
    """The forecast table, with the rows of a fallback marked."""
    rows, shown = view.rows, slice(_MOST_PERIODS_LISTED)
    amount = f"{{:z,.{decimals_for(rows['lower'], rows['upper'])}f}}".format
    starts = rows["time"][shown].tolist()
    columns = {"From": [view.history.clock.written(start, "%a %d %b %H:%M") for start in starts]}
    for name, label in _AMOUNTS.items():
        if name in rows:
            columns[with_unit(label, view.unit)] = list(map(amount, rows[name][shown].tolist()))
    if view.costs and any(np.ptp(cost) != 0 for cost in view.costs):
        for label, cost in zip(("Cost if short", "Cost if long"), view.costs, strict=True):
            columns[label] = list(map(number, cost[shown].tolist()))
    for name, label in CHANCES.items():
        if name in rows:
            columns[label] = list(map(chance, rows[name][shown].tolist()))
    text = (
        f"Each value is the mean over {view.history.period // 60} minutes. The outcome should fall "
        f"between lower and upper {view.options.coverage * 100:g}% of the time."
    )
    if marked := frozenset(place for place in view.fallen_back if place < len(starts)):
        usual = [view.sources[code] for code in rows["source"][shown]]
        columns["Made from"] = [view.fallen_back.get(at, name) for at, name in enumerate(usual)]
        text += " The marked rows are a fallback: some of the usual inputs were missing."
    if len(starts) < len(rows["time"]):
        text += f" These are the first {len(starts)} of {len(rows['time']):,} periods."
    return [text, Table.of(columns, marked=marked)]


def _why(view: ForecastView) -> list[Block]:
    """What the forecast rests on: its inputs, its parts and its experts."""
    blocks: list[Block] = [" ".join(view.basis)]
    facts = view.explanation.facts if view.explanation else {}
    blocks += [*parts_blocks(facts, view.history.clock, view.unit), *expert_blocks(facts)]
    if view.explanation:
        learned = f"{view.explanation.text}\n{view.explanation.details}".strip()
        blocks.append(Details("What the model has learned", learned))
    return blocks


def _weather(view: ForecastView) -> list[Block]:
    """A chart of the weather that the forecast used, with a choice of its columns."""
    figures = {
        name: view.chart(f"{name}, as it was known at the issue", {name: values}, name, unit)
        for name, (values, unit) in view.weather.items()
        if not np.isnan(values).all()
    }
    if len(figures) > 1:
        return [Choice("Column", figures, next(iter(figures)))]
    return list(figures.values())


def _members(view: ForecastView) -> list[Block]:
    """A group's members, each with a link to its page and the weather run that it used."""
    if not view.members:
        return []
    rows: list[list[str | Link]] = [
        [
            Link(one.name, one.href) if one.href else one.name,
            (one.weather_run or UNKNOWN).replace("T", " "),
            one.state,
        ]
        for one in view.members
    ]
    marked = frozenset(at for at, one in enumerate(view.members) if one.needs_a_look)
    header, is_long = ["Member", "Weather run", "State"], len(rows) > MOST_WITHOUT_SEARCH
    return [Table(header, rows, len(header), marked, is_long)]


def _chances(view: ForecastView) -> Figure | None:
    """A chart of each period's chances of an overload and of a ramp, unless all are slight."""
    chances = {label: view.rows[name] for name, label in CHANCES.items() if name in view.rows}
    if len(view.rows["time"]) < 2 or all(
        max(one) < _LEAST_CHANCE_DRAWN for one in chances.values()
    ):
        return None
    y_axis = PERCENT | FROM_ZERO | {"title": "Chance"}
    return view.chart("Chances in each period", chances, y_axis, None)


def forecast_page(view: ForecastView) -> Page:
    """Lay out the page. A section with nothing to show is left out."""
    rows, clock, zone = view.rows, view.history.clock, view.history.clock.zone
    parts: dict[str, list[Block]] = {
        "Forecast": [view.outlook, _chances(view)],
        "Daily peaks": peak_blocks(view.daily_peaks, clock, view.unit),
        "Why": _why(view),
        "Weather": _weather(view),
        "Members": _members(view),
        "Track record": [" ".join(view.track_record)],
        "Period by period": _periods(view),
    }
    end = int(rows["time"][-1]) + view.history.period
    subtitle = (
        f"{view.quantity}{f' in {view.unit}' if view.unit else ''}. "
        f"Issued {clock.written(rows['issued'][0], FULL_DATE)}{f' ({zone})' if zone else ''}, "
        f"up to {clock.written(end, '%a %d %b, %H:%M')}."
    )
    # The page shows these two warnings once the reader's own clock has passed their moments.
    slack = 0 if zone else 12 * HOUR  # a plain clock may be that of any zone
    over, overdue = (end + slack, "This forecast has run out: all its periods are past."), None
    if view.due is not None:
        sentence = f"newer readings were due on {clock.written(view.due, FULL_DATE)}."
        overdue = view.due + slack + _GRACE, f"This site is late: {sentence}"
    return Page(
        view.name,
        _summary(view) + _holiday_sentences(view),
        [Section(title, blocks) for title, blocks in parts.items()],
        subtitle,
        _key_figures(view),
        view.notes,
        view.links,
        view.credits,
        over,
        overdue,
    )
