"""--curtailed: setpoints that are known only afterwards."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from generated import wind_farm
from quick import quick_training  # noqa: F401

import spancast as sc
from spancast.calibration.distribution import GRID, GRID_LEVELS, Distribution
from spancast.forecasting.limits import under_curtailment

pytestmark = pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")
FARM = wind_farm(60, "1h", seed=3)
START = FARM.index[45 * 24]
_DAYS_CUT = np.random.default_rng(0).random(60).repeat(24) < 0.8
WINDY_NOON = FARM.index.hour.isin(range(10, 16)) & (np.hypot(FARM.u100, FARM.v100) > 8)
CUT = WINDY_NOON & _DAYS_CUT
TABLE = FARM.assign(power=FARM.power.mask(CUT, 0), setpoint=np.where(CUT, 0, np.nan))
OPTIONS = {
    "column": "power",
    "known_ahead": "u100,v100",
    "horizon": "next-day",
    "issue_at": "10:00",
}


@cache
def backtest(hidden_from=None):
    table = TABLE.assign(setpoint=TABLE.setpoint[:hidden_from])
    model = sc.WindForecaster(curtailed="setpoint", **OPTIONS)
    return sc.backtest(model, table, test_from=START).forecasts.set_index("time")


def test_the_mixture_has_the_quantiles_of_its_samples():
    rng = np.random.default_rng(0)
    free = rng.normal(30, 8, 200_000)
    samples = np.where(rng.random(len(free)) < 0.3, np.minimum(free, 20), free)
    possible = Distribution(30 + 8 * GRID[None])
    mixed = under_curtailment(possible, np.array([0.3]), np.array([20]))
    assert np.allclose(mixed.quantiles[0, 2:-2], np.quantile(samples, GRID_LEVELS[2:-2]), atol=0.2)


@pytest.mark.slow
def test_possible_power_is_unharmed_and_delivered_power_expects_the_setpoints():
    rows = backtest().dropna(subset="actual")
    risky, free_power = WINDY_NOON[rows.index], FARM.power[rows.index]
    assert rows["possible"][risky].sum() == pytest.approx(free_power[risky].sum(), rel=0.15)
    assert rows["mean"][risky].sum() < 0.6 * rows["possible"][risky].sum()
    night = rows.index.hour < 5
    assert np.allclose(rows["mean"][night], rows["possible"][night], atol=0.1)
    assert rows["actual"].between(rows["lower"], rows["upper"])[risky].mean() > 0.85


@pytest.mark.slow
def test_no_setpoint_reaches_a_forecast_from_before_it():
    moment = CUT[START + pd.Timedelta("3D") :].idxmax().normalize() - pd.Timedelta("1h")
    whole, blind = backtest(), backtest(moment)
    before = whole["issued"] <= moment
    assert CUT[whole.index[before]][moment:].any() and whole[before].equals(blind[before])


@pytest.mark.slow
def test_a_group_adds_up_its_members_possible_power():
    tomorrow = TABLE[: 41 * 24].copy()
    tomorrow.loc[tomorrow.index[-24:], ["power", "setpoint"]] = np.nan
    rows = pd.concat({"cut": tomorrow, "free": tomorrow.assign(power=FARM.power[: 40 * 24])})
    options = {"kind": "wind", "column": "power", "known_ahead": "u100,v100", "horizon": "24h"}
    sites, groups = {"cut": {"curtailed": "setpoint"}}, {"book": ["cut", "free"]}
    fleet = sc.Fleet(id="site", sites=sites, groups=groups, **options)
    table = fleet.fit(rows.rename_axis(["site", "time"]).reset_index()).predict().to_frame()
    mean, possible = (
        table.pivot(index="time", columns="site")[one] for one in ("mean", "possible")
    )
    assert (possible["cut"] - mean["cut"]).max() > 0.1
    assert np.allclose(possible["book"].astype(float), possible["cut"] + mean["free"], atol=1e-3)


@pytest.mark.slow
def test_a_groups_meter_does_not_count_a_members_curtailment_twice():
    free = TABLE.assign(power=FARM.power)
    meter = TABLE.assign(power=TABLE.power + free.power + 1)
    rows = pd.concat({"cut": TABLE, "free": free, "book": meter}, names=["site", "time"])
    rows = rows.reset_index().query("time < @FARM.index[41 * 24]")
    rows.loc[rows.time >= FARM.index[40 * 24], ["power", "setpoint"]] = np.nan
    options = {"kind": "wind", "column": "power", "known_ahead": "u100,v100", "horizon": "24h"}
    sites, groups = {"cut": {"curtailed": "setpoint"}}, {"book": ["cut", "free"]}
    table = (
        sc.Fleet(id="site", sites=sites, groups=groups, **options).fit(rows).predict().to_frame()
    )
    lost = (
        table.assign(lost=table.possible - table["mean"]).pivot(index="time", columns="site").lost
    )
    assert lost["cut"].max() > 0.1 and np.allclose(lost["book"], lost["cut"], atol=0.05)
