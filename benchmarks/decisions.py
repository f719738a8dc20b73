"""What the reserve, scenarios, ramp chances and bids are worth on real series."""

from collections.abc import Iterator
from pathlib import Path

import spancast as sc
from benchmarks._measure import Row

GRIDS = {
    "bpa_5min": ("America/Los_Angeles", "2014-01-01"),
    "eirgrid_roi_15min": ("Europe/Dublin", "2023-01-01"),
}
HOUR_AHEAD, DAY_AHEAD = {"horizon": "1h"}, {"horizon": "next-day", "issue_at": "10:00"}
FARMS = {
    "wind/la_haute_borne": ("2015-01-01", {}),
    "wind/turkey_t1": ("2018-07-01", {}),
    "gefcom2014/zone01": ("2013-01-01", DAY_AHEAD | {"known_ahead": "u10,v10,u100,v100"}),
}


def _reserve(data: Path, name: str, zone: str, test_from: str) -> Iterator[Row]:
    for ahead, options, (least, most), least_saving in (
        ("an hour", HOUR_AHEAD, (0.018, 0.032), 0.1),
        ("a day", DAY_AHEAD, (0.012, 0.040), None),
    ):
        file = data / "net-load" / f"{name}.csv.gz"
        scores = sc.size_reserve(
            file, load="demand", wind="power", tz=zone, test_from=test_from, **options
        ).scores
        up, down, saving = scores["up"], scores["down"], scores["saving"]
        rates = up["shortfall_rate"], down["shortfall_rate"]
        yield Row(
            f"Shortfalls at a risk of 0.025, {name}, {ahead} ahead",
            "{:.4f} up, {:.4f} down".format(*rates),
            target=f"{least} to {most}",
            met=least <= min(rates) and max(rates) <= most,
        )
        yield Row(
            f"Mean reserve, up plus down, {name}, {ahead} ahead",
            f"{up['mean'] + down['mean']:,.0f} MW ({saving:.1%} less)",
            f"fixed: {up['fixed'] + down['fixed']:,.0f} MW",
            f"{least_saving:.0%} less" if least_saving else "",
            least_saving and saving >= least_saving,
        )


def _farm(data: Path, name: str, test_from: str, options: dict[str, str]) -> Iterator[Row]:
    model = sc.WindForecaster(scenarios=200, ramp="30%/2h", imbalance_costs="30,10", **options)
    scores = sc.backtest(model, data / f"{name}.csv.gz", test_from=test_from).scores
    for work, found, rival in (
        ("Energy score of 200 scenarios", scores["scenarios"]["energy"], "independent"),
        ("Variogram score of 200 scenarios", scores["scenarios"]["variogram"], "independent"),
        ("Brier score of a 30%/2h rise", scores["ramps"]["up"], "climatology"),
        ("Brier score of a 30%/2h fall", scores["ramps"]["down"], "climatology"),
        ("Imbalance cost at 30,10", scores["bids"]["cost"], "median"),
    ):
        ours = f"{found['forecast']:.4g} ({found['skill']:.1%} less)"
        peer = f"{rival}: {found[rival]:.4g}"
        yield Row(f"{work}, {name}", ours, peer, "less", found["skill"] > 0)


def run(data: Path) -> Iterator[Row]:
    for name, site in FARMS.items():
        yield from _farm(data, name, *site)
    for name, grid in GRIDS.items():
        yield from _reserve(data, name, *grid)
