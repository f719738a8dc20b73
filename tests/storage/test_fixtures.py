"""Models that earlier releases saved. `scripts/make_model_fixtures.py` adds this format's.

Each held.json gives the size and sum of what the models held, as their own release read them.
"""

import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from quick import quick_training  # noqa: F401
from saved_sites import command, contents_of

import spancast as sc

FIXTURES = Path(__file__).parents[1] / "fixtures"
MODELS = sorted(FIXTURES.glob("*.spancast"))
HELD = {
    name: held
    for path in FIXTURES.glob("*held.json")
    for name, held in json.loads(path.read_text()).items()
}


def assert_holds_what_it_did(model, name):
    found = contents_of(model)
    for part, held in HELD[name].items():
        assert found[part] == pytest.approx(held, rel=1e-9, abs=1e-3), part


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_saved_model_opens_whole_takes_its_next_file_and_forecasts(path, tmp_path):
    copy = Path(shutil.copy(path, tmp_path))
    with pytest.warns(sc.SpancastWarning, match="learned again"):
        model = sc.load(copy)
    assert type(model).kind in path.stem and model.options.method in path.stem
    assert_holds_what_it_did(model, path.name)
    then, now = pd.read_csv(path.with_suffix(".forecast.csv")), model.predict().to_frame()
    assert [stamp.isoformat() for stamp in now["time"]] == then["time"].tolist()
    assert set(then) <= set(now)
    assert (now["median"] - then["median"]).abs().mean() < 0.25 * model.site.history.envelope[1]

    weather = path.with_suffix(".weather.csv")
    model.update(path.with_suffix(".next.csv"), weather if weather.exists() else None).save(copy)
    later = sc.load(copy).predict().to_frame()
    assert later["issued"][0] >= now["issued"][0] + pd.Timedelta(days=3)
    assert (later["lower"] <= later["upper"]).all()
    if path.name.startswith("v1"):
        assert copy.with_name(f"{copy.name}.format-1.bak").read_bytes() == path.read_bytes()


def test_a_fleets_folder_goes_on(tmp_path, capsys):
    folder = Path(shutil.copytree(FIXTURES / "v1-fleet", tmp_path / "fleet"))
    archives = {path: path.read_bytes() for path in folder.glob("out/*/*.archive.csv")}
    for name in ("north", "south"):
        shutil.copy(folder / f"{name}.next.csv", folder / f"{name}.csv")
    assert command("fleet", folder / "sites.toml", "--out", folder / "out", "--jobs", 1) == 0
    assert "1 totalled, 2 updated" in capsys.readouterr().out
    for name in ("north", "south"):
        readings = contents_of(sc.load(folder / f"out/{name}/model.spancast"))["readings"]
        assert readings[0] == HELD[f"v1-fleet/out/{name}/model.spancast"]["readings"][0] + 72
    assert len(archives) == 3
    assert all(path.read_bytes().startswith(old) for path, old in archives.items())


def pickled(_):
    np.save(content := io.BytesIO(), np.array([{}], object))
    return content.getvalue()


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("float64.npy", pickled, "damaged"),
        ("model.json", lambda text: text.replace(b'"step":1800', b'"step":"often"'), "damaged"),
        ("model.json", lambda text: b"[" * 100_000 + text, "damaged"),
        ("model.json", lambda text: text + b" " * 2**25, "past the limit"),
    ],
    ids=["pickle", "type", "depth", "size"],
)
def test_a_bad_file_of_format_1_is_refused(tmp_path, member, change, message):
    with (
        zipfile.ZipFile(FIXTURES / "v1-wind-paper.spancast") as old,
        zipfile.ZipFile(tmp_path / "bad", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    with pytest.raises(sc.InputError, match=message):
        sc.load(tmp_path / "bad")
