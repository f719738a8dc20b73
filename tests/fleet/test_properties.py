"""Two rules, over random fleets: a total is as sound as its members, and every output agrees.

They use only the command, the service and the folder, so they can be run against any release.
"""

import html
import json
import re

import generated
import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from saved_sites import command, written

from spancast.service.app import create_app

END = 24 * 10
MISHAPS = ["one day of readings", "no file", "no weather", "in kW", "dead meter"]


def run(folder):
    return command("fleet", folder / "sites.toml", "--out", folder / "out", "--jobs", 1)


def table(folder, name):
    return pd.read_csv(folder / "out" / name / "forecast.csv")


def status(folder, name):
    return json.loads((folder / "out" / name / "status.json").read_text())


def text_of(page):
    page = re.sub(r"<(script|style).*?</\1>", "", page, flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


@pytest.mark.parametrize("seed", range(10))
def test_a_total_is_as_sound_as_its_members_and_says_what_they_say(tmp_path, seed):
    rng, mishap = np.random.default_rng(seed), MISHAPS[seed % len(MISHAPS)]
    sizes = dict(zip(["north", "south", "odd"], rng.uniform(0.5, 2, 3), strict=True))
    sites = {
        name: generated.town_load(11, seed=10 * seed + at).eval(f"load = load * {size}")
        for at, (name, size) in enumerate((sizes | {"giant": rng.uniform(50, 500)}).items())
    }
    truth = {name: own["load"][END : END + 6].mean() for name, own in sites.items()}
    has_meter = mishap in ("in kW", "dead meter") or (seed >= 5 and mishap == "no file")
    sites["sub"] = sites["north"].assign(load=sum(sites[name]["load"] for name in sizes))
    sites["odd"]["load"] *= 1000 if mishap == "in kW" else 1
    for name, own in sites.items():
        own.loc[own.index[END:], "load"] = np.nan
        short = {"one day of readings": own[END - 20 :], "no weather": own[:END]}
        if (name, mishap) not in [("odd", "no file"), ("sub", "dead meter")]:
            written(tmp_path / f"{name}.csv", short.get(mishap, own) if name == "odd" else own)
    (tmp_path / "sites.toml").write_text(
        '[defaults]\nkind = "load"\ncolumn = "load"\nhorizon = "6h"\nknown_ahead = "temperature"\n'
        + f"coverage = {rng.choice([0.8, 0.9])}\n"
        + "scenarios = 20\n" * int(rng.integers(2))
        + "".join(f'[sites.{name}]\nfile = "{name}.csv"\n' for name in truth)
        + '[groups]\nall = ["sub", "giant"]\n[groups.sub]\nmembers = ["north", "south", "odd"]\n'
        + 'file = "sub.csv"\n' * has_meter
    )
    run(tmp_path)

    total, is_partial = table(tmp_path, "sub"), mishap == "no file" and not has_meter
    expected = truth["north"] + truth["south"] + truth["odd"] * (not is_partial)
    assert total["median"].mean() == pytest.approx(expected, rel=0.2)
    assert (total["upper"] - total["lower"]).mean() < 0.6 * expected
    assert table(tmp_path, "north")["median"].mean() == pytest.approx(truth["north"], rel=0.2)
    if not has_meter:
        assert (total["source"] != "total").all()
    for group in ("sub", "all"):
        said = json.dumps(status(tmp_path, group)["notes"])
        assert ("meter of sub" if mishap == "dead meter" else "odd") in said
        own = status(tmp_path, "odd")["notes"] if mishap == "no weather" else []
        assert all(json.dumps(note["sentence"]) in said for note in own)
        assert status(tmp_path, group)["health"]["without_weather"] == (mishap == "no weather")


def weather_run(issued, warmth):
    return pd.DataFrame({"issued": issued, "temperature": warmth})


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_after_any_posts_the_pages_the_tables_and_the_service_agree(tmp_path, seed):
    rng, names = np.random.default_rng(seed), ["north", "south"]
    loads = {name: generated.town_load(12, seed=seed + at) for at, name in enumerate(names)}
    stamps, temperature = loads["north"].index, loads["north"]["temperature"]
    runs = [weather_run(stamps[at], temperature[at : at + 48]) for at in range(0, END, 24)]
    written(tmp_path / "weather.csv", pd.concat(runs))
    for name, own in loads.items():
        written(tmp_path / f"{name}.csv", own[["load"]][:END])
    (tmp_path / "sites.toml").write_text(
        '[defaults]\nkind = "load"\nhorizon = "6h"\nweather = "weather.csv"\n'
        + "".join(f'[sites.{name}]\nfile = "{name}.csv"\n' for name in names)
        + '[groups]\nbroken = ["lost"]\n[groups.both]\nmembers = ["north", "south"]\n'
        + 'file = "mistyped.csv"\n[sites.lost]\nfile = "lost.csv"\n'
    )
    assert run(tmp_path) == 1
    out, hours = tmp_path / "out", int(rng.integers(4, 12))
    ahead, behind = rng.permutation(names)
    posts = [(ahead, "readings", loads[ahead][["load"]][END : END + hours])]
    posts += [
        (name, "weather", weather_run(stamps[END + 2], temperature[END + 2 :] + 3))
        for name in names
    ]
    with TestClient(create_app(out), base_url="http://localhost") as client:
        for at in rng.permutation(len(posts)):
            name, route, rows = posts[at]
            assert client.post(f"/sites/{name}/{route}", content=rows.to_csv()).status_code == 200
            issued = pd.Timestamp(table(tmp_path, name)["issued"][0])
            assert f"{issued:%d %b %Y, %H:%M}" in (out / name / "forecast.html").read_text()
        client.get("/sites/both/forecast")
        served = {
            n: client.get(f"/sites/{n}").text for n in ("fleet.html", f"{behind}/forecast.html")
        }

    summed = sum(table(tmp_path, name)["mean"] for name in names)
    np.testing.assert_allclose(table(tmp_path, "both")["mean"], summed, rtol=1e-5)
    assert len({status(tmp_path, name)["weather_run"] for name in [*names, "both"]}) == 1
    pages = served["fleet.html"], (out / "fleet.html").read_text()
    over_http, in_folder = (text_of(page).partition("a day old.")[2] for page in pages)
    assert over_http == in_folder and "both (meter) Failed" in in_folder
    assert "broken Failed" in in_folder.partition("Width against")[2]
    for page in (served[f"{behind}/forecast.html"], (out / behind / "forecast.html").read_text()):
        assert f"{hours} h behind" in page
