"""Every score of a set of forecasts, in one pass, as plain JSON values."""

from itertools import pairwise
from typing import Any

import numpy as np

from spancast.arrays import HOUR, BoolArray, Columns, FloatArray
from spancast.errors import InputError
from spancast.evaluation.baselines import Persistence, baselines_for
from spancast.evaluation.comparison import Comparison, overlap_days
from spancast.evaluation.coverage_tests import band_tests, failing_hours
from spancast.evaluation.forecast_table import ForecastTable
from spancast.evaluation.losses import Losses, Tally, losses, pinball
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

    def __init__(self, table: ForecastTable, outcomes: Outcomes, scored: BoolArray) -> None:
        """Set up the baselines and the empty sums, for the rows that `scored` marks."""
        self.table, self.outcomes, self.levels = table, outcomes, table.levels
        known = table.known(outcomes)[scored]
        reach = max(int((outcomes.place(table.rows["time"][scored]) - known).max()) + 1, 1)
        schedule = np.flatnonzero(np.bincount(np.maximum(known, 0))), reach
        self.overlap = overlap_days(reach, outcomes.period)
        self.baselines = baselines_for(outcomes, self.levels, *schedule)
        longest = int(table.leads(outcomes.period)[scored].max())
        self.comparisons = {n: Comparison(outcomes, longest, self.overlap) for n in self.baselines}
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
        self.shape = longest + 1, len(self.edges) + 1, max(len(table.sources), 1), 2
        """One tally serves three breakdowns: by lead, by level, and by source, stale or not."""
        self.by_group, self.by_period = Tally(int(np.prod(self.shape))), Tally(len(outcomes.starts))
        self.by_quantile = np.zeros((4, len(self.levels)))
        """For each level: the summed pinball loss, and of the outcomes that were not certain, those
        below its quantile, those at or below it, and all."""

    def add(self, truth: Outcomes) -> None:
        """Score every forecast whose period has a value in these outcomes, beside each baseline."""
        for _, chunk in self.table.scored_chunks(truth):
            self._add_chunk(chunk, truth)

    def _add_chunk(self, chunk: ForecastTable, truth: Outcomes) -> None:
        """Add one chunk's losses to each breakdown, and compare them with each baseline's."""
        outcomes, rows, levels, coverage = self.outcomes, chunk.rows, self.levels, chunk.coverage
        target, known = outcomes.place(rows["time"]), chunk.known(outcomes)
        actual, lead = truth.mean[target], chunk.leads(outcomes.period)
        quantiles = chunk.quantiles(levels)
        certain = outcomes.certain(target, quantiles[0], quantiles[-1])

        def range_losses(lower: FloatArray, upper: FloatArray) -> Losses:
            """The coverage (PICP) and normalised width (NMPIW) of a range band (Ak et al. 2013)."""
            share = covered_share(truth.low[target], truth.high[target], lower, upper)
            width = (upper - lower) * self.per_unit_width
            return {"picp": share * ~certain, "nmpiw": width * ~certain}

        ours = losses(actual, rows["median"], quantiles, levels, coverage, certain)
        if self.range_persistence:
            ours |= range_losses(rows["range_lower"], rows["range_upper"])
        level = self.edges.searchsorted(rows["median"])
        group = lead, level, rows.get("source", 0), rows.get("stale", 0)
        self.by_group.add(ours, np.asarray(np.ravel_multi_index(group, self.shape)))
        self.by_period.add(ours, target)
        sides = actual < quantiles, actual <= quantiles, np.ones(quantiles.shape, bool)
        self.by_quantile[0] += pinball(actual, quantiles, np.array(levels)).sum(axis=1)
        self.by_quantile[1:] += [np.count_nonzero(side & ~certain, axis=1) for side in sides]
        for name, baseline in self.baselines.items():
            point, quantiles = baseline.forecast(target, known)
            # Beside a point forecast, a baseline is its point.
            quantiles = quantiles if levels[1:] else point[None]
            theirs = losses(actual, point, quantiles, levels, coverage, certain)
            if name == "persistence" and self.range_persistence:
                theirs |= range_losses(*self.range_persistence.forecast(target, known)[1])
            self.comparisons[name].add(target, [lead, lead], ours, theirs)

    def overall(self) -> dict[str, Any]:
        """The overall scores, baselines and tests, which is all that the headline needs."""
        days = self.by_period.merged(self.outcomes.day)
        tests = (
            band_tests(self.table, self.outcomes, days, self.overlap) if self.table.coverage else {}
        )
        baselines = {name: found.scores() for name, found in self.comparisons.items()}
        return self.by_group.overall() | {"baselines": baselines, "tests": tests}

    def breakdowns(self) -> dict[str, Any]:
        """The scores by quantile, lead, hour, month, level of the forecast, day and source."""
        table, outcomes, by_period = self.table, self.outcomes, self.by_period
        loss, below, at_most, uncertain = self.by_quantile
        shares = np.array([below, at_most]) / np.where(uncertain, uncertain, np.nan)
        of_levels = zip(self.levels, loss / self.by_group.counts.sum(), *shares, strict=True)
        keys = "level", "pinball", "below", "at_or_below"
        lead, level, source, stale = np.indices(self.shape).reshape(4, -1)
        medians = table.rows["median"]
        bounds = np.array(list(pairwise([medians.min(), *self.edges, medians.max()])))
        found = {
            "by_quantile": [dict(zip(keys, row, strict=True)) for row in of_levels],
            "by_lead": self.by_group.merged(lead).table("hours", outcomes.hours),
            "by_hour": by_period.merged(outcomes.hour_of_day).table("hour"),
            "by_level": self.by_group.merged(level).table("median_between", bounds.__getitem__),
        }
        for name, unit in (("month", "M"), ("day", "D")):
            dates = outcomes.local.astype("datetime64[s]").astype(f"datetime64[{unit}]")
            labels, groups = np.unique(dates, return_inverse=True)
            found[f"by_{name}"] = by_period.merged(groups).table(name, labels.astype(str).take)
        if table.sources:
            by_source = self.by_group.merged(2 * source + stale)
            found["by_source"] = by_source.table("source", source_labels(table.sources).take)
        return found


def _mean_scores(rows: Columns, actual: FloatArray) -> dict[str, Any]:
    """The bias and RMSE of the `mean` column, and the energy bias of the mean and the median.

    Energy bias is the summed error, as a share of the sum of the outcomes' absolute values.
    """
    errors, size = rows["mean"] - actual, np.nansum(np.abs(actual)) or np.nan
    return {
        "bias": np.nanmean(errors),
        "rmse": np.sqrt(np.nanmean(errors**2)),
        "energy_bias": np.nansum(errors) / size,
        "of_the_median": np.nansum(rows["median"] - actual) / size,
    }


def all_scores(table: ForecastTable, outcomes: Outcomes) -> dict[str, Any]:
    """Score a table against the outcomes. Where readings were flagged, score it with them too."""
    actual, places = outcomes.of(table.rows["time"]), outcomes.place(table.rows["time"])
    is_flagged = outcomes.flagged.take(places, mode="clip") & (places >= 0)
    if np.isnan(actual).all():
        advice = "Check that the readings cover the forecasts."
        raise InputError(
            "No forecast is for a period that has all its readings, so nothing can be scored. "
            + (
                "The readings there are flagged: see spancast inspect."
                if is_flagged.any()
                else advice
            )
        )
    scorer = _Scorer(table, outcomes, is_flagged | ~np.isnan(actual))
    scorer.add(outcomes)
    periods, overall = np.flatnonzero(scorer.by_period.counts), scorer.overall()
    first, stop = outcomes.starts[[periods[0], periods[-1] + 1]].tolist()
    scores = {
        "from": outcomes.clock.text(first),
        "until": outcomes.clock.text(stop),
        "zone": outcomes.clock.zone,
        "period_minutes": outcomes.period // 60,
        "levels": table.levels,
        "nominal_coverage": table.coverage,
        "by_daylight": bool(outcomes.night.any()),
        "mean_actual": outcomes.mean[periods].mean(),
        "unscored": len(table) - overall["count"],
        "flagged": int(is_flagged.sum()),
        **overall,
        "readings": outcomes.quality(first, stop),
        **scorer.breakdowns(),
    }
    if table.coverage:
        hours = failing_hours(scorer.by_period, outcomes, table.coverage, scorer.overlap)
        scores["failing_hours"] = hours
    if "mean" in table.rows:
        scores["mean"] = _mean_scores(table.rows, actual)
    if is_flagged.any():
        scorer.add(outcomes.only_flagged())
        if (together := scorer.overall())["count"] > scores["count"]:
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
            scorer = _Scorer(table.take(chosen), outcomes, chosen[chosen])
            scorer.add(outcomes)
            found[name] = scorer.overall()
    return found
