"""A sample of a site's settled forecasts, small enough to hand over at every update.

Sites with one schedule sample the same issues and leads, so their errors can be compared.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import DAY, HOUR, Columns, FloatArray, IntArray
from spancast.calibration.knots import band_score
from spancast.methods.schedule import Schedule, sampled_leads

REMEMBERED = 88 * DAY
"""A little less than a site's track record, so that a live run has all that a backtest has."""
_LEADS_OF_FREQUENT_ISSUES, _LEADS_OF_DAILY_ISSUES = 9, 50
"""How many leads of each issue are kept, for sites that issue every period and once a day."""
CELL = 4
"""The numbers that are kept of each outcome."""
_RECORDED = ("issued", "time", "band", "actual", "score")
_FEW_LEADS, _HOURS_APART = 4, 5  # five hours work their way round the clock


def sampled_places(schedule: Schedule) -> IntArray:
    """The indices of the horizon's periods whose errors are kept, more densely at short leads."""
    probes = schedule.probes()
    most = _LEADS_OF_DAILY_ISSUES if schedule.options.issue_at else _LEADS_OF_FREQUENT_ISSUES
    return probes[sampled_leads(len(probes), most)]


def settled_until(record: Columns, period: int) -> int:
    """The end of the last period whose forecasts have met their outcome."""
    return int(record["time"].max(initial=-period)) + period if record else 0


@dataclass(frozen=True)
class PastErrors:
    """Past outcomes beside their forecasts, as issues by leads.

    With several sites side by side, `cells` has one more axis in front.
    """

    issued: IntArray
    ends: IntArray
    """When each cell's period ended."""
    cells: FloatArray
    """Each outcome's normal score, the median's error and the forecast's `spreads`; else NaN."""

    @property
    def scores(self) -> FloatArray:
        """Each outcome's normal score within its own calibrated forecast."""
        return self.cells[..., 0]

    @property
    def spreads(self) -> FloatArray:
        """The band's width below and above the median (last axis), as standard deviations."""
        return self.cells[..., 2:]

    @property
    def errors(self) -> FloatArray:
        """Each outcome less its forecast's median."""
        return self.cells[..., 1]

    @property
    def leads(self) -> IntArray:
        return self.ends - self.issued[:, None]

    @classmethod
    def none(cls, leads: int) -> Self:
        """The record of a site that has no settled forecast yet."""
        empty = np.zeros((0, leads), np.int64)
        return cls(empty[:, 0], empty, np.zeros((0, leads, CELL), np.float32))

    @classmethod
    def of(cls, record: Columns, schedule: Schedule) -> Self:
        """Arrange a sample of a site's scored forecasts, `record`, by issue and lead.

        Only some leads are kept and, for frequent issues with many leads, one issue in five hours.
        A forecast with no width, as at night, gets no normal score.
        """
        places, period = sampled_places(schedule), schedule.history.period
        if not record:
            return cls.none(len(places))
        if schedule.options.issue_at is None and len(places) > _FEW_LEADS:
            sampled = np.flatnonzero(record["issued"] // HOUR % _HOURS_APART == 0)
            record = {name: record[name].take(sampled, axis=0) for name in _RECORDED}
        issued, rows = np.unique(record["issued"], return_inverse=True)
        first = schedule.spans(issued)[0]
        place = (record["time"] - first[rows]) // period
        spreads = np.diff(record["band"]).T / band_score(schedule.options.coverage)
        scores = np.where(spreads.any(axis=0), record["score"], np.nan)
        values = [scores, record["actual"] - record["band"][:, 1], *spreads]
        cells, kept = np.full((len(issued), len(places), CELL), np.nan), np.isin(place, places)
        cells[rows[kept], places.searchsorted(place[kept])] = np.transpose(values)[kept]
        return cls(issued, first[:, None] + (places + 1) * period, cells.astype(np.float32))

    @classmethod
    def side_by_side(cls, sites: Sequence["PastErrors"]) -> Self:
        """Stack several sites' errors, on the issues that any of them has."""
        issued = np.unique(np.concatenate([site.issued for site in sites]))
        ends = np.zeros((len(issued), sites[0].ends.shape[1]), np.int64)
        cells = np.full((len(sites), *ends.shape, CELL), np.nan, np.float32)
        for own, site in zip(cells, sites, strict=True):
            rows = issued.searchsorted(site.issued)
            own[rows], ends[rows] = site.cells, site.ends
        return cls(issued, ends, cells)

    def known_by(self, moment: int) -> Self:
        """The errors that were known at a moment, and were not yet forgotten."""
        known = (moment - REMEMBERED < self.ends) & (self.ends <= moment)
        rows = np.flatnonzero(known.any(axis=1))
        cells = np.where(known[rows, :, None], self.cells[rows], np.float32(np.nan))
        return type(self)(self.issued[rows], self.ends[rows], cells)

    def of_sites(self, places: int | IntArray) -> Self:
        """The errors of one or some of the sites that stand side by side."""
        return type(self)(self.issued, self.ends, self.cells[places])
