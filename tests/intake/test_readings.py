"""Stray stamps, padding, other units, other sites' files and plans, without a method."""

import numpy as np
import pandas as pd
import pytest
from generated import town_load, wind_farm
from intakes import Site

import spancast as sc
from spancast.quality.flags import Flag

HOUR, DAY = pd.Timedelta("1h"), pd.Timedelta("1D")
LOAD = town_load(45).load
POWER = wind_farm(45, "1h").power
KNOWN = 40 * 24


def until_now(series, tz="UTC"):
    last = pd.Timestamp.now("UTC").floor("h") - HOUR
    return series.set_axis(pd.date_range(end=last, periods=len(series), freq="h").tz_convert(tz))


def load_site(series=LOAD[:KNOWN], **options):
    return Site(series, kind="load", **options)


@pytest.mark.parametrize(("tz", "hours"), [("Asia/Tokyo", 2), ("Asia/Tokyo", 20), (None, 20)])
def test_a_reading_from_the_future_moves_no_clock(tz, hours):
    load = until_now(LOAD, tz)
    stray = load[-1:].shift(hours + 1, "h")
    # Without `stamps`, whole days that end at midnight would be taken for ends at that hour.
    fitted, updated = (load_site(rows, stamps="start") for rows in (pd.concat([load, stray]), load))
    for site, said in ((fitted, fitted.said), (updated, updated.take(stray))):
        assert "future" in said and site.end == load.index[-1] + HOUR


def test_a_site_that_lies_wholly_in_the_future_is_a_simulation():
    load = LOAD.shift(freq="36500D")
    site = load_site(load[:KNOWN])
    assert not site.take(load[KNOWN:]) and site.end == load.index[-1] + HOUR


@pytest.mark.parametrize("gap", ["20h", "300D"])
def test_a_stray_stamp_moves_no_clock(gap):
    stray = LOAD[KNOWN : KNOWN + 1].shift(freq=gap)
    assert load_site(pd.concat([LOAD[:KNOWN], stray])).end == LOAD.index[KNOWN]
    site = load_site()
    assert "stands alone" in site.take(stray) and site.end == LOAD.index[KNOWN]
    assert not site.take(LOAD[KNOWN : KNOWN + 15])
    assert site.end == LOAD.index[KNOWN + 15]


def test_a_feed_that_returns_is_taken_when_confirmed():
    first, second = LOAD[-2:-1], LOAD[-1:]
    followed, expected, accepted = load_site(), load_site(), load_site()
    followed.take(first)
    assert not followed.take(second) and followed.history.values[-2] == first.iloc[0]
    assert not expected.take(first, issued=second.index[0]) and expected.end == second.index[0]
    accepted.take(first)
    accepted.take(accept=[first.index[0].isoformat()])
    assert accepted.end == second.index[0]


@pytest.mark.parametrize("kind", ["wind", "load"])
def test_zeros_that_pad_the_rest_of_today_move_no_clock(kind):
    series = until_now(LOAD if kind == "load" else POWER.clip(lower=5), "Europe/Paris")
    padded = pd.concat([series[:-2], series[-10:].shift(8, "h") * 0])
    site = Site(padded, kind=kind)
    assert "padding" in site.said and site.end == series.index[-2]


def test_padding_is_seen_in_old_files_too():
    day = LOAD[KNOWN : KNOWN + 24].where(np.arange(24) < 10, 0)
    site = load_site()
    assert "padding" in site.take(day) and site.end == day.index[10]
    farm, wind = Site(POWER[:KNOWN], kind="wind"), POWER[KNOWN : KNOWN + 24].clip(lower=5)
    wind = wind.where(np.arange(24) < 10, 0)
    assert "padding" in farm.take(wind, issued=wind.index[10]) and farm.end == wind.index[10]
    assert not farm.take(wind) and farm.end == wind.index[-1] + HOUR  # or it tripped


@pytest.mark.parametrize("factor", [1000, 1 / 1000])
@pytest.mark.parametrize("kind", ["wind", "load"])
def test_a_change_of_unit_is_caught_row_by_row(kind, factor):
    series = LOAD if kind == "load" else POWER.where(POWER > 3, 0)
    site, refused = Site(series[:KNOWN], kind=kind), 0
    for at in range(KNOWN, len(series)):
        try:
            site.take(series[at : at + 1].clip(lower=10 + at / 100) * factor)
        except sc.InputError as fault:
            refused += "unit" in str(fault)
    taken = site.history.readings(KNOWN, len(series))
    assert np.count_nonzero(~np.isnan(taken)) <= (2 if kind == "wind" else 0)
    assert refused or "another unit" in site.notes


def test_a_net_load_that_turns_to_thousandths_is_refused():
    net = LOAD - 1.2 * LOAD.median()
    with pytest.raises(sc.InputError, match="unit"):
        load_site(net[:KNOWN]).take(net[KNOWN : KNOWN + 8] / 1000)


def test_a_mass_rewrite_is_refused_unless_accepted():
    site, other = load_site(), LOAD[KNOWN - 100 : KNOWN] * 0.8
    with pytest.raises(sc.InputError, match="another site") as refusal:
        site.take(other)
    assert np.array_equal(site.history.values, LOAD[:KNOWN])
    site.take(other, accept=[refusal.value.message.split("--accept ")[1].rstrip(".")])
    assert np.array_equal(site.history.values[-100:], other)


def test_ordinary_corrections_pass():
    site = load_site(LOAD[:KNOWN].mask(LOAD.index[:KNOWN].day.isin([5, 6, 7]), 0))
    site.take(LOAD[:KNOWN] * 1.005)
    site.take(LOAD[KNOWN - 20 : KNOWN] * 0.8)
    assert np.allclose(site.history.values[:-20], LOAD[: KNOWN - 20] * 1.005)


def test_a_last_line_that_was_cut_short_replaces_nothing():
    site, text = load_site(), LOAD[KNOWN - 3 : KNOWN].to_csv(index_label="time").encode()
    assert "cut short" in site.take(text[: text.rindex(b",") + 3])
    assert site.history.values[-1] == LOAD.iloc[KNOWN - 1]


def test_flagged_readings_are_named_and_can_be_accepted():
    site = load_site()
    site.take(LOAD[KNOWN : KNOWN + 5] * [1, 1, 0, 0, 1])
    assert "2 h of recent readings that are about zero" in site.notes
    site.take(accept=[site.notes.split("--accept ")[1].rstrip(".")])
    assert not site.notes and not site.history.flags.any()
    site.take(LOAD[KNOWN - 5 : KNOWN + 9] * ([1.001] * 7 + [0, 0] + [1] * 5))
    assert not site.history.flags.any()


def test_accept_takes_whole_days_and_refuses_nonsense():
    day = LOAD.index[500].normalize()
    load = LOAD.mask((LOAD.index >= day) & (LOAD.index < day + 2 * DAY), 0)
    site = load_site(load, accept=f"{day:%F}")
    assert np.array_equal(site.history.flags == Flag.DEAD, LOAD.index.normalize() == day + DAY)
    for span in ("yesterday", "2024-03-05/2024-03-01", "2024-13-01/2024-14-01"):
        with pytest.raises(sc.InputError, match="accept="):
            load_site(accept=span)


def test_missing_and_held_readings_are_told_of_only_while_they_bear():
    site = Site(POWER[:KNOWN], kind="wind")
    site.take(POWER[KNOWN + 1 : KNOWN + 3])
    assert "missing: 1 h" in site.notes
    site.take(POWER[KNOWN + 3 : KNOWN + 12])
    assert not site.notes
    site.take(POWER[KNOWN + 12 : KNOWN + 20] * 0 + 20)
    assert "stood at about 20 since" in site.notes


def planned(option, value, power=POWER):
    table = power.to_frame().assign(plan=np.nan)
    table.iloc[-24:] = np.nan, value
    return Site(table, kind="wind", column="power", **{option: "plan"}), table[-24:]


@pytest.mark.parametrize("option", ["available", "limit"])
def test_a_blank_cancels_a_plan_and_an_absent_column_does_not(option):
    site, tomorrow = planned(option, 10)
    site.take(tomorrow[["power"]][:2].fillna(3))
    assert (site.cap(tomorrow.index) == 10).all()
    site.take(tomorrow[12:].assign(plan=np.nan))
    assert site.cap(tomorrow.index).tolist() == [10] * 12 + [np.inf] * 12


@pytest.mark.parametrize(
    ("value", "size", "looks"),
    [(0.5, 1, "share"), (1, 0.1, "share"), (100, 0.2, "percentage"), (25e3, 1, "unit")],
)
def test_a_cap_in_another_unit_is_refused(value, size, looks):
    with pytest.raises(sc.InputError, match=looks):
        planned("available", value, POWER * size)


def test_a_share_is_a_cap_where_the_readings_are_shares():
    site, tomorrow = planned("available", 0.5, POWER / 50)
    assert (site.cap(tomorrow.index) == 0.5).all()
    with pytest.raises(sc.InputError, match="share"):
        Site(POWER, kind="wind", limit=0.5)


def test_readings_that_pass_their_cap_are_told_of():
    site, tomorrow = planned("limit", 10)
    site.take(tomorrow[:3].assign(power=[10.1, 9, 9.5]))
    assert not site.notes
    site.take(tomorrow[3:5].assign(power=[20, 25]))
    assert "passed --available or --limit, by up to 15" in site.notes


def test_only_readings_at_a_limit_are_flagged():
    limit = np.where(POWER.index.day % 2, 20, np.nan)
    table = pd.DataFrame({"power": np.fmin(POWER, limit), "limit": limit})
    site = Site(table, kind="wind", column="power", limit="limit")
    assert np.array_equal(site.history.flags == Flag.CAPPED, table.power >= 0.97 * limit)
    assert set(site.history.flags) == {Flag.OK, Flag.CAPPED}


@pytest.mark.parametrize(("capacity", "ceiling"), [(60, 60), (49.9, 50), (30, 30)])
def test_readings_a_little_over_the_nameplate_lift_the_ceiling(capacity, ceiling):
    site = Site(POWER, kind="wind", capacity=capacity)
    assert site.history.ceiling(site.history.end, capacity) == ceiling
    assert ("pass --capacity" in site.said) == (capacity == 30)


def test_an_observed_value_is_not_bridged_and_is_known_only_once_its_reading_ends():
    table = POWER.to_frame().assign(nacelle=np.arange(len(POWER)) * 1.0)
    table.iloc[5, 1] = np.nan
    history = Site(table, kind="wind", column="power", observed="nacelle").history
    assert np.array_equal(history.observed(3, 8)[:, 0], [3, 4, np.nan, 6, 7], equal_nan=True)
    middle = np.array([history.start + 1800])
    assert np.isnan(history.feeds["observed"].at(middle, history.start + 3540))


def test_a_site_with_only_weather_takes_its_first_readings_at_their_own_step():
    farm = wind_farm(3)
    site = Site(None, farm[["u100", "v100"]][144::6], kind="wind", capacity=50)
    assert site.end == farm.index[144] and not site.notes
    site.take(farm.power.rename("MW"))
    assert np.array_equal(site.history.values, farm.power) and site.intake.column == "MW"
