"""Sites that go through the engine together get what each would get alone."""

import copy

import numpy as np
import pandas as pd
import pytest
from generated import town_load, wind_farm
from quick import quick_training  # noqa: F401

import spancast as sc
from spancast.forecasting.forecaster import (
    advance_all,
    fit_all,
    predict_all,
    take_data,
    take_first_data,
)

pytestmark = pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")
SITES = [
    (town_load(20, seed=1)["load"], {"kind": "load"}),
    (3 * town_load(20, seed=2)["load"], {"kind": "load", "threshold": 3000}),
    (town_load(20, tz="Asia/Tokyo")["load"], {"kind": "load", "horizon": "through-tomorrow"}),
    (town_load(20, seed=3)["load"] - 900, {"kind": "load", "coverage": 0.8, "quantiles": 0.3}),
    (wind_farm(20, "1h")["power"], {"kind": "wind"}),
    (wind_farm(20, "1h", seed=1)["power"], {"kind": "wind"}),
]
FITTED = 18 * 24 + 5


@pytest.fixture(scope="module")
def fitted():
    models = [sc.Forecaster(**options) for _, options in SITES]
    taken = [
        take_first_data(one, site[0][:FITTED]) for one, site in zip(models, SITES, strict=True)
    ]
    assert fit_all(models, taken) == [None] * len(SITES)
    return models


LAST_DIGIT = 2e-6
"""Among unlike sites, single precision can move the last of a value's six or seven digits."""


def updated_together(models):
    untils = [take_data(one, site[0][FITTED:]) for one, site in zip(models, SITES, strict=True)]
    return advance_all(models, untils)


def test_a_batch_gives_each_site_its_own_forecast_and_track_record(fitted):
    models = copy.deepcopy(fitted)
    assert updated_together(models) == [None] * len(SITES)
    for model, found, (series, options) in zip(models, predict_all(models), SITES, strict=True):
        alone = sc.Forecaster(**options).fit(series[:FITTED]).update(series[FITTED:])
        close = {"atol": LAST_DIGIT * np.ptp(series), "rtol": LAST_DIGIT}
        pd.testing.assert_frame_equal(found.to_frame(), alone.predict().to_frame(), **close)
        records = (one.track_record().drop(columns="score") for one in (model, alone))
        pd.testing.assert_frame_equal(*records, **close)


def test_a_site_that_fails_in_the_middle_of_a_batch_stops_no_other(fitted):
    models, sound = copy.deepcopy(fitted), copy.deepcopy(fitted)
    models[4].site.engine.recipe.climatology = np.zeros(2)
    faults = updated_together(models)
    assert [fault is not None for fault in faults] == [at == 4 for at in range(len(SITES))]

    updated_together(sound)
    found = predict_all(models)
    assert isinstance(found.pop(4), Exception)
    for own, wanted in zip(found, predict_all(sound[:4] + sound[5:]), strict=True):
        # A net load passes through zero, so its last digit is that of its largest value.
        upper = wanted.rows["upper"]
        np.testing.assert_allclose(own.rows["upper"], upper, 0, LAST_DIGIT * np.abs(upper).max())


def test_issuing_changes_none_of_its_arguments(fitted):
    engine = copy.deepcopy(fitted[0]).site.engine
    engine.track.blend.weights.enrol("useless", 0)
    engine.track.blend.days = 31
    issues = engine.request(np.array([engine.now]), np.array([engine.now])).issues
    assert engine.forecast_for(issues).issues.skipped == {"useless"}
    assert not issues.skipped


def test_a_day_long_horizon_records_one_issue_in_five_hours_and_a_short_one_each_hour(fitted):
    models = copy.deepcopy(fitted)
    updated_together(models)
    for at, hours in ((0, 5), (4, 1)):
        issued = models[at].track_record()["issued"].drop_duplicates()
        live = issued[issued >= SITES[at][0].index[FITTED]]
        assert set(live.diff().dropna()) == {pd.Timedelta(hours=hours)}
