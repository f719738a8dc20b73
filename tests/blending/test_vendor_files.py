"""Vendors' deliveries, as they are really written."""

import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from generated import town_load

import spancast as sc
from spancast.methods.outside.given import VendorRuns

TIMES = pd.date_range("2024-03-12", periods=24 * 30, freq="h", name="time")
LOAD = pd.Series(town_load(30, seed=3)["load"].to_numpy()[: len(TIMES)], TIMES)
TOMORROW = LOAD["2024-04-10":].round(1)


@cache
def fitted():
    table = LOAD[:"2024-04-09"].to_frame("load MW").assign(site="north")
    return sc.LoadForecaster(horizon="2h", where="site=north").fit(table)


def taken(blend, generates=False):
    model = copy.deepcopy(fitted())
    model.site.history.generates = generates
    model.update(blend={"acme": blend})
    starts = TOMORROW.index.as_unit("s").asi8
    return VendorRuns("blend:acme").points(model.site.history, starts, int(starts[0]))


def of_sites(key):
    return pd.concat(
        pd.DataFrame({key: name, "forecast": size * TOMORROW})
        for name, size in (("north", 1), ("south", 3))
    )


@pytest.mark.parametrize(
    "table",
    [
        (1000 * TOMORROW).to_frame("Forecast (kW)"),
        (TOMORROW / 4)
        .repeat(4)
        .set_axis(pd.date_range(TIMES[-24], periods=96, freq="15min"))
        .to_frame("MWh"),
        pd.DataFrame({"Power": TOMORROW, "Wind speed": 7.5, "Max temperature": TOMORROW / 50}),
        of_sites("site"),
    ],
    ids=["kW", "energy", "with weather", "several sites"],
)
def test_a_delivery_gives_the_sites_forecast_in_the_readings_unit(table):
    np.testing.assert_allclose(taken(table.rename_axis("time")), TOMORROW, rtol=1e-5)


@pytest.mark.parametrize("order", ["%d/%m", "%m/%d"])
def test_a_date_that_does_not_tell_its_order_is_the_nearer_one(order, tmp_path):
    TOMORROW.rename("forecast").to_csv(tmp_path / "day.csv", date_format=f"{order}/%Y %H:%M")
    np.testing.assert_allclose(taken(tmp_path / "day.csv"), TOMORROW, rtol=1e-5)


def test_of_overlapping_deliveries_the_later_counts(tmp_path):
    for day, size in ((1, 2), (2, 1)):
        (size * TOMORROW).rename("forecast").to_csv(tmp_path / f"{day}.csv")
    np.testing.assert_allclose(taken(tmp_path / "*.csv"), TOMORROW, rtol=1e-5)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (of_sites("farm"), "several forecasts for 24 periods"),
        ((TOMORROW / 20).to_frame("forecast (%)"), "shares"),
        (-TOMORROW.to_frame("forecast"), "negative"),
    ],
)
def test_a_delivery_that_would_mislead_is_left_out(table, cause):
    with pytest.warns(sc.SpancastWarning, match=cause), pytest.raises(KeyError):
        taken(table, generates=cause == "negative")


def test_what_is_no_table_or_no_columns_name_is_refused_in_one_line():
    with pytest.raises(sc.InputError, match="ndarray cannot be read"):
        sc.LoadForecaster(blend=LOAD.to_numpy()).fit(LOAD)
    for option in ("available", "limit"):
        with pytest.raises(sc.InputError, match=rf"^{option}=.*: name a column"):
            sc.WindForecaster(**{option: LOAD})
