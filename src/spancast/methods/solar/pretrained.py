"""The pretrained network as a solar plant's second expert.

It is the network that forecasts load, with weights that were trained on generated plants. It
follows haze, snow and lost inverters from the last three weeks, and needs no fitting.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spancast.arrays import DAY, FloatArray
from spancast.history.history import History
from spancast.methods.load.calendar import SiteCalendar, Week
from spancast.methods.load.channels import find_channels
from spancast.methods.load.days import day_of, read_days, views
from spancast.methods.load.network import DAYS_BEFORE, NetworkState, close_days, hourly_paths
from spancast.methods.recipe import Issues
from spancast.quality.flags import Flag

PRETRAINED = "pretrained network"
"""The name under which it is weighed and explained."""
_FEWEST_DAYS, _MOST_DAYS = 7, 250
"""The days of power that it starts from. Older ones have faded from its memory."""


@dataclass
class PretrainedExpert:
    """What the pretrained network knows of one plant."""

    network: NetworkState
    restart_on: int
    """The local day on which it starts afresh, to choose and scale the weather's columns again from
    a longer history."""

    @classmethod
    def start(cls, history: History, now: int) -> Self | None:
        """Give the network the days that had ended by `now`. None if too few of them had power."""
        today = day_of(history, now)
        first = min(max(day_of(history, history.start), today - _MOST_DAYS), today)
        days = read_days(history, None, [], first - DAYS_BEFORE, today + 1, now)
        closed = days.between(first, today)
        if (lit_days := np.count_nonzero((closed.load > 0).any(axis=1))) < _FEWEST_DAYS:
            return None
        channels = find_channels(history.ahead_names, closed, [], [])
        network = NetworkState.new(channels, SiteCalendar(Week(), np.zeros(0, int), []), [], closed)
        network.kind = "solar"
        close_days([(network, days)])
        # Weather that began later than the readings, or not yet, is taken up soon.
        with_weather = np.sum(~np.isnan(closed.ahead).all(axis=2), axis=0).min(initial=lit_days)
        return cls(network, today + max(int(with_weather), _FEWEST_DAYS))

    def close_day(self, history: History, now: int) -> None:
        """Add the days that have ended by `now` to the network's memory."""
        if (tomorrow := day_of(history, now)) > (today := self.network.today):
            days = read_days(history, None, [], today - DAYS_BEFORE, tomorrow + 1, now)
            close_days([(self.network, days)])

    def quantiles(self, history: History, issues: Issues) -> FloatArray:
        """The quantiles (issues, periods, LEVELS) of the mean power in the hour of each period.

        They are NaN for an issue that has seen no free running for a day, as in an outage.
        """
        network, latest = self.network, history.latest(issues.known_until, Flag.OK)
        is_stale = issues.issued - latest >= DAY
        issues = replace(issues, latest=latest)
        seen = list(views(history, network.calendar, [], issues, network.today, 0))
        jobs = [(network, view, int(view.target_hours.min()) // 24) for view in seen]
        knots = []
        for view, (paths, _) in zip(seen, hourly_paths(jobs), strict=True):
            at = view.rows[:, None], view.target_hours
            knots.append(paths.median[at][..., None] + paths.spread[at])
        return np.where(is_stale[:, None, None], np.nan, np.concatenate(knots))
