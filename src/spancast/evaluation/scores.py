"""Every score of a set of forecasts, in one pass, as plain JSON values."""

from itertools import pairwise
from typing import Any

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.errors import InputError
from spancast.evaluation.baselines import Persistence, baselines_for
from spancast.evaluation.comparison import Comparison, overlap_days
from spancast.evaluation.coverage_tests import band_tests, failing_hours
from spancast.evaluation.forecast_table import ForecastTable
from spancast.evaluation.losses import Losses, Tally, losses, pinball, with_band_count
from spancast.evaluation.outcomes import Outcomes
from spancast.forecasting.forecast import source_labels
from spancast.methods.schedule import is_day_ahead_row
from spancast.models.intervalnet.measures import covered_share, normalised_width
from spancast.readings.forecast_columns import band_levels

_INTRADAY = 6 * HOUR
"""The longest lead that counts as intraday."""
_LEVEL_BINS = 5
"""The breakdown by the forecast's own level has this many bins of equal count."""
_GOLDEN = (5**0.5 - 1) / 2
"""Multiples of the golden ratio spread evenly over 0 to 1, with no random numbers."""


class _Scorer:
    """Sums the losses of a table and of its baselines chunk by chunk, and gives their means."""

    def __init__(self, table: ForecastTable, outcomes: Outcomes, flagged: Outcomes | None) -> None:
        """Find the periods and leads that can be scored, and set up the baselines and empty sums.

        `flagged` has the outcomes of flagged periods, if they are to be added afterwards.
        """
        self.table, self.outcomes, self.levels = table, outcomes, table.levels
        reach = longest_lead = 1
        issued, forecast = np.zeros((2, len(outcomes.starts)), bool)
        for truth in filter(None, (outcomes, flagged)):
            for _, chunk in table.scored_chunks(truth):
                target, known = outcomes.place(chunk.rows["time"]), chunk.known(outcomes)
                issued[np.maximum(known, 0)] = forecast[target] = True
                reach = max(reach, int((target - known).max()) + 1)
                longest_lead = max(longest_lead, int(chunk.leads(outcomes.period).max()))
        self.periods = np.flatnonzero(forecast & ~np.isnan(outcomes.mean))
        if not len(self.periods):
            advice = "Check that the readings cover the forecasts."
            raise InputError(
                "No forecast is for a period that has all its readings, so nothing can be scored. "
                + ("The readings there are flagged: see spancast inspect." if flagged else advice)
            )
        self.overlap = overlap_days(reach, outcomes.period)
        schedule = np.flatnonzero(issued), reach
        self.baselines = baselines_for(outcomes, self.levels, *schedule)
        self.comparisons = {
            name: Comparison(outcomes, longest_lead, self.overlap) for name in self.baselines
        }
        self.range_persistence = None
        if "range_lower" in table.rows and table.coverage is not None:
            # The paper's coverage is that of a point drawn evenly from each period's range.
            shares = outcomes.starts // outcomes.period * _GOLDEN % 1
            draws = outcomes.low + shares * (outcomes.high - outcomes.low)
            levels = list(band_levels(table.coverage))
            self.range_persistence = Persistence(outcomes, draws, levels, *schedule)
            # The site's whole range, as in training: a calm test must not make a band look wide.
            whole = ~np.isnan(outcomes.mean)
            low, high = outcomes.low[whole], outcomes.high[whole]
            self.per_unit_width = np.nan
            if high.max() > low.min():
                self.per_unit_width = normalised_width(low, high, np.zeros(1), np.ones(1))

        medians = table.rows["median"][:: len(table) // 50_000 + 1]
        self.edges = np.unique(np.quantile(medians, np.linspace(0, 1, _LEVEL_BINS + 1))[1:-1])
        # One tally serves four breakdowns: lead, forecast level, source, and stale or not.
        self.shape = longest_lead + 1, len(self.edges) + 1, max(len(table.sources), 1), 2
        self.by_group, self.by_period = Tally(int(np.prod(self.shape))), Tally(len(outcomes.starts))
        # For each level: the summed pinball loss, the outcomes below it, and those at or below it.
        self.by_quantile = np.zeros((3, len(self.levels)))
        self.totals = Tally(1)

    def _range_losses(
        self, truth: Outcomes, target: IntArray, lower: FloatArray, upper: FloatArray
    ) -> Losses:
        """The coverage (PICP) and normalised width (NMPIW) of the range band (Ak et al. 2013)."""
        share = covered_share(truth.low[target], truth.high[target], lower, upper)
        return {"picp": share, "nmpiw": (upper - lower) * self.per_unit_width}

    def add(self, truth: Outcomes) -> None:
        """Score every forecast whose period has a value in these outcomes."""
        for _, chunk in self.table.scored_chunks(truth):
            self._add_chunk(chunk, truth)

    def _add_chunk(self, chunk: ForecastTable, truth: Outcomes) -> None:
        """Add one chunk's losses to each breakdown, and compare them with each baseline's."""
        outcomes, rows, levels, coverage = self.outcomes, chunk.rows, self.levels, chunk.coverage
        target, known = outcomes.place(rows["time"]), chunk.known(outcomes)
        actual, lead = truth.mean[target], chunk.leads(outcomes.period)
        quantiles = chunk.quantiles(levels)
        certain = outcomes.certain(target, quantiles[0], quantiles[-1])
        ours = losses(actual, rows["median"], quantiles, levels, coverage)
        if self.range_persistence:
            ours |= self._range_losses(truth, target, rows["range_lower"], rows["range_upper"])
        ours = with_band_count(ours, certain)
        level = self.edges.searchsorted(rows["median"])
        origin = rows.get("source", 0), rows.get("stale", 0)
        group = np.ravel_multi_index((lead, level, *origin), self.shape)
        self.by_group.add(np.asarray(group), ours)
        self.by_period.add(target, ours)
        parts = (
            pinball(actual, quantiles, np.array(levels)),
            (actual < quantiles) & ~certain,
            (actual <= quantiles) & ~certain,
        )
        self.by_quantile += [part.sum(axis=1) for part in parts]
        sums = {"uncertain": 1.0 - certain, "size": np.abs(actual), "median": ours["bias"]}
        if "mean" in rows:
            sums |= {"mean": rows["mean"] - actual, "rmse": (rows["mean"] - actual) ** 2}
        self.totals.add_all(sums)
        for name, baseline in self.baselines.items():
            point, quantiles = baseline.forecast(target, known)
            # Beside a point forecast, a baseline is its point.
            theirs = losses(
                actual, point, quantiles if levels[1:] else point[None], levels, coverage
            )
            if name == "persistence" and self.range_persistence:
                _, (lower, upper) = self.range_persistence.forecast(target, known)
                theirs |= self._range_losses(truth, target, lower, upper)
            self.comparisons[name].add(target, lead, ours, with_band_count(theirs, certain))

    def _breakdowns(self, days: Tally, dates: Any) -> dict[str, Any]:
        """The scores by lead, hour, month, level of the forecast, day and source.

        `days` has the sums for each local day, and `dates` those days.
        """
        lead, level, *origin = np.indices(self.shape).reshape(4, -1)
        hours = np.arange(self.shape[0]) * self.outcomes.period / HOUR
        months, month = np.unique(dates.astype("datetime64[M]"), return_inverse=True)
        medians = self.table.rows["median"]
        bounds = list(pairwise([medians.min(), *self.edges, medians.max()]))
        found = {
            "by_lead": self.by_group.merged(lead).table("hours", hours),
            "by_hour": self.by_period.merged(self.outcomes.hour_of_day).table("hour", range(24)),
            "by_month": days.merged(month).table("month", months.astype(str)),
            "by_level": self.by_group.merged(level).table("median_between", bounds),
            "by_day": days.table("day", dates.astype(str)),
        }
        if self.table.sources:
            labels = source_labels(self.table.sources)
            source = np.ravel_multi_index(origin, labels.shape)
            found["by_source"] = self.by_group.merged(source).table(
                "source", labels.ravel().tolist()
            )
        return found

    def _days(self) -> Tally:
        """The sums for each local day."""
        day = self.outcomes.local // DAY
        return self.by_period.merged(day - day.min())

    def overall(self) -> dict[str, Any]:
        """The overall scores, baselines and tests, which is all that the headline needs."""
        table, outcomes, tests = self.table, self.outcomes, {}
        if table.coverage:
            tests = band_tests(table, outcomes, self._days(), self.overlap)
        baselines = {name: found.scores() for name, found in self.comparisons.items()}
        return self.by_group.overall() | {"baselines": baselines, "tests": tests}

    def _mean_scores(self, totals: dict[str, Any]) -> dict[str, Any]:
        """The bias and RMSE of the `mean` column, and the energy bias of the mean and the median.

        Energy bias is the summed error, as a share of the sum of the outcomes' absolute values.
        """
        size = totals["size"] or np.nan
        shares = {"energy_bias": totals["mean"] / size, "of_the_median": totals["median"] / size}
        return {"bias": totals["mean"], "rmse": totals["rmse"]} | shares

    def scores(self) -> dict[str, Any]:
        """Every score, as `scores.json` has them."""
        table, outcomes = self.table, self.outcomes
        day = outcomes.local // DAY
        dates = np.arange(day.min(), day.max() + 1).astype("datetime64[D]")
        first, last = outcomes.starts[self.periods[[0, -1]]].tolist()
        overall, totals = self.overall(), self.totals.overall()
        uncertain = totals["uncertain"] or np.nan
        means = (self.by_quantile.T / overall["count"] / [1, uncertain, uncertain]).tolist()
        found = {
            "from": outcomes.clock.text(first),
            "until": outcomes.clock.text(last + outcomes.period),
            "zone": outcomes.clock.zone,
            "period_minutes": outcomes.period // 60,
            "levels": self.levels,
            "nominal_coverage": table.coverage,
            "by_daylight": bool(outcomes.night.any()),
            "mean_actual": float(outcomes.mean[self.periods].mean()),
            "unscored": len(table) - overall["count"],
            **overall,
            "readings": outcomes.quality(first, last + outcomes.period),
            "by_quantile": [
                {"level": level, "pinball": loss, "below": below, "at_or_below": at_most}
                for level, (loss, below, at_most) in zip(self.levels, means, strict=True)
            ],
            **self._breakdowns(self._days(), dates),
        }
        if table.coverage:
            hours = failing_hours(self.by_period, outcomes, table.coverage, self.overlap)
            found["failing_hours"] = hours
        return found | ({"mean": self._mean_scores(totals)} if "mean" in totals else {})


def all_scores(table: ForecastTable, outcomes: Outcomes) -> dict[str, Any]:
    """Score a table against the outcomes. Where readings were flagged, score it with them too."""
    left_out = 0
    if outcomes.flagged.any():
        places = outcomes.place(table.rows["time"])
        left_out = int((outcomes.flagged.take(places, mode="clip") & (places >= 0)).sum())
    flagged = outcomes.only_flagged() if left_out else None
    scorer = _Scorer(table, outcomes, flagged)
    scorer.add(outcomes)
    scores = scorer.scores() | {"flagged": left_out}
    if flagged:
        scorer.add(flagged)
        if (together := scorer.overall())["count"] > scores["count"]:
            for baseline in filter(None, together["baselines"].values()):
                del baseline["by_lead"]
            scores["with_flagged"] = together
    return scores


def horizon_scores(table: ForecastTable, outcomes: Outcomes, gate: str) -> dict[str, Any]:
    """Score a table's intraday forecasts and its day-ahead ones apart. Either may be None.

    Day-ahead ones are the last issued by `gate`, a local time such as "12:00", on the day before.
    """
    rows, found = table.rows, dict[str, Any](gate=gate, intraday_hours=_INTRADAY // HOUR)
    horizons = {
        "intraday": rows["time"] + outcomes.period - rows["issued"] <= _INTRADAY,
        "day_ahead": is_day_ahead_row(rows["issued"], rows["time"], outcomes.clock, gate),
    }
    for name, chosen in horizons.items():
        found[name] = None
        if (chosen := chosen & ~np.isnan(outcomes.of(rows["time"]))).any():
            scorer = _Scorer(table.take(chosen), outcomes, None)
            scorer.add(outcomes)
            found[name] = scorer.overall()
    return found
