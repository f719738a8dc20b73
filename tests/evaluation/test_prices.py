"""A price holds for its whole span and in its own unit. The money is checked against pandas."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from generated import town_load, wind_farm
from saved_sites import command

import spancast as sc
from spancast.readings.prices import Prices

UNITS = {"": 1, " (EUR/MWh)": 1, " [ct/kWh]": 0.1, "_eur_per_kwh": 0.001, " (EURct/kWh)": 0.1}


def held(prices, step, quarters):
    """Random prices at a step, and the same for each quarter of an hour."""
    own = prices[:: pd.Timedelta(str(step)) // pd.Timedelta("15min")]
    return own, own.reindex(quarters, method="ffill")


@pytest.mark.parametrize("seed", range(8))
def test_the_money_is_what_pandas_makes_it_at_any_steps_and_units(seed, tmp_path):
    rng, zone = np.random.default_rng(seed), [None, "Europe/Berlin"][seed % 2]
    power = town_load(20, "15min", "2024-10-15", zone, seed)["load"].rename("site (kW)")
    quarters, kind = power.index, ["load", "wind"][seed // 2 % 2]
    if kind == "wind":
        power[:] = 20 * wind_farm(20, "15min", seed=seed)["power"].to_numpy()
    period = ["1h", "15min", "30min"][seed % 3]
    bids = (power.resample(period).mean() + 20)[24:].rename("median").reset_index()
    bids["bid"] = bids["median"] + rng.normal(0, 30, len(bids))

    columns, truth = {}, {}
    steps = {
        "day_ahead": rng.choice(["1h", "4h"]),
        "short": "15min",
        "long": rng.choice(["15min", "30min"]),
    }
    for name, step in steps.items():
        own, truth[name] = held(pd.Series(rng.normal(80, 60, len(power)), quarters), step, quarters)
        unit = rng.choice(list(UNITS))
        columns[name + unit] = own * UNITS[unit]
    table, lost = pd.DataFrame(columns), quarters[rng.choice(len(quarters), 30)]
    table.loc[lost, table.columns[1]] = truth["short"][lost] = np.nan
    prices = table if seed < 4 else [table.iloc[:, :1].dropna(), table.iloc[:, 1:]]
    read = power.drop(quarters[500:508])

    result = sc.score(bids, read, prices=prices, kind=kind)
    rows = pd.DataFrame(truth).assign(power=read, start=bids.set_index("time", drop=False)["time"])
    rows = rows.assign(bid=bids.set_index("time")["bid"])
    rows[["start", "bid"]] = rows[["start", "bid"]].ffill()
    sold, delivered = (
        rows[name] / 4000 * (-1 if kind == "load" else 1) for name in ("bid", "power")
    )
    price = rows["short"].where(delivered < sold, rows["long"]) + 0 * rows["short"]
    money = (sold * rows["day_ahead"] + (delivered - sold) * price).groupby(rows["start"])
    money = money.agg(lambda one: one.sum(skipna=False))
    found = result.scores["settlement"]
    assert found["earned"]["bid"] == pytest.approx(money.sum())
    assert found["count"] == money.count()
    assert found["unread"] + found["unpriced"] == money.isna().sum()
    assert (
        f"{found['unread']} without a reading and {found['unpriced']} without a" in result.verdict
    )


DAY_AHEAD = {
    "entsoe": '"MTU (CET/CEST)","Day-ahead Price [EUR/MWh]","Currency","BZN|NL"\n'
    '"20.05.2024 00:00 - 20.05.2024 01:00","50.00","EUR"\n'
    '"20.05.2024 01:00 - 20.05.2024 02:00","-5.50","EUR"\n',
    "entsoe, new": '"MTU (UTC)","Area","Sequence","Day-ahead Price (EUR/MWh)",'
    '"Intraday Period (UTC)","Intraday Price (EUR/MWh)"\n'
    '"19/05/2024 22:00:00 - 19/05/2024 23:00:00","BZN|NL","Without Sequence","50.00","",""\n'
    '"19/05/2024 23:00:00 - 20/05/2024 00:00:00","BZN|NL","Without Sequence","-5.50","",""\n',
    "smard": "Datum von;Datum bis;Deutschland/Luxemburg [€/MWh] Originalauflösungen;"
    "Belgien [€/MWh] Originalauflösungen\n"
    "20.05.2024 00:00;20.05.2024 01:00;50,00;1,00\n20.05.2024 01:00;20.05.2024 02:00;-5,50;1,00\n",
}
QUARTERS = pd.date_range("2024-05-20", periods=9, freq="15min", tz="Europe/Berlin")
IMBALANCE = {
    "entsoe": (
        '"Imbalance settlement period (CET/CEST)","+ Imbalance Price [EUR/MWh] - SCA|NL",'
        '"- Imbalance Price [EUR/MWh] - SCA|NL","Total Imbalance [MWh] - SCA|NL","Status"',
        '"{start:%d.%m.%Y %H:%M} - {end:%d.%m.%Y %H:%M}","{long}.5","{short}.5","3","Final"',
    ),
    "tennet": (
        "Timeinterval Start Loc;Timeinterval End Loc;Isp;Currency Unit Name;Price Measurement Unit "
        "Name;Price Dispatch Up;Price Dispatch Down;Price Shortage;Price Surplus;Regulation State",
        "{start:%Y-%m-%dT%H:%M:%S};{end:%Y-%m-%dT%H:%M:%S};{n};EUR;MWh;7;;{short}.5;{long}.5;2",
    ),
    "tennet, old": (
        "Date,PTE,period_from,period_until,To regulate up,Consume,Feed,Regulation state",
        "{start:%m/%d/%Y},{n},{start:%H:%M},{end:%H:%M},7,{short}.5,{long}.5,2",
    ),
    "netztransparenz": (
        "Datum;Zeitzone;von;bis;Datenkategorie;Datentyp;Einheit;reBAP unterdeckt;reBAP ueberdeckt",
        "{utc:%d.%m.%Y};UTC;{utc:%H:%M};{utc_end:%H:%M};reBAP;Qualitätsgesichert;EUR/MWh;"
        "{short},5;{long},5",
    ),
}


@pytest.mark.parametrize(
    ("day_ahead", "imbalance"), list(zip([*DAY_AHEAD, "smard"], IMBALANCE, strict=True))
)
def test_the_publishers_own_files_are_read(day_ahead, imbalance, tmp_path):
    header, row = IMBALANCE[imbalance]
    lines = [
        row.format(
            start=start,
            end=end,
            n=n + 1,
            short=100 + n,
            long=20 + n,
            utc=start.tz_convert("UTC"),
            utc_end=end.tz_convert("UTC"),
        )
        for n, (start, end) in enumerate(pairwise(QUARTERS))
    ]
    files = tmp_path / "day_ahead.csv", tmp_path / "imbalance.csv"
    files[0].write_text(DAY_AHEAD[day_ahead], "utf-8")
    files[1].write_text("\n".join([header, *lines, ""]), "utf-8")
    starts = QUARTERS.to_numpy("datetime64[s]").view(np.int64)
    found = Prices.of_market(files, "Europe/Berlin").over(starts, 900)
    assert found[:8].tolist() == [[50 if n < 4 else -5.5, 100.5 + n, 20.5 + n] for n in range(8)]
    assert np.isnan(found[8]).all()


def test_a_price_holds_to_its_stated_end_and_follows_a_change_of_step():
    blocks = pd.to_datetime(["2024-05-20 00:00", "2024-05-20 08:00", "2024-05-20 20:00"])
    table = pd.DataFrame({"start": blocks, "end": [*blocks[1:], pd.Timestamp("2024-05-21")]})
    hours = int(blocks[0].timestamp()) + 3600 * np.arange(25)
    found = Prices.read(table.assign(price=[1.0, 2, 3]), ["price"], None).over(hours, 3600)
    np.testing.assert_array_equal(found[:, 0], [1] * 8 + [2] * 12 + [3] * 4 + [np.nan])

    quarters = pd.date_range("2025-09-30", periods=192, freq="15min")
    price = pd.Series(np.arange(192.0), quarters, name="price")
    price = price[(quarters.minute == 0) | (quarters.month == 10)]
    starts = quarters.to_numpy("datetime64[s]").view(np.int64)
    found = Prices.read(price, ["price"], None).over(starts, 900)
    np.testing.assert_array_equal(found[:, 0], price.reindex(quarters).ffill())


def test_two_currencies_or_two_prices_for_one_time_are_refused():
    table = pd.DataFrame({"spot (EUR/MWh)": 1.0, "imbalance (£/MWh)": 2.0}, QUARTERS)
    with pytest.raises(sc.InputError, match="EUR and GBP"):
        Prices.of_market(table, "UTC")
    table.columns = ["spot", "imbalance"]
    with pytest.raises(sc.InputError, match="several prices"):
        Prices.of_market(pd.concat([table, table + 1]), "UTC")


def test_the_command_says_what_the_difference_between_two_forecasters_is_worth(tmp_path, capsys):
    rng, power = np.random.default_rng(0), town_load(40)["load"].rename("wind (MW)")
    rows = pd.DataFrame({"day_ahead": rng.uniform(40, 90, len(power))}, power.index)
    rows = rows.assign(short=rows["day_ahead"] + 30, long=rows["day_ahead"] - 10)
    rows.to_csv(tmp_path / "prices.csv")
    power.to_csv(tmp_path / "farm.csv")
    earned = []
    for name, noise, first in (("ours", 10, 200), ("acme", 40, 300)):
        bid = (power + rng.normal(0, noise, len(power)))[first:].rename("forecast")
        bid.to_csv(tmp_path / f"{name}.csv")
        price = rows["short"].where(power < bid.reindex(power.index), rows["long"])
        earned.append((bid * rows["day_ahead"] + (power - bid) * price).dropna())
    ours, acme, farm, prices = (tmp_path / f"{n}.csv" for n in ("ours", "acme", "farm", "prices"))
    assert (
        command("score", ours, farm, "--against", acme, "--prices", prices, "--out", tmp_path) == 0
    )
    worth = f"ours.csv is worth {(earned[0] - earned[1]).sum():,.0f} more than acme.csv"
    said = capsys.readouterr().out
    assert worth in said and worth in (tmp_path / "report.html").read_text()
    assert f"bidding the median earned {earned[0].sum():,.0f}" in said


@pytest.mark.parametrize("periods", [("15min", "1h"), ("1h", "15min"), ("30min", "1h")])
def test_each_side_of_a_comparison_is_settled_at_its_own_period(periods):
    rng, power = np.random.default_rng(0), wind_farm(10, "15min")["power"]
    prices = pd.DataFrame({"day_ahead": 80, "short": 120, "long": 30}, power.index)
    bids = [power.resample(one).mean().rename("median") for one in periods]
    bids = [one + rng.normal(0, 1, len(one)) for one in bids]
    ours, theirs = (one.reset_index() for one in bids)
    scores = sc.score(ours, power, against=theirs, prices=prices, kind="wind").scores
    assert (
        scores["settlement"]
        == sc.score(ours, power, prices=prices, kind="wind").scores["settlement"]
    )
    for name, bid in zip(("bid", "other"), bids, strict=True):
        surplus = power - (bid := bid.reindex(power.index, method="ffill"))
        money = (80 * bid + np.where(surplus < 0, 120, 30) * surplus).sum() / 4
        assert scores["against"]["settlement"]["earned"][name] == pytest.approx(money)


def test_a_loggers_code_is_no_price():
    power = wind_farm(5, "1h")["power"]
    prices = pd.DataFrame({"day_ahead": 80.0, "imbalance": 100.0}, power.index)
    prices.iloc[24:48, 1] = -999999
    bids = (power + 1).rename("median").reset_index()
    found = sc.score(bids, power, prices=prices, kind="wind").scores["settlement"]
    assert found["unpriced"] == 24
    assert found["earned"]["bid"] == pytest.approx(found["earned"]["perfect"] - 20 * 96)
