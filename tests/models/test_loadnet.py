"""The load network's arithmetic: against PyTorch, against slow versions, and day by day."""

from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from generated import town_load

from spancast.calibration.knots import LEVELS
from spancast.models.loadnet import inputs
from spancast.models.loadnet.day_ahead import draft_day
from spancast.models.loadnet.inputs import LAGS, WARM_UP, Days
from spancast.models.loadnet.intraday import QUANTILE_LEVELS, Today, quantiles
from spancast.models.loadnet.layers import shipped
from spancast.models.loadnet.memory import merged, pick, remember
from spancast.models.loadnet.weather_response import regression_terms

BEFORE, DAYS = LAGS + WARM_UP, 30


@pytest.fixture(scope="module")
def days():
    """Two sites with a column of noise, holes in the load and a day without weather."""
    rng, table = np.random.default_rng(0), town_load(BEFORE + DAYS)
    load = np.stack([table.load / 900, table.load / 500 - 1.7]).reshape(2, -1, 24)
    load[:, :BEFORE] = load[1, 40, 5:] = np.nan
    channels = rng.uniform(0, 1.5, (2, BEFORE + DAYS, 4, 24))
    channels[:, :, 0] = table.temperature.to_numpy().reshape(-1, 24)
    channels[0, 44] = np.nan
    dates = np.tile(19723 + np.arange(BEFORE + DAYS), (2, 1))
    calendar = inputs.calendar_features(dates, (dates + 3) % 7, 1.0 * (dates == 19760))
    return inputs.network_inputs(load, channels, np.array([[1, 0, 0, 1], [1, 1, 1, 1]]), calendar)


def tomorrow_from_ten(net, days):
    """Each day's forecast of the next, made at 10:00."""
    made = remember(net, {}, pick(days, np.s_[:, :-1]))
    past, own = (merged(pick(x, np.s_[:, :-1])) for x in (made.past, made.own_errors))
    today, target = (
        merged(pick(days, np.s_[:, part])) for part in (np.s_[LAGS:-1], np.s_[LAGS + 1 :])
    )
    lead, morning = net.zeros(len(today.load)) + 1, net.constant(np.arange(24) < 10)
    draft = draft_day(net, past, target, regression_terms(net, target), lead)
    read = Today(today.load * morning, today.seen * morning, made.drafts)
    return quantiles(net, past, own, read, draft, lead)


def test_numpy_gives_what_pytorch_gives(days):
    torch = pytest.importorskip("torch")
    from training.torch_layers import TorchLayers

    with torch.no_grad():
        given = Days(*map(torch.from_numpy, days))
        expected = tomorrow_from_ten(TorchLayers(shipped().weights), given).numpy()
    found = tomorrow_from_ten(shipped(), days)
    assert found.dtype == np.float32 and (np.diff(found) > 0).all()
    np.testing.assert_allclose(found, expected, rtol=2e-3, atol=2e-4)


def test_a_day_at_a_time_gives_what_all_days_at_once_give(days):
    whole, sums = remember(shipped(), {}, days), {}
    for day in range(DAYS):
        last = remember(shipped(), sums, pick(days, np.s_[:, day : day + LAGS + 1]))
        sums = last.sums
    for ours, theirs in zip(
        (*last.past, *last.own_errors), (*whole.past, *whole.own_errors), strict=True
    ):
        np.testing.assert_allclose(ours[:, -1], theirs[:, -1], rtol=2e-3, atol=2e-3)


def test_no_reading_after_an_issue_and_no_other_site_reaches_it(days):
    load = days.load.copy()
    load[0].reshape(-1)[24 * (LAGS + 20) + 10 :] *= 3
    before, after = (
        tomorrow_from_ten(shipped(), own).reshape(2, DAYS - 1, -1)
        for own in (days, days._replace(load=load))
    )
    np.testing.assert_array_equal(before[0, :21], after[0, :21])
    np.testing.assert_array_equal(before[1], after[1])
    assert not np.allclose(before[0, 21], after[0, 21])


def test_the_weather_features_against_pandas(days):
    air = (town_load(BEFORE + DAYS).temperature - 16) / 8
    found = days.weather[1, -1]
    np.testing.assert_allclose(
        found[:, 1], air.ewm(alpha=1 - np.exp(-1 / 3.5)).mean()[-24:], atol=1e-5
    )
    np.testing.assert_allclose(found[:, 3], air[-24:].max(), atol=1e-6)


def test_a_stand_in_starts_at_the_last_known_value_and_fades_to_the_usual():
    channels = np.tile(np.sin(np.arange(24) / 4), (1, 7, 1, 1))
    channels[0, 5, 0, :6] += 10
    channels[0, 5, 0, 6:] = np.nan
    unusual = (inputs.with_stand_ins(channels)[0, 5, 0] - channels[0, 0, 0])[5:]
    np.testing.assert_allclose(unusual, 10 * np.exp(-np.arange(19) / 12))


def test_the_friday_after_a_holiday_is_a_quiet_working_day():
    dates = pd.date_range("2024-05-06", "2024-05-12")
    days = (dates - pd.Timestamp(0)).days.to_numpy()
    features = inputs.calendar_features(days, dates.day_of_week.to_numpy(), dates == "2024-05-09")
    assert features[:, inputs.QUIET_WORKDAY].tolist() == [0, 0, 0, 0, 1, 0, 0]
    assert features[:, inputs.DAY_OFF].tolist() == [0, 0, 0, 1, 0, 1, 1]


def test_the_weights_are_small_and_give_the_calibrations_levels():
    weights = (files("spancast.models.loadnet") / f"{kind}.npz" for kind in ("load", "solar"))
    assert sum(len(file.read_bytes()) for file in weights) < 3e6
    assert tuple(LEVELS) == QUANTILE_LEVELS
