"""The cost and size of a backtest's scores and report, and of a site's page."""

import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks._measure import Row, cpu_seconds, process
from spancast.arrays import HOUR
from spancast.demo.generated import town_load
from spancast.evaluation.forecast_table import ForecastTable
from spancast.evaluation.outcomes import Outcomes
from spancast.evaluation.recent_scores import recent_scores
from spancast.evaluation.site_page import site_page
from spancast.forecasting.forecaster import Forecaster
from spancast.intake.intake import Intake
from spancast.options import ForecastOptions, ReadOptions
from spancast.report.page import SCRIPT
from tests.generated import wind_farm

# Minutes in a period, leads, and quantiles besides the band.
_YEARS = [(60, 6, 0), (60, 24, 19), (5, 72, 0)]
_PAGES = 10


def _year_of_forecasts(minutes: int, leads: int, quantiles: int) -> tuple[ForecastTable, Outcomes]:
    """Issued at every period. Their skill does not matter here."""
    options = ForecastOptions(kind="load", period=f"{minutes}min")
    load = town_load(2 * 365, "5min", tz="Europe/Madrid")
    intake, readings, _ = Intake.first(load, None, options, ReadOptions(column="load"))
    history = intake.empty_history(readings, None, options, None)
    intake.take(history, options, readings, None)
    issues = np.arange(history.end - 365 * 24 * HOUR, history.end, history.period)
    rows = {"issued": issues.repeat(leads)}
    rows["time"] = (issues[:, None] + np.arange(leads) * history.period).ravel()
    median = history.values[history.count_by(rows["issued"]) - 1]
    shifts = {"lower": -90, "median": 0, "upper": 90, "range_lower": -99, "range_upper": 99}
    shifts |= {f"q{level / 20:g}": 10 * (level - 10) for level in range(1, quantiles + 1)}
    rows |= {name: median + shift for name, shift in shifts.items()}
    return ForecastTable(rows, 0.9), Outcomes(history)


def _measure(minutes: int, leads: int, quantiles: int) -> None:
    """In a fresh process, so that the imports count."""
    table, outcomes = _year_of_forecasts(minutes, leads, quantiles)
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        from spancast.evaluation.scored import Scored

        result = Scored("A year", "load", "MW", table, outcomes)
        count, scored = result.scores["count"], time.process_time()
        result.save(folder)
        seconds = scored - started, time.process_time() - scored
        size = (Path(folder) / "report.html").stat().st_size
        tracemalloc.start()
        Scored("A year", "load", "MW", table, outcomes).save(folder)
    print(count, *seconds, size / 1e6, tracemalloc.get_traced_memory()[1] / 1e6)


def _site_pages() -> Iterator[Row]:
    """As a fleet writes them: the charts' library is shared, and the recent scores are at hand."""
    for kind, readings in (("wind", wind_farm(60).power), ("load", town_load(60).load)):
        model = Forecaster(kind=kind).fit(readings)
        recent = recent_scores(model.site.history, model.options, model.site.settled)
        for brief in (True, False):
            forecasts = [model.predict() for _ in range(_PAGES)]

            def write(model=model, forecasts=forecasts, recent=recent, brief=brief) -> str:
                return site_page(model, forecasts.pop(), recent=recent, brief=brief).html(SCRIPT)

            size, seconds = len(write()), cpu_seconds(write, _PAGES - 1)
            work = f"A {kind} site's {'brief' if brief else 'full'} page"
            yield Row(work, f"{seconds * 1e3:.1f} CPU ms, {size / 1e3:.0f} kB")


def run() -> Iterator[Row]:
    yield from _site_pages()
    for minutes, leads, quantiles in _YEARS:
        done = process(sys.executable, "-m", __name__, minutes, leads, quantiles)
        count, scoring, writing, size, memory = map(float, done.output.split())
        work = f"a year of {minutes}-minute issues, {leads} leads, {max(quantiles, 3)} levels"
        yield Row(f"Scores: {work}", f"{scoring:.2f} CPU s, {memory:.0f} MB, {count:,.0f} rows")
        cost, met = f"{writing:.2f} CPU s, a file of {size:.1f} MB", writing < 2 and size < 8
        yield Row(f"Report: {work}", cost, target="under 2 s and 8 MB", met=met)


if __name__ == "__main__":
    _measure(*map(int, sys.argv[1:]))
