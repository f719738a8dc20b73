"""Chronos-2 as an expert. The real model comes from the hub, and is asked only a few times."""

import numpy as np
import pytest
from generated import town_load

import spancast as sc
from spancast.calibration.knots import LEVELS
from spancast.methods.outside import chronos

TOWN = town_load(30)
TOWN["load"] += 150 * np.sin(2 * np.pi * np.arange(len(TOWN)) / 17)
"""A plant's 17-hour batches follow neither the day nor the week, and Chronos-2 finds them."""
KNOWN = TOWN.assign(load=TOWN["load"][: 27 * 24 + 10])


def test_a_folder_without_a_model_is_refused_before_any_training(tmp_path):
    with pytest.raises(sc.InputError, match="holds no model"):
        sc.LoadForecaster(blend=f"chronos-2={tmp_path}").fit(TOWN["load"])


@pytest.mark.slow
def test_it_gives_the_librarys_own_forecast_sees_no_later_reading_and_earns_weight(tmp_path):
    pytest.importorskip("chronos")
    options = {"known_ahead": "temperature", "issue_at": "10:00", "horizon": "next-day"}
    model = sc.LoadForecaster(blend="chronos-2", **options).fit(
        TOWN, issued=KNOWN.index[27 * 24 + 10]
    )
    forecast = model.predict()
    alone = sc.LoadForecaster(**options).fit(TOWN, issued=forecast.issued).predict()
    errors = [
        np.abs(one.rows["median"] - TOWN["load"][28 * 24 : 29 * 24]).mean()
        for one in (forecast, alone)
    ]
    assert forecast.experts["chronos-2"] > 0.5 and errors[0] < 0.7 * errors[1]

    expert = chronos.chronos_experts(model.options)["chronos-2"]
    found = expert.quantiles(model.site.history, model.options, forecast.made.issues)[0]
    past, future = TOWN[: 27 * 24 + 10].astype("f"), TOWN[27 * 24 + 10 : 29 * 24 + 1].astype("f")
    case = {
        "target": past["load"].to_numpy(),
        "past_covariates": {"temperature": past["temperature"].to_numpy()},
        "future_covariates": {"temperature": future["temperature"].to_numpy()},
    }
    wanted = chronos.pipeline(expert.source).predict_quantiles(
        [case], prediction_length=len(future), quantile_levels=LEVELS.tolist()
    )[0][0][0]
    np.testing.assert_allclose(found, np.sort(wanted.numpy()[14:38]), rtol=1e-4)

    model.save(tmp_path / "site.spancast")
    assert sc.load(tmp_path / "site.spancast").predict().to_frame().equals(forecast.to_frame())
