"""A plan holds for its whole span, whatever its step and the site's, and in its stated unit."""

import copy
import io
import zipfile
from functools import cache

import numpy as np
import pandas as pd
import pytest
from generated import town_load, wind_farm
from intakes import Site
from quick import quick_training  # noqa: F401

import spancast as sc

pytestmark = pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")
HOUR, DAY = pd.Timedelta("1h"), pd.Timedelta("1D")
POWER = wind_farm(20, "1h").power.rename("power (MW)")
END = POWER.index[-1] + HOUR
TOMORROW = pd.date_range(END, periods=24, freq="h")


def spans(*rows, names=("start", "end", "available")):
    """A table of plans, whose times are given in hours after the readings' end."""
    table = pd.DataFrame(rows, columns=names)
    for name in {"start", "end", "issued"} & set(names):
        table[name] = END + table[name] * HOUR
    return table


def farm():
    return Site(POWER, kind="wind", capacity=50)


@pytest.mark.parametrize("seed", range(40))
def test_a_cap_holds_for_its_span_at_any_step_in_any_form_and_unit(seed):
    rng = np.random.default_rng(seed)
    step, own_step = rng.choice(["15min", "30min", "1h"], 2).tolist()
    kind, tz = rng.choice(["available", "limit"]), rng.choice([None, "Europe/Berlin"])
    unit, factor = [("", 1), (" (kW)", 1000), (" (MW)", 1), (" (%)", 2)][rng.integers(4)]
    table = wind_farm(12, step, tz=tz, seed=seed)[["power"]].add_suffix(" (MW)")
    options = {"kind": "wind", "capacity": 50, "period": step, kind: kind}
    site = Site(table.assign(**{kind: np.nan}), column="power (MW)", **options)
    coming = pd.date_range(site.end, periods=48, freq=step)
    start = coming[0] + int(rng.integers(1, 4)) * HOUR
    end, value = start + int(rng.integers(3, 7)) * HOUR, rng.choice([0, 7.5, 20])
    rows = pd.DataFrame(
        {kind + unit: value * factor}, pd.date_range(start, end, freq=own_step)[:-1]
    )
    match rng.choice(["rows", "blanks between", "span"]):
        case "rows":
            site.take(rows)
        case "blanks between":
            site.take(rows.reindex(rows.index.union(coming)))
        case "span":
            plans = pd.DataFrame({"start": [start], "end": [end], kind + unit: [value * factor]})
            site.take(plans=plans.to_csv(index=False).encode() if seed % 2 else plans)
    assert np.allclose(
        site.cap(coming), np.where((coming >= start) & (coming < end), value, np.inf)
    )


def test_hourly_costs_in_two_units_hold_through_their_hours_in_one():
    table = wind_farm(12, "15min")[["power"]]
    hourly = pd.Series(table.index.hour + 1.0, table.index).where(table.index.minute == 0)
    costs = {"short (EUR/MWh)": 30 * hourly, "long (ct/kWh)": hourly}
    site = Site(table.assign(**costs), kind="wind", column="power", imbalance_costs=list(costs))
    assert np.allclose(site.history.feeds["costs"].values, np.outer(hourly.ffill(), [30, 10]))


def test_separate_setpoints_are_not_joined_up():
    table = wind_farm(12, "15min")[["power"]].assign(limit=np.nan)
    site = Site(table, kind="wind", column="power", limit="limit", period="15min")
    coming = pd.date_range(site.end, periods=96, freq="15min")
    site.take(pd.DataFrame({"limit": 5}, coming[[8, 40, 41, 70]]))
    assert np.flatnonzero(site.cap(coming) == 5).tolist() == [8, 40, 41, 70]


def test_plans_are_added_changed_and_cancelled():
    site = farm()

    def capped():
        return {at: cap for at, cap in enumerate(site.cap(TOMORROW)) if cap < np.inf}

    site.take(plans=spans((2, 5, 30), (4, 6, 10)))
    assert capped() == {2: 30, 3: 30, 4: 10, 5: 10}
    site.take(plans=spans((4, 5, 20), (22, None, 0)))
    assert capped() == {2: 30, 3: 30, 4: 20, 22: 0, 23: 0}
    site.take(plans=spans((3, 4, None)))
    assert capped() == {2: 30, 4: 20, 22: 0, 23: 0}
    assert "cancelled: 2" in site.take(plans=spans((4, 5, 20), (9, 10, 5)))
    assert capped() == {4: 20, 9: 5}
    assert not site.take(plans=spans((4, 5, 20), (9, 10, 5))) and capped() == {4: 20, 9: 5}
    site.take(plans=b"start,end,available\n")
    assert not capped()


def _named_stream(text):
    stream = io.BytesIO(text)
    stream.name = "<stdin>"
    return stream


def _zipped(text):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("plans.csv", text)
    return packed.getvalue()


@pytest.mark.parametrize("sent", [bytes, _named_stream, _zipped])
def test_deliveries_add_up_whatever_their_name_and_though_one_is_sent_twice(sent):
    site = farm()
    for row in ((2, 3, 30), (6, 7, 10), (6, 7, 10)):
        assert not site.take(plans=sent(spans(row).to_csv(index=False).encode() + b",,\n"))
    assert site.cap(TOMORROW[[2, 6]]).tolist() == [30, 10]


def test_a_file_on_disk_is_the_whole_list_of_its_own_plans(tmp_path):
    site = farm()
    site.take(plans=spans((10, 11, 5)))
    for row in ((2, 3, 30), (6, 7, 10)):
        spans(row).to_csv(tmp_path / "plans.csv", index=False)
        site.take(plans=tmp_path / "plans.csv")
    assert site.cap(TOMORROW[[2, 6, 10]]).tolist() == [np.inf, 10, 5]


def test_a_plan_is_seen_only_from_its_issue():
    site, names = farm(), ("start", "end", "issued", "limit")
    site.take(plans=spans((6, 8, 3, 20), (6, 12, 1, 0), names=names))
    starts = site.history.end + 3600 * np.array([7, 10])
    caps = [site.history.cap(starts, site.history.end + 3600 * at).tolist() for at in (0, 2, 3)]
    assert caps == [[np.inf, np.inf], [0, 0], [20, np.inf]]


def test_a_file_as_people_keep_it():
    site = Site(POWER.tz_localize("UTC"), kind="wind", capacity=50, tz="Europe/Berlin")
    text = (
        "\ufeffFrom;To;Available (kW);Reason\r\n"
        "21.03.2024 03:00;21.03.2024 05:00;12500,5;gearbox\r\n"
        "21.03.2024 09:00;21.03.2024 10:00;0;grid\r\n"
    )
    site.take(plans=text.encode())
    caps = site.cap(TOMORROW)
    assert np.allclose(caps[[2, 3, 8]], [12.5005, 12.5005, 0]) and np.isfinite(caps).sum() == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("start,available\n2024-03-21,0\n", "Plans need start, end"),
        ("start,end,available\n2024-03-22,2024-03-21,0\n", "line 2: this plan has no start, or"),
        ("start,end,available\n2024-03-21,soon,0\n", "soon"),
        ("start,end,available\n2024-03-21,2024-03-22,half\n", "half"),
        ("start,end,available\n2024-03-21,2024-03-22,#REF!\n", "#REF!"),
        ("start,end,available\n2024-03-21,2024-03-22,2.5\n2024-03-23,2024-03-24,N/A\n", "line 3"),
        ("start,end,available\n2024-03-21,2024-03-22,0.5\n", "looks like a share"),
        ("start,end,shift\n2024-03-21,2024-03-22,5\n", "no plan for this kind"),
    ],
)
def test_bad_plans_are_refused_before_anything_is_taken(text, cause):
    site = farm()
    with pytest.raises(sc.InputError, match=cause):
        site.take(POWER[-1:].shift(1, "h"), plans=text.encode())
    assert site.end == END and not site.history.plans


@cache
def _wind_model():
    return sc.WindForecaster(capacity=50).fit(POWER.clip(lower=20) + np.arange(len(POWER)) % 3 / 10)


@pytest.mark.parametrize("kind", ["available", "limit"])
def test_a_stop_for_part_of_a_period_takes_that_part_of_its_energy(kind):
    model = copy.deepcopy(_wind_model())
    free = model.predict().to_frame()["mean"].to_numpy()
    model.update(spans((1.5, 3.75, 0), names=("start", "end", kind)))
    shares = model.predict().to_frame()["mean"].to_numpy() / free
    assert np.allclose(shares, [1, 0.5, 0, 0.25, 1, 1], atol=0.03)


@pytest.mark.parametrize(("shift", "factor", "amount"), [("-40%", 0.6, 0), (900, 1, 900)])
def test_a_switched_load_is_forecast_as_if_it_had_not_been_and_then_moved(shift, factor, amount):
    load = town_load(27).load
    edges = load.index[[15 * 24 + 7, 17 * 24, 24 * 24 + 9, 25 * 24 + 15]]
    plans = pd.DataFrame({"start": edges[::2], "end": edges[1::2], "shift": shift})
    during = pd.Series(edges.searchsorted(load.index, "right") % 2 == 1, load.index)
    switched = load.mask(during, factor * load + amount)
    daily = sc.LoadForecaster(issue_at="00:00")
    usual = sc.backtest(daily, load, test_from=load.index[23 * 24]).forecasts.set_index("time")
    result = sc.backtest(daily, switched, test_from=load.index[23 * 24], plans=plans)
    moved, inside = result.forecasts.set_index("time"), during[usual.index]
    for name in ("lower", "median", "upper"):
        expected = usual[name].mask(inside, factor * usual[name] + amount)
        assert np.allclose(moved[name], expected, rtol=0.01)
    assert inside.sum() == 30 and np.allclose(moved["actual"], switched[moved.index])
    assert np.array_equal(result.model.readings["load"], switched)
    record = result.model.track_record()
    assert np.allclose(record["actual"], switched[record["time"]])


SWITCHED = town_load(16).load
SWITCHED.iloc[12 * 24 :] += 400
TRANSFER = pd.DataFrame({"start": SWITCHED.index[[12 * 24]], "end": "2024-02-01", "shift": 400})


@pytest.mark.parametrize("told", [{}, {"issued": "2024-01-14 09:20"}], ids=["undated", "dated"])
def test_switching_that_is_told_afterwards_is_taken_out_of_the_earlier_readings(told):
    readings, late = SWITCHED[: 14 * 24], TRANSFER.assign(**told)
    expected = sc.LoadForecaster().fit(readings, plans=TRANSFER).predict().to_frame()["median"]
    fitted = sc.LoadForecaster().fit(readings, plans=late)
    updated = sc.LoadForecaster().fit(readings[:-6]).update(readings[-6:], plans=late)
    for model in (fitted, updated):
        assert np.allclose(model.predict().to_frame()["median"], expected, rtol=0.005)


def test_a_backtest_learns_of_late_switching_when_a_live_model_does():
    late, first = TRANSFER.assign(issued="2024-01-14 09:20"), 13 * 24 + 6
    readings, model = SWITCHED[: first + 22], sc.LoadForecaster(horizon="3h")
    tested, blind = (
        sc.backtest(model, readings, test_from=readings.index[first], plans=plans).forecasts
        for plans in (late, None)
    )
    before = tested["issued"] < "2024-01-14 09:20"
    assert before.sum() == 12 and np.allclose(tested["median"][before], blind["median"][before])
    model.fit(readings[:first], plans=late)
    for hour in range(first, first + 21):
        live = model.update(readings[hour : hour + 1]).predict().to_frame()
        own = tested[tested["issued"] == live["issued"][0]]
        assert np.array_equal(own[["lower", "upper"]], live[["lower", "upper"]])


@pytest.mark.parametrize(("day", "hours"), [("2024-03-31", 23), ("2024-10-27", 25)])
def test_a_plan_for_one_date_holds_for_that_local_day(day, hours):
    start = pd.Timestamp(day, tz="Europe/Berlin")
    power = POWER.set_axis(pd.date_range(end=start - 2 * HOUR, periods=len(POWER), freq="h"))
    site = Site(power, kind="wind", capacity=50)
    site.take(plans=f"start,end,available\n{day},{day},0\n".encode())
    coming = pd.date_range(site.end, periods=30, freq="h")
    assert list(coming[site.cap(coming) == 0]) == list(
        pd.date_range(start, periods=hours, freq="h")
    )


@pytest.mark.parametrize(("start", "end"), [(-30, 5), (-18, 5), (-30, -2), (-18, -2)])
def test_a_switching_whose_start_is_corrected_counts_once(start, end, tmp_path):
    site, path = Site(town_load(20).load.set_axis(POWER.index), kind="load"), tmp_path / "plans.csv"
    for first in (-24, start):
        spans((first, end, 7), names=("start", "end", "shift")).to_csv(path, index=False)
        site.take(plans=path)
    hours = np.arange(-40, 10)
    amounts = site.history.shift(site.history.end + 3600 * hours, 3600, site.history.end)[1]
    assert np.array_equal(amounts, 7 * ((hours >= start) & (hours < end)))


@pytest.mark.parametrize("kind", ["available", "limit", "curtailed"])
@pytest.mark.parametrize("none", [0, -1])
def test_a_cap_that_says_zero_where_there_is_none_is_refused(kind, none):
    table = POWER.to_frame().assign(cap=np.where(POWER.index.hour == 3, 10, none))
    with pytest.raises(sc.InputError, match="Leave the cell blank"):
        Site(table, kind="wind", column="power (MW)", **{kind: "cap"})


@pytest.mark.parametrize(("scale", "plan"), [(1, "5000 kW"), (1000, "5 MW")])
def test_a_plan_in_a_unit_that_unlabelled_readings_plainly_lack_is_refused(scale, plan):
    site = Site(scale * POWER.rename("power"), kind="wind")
    with pytest.raises(sc.InputError, match="the readings state none"):
        site.take(plans=spans((0, 5, plan), names=("start", "end", "limit")))
    site.take(plans=spans((0, 5, f"{5 * scale} {'kW' if scale > 1 else 'MW'}")))
    assert site.cap(TOMORROW)[0] == 5 * scale


@pytest.mark.parametrize(("value", "unit"), [(20_000, "kW"), (40, "%"), (20, "MW"), (20, None)])
def test_a_plans_unit_may_stand_in_a_column_of_its_own(value, unit):
    (site := farm()).take(plans=spans((0, 5, value)).assign(unit=unit))
    assert site.cap(TOMORROW)[0] == pytest.approx(20)


def test_a_workbooks_fraction_may_be_a_percentage_and_needs_its_unit(tmp_path):
    site = Site(town_load(20).load.set_axis(POWER.index).rename("load (MW)"), kind="load")
    for title in ("shift", "shift (%)", "shift (pu)"):
        spans((0, 5, -0.4), names=("start", "end", title)).to_excel(
            tmp_path / "p.xlsx", index=False
        )
        if title != "shift (pu)":
            with pytest.raises(sc.InputError, match="may be a percentage"):
                site.take(plans=tmp_path / "p.xlsx")
    site.take(plans=tmp_path / "p.xlsx")
    end = site.history.end
    assert site.history.shift(np.array([end]), 3600, end)[0] == pytest.approx(0.6)
