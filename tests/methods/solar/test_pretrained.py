"""The pretrained network by itself, on a plant from another generator than its training's."""

import numpy as np
import pytest
from generated import solar_plant
from intakes import Site

from spancast.arrays import DAY, HOUR
from spancast.calibration.knots import LEVELS, MEDIAN
from spancast.methods.recipe import Issues
from spancast.methods.solar.pretrained import PretrainedExpert

DAYS, FIRST = 70, 20


def day_ahead(table, **options):
    """Its quantiles (days, 24, LEVELS) at 10:00 of each day from FIRST on, for the next day."""
    history = Site(table, kind="solar", column="power", **options).history
    expert, found = PretrainedExpert.start(history, history.start + FIRST * DAY), []
    for midnight in history.start + DAY * np.arange(FIRST, DAYS - 1):
        expert.close_day(history, midnight)
        now, hours = np.array([midnight + 10 * HOUR]), midnight + DAY + HOUR * np.arange(24)
        found.append(expert.quantiles(history, Issues(now, now, now, hours[None]))[0])
    return np.array(found)


def pinball(quantiles, actual):
    miss = actual[..., None] - quantiles
    return np.maximum(LEVELS * miss, (LEVELS - 1) * miss).mean()


@pytest.fixture(scope="module")
def plant():
    return solar_plant(DAYS, "1h", seed=5)[["power", "ghi"]]


def test_it_beats_the_last_weeks_quantiles_and_gains_from_the_weather(plant):
    days = plant.power.to_numpy().reshape(DAYS, 24)
    actual = days[FIRST + 1 :]
    usual = [np.quantile(days[day - 14 : day], LEVELS, axis=0).T for day in range(FIRST, DAYS - 1)]
    blind, informed = day_ahead(plant[["power"]]), day_ahead(plant, known_ahead="ghi")
    assert pinball(blind, actual) < pinball(np.array(usual), actual)
    assert pinball(informed, actual) < 0.8 * pinball(blind, actual)


def test_it_follows_the_loss_of_half_the_inverters_within_a_week(plant):
    halved = plant.assign(power=plant.power * np.where(np.arange(len(plant)) < 55 * 24, 1, 0.5))
    whole, half = (day_ahead(one, known_ahead="ghi")[-7:, :, MEDIAN] for one in (plant, halved))
    assert 0.4 < half.sum() / whole.sum() < 0.7


def test_it_learns_nothing_from_a_planned_outage_and_is_silent_during_it(plant):
    is_out = np.isin(np.arange(len(plant)) // 24, range(50, 56))
    share = np.where(is_out, 0.3, 1)
    table = plant.assign(power=plant.power * share, available=20 * share)
    whole = day_ahead(plant, known_ahead="ghi")[..., MEDIAN]
    found = day_ahead(table, known_ahead="ghi", available="available")[..., MEDIAN]
    assert np.isnan(found[51 - FIRST : 56 - FIRST]).all()
    after = slice(56 - FIRST, 59 - FIRST)
    assert found[after].sum() == pytest.approx(whole[after].sum(), rel=0.15)
