"""The page of one forecast: what is coming, what to watch for, and how far to trust it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spancast.arrays import DAY, HOUR, Columns, FloatArray, IntArray
from spancast.charts.band import Series, band_name
from spancast.charts.figure import Figure, decimals_for, largest_of, with_unit
from spancast.charts.site import CHANCES, chances_figure, outlook_figure, weather_figure
from spancast.history.clock import Clock
from spancast.history.public_holidays import calendar_of
from spancast.methods.recipe import Explanation
from spancast.notes import Note
from spancast.options import ForecastOptions, ramp_parts
from spancast.report.explanation import expert_blocks, parts_blocks
from spancast.report.page import Block, Choice, Details, Link, Page, Section, Table
from spancast.report.peaks import peak_blocks, peak_sentences
from spancast.report.wording import (
    FULL_DATE,
    UNKNOWN,
    chance,
    exact,
    lead_range,
    listed,
    local_time,
    number,
    percent,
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
    clock: Clock
    period: int
    options: ForecastOptions
    """For the band's coverage, the threshold, the ramp and the imbalance costs."""
    rows: Columns
    """The columns of the forecast table, with `issued` and `time` as moments."""
    readings: Columns = field(default_factory=dict)
    """`time` and `actual`, for the periods that led up to the issue."""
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
    made_by: Sequence[str] = ()
    """For each period, what the forecast table has under `source`."""
    is_fallback: Sequence[bool] = ()
    """For each period, whether it was forecast without some of the usual inputs."""
    weather: dict[str, tuple[FloatArray, str | None]] = field(default_factory=dict)
    """Each known-ahead column's value in each period, and its unit."""
    costs: tuple[FloatArray, FloatArray] | None = None
    """The imbalance costs behind each period's bid: of being short, and of being long."""
    members: Sequence[Member] = ()
    due: int | None = None
    """The moment by which newer readings should have led to a newer page."""

    @property
    def issued(self) -> int:
        return int(self.rows["issued"][0])

    def wall_clock(self, moments: int | IntArray) -> NDArray[Any]:
        """Moments as the site's clock showed them, for a chart."""
        return np.asarray(self.clock.local(moments)).astype("datetime64[s]")

    def when(self, moment: int, pattern: str = "%a %H:%M") -> str:
        return local_time(self.clock, moment, pattern)


_BAND = ("lower", "median", "upper")
_AMOUNTS = {
    "lower": "Lower",
    "median": "Median",
    "upper": "Upper",
    "mean": "Mean",
    "possible": "Possible",
    "bid": "Bid",
}
_AMOUNTS |= {"up": "Upward reserve", "down": "Downward reserve"}
_MOST_PERIODS_LISTED = 200
_LONGEST_LEAD_DRAWN = DAY
_LEAST_CHANCE_DRAWN = 0.05
_MOST_WITHOUT_SEARCH = 20
_GRACE = 3 * HOUR
"""How long after they were due missing readings make a page say that its site is late."""


def _at(view: ForecastView, place: int) -> str:
    """The start of the forecast's period at index `place`, in words, with a date if need be."""
    times = view.rows["time"]
    within_a_week = times[-1] - view.issued < 6 * DAY
    return view.when(int(times[place]), "%a %H:%M" if within_a_week else "%a %d %b %H:%M")


def _earlier(view: ForecastView, first: int) -> IntArray:
    """The indices in `view.earlier` of one forecast for each past period from the moment `first`.

    It is the one that looked most nearly as far ahead as this forecast's last period, or a day if
    that is less.
    """
    if not (rows := view.earlier) or not len(rows["time"]):
        return np.zeros(0, np.int64)
    times = view.rows["time"]
    leads = rows["time"] - rows["issued"]
    # A long horizon is recorded only at some leads, and a mix of far and near ones looks ragged.
    near = leads < leads.min() + _LONGEST_LEAD_DRAWN
    kept = np.flatnonzero(near & (rows["time"] >= first) & (rows["time"] < times[0]))
    wanted = min(int(times[-1]) - view.issued, _LONGEST_LEAD_DRAWN - view.period)
    apart = np.abs(leads[kept] - wanted)
    kept = kept[np.lexsort((apart, rows["time"][kept]))]
    return kept[np.diff(rows["time"][kept], prepend=first - 1) > 0]


def _outlook(view: ForecastView) -> Figure:
    """The main chart: the readings, the earlier forecasts and this one."""
    rows, period = view.rows, view.period
    first = int(view.readings.get("time", rows["time"])[0])
    starts = np.arange(first, rows["time"][-1] + 1, period)
    coming = (rows["time"] - first) // period
    names = [name for name in (*_BAND, "range_lower", "range_upper", "bid") if name in rows]
    columns: Series = {name: np.full(len(starts), np.nan) for name in ("actual", *names)}
    for name in names:
        columns[name][coming] = rows[name]
    title = "The forecast"
    if view.readings:
        columns["actual"][(view.readings["time"] - first) // period] = view.readings["actual"]
        title += ", after the last days' readings"
    if len(chosen := _earlier(view, first)):
        issued, times, band = (view.earlier[name][chosen] for name in ("issued", "time", "band"))
        for name, values in zip(_BAND, band.T, strict=True):
            columns[name][(times - first) // period] = values
        past = times < view.issued
        leads = (times - issued + period)[past if past.any() else slice(None)]
        title += f" and the forecasts made {lead_range(leads)} before them"
    return outlook_figure(
        title,
        view.wall_clock(starts),
        columns,
        int(coming[0]),
        issued=str(view.wall_clock(view.issued)),
        zone=view.clock.zone,
        coverage=view.options.coverage,
        thresholds=view.options.thresholds,
        quantity=view.quantity,
        unit=view.unit,
    )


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
    lower, median, upper = (rows[name][peak] for name in _BAND)
    sentences = peak_sentences(view.daily_peaks, view.clock, options, unit) or [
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
        side = f"{number(abs(gap), unit)} {'above' if gap > 0 else 'below'}" if gap else "at"
        sentences.append(
            f"The bids with the least expected cost lie {side} the median, on average."
            + _costs_sentence(view)
        )
    if fallback := np.flatnonzero(view.is_fallback).tolist():
        which = f"{len(fallback)} of the {len(rows['time'])} periods, the first at "
        which = "Every period" if all(view.is_fallback) else f"{which}{_at(view, fallback[0])},"
        sources = listed(list(dict.fromkeys(view.made_by[place] for place in fallback)))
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
    days = np.unique(view.wall_clock(view.rows["time"]).astype("datetime64[D]")).tolist()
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
        hours = view.period / HOUR
        label = f"expected energy over {len(rows['time']) * hours:.4g}\N{NO-BREAK SPACE}h"
        found[label] = number(float(rows["mean"].sum()) * hours, f"{unit}h")
    if view.held is not None:
        found[f"lately inside the {band_name(view.options.coverage)}"] = percent(view.held)
    return found


def _periods(view: ForecastView) -> list[Block]:
    """The forecast table, with the rows of a fallback marked."""
    rows, shown = view.rows, slice(_MOST_PERIODS_LISTED)
    amount = f"{{:z,.{decimals_for(largest_of([rows['lower'], rows['upper']]))}f}}".format
    starts = rows["time"][shown].tolist()
    columns = {"From": [view.when(start, "%a %d %b %H:%M") for start in starts]}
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
        f"Each value is the mean over {view.period // 60} minutes. The outcome should fall "
        f"between lower and upper {view.options.coverage * 100:g}% of the time."
    )
    if marked := frozenset(np.flatnonzero(view.is_fallback[shown]).tolist()):
        columns["Made from"] = list(view.made_by[shown])
        text += " The marked rows are a fallback: some of the usual inputs were missing."
    if len(starts) < len(rows["time"]):
        text += f" These are the first {len(starts)} of {len(rows['time']):,} periods."
    cells = list(zip(*columns.values(), strict=True))
    return [text, Table(list(columns), cells, marked=marked)]


def _why(view: ForecastView) -> list[Block]:
    """What the forecast rests on: its inputs, its parts and its experts."""
    blocks: list[Block] = [" ".join(view.basis)] if view.basis else []
    facts = view.explanation.facts if view.explanation else {}
    blocks += [*parts_blocks(facts, view.clock, view.unit), *expert_blocks(facts)]
    if view.explanation:
        learned = f"{view.explanation.text}\n{view.explanation.details}".strip()
        blocks.append(Details("What the model has learned", learned))
    return blocks


def _weather(view: ForecastView) -> list[Block]:
    """A chart of the weather that the forecast used, with a choice of its columns."""
    x, zone = view.wall_clock(view.rows["time"]), view.clock.zone
    figures = {
        name: weather_figure(x, name, values, zone, unit)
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
    header, is_long = ["Member", "Weather run", "State"], len(rows) > _MOST_WITHOUT_SEARCH
    return [Table(header, rows, len(header), marked, is_long)]


def forecast_page(view: ForecastView) -> Page:
    """Lay out the page. A section with nothing to show is left out."""
    rows, zone = view.rows, view.clock.zone
    charts = [_outlook(view)]
    likeliest = largest_of(rows[name] for name in CHANCES if name in rows)
    if likeliest >= _LEAST_CHANCE_DRAWN and len(rows["time"]) > 1:
        charts.append(chances_figure(view.wall_clock(rows["time"]), rows, zone))
    parts: dict[str, list[Block]] = {
        "Forecast": list(charts),
        "Daily peaks": peak_blocks(view.daily_peaks, view.clock, view.unit),
        "Why": _why(view),
        "Weather": _weather(view),
        "Members": _members(view),
        "Track record": [" ".join(view.track_record)] if view.track_record else [],
        "Period by period": _periods(view),
    }
    end = int(rows["time"][-1]) + view.period
    subtitle = (
        f"{view.quantity}{f' in {view.unit}' if view.unit else ''}. "
        f"Issued {view.when(view.issued, FULL_DATE)}{f' ({zone})' if zone else ''}, "
        f"up to {view.when(end, '%a %d %b, %H:%M')}."
    )
    # The page shows these two warnings once the reader's own clock has passed their moments.
    slack = 0 if zone else 12 * HOUR  # a plain clock may be that of any zone
    over, overdue = (end + slack, "This forecast has run out: all its periods are past."), None
    if view.due is not None:
        sentence = (
            f"This site is late: newer readings were due on {view.when(view.due, FULL_DATE)}."
        )
        overdue = view.due + slack + _GRACE, sentence
    return Page(
        view.name,
        _summary(view) + _holiday_sentences(view),
        [Section(title, blocks) for title, blocks in parts.items() if blocks],
        subtitle,
        _key_figures(view),
        view.notes,
        view.links,
        view.credits,
        over,
        overdue,
    )
