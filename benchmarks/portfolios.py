"""Portfolios on real series: ten farms' total, a hierarchy of twenty zones, and bids in money."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import norm

import spancast as sc
from benchmarks._measure import SPANCAST, Row, process
from spancast.calibration.distribution import on_grid_at
from spancast.evaluation.settlement import settlement
from spancast.fleet.handover import Handover
from spancast.fleet.testing import TESTED, TESTED_ISSUES
from spancast.portfolio import replay
from spancast.portfolio.structure import Group, Structure
from spancast.readings.prices import Prices

DAY_AHEAD = 'horizon = "next-day"\nissue_at = "10:00"\n'
FARMS = {f"zone{n}": f"gefcom2014/zone{n:02}.csv.gz" for n in range(1, 11)}
WIND = (
    f"[defaults]\n{DAY_AHEAD}"
    "kind = 'wind'\ncolumn = 'power'\ncapacity = 1\nknown_ahead = 'u10,v10,u100,v100'\n"
)
ZONES, ZONES_FILE = [f"zone_{n}" for n in range(1, 21)], "hierarchy/gefcom2012_zones.csv.gz"
LEVELS = [0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95]


def fleet(folder: Path, listing: str, *options: str) -> None:
    folder.mkdir(exist_ok=True)
    (folder / "sites.toml").write_text(listing)
    process(SPANCAST, "fleet", folder / "sites.toml", "--out", folder, "--jobs", "1", *options)


def listed(data: Path, farms: list[str]) -> str:
    return "".join(f"[sites.{name}]\nfile = '{data / FARMS[name]}'\n" for name in farms)


def ten_farms(data: Path, out: Path) -> Iterator[Row]:
    """2013, a day ahead. Coverage and the bids' cost are worked out here, from the tables."""
    group = f"[groups.all]\nmembers = {list(FARMS)}\nscenarios = 200\nimbalance_costs = '30,10'\n"
    listing = f"{WIND}quantiles = [0.25]\n{listed(data, list(FARMS))}{group}"
    fleet(out, listing, "--test-from", "2013-01-01")
    tables = {
        name: pd.read_csv(out / name / "forecasts.csv", index_col="time")
        for name in [*FARMS, "all"]
    }
    total = tables.pop("all")
    summed = sum(table[["lower", "upper", "q0.25"]] for table in tables.values())
    power = sum(pd.read_csv(data / path, index_col="time")["power"] for path in FARMS.values())
    actual = power.reindex(total.index.str[:16]).set_axis(total.index).dropna()
    total, summed = total.loc[actual.index], summed.loc[actual.index]
    held, held_by_sum = (actual.between(t["lower"], t["upper"]).mean() for t in (total, summed))
    width, summed_width = ((t["upper"] - t["lower"]).mean() for t in (total, summed))
    yield Row(
        "Total of ten farms, a day ahead",
        f"covers {held:.3f}, width {width:.2f}",
        f"summed bounds: {held_by_sum:.3f}, {summed_width:.2f}",
        "0.88-0.92",
        bool(0.88 <= held <= 0.92),
    )
    # At costs of 30 and 10, a farm's own bid is its quantile at 0.25.
    ours, theirs = (
        np.maximum(30 * (bid - actual), 10 * (actual - bid)).mean()
        for bid in (total["bid"], summed["q0.25"])
    )
    saved = f"{ours:.2f} ({1 - ours / theirs:.1%} less)"
    peer = f"the sum of their bids: {theirs:.2f}"
    yield Row("Their one bid's imbalance cost at 30,10", saved, peer, "less", bool(ours < theirs))
    scores = json.loads((out / "all/scores.json").read_text())["scenarios"]
    for rival, found in scores["variogram_across_sites"].items():
        ours = f"{found['forecast']:.1f} ({found['skill']:.1%} less)"
        peer = f"{rival} draws: {found[rival]:.1f}"
        yield Row("Variogram score across the farms", ours, peer, "less", found["skill"] > 0)


def four_farms(data: Path, out: Path) -> Iterator[Row]:
    """One live issue, from the files that a trader gets."""
    farms = list(FARMS)[:4]
    listing = f"{WIND}scenarios = 200\n{listed(data, farms)}[groups]\nall = {farms}\n"
    fleet(out, listing, "--issued", "2013-01-15T10:00")
    paths = {
        name: pd.read_csv(out / name / "forecast.scenarios.csv", index_col=["time", "scenario"])[
            "value"
        ]
        for name in [*farms, "all"]
    }
    total, summed = paths.pop("all"), sum(paths.values())
    band, edges = pd.read_csv(out / "all/forecast.csv"), summed.groupby("time").quantile
    ratio = (edges(0.95) - edges(0.05)).mean() / (band["upper"] - band["lower"]).mean()
    apart = (total - summed).abs().max()
    ours = f"{ratio:.3f} of the band's width; they add up to within {apart:.0e}"
    yield Row(
        "Four farms' summed paths", ours, "", "0.9-1.1", bool(abs(ratio - 1) < 0.1 and apart < 1e-5)
    )


def pinball(actual: np.ndarray, quantiles: np.ndarray) -> float:
    misses, levels = actual[:, None] - quantiles, np.array(LEVELS)
    return float(np.nanmean(np.maximum(levels * misses, (levels - 1) * misses)))


def hierarchy(data: Path, out: Path) -> Iterator[Row]:
    """From 2007-07-01, a day ahead. What each model said by itself is in its handover."""
    file = data / ZONES_FILE
    defaults = f"[defaults]\nkind = 'load'\nfile = '{file}'\nquantiles = {LEVELS}\n{DAY_AHEAD}"
    sites = "".join(f"[sites.{name}]\ncolumn = '{name}'\n" for name in ZONES)
    group = f"[groups.total]\nmembers = {ZONES}\nfile = '{file}'\ncolumn = 'total'\n"
    listing = f"{defaults}known_ahead = 'temperature,holiday'\n{sites}{group}"
    fleet(out, listing, "--test-from", "2007-07-01")
    readings, names = pd.read_csv(file, index_col="time"), ["total", *ZONES]
    tables = {name: pd.read_csv(out / name / "forecasts.csv") for name in names}
    actual = readings.reindex(tables["total"]["time"].str[:16])
    own = {
        name: replace(
            Handover.read(out / name / TESTED).contribution,
            issues=np.load(out / name / TESTED_ISSUES),
        )
        for name in names
    }

    def loss(name: str, quantiles: np.ndarray) -> float:
        at_levels = on_grid_at(quantiles[:, :24], norm.ppf(LEVELS))
        return pinball(actual[name].to_numpy(), at_levels.reshape(-1, len(LEVELS)))

    before = {name: loss(name, own[name].issues["quantiles"]) for name in names}
    columns = [f"q{level:g}" for level in LEVELS]
    after = {n: pinball(actual[n].to_numpy(), tables[n][columns].to_numpy()) for n in names}
    zones = {name: own[name] for name in ZONES}
    structure = Structure.of([Group("sum", ZONES)], zones)
    batches = replay.forecasts(structure, list(zones.values()))
    summed = loss(
        "total", np.concatenate([one.group(structure.sums[0]).quantiles for one in batches])
    )
    parts = sum(tables[name]["mean"] for name in ZONES) + tables["total"]["gap"]
    apart = (tables["total"]["mean"] / parts - 1).abs().max()
    yield Row(
        "Twenty zones' means and the gap, against their total's",
        f"within {apart:.0e}",
        "",
        "add up",
        bool(apart < 1e-5),
    )
    yield Row(
        "The total's pinball loss",
        f"{after['total']:,.0f}",
        f"its own model {before['total']:,.0f}, the zones' sum {summed:,.0f}",
        "no worse",
        after["total"] <= min(before["total"], summed),
    )
    ours, theirs = (np.mean([losses[name] for name in ZONES]) for losses in (after, before))
    peer = f"unreconciled {theirs:,.1f}"
    yield Row(
        "The zones' mean pinball loss", f"{ours:,.1f}", peer, "no worse", bool(ours <= theirs)
    )


def hornsea(data: Path, _: Path) -> Iterator[Row]:
    """2023, bid at 09:00 for each half hour of the next day, at British prices.

    Britain has one imbalance price. The two-price rule is made from it: an imbalance gets the worse
    of that and the day-ahead price. The expected costs are that rule's means at the same time of
    day, over the 60 days that ended two days before.
    """
    farm, one_price = (
        pd.read_csv(data / name, index_col="time", parse_dates=True)["2022-07":"2023"]
        for name in ("wind/hornsea.csv.gz", "prices/britain.csv.gz")
    )
    day_ahead, imbalance = one_price["day_ahead"], one_price["imbalance"]
    two_prices = pd.DataFrame({"day_ahead": day_ahead})
    for side, sign, worse in (("short", 1, np.maximum), ("long", -1, np.minimum)):
        two_prices[side] = worse(day_ahead, imbalance)
        by_time = (sign * (two_prices[side] - day_ahead)).groupby(day_ahead.index.time)
        farm[side] = by_time.transform(lambda costs: costs.rolling(60, 1).mean().shift(3))
    model = sc.WindForecaster(
        column="power",
        unit="MW",
        capacity=1200,
        available="available",
        known_ahead="national_forecast",
        period="30min",
        horizon="next-day",
        issue_at="09:00",
        imbalance_costs="short,long",
    )
    tested = sc.backtest(model, farm, test_from="2023-01-01", prices=two_prices)
    single = settlement(tested.rows, tested.outcomes, Prices.of_market(one_price, "UTC"), "MW")
    for rule, found in (("two prices", tested.scores["settlement"]), ("one price", single)):
        bid, median, perfect = (
            found["earned"][name] / 1e6 for name in ("bid", "median", "perfect")
        )
        ours = f"{bid:.2f} million pounds (p = {found['diebold_mariano']['p_value']:.2f})"
        yield Row(f"Hornsea 1's bids, {rule}", ours, f"median {median:.2f}, perfect {perfect:.2f}")


def run(data: Path) -> Iterator[Row]:
    for topic in (ten_farms, four_farms, hierarchy, hornsea):
        with TemporaryDirectory() as folder:
            yield from topic(data, Path(folder))
