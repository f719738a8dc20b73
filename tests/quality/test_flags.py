import numpy as np
import pytest
from generated import town_load, wind_farm
from hypothesis import given, settings
from hypothesis import strategies as st

from spancast.history.clock import Clock
from spancast.history.history import History
from spancast.quality.flags import Checks, Flag, flag_readings, usual_envelope

POWER = wind_farm(60).power.to_numpy()
LOAD = town_load(60).load.to_numpy()
QUARTERS = np.arange(96 * 60)
DAYS, HOURS = QUARTERS // 96, QUARTERS % 96 / 4
WEEKDAYS = DAYS % 7 < 5


def changed(values, first, *news):
    values = values.copy()
    values[first : first + len(news)] = news
    return values


def later_flags(values, step, fitted, generates=False):
    """As a model flags them that was fitted on the first readings."""
    usual = usual_envelope(values[:fitted], step, generates)
    none = np.zeros(len(values), bool)
    return Checks(step, usual, generates).flags(values, np.zeros(0, np.uint8), usual, none)


def depot(seed=0):
    return (
        150 + 40 * np.sin(HOURS * np.pi / 12) + np.random.default_rng(seed).normal(0, 10, 96 * 60)
    )


def test_real_calms_and_plateaus_are_kept():
    power = changed(changed(POWER, 1000, *[0] * 250), 3000, *[50] * 250)
    assert not flag_readings(power, 600).any()


@pytest.mark.parametrize("draw", [0, -0.02])
def test_a_solar_plants_night_is_not_flagged(draw):
    clouds = np.random.default_rng(0).uniform(0.3, 1, len(HOURS))
    power = np.where(np.abs(HOURS - 12) < 3, 20 * np.cos((HOURS - 12) / 2) * clouds, draw)
    assert not flag_readings(power, 900, generates=True).any()


@pytest.mark.parametrize(
    ("value", "flag"), [(-9999, Flag.SENTINEL), (65535, Flag.SENTINEL), (400, Flag.SPIKE)]
)
@pytest.mark.parametrize("place", [0, 5000])
def test_sentinels_and_spikes(value, flag, place):
    flags = flag_readings(changed(POWER, place, value), 600)
    assert np.flatnonzero(flags).tolist() == [place] and flags[place] == flag


def test_a_load_that_passes_through_9999_is_real():
    load = LOAD + 9999 - LOAD[700]
    assert not flag_readings(changed(load, 700, 9999), 3600).any()


def test_a_generator_is_held_from_the_fourth_hour_at_a_setpoint_and_the_fourth_day_at_zero():
    held = flag_readings(changed(POWER, 1000, *[21.7] * 30), 600)
    assert np.flatnonzero(held == Flag.HELD).tolist() == list(range(1018, 1030))
    idle = np.random.default_rng(0).uniform(-0.2, 0, 500)
    stopped = flag_readings(changed(POWER, 999, 5, *idle, 5), 600)
    assert np.flatnonzero(stopped == Flag.HELD).tolist() == list(range(1432, 1500))


def test_a_setpoint_that_wavers_is_held_too():
    wavering = 30 + np.random.default_rng(0).uniform(-0.05, 0.05, 100)
    flags = flag_readings(changed(POWER, 1000, *wavering), 600)
    assert (flags[1040:1100] == Flag.HELD).all() and not flags[1100:].any()


def test_a_loads_stuck_meter_is_flagged():
    flags = flag_readings(changed(LOAD, 500, *[np.median(LOAD)] * 100), 3600)
    assert np.flatnonzero(flags == Flag.STUCK).tolist() == list(range(505, 600))


@pytest.mark.parametrize("size", [0.01, 1, 1000])
@pytest.mark.parametrize("jitter", [(0, 0, 0), (0.1, -0.2, 0.2)])
@pytest.mark.parametrize("hours", [1, 48, 500])
def test_a_load_that_collapses_to_zero_is_never_a_new_level(size, jitter, hours):
    flags = flag_readings(size * changed(LOAD, 500, *np.resize(jitter, hours)), 3600, False)
    assert np.flatnonzero(flags).tolist() == list(range(500, 500 + hours))
    assert set(flags[500 : 500 + hours]) == {Flag.DEAD}


def test_dropouts_to_zero_stay_flagged_however_often_they_come():
    dropped = (np.random.default_rng(0).random(len(LOAD)) < 0.03) & (np.arange(len(LOAD)) > 500)
    assert np.array_equal(later_flags(np.where(dropped, 0, LOAD), 3600, 500) > 0, dropped)


def test_net_load_may_pass_through_zero_but_not_stay_there():
    net = LOAD - np.median(LOAD)
    flags = flag_readings(changed(net, 500, *np.resize([0.1, -0.2], 48)), 3600, False)
    assert np.flatnonzero(flags).tolist() == list(range(505, 548))


def test_a_site_that_now_shuts_down_each_night_is_believed_from_the_third():
    flags = later_flags(np.where((DAYS >= 30) & (HOURS < 5), 0, depot()), 900, 96 * 30)
    assert set(DAYS[flags > 0]) == {30, 31}


@pytest.mark.parametrize("base", [0, 40])
def test_a_flat_base_load_is_real_even_over_a_long_weekend(base):
    working = WEEKDAYS & (HOURS >= 7) & (HOURS < 17) & ~np.isin(DAYS, [39, 42, 43])
    assert not flag_readings(np.where(working, depot() + 150, base), 900, False).any()


def test_a_flat_level_in_mid_range_is_real_once_it_recurs():
    flags = flag_readings(np.where((DAYS >= 30) & (HOURS < 6), 150, depot()), 900, False)
    assert set(DAYS[flags > 0]) == {30}


@pytest.mark.parametrize(
    ("size", "hours", "days_flagged"), [(400, 2, 1), (400, 0.25, 2), (3000, 2, 2), (20_000, 2, 2)]
)
def test_a_peak_that_recurs_is_believed_within_days(size, hours, days_flagged):
    on = (DAYS >= 28) & WEEKDAYS & (HOURS >= 18) & (18 + hours > HOURS)
    flags = later_flags(depot() + size * on, 900, 96 * 28)
    assert set(DAYS[flags > 0]) == set(range(28, 28 + days_flagged))


@pytest.mark.parametrize("generates", [False, True])
def test_a_loggers_daily_glitch_is_never_believed(generates):
    glitch = (DAYS >= 28) & (HOURS == 0)
    flags = later_flags(depot() * np.where(glitch, 24, 1), 900, 96 * 28, generates)
    assert np.array_equal(flags == Flag.SPIKE, glitch)


def test_a_lasting_step_is_a_new_level_but_another_unit_is_not():
    flags = later_flags(changed(LOAD, 500, *LOAD[500:] + 1500), 3600, 500)
    assert flags[500] == Flag.SPIKE and not flags[510:].any()
    assert later_flags(changed(LOAD, 500, *LOAD[500:] * 1000), 3600, 500)[500:].all()


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10_000), st.booleans())
def test_flags_are_the_same_however_the_readings_arrive(seed, generates):
    """So none depends on a later reading, or looks further back than it says."""
    rng = np.random.default_rng(seed)
    values = (POWER[::6] if generates else LOAD).copy()
    usual = list(usual_envelope(values, 3600, generates))
    for fault in rng.choice([np.nan, -9999, 3 * usual[1], usual[1] / 2, 0, 0, 1e6], 8):
        at, length = rng.integers(len(values)), rng.choice([1, 3, 9, 100, 450])
        for day in range(rng.choice([1, 5])):
            stretch = values[at + 24 * day :][:length]
            stretch[:] = fault * (1 + rng.choice([0, 0.01]) * rng.random(len(stretch)))
    values[rng.integers(len(values)) :] *= 2
    places = np.flatnonzero(~np.isnan(values))
    whole, parts = (History(Clock(None), 0, 3600, 3600, usual, generates=generates) for _ in "12")
    whole.put(places, values[places])
    singly = np.arange(1, 100) + rng.integers(len(places) - 100)
    for some in np.split(places, np.union1d(rng.integers(1, len(places), 25), singly)):
        parts.put(some, values[some])
    assert np.array_equal(whole.flags, parts.flags)


@pytest.mark.parametrize("fitted", [24 * 40, 24 * 60])
def test_a_plant_whose_sign_turns_by_degrees_is_flagged(fitted):
    hours = np.arange(24 * 60)
    power = 5 * np.maximum(np.sin(2 * np.pi * (hours % 24 - 6) / 24), 0) * (1 + hours / 9000)
    power[24 * 45 : 24 * 47] *= -1
    flags = later_flags(power, 3600, fitted, generates=True)
    assert np.array_equal(flags == Flag.SPIKE, power < -0.1)
