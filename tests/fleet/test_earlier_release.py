"""A folder that the release with format 2 wrote goes on, with nothing lost.

The fixture has two loads and their total, after two runs. Then `update` gave site a one reading
that its file lacks, and raised another by 25.
"""

import tarfile
from pathlib import Path

import generated
import numpy as np
import pandas as pd
import pytest
from saved_sites import command, written

import spancast as sc

pytestmark = pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")
LOADS = {
    name: generated.town_load(12, seed=seed, tz="Europe/Berlin")[["load"]]
    for seed, name in enumerate("ab")
}


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/v2-fleet.tar.xz") as packed:
        packed.extractall(tmp_path, filter="data")
    return tmp_path


def assert_holds_everything(out, hours):
    expected = LOADS["a"]["load"][:hours].to_numpy() + 25 * (np.arange(hours) == 238)
    np.testing.assert_array_equal(sc.load(out / "a/model.spancast").site.history.values, expected)


def test_the_command_updates_it_and_keeps_its_archives_and_its_correction(folder, capsys):
    out = folder / "out"
    archives = {path: path.read_bytes() for path in out.glob("*/model.archive.csv")}
    for name, load in LOADS.items():
        written(folder / f"{name}.csv", load[:246])
    assert command("fleet", folder / "sites.toml", "--out", out, "--jobs", 1) == 0
    assert "1 totalled, 2 updated" in capsys.readouterr().out
    assert_holds_everything(out, 246)
    assert len(archives) == 3 and all(path.read_bytes() == old for path, old in archives.items())
    a, b, both = (pd.read_csv(out / name / "model.archive.2.csv") for name in ("a", "b", "both"))
    np.testing.assert_allclose(both["mean"], a["mean"] + b["mean"], rtol=1e-5)
    assert command("score", out / "a/model.archive*.csv", folder / "a.csv") == 0


def test_python_opens_it_with_its_group_and_takes_a_long_table(folder):
    rows = pd.concat({name: load[243:246] for name, load in LOADS.items()}, names=["site"])
    fleet = sc.load(folder / "out").update(rows.reset_index()).save(folder / "out")
    assert fleet.predict().to_frame()["site"].unique().tolist() == ["a", "b", "both"]
    assert command("fleet", folder / "sites.toml", "--out", folder / "out", "--jobs", 1) == 0
    assert_holds_everything(folder / "out", 246)
