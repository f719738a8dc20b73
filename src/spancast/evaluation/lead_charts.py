"""Charts of past forecasts over their outcomes: one for each lead, and one of two forecasters."""

import numpy as np

from spancast.arrays import HOUR, IntArray
from spancast.charts.band import BAND, past_figure
from spancast.charts.figure import Figure
from spancast.charts.scores import Scores
from spancast.evaluation.forecast_table import ForecastTable, last_for_each_period
from spancast.evaluation.outcomes import Outcomes
from spancast.wording import lead_range

# These keep a page under 8 MB. One chart holds up to a year of 5-minute periods.
_MOST_PERIODS_IN_A_CHART, _MOST_PERIODS_IN_ALL, _MOST_CHARTS = 366 * 288, 220_000, 96
_MOST_PERIODS_COMPARED = 366 * 96


def _rows_by_lead(
    table: ForecastTable, outcomes: Outcomes, by_lead: list[Scores]
) -> list[IntArray]:
    """For each range of leads, the indices of the rows that forecast each period once, by time.

    A range is as wide as the time between issues: all of tomorrow, from one issue a day. Of several
    rows for a period the latest counts. `by_lead` is the scores' table of leads and their counts.
    """
    period, issued = outcomes.period, table.rows["issued"]
    gaps = np.diff(issued[np.append(True, issued[1:] != issued[:-1])])
    between = round(float(np.median(gaps)) / period) if len(gaps) else len(outcomes.starts)
    leads = np.array([round(row["hours"] * HOUR / period) for row in by_lead])
    width = max(between, 1, -(-int(np.ptp(leads) + 1) // _MOST_CHARTS))
    # A few stray leads, as on a day of 25 hours, join the range before them.
    counts = np.bincount((leads - leads[0]) // width, [row["count"] for row in by_lead])
    firsts = leads[0] + width * np.flatnonzero(20 * counts >= counts.max())
    latest = np.full((len(firsts), len(outcomes.starts)), -1, np.int32)
    for rows, chunk in table.scored_chunks(outcomes):
        chart = np.maximum(firsts.searchsorted(chunk.leads(period), "right") - 1, 0)
        cells = chart * latest.shape[1] + outcomes.place(chunk.rows["time"])
        np.maximum.at(latest.reshape(-1), cells, rows.astype(np.int32))
    return [own[own >= 0] for own in latest]


def lead_figures(
    table: ForecastTable, outcomes: Outcomes, scores: Scores, quantity: str, unit: str | None
) -> dict[str, Figure]:
    """A chart for each range of leads, under a name such as "1 to 6 h", the shortest first.

    In a long test the later leads keep only its end, so that the page stays small.
    """
    period, figures = outcomes.period, {}
    by_lead = _rows_by_lead(table, outcomes, scores["by_lead"])
    room = _MOST_PERIODS_IN_ALL - min(len(by_lead[0]), _MOST_PERIODS_IN_A_CHART)
    for at, rows in enumerate(by_lead):
        most = min(room // (len(by_lead) - 1) if at else room, _MOST_PERIODS_IN_A_CHART)
        shown = table.take(rows[-most:])
        columns = {key: shown.rows[key] for key in ("time", *BAND) if key in table.rows}
        columns["actual"] = outcomes.of(columns["time"])
        lead = lead_range(shown.leads(period) * period)
        title = f"Forecast and outcome, {lead} ahead"
        if len(rows) > most:
            title += f": the last {most:,} periods"
        figures[lead] = past_figure(title, outcomes.clock, columns, table.coverage, quantity, unit)
    return figures


def both_figure(
    pair: tuple[ForecastTable, ForecastTable],
    names: list[str],
    outcomes: Outcomes,
    quantity: str,
    unit: str | None,
) -> Figure:
    """Draw two forecasters' medians over the outcomes: each period's last pair of forecasts."""
    rows = last_for_each_period(pair[0].rows["time"])[-_MOST_PERIODS_COMPARED:]
    ours, theirs = (table.take(rows).rows for table in pair)
    columns = {"time": ours["time"], "median": ours["median"], "other": theirs["median"]}
    columns["actual"] = outcomes.of(ours["time"])
    title, labels = "Both forecasts and the outcome", {"median": names[0], "other": names[1]}
    return past_figure(title, outcomes.clock, columns, None, quantity, unit, labels)
