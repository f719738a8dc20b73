"""A reading that was accepted is kept, however it came. What cannot be taken is named."""

import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from generated import town_load, wind_farm
from intakes import Site

import spancast as sc

pytestmark = pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")
LOAD = town_load(40).load
KNOWN = 30 * 24


@cache
def _fitted():
    return sc.LoadForecaster(horizon="6h").fit(LOAD[10 * 24 : KNOWN])


def fitted():
    return copy.deepcopy(_fitted())


def on_grid(history):
    starts = history.start + history.step * np.arange(len(history.values))
    return pd.Series(history.values, history.clock.stamps(starts)).dropna()


def random_site(rng):
    """A series at a random step, kind and clock, with options that suit it."""
    step, tz = str(rng.choice(["15min", "30min", "1h"])), rng.choice([None, "Europe/Madrid"])
    seed, period = int(rng.integers(100)), rng.choice([step, "1h"])
    if rng.random() < 0.5:
        return town_load(30, step, tz=tz, seed=seed).load, {"kind": "load", "period": period}
    power = wind_farm(30, step, tz=tz, seed=seed).power
    return power + rng.uniform(0.5, 1, len(power)), {"kind": "wind", "period": period}


@pytest.mark.parametrize("seed", range(25))
def test_every_reading_is_held_in_whatever_order_it_came(seed):
    rng = np.random.default_rng(seed)
    series, options = random_site(rng)
    day = len(series) // 30
    cuts = np.concatenate([rng.integers(0, 8 * day, 3), rng.integers(22 * day, 30 * day, 5)])
    singles = len(series) - np.arange(1, 5)
    parts = np.split(np.arange(len(series)), np.unique([*cuts, 8 * day, 22 * day, *singles]))
    first = next(part for part in parts if len(part) and part[0] == 8 * day)
    site = Site(series.iloc[first], **options)
    for at in rng.permutation(len(parts)):
        if len(parts[at]):
            site.take(series.iloc[parts[at]])
    held = on_grid(site.history)
    assert held.index.equals(series.index) and np.array_equal(held, series)


@pytest.mark.parametrize("seed", range(12))
def test_the_quick_way_for_ordinary_rows_leaves_the_same_history_as_the_full_checks(seed):
    rng = np.random.default_rng(seed)
    table = town_load(25, tz=rng.choice([None, "Asia/Tokyo"]), seed=seed)
    odd = rng.integers(500, 570, 6)
    table.iloc[odd[:3], 0] *= rng.choice([0, 5, 1.3, np.nan], 3)
    table.iloc[odd[3:], 1] = rng.choice([-9999, 500, 3.5], 3)
    options = {"kind": "load", "column": "load", "known_ahead": "temperature"}
    checked, quick = Site(table[:480], **options), Site(table[:480], **options)
    checked.intake._append_ordinary = lambda *_: False
    for at in range(480, 570):
        rows = table[at - 1 : at + 6].assign(load=table.load[: at + 1])
        checked.take(rows), quick.take(rows)
    one, other = checked.history, quick.history
    assert np.array_equal(one.values, other.values, equal_nan=True)
    assert np.array_equal(one.flags, other.flags) and one.highest(2**40) == other.highest(2**40)
    assert np.array_equal(*(site.ahead(table.index) for site in (checked, quick)), True)
    assert checked.intake.habits.last == quick.intake.habits.last


def test_a_coarser_export_fills_a_gap_until_the_finer_readings_come():
    power = wind_farm(20, "15min").power + 1
    lost = power["2024-03-10":"2024-03-12"]
    site = Site(power.drop(lost.index), kind="wind", period="15min")
    hourly = power["2024-03-09":"2024-03-13"].resample("h").mean()
    assert "only where it had none" in site.take(hourly)
    expected = power.mask(power.index.isin(lost.index), hourly.reindex(power.index).ffill())
    assert np.allclose(on_grid(site.history), expected)
    site.take(lost)
    assert np.array_equal(on_grid(site.history), power)


def test_what_cannot_be_kept_is_named():
    years = town_load(1500, start="2015-01-01").load
    assert "older readings are not kept" in Site(years, kind="load").said
    site = Site(years[-500:], kind="load")
    assert "older readings are not kept: 100" in site.take(years[:100])
    with pytest.raises(sc.InputError, match="far smaller"):
        site.take(years[-1000:-500] / 1000)
    assert np.array_equal(on_grid(site.history), years[-500:])


def test_a_model_learns_from_the_history_before_its_start():
    model, record = fitted(), fitted().track_record()
    model.update(LOAD[: 10 * 24])
    assert np.array_equal(model.readings["load"], LOAD[:KNOWN])
    assert set(model.readings["flag"]) == {"ok"} and model.track_record().equals(record)
    whole, short = sc.LoadForecaster(horizon="6h").fit(LOAD[:KNOWN]), fitted()
    medians = [one.predict().to_frame()["median"] for one in (model, whole, short)]
    assert (medians[0] - medians[1]).abs().sum() < (medians[2] - medians[1]).abs().sum() / 3


def test_readings_shows_one_that_waits_and_a_coarse_meter_at_its_own_step():
    model = fitted().update(LOAD[-1:])
    assert model.readings.iloc[-1].tolist() == [LOAD.iloc[-1], "waiting"]
    site = Site(LOAD, kind="load", period="15min")
    assert np.array_equal(site.intake.held(site.history)["load"], LOAD)


def test_misdated_rows_can_be_withdrawn_and_the_clock_goes_back(tmp_path):
    model, misdated = fitted(), LOAD[KNOWN : KNOWN + 5].shift(7, "D")
    model.update(misdated).save(tmp_path / "m")
    model = sc.load(tmp_path / "m")
    span = f"{misdated.index[0].isoformat()}/"
    with pytest.raises(sc.InputError, match="unit"):
        model.update(LOAD[KNOWN : KNOWN + 5] * 1000, withdraw=span)
    assert model.readings.index[-1] == misdated.index[-1]
    model.update(LOAD[KNOWN : KNOWN + 5], withdraw=span).save(tmp_path / "m")
    model = sc.load(tmp_path / "m")
    assert np.array_equal(model.readings["load"], LOAD[10 * 24 : KNOWN + 5])
    assert model.predict().issued == LOAD.index[KNOWN + 5]
    with pytest.raises(sc.InputError, match="days are needed"):
        model.update(withdraw="2000-01-01/")
    assert len(model.readings) == KNOWN + 5 - 10 * 24


def test_save_replaces_neither_newer_readings_nor_another_file(tmp_path):
    path, mine = tmp_path / "m.spancast", fitted()
    mine.save(path).save(path)
    sc.load(path).update(LOAD[KNOWN - 3 : KNOWN] * 1.01).save(path)
    with pytest.raises(sc.InputError, match="another program"):
        mine.save(path)
    sc.load(path).update(LOAD[KNOWN : KNOWN + 2]).save(path)
    (notes := tmp_path / "notes.csv").write_text("time,load\n")
    for target, cause in ((path, "holds readings up to"), (notes, "not a spancast model")):
        before = target.read_bytes()
        with pytest.raises(sc.InputError, match=cause):
            fitted().save(target)
        assert target.read_bytes() == before


def test_a_replaced_model_with_other_readings_is_kept_but_only_the_last_few(tmp_path):
    path = tmp_path / "m.spancast"
    for hour in range(6):  # each has a reading that the next lacks
        fitted().update(LOAD[[LOAD.index[KNOWN + hour]]]).save(path)
    kept = sorted(tmp_path.glob("*.bak"))
    assert [one.name for one in kept] == [f"m.replaced-{number}.bak" for number in (3, 4, 5)]
    assert sc.load(kept[-1]).readings.index[-1] == LOAD.index[KNOWN + 4]


@pytest.mark.parametrize("gap", [24, 48, 72])
def test_a_model_learns_again_after_a_gap_was_filled_and_keeps_its_forecasts(gap):
    load, known = town_load(30, "30min").load, 20 * 48 + 12
    model, back = sc.LoadForecaster().fit(load[:known]), known + 2 * gap
    for rows in (load[known : known + 2], load[back : back + 2], load[known + 2 : back]):
        model.update(rows)
    unchanged = copy.deepcopy(model)
    model.update(withdraw=f"{load.index[5 * 48]:%F}")
    records = [one.update(load[back + 2 : back + 60]).track_record() for one in (model, unchanged)]
    after, before = (one[one["issued"] <= load.index[back]] for one in records)
    after, before = (one.sort_values(["issued", "time"])["median"] for one in (after, before))
    assert len(before) and after.tolist() == before.tolist()


def test_a_site_without_a_unit_keeps_its_scale_when_a_unit_comes_to_be_seen():
    energy = town_load(20, "30min").load.rename("consumptionKwh")
    site = Site(energy[:900], kind="load", unit="kW")
    # Such a model is what 0.2.0 saved, which saw no unit in this name.
    site.intake.read_options = replace(site.intake.read_options, unit=None)
    site.intake.habits = replace(site.intake.habits, unit=None, stated_unit=None)
    site.intake.unit = None
    site.take(energy[880:])
    assert np.array_equal(on_grid(site.history), energy)
