"""A group's page, which is a site's without the explanation."""

import numpy as np

from spancast.arrays import DAY, Columns
from spancast.evaluation.recent_scores import RecentScores
from spancast.evaluation.site_page import track_record_sentences
from spancast.history.history import History
from spancast.portfolio.structure import Sum
from spancast.report.forecast_page import ForecastView, forecast_page
from spancast.report.page import Page

_SHOWN = 2 * DAY
_MOST_NAMED = 12


def group_page(
    one: Sum, rows: Columns, history: History, record: Columns, recent: RecentScores, peaks: Columns
) -> Page:
    stop, members = int(history.floor(rows["issued"][0])), one.group.members
    starts = np.arange(stop - _SHOWN, stop, history.period)
    actual = history.periods(starts).mean
    more = f" and {len(members) - _MOST_NAMED:,} more" if len(members) > _MOST_NAMED else ""
    basis = [f"This group holds {', '.join(members[:_MOST_NAMED])}{more}."]
    quantity = one.options.site_kind.quantity
    if (one.weights < 0).any():
        quantity = "Net position" if one.options.site_kind.generates else "Net load"
        less = "generation less load" if one.options.site_kind.generates else "load less generation"
        basis.append(f"It gives their {less}.")
    if one.meter is not None:
        basis.append("Its own meter is forecast too, and reconciled with them.")
    view = ForecastView(
        one.group.name,
        quantity,
        one.unit,
        one.clock,
        history.period,
        one.options,
        rows,
        {} if np.isnan(actual).all() else {"time": starts, "actual": actual},
        record,
        basis=basis,
        daily_peaks=peaks,
        held=recent.coverage,
        track_record=track_record_sentences(recent, one.options),
    )
    return forecast_page(view)
