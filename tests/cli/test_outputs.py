"""--out writes what its ending says or refuses, and --help leads with what is common."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from generated import town_load
from saved_sites import command

from spancast.cli.commands import COMMANDS
from spancast.cli.parser import build_parser

READERS = {
    ".csv": pd.read_csv,
    ".parquet": pd.read_parquet,
    ".json": lambda path: pd.DataFrame(json.loads(path.read_text())),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    town_load(21, tz="Europe/Madrid")["load"].to_csv(folder / "town.csv")
    asked = ["--kind", "load", "--scenarios", 3, "--threshold", 900]
    assert command("fit", folder / "town.csv", *asked, "--out", folder / "town.spancast") == 0
    return folder


def in_utc(table):
    stamps = table.columns.intersection(["issued", "time"])
    return table.assign(
        **{name: pd.to_datetime(table[name], utc=True).dt.as_unit("s") for name in stamps}
    )


@pytest.mark.parametrize("seed", range(6))
def test_every_format_holds_the_table_that_is_printed(site, tmp_path, capsys, seed):
    rng, ending = np.random.default_rng(seed), list(READERS)[seed % 3]
    out = tmp_path / (rng.choice(["f", "f.2024", "a b"]) + (ending.upper() if seed > 3 else ending))
    capsys.readouterr()
    assert command("update", site / "town.spancast") == 0
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert command("update", site / "town.spancast", "--out", out) == 0
    pd.testing.assert_frame_equal(in_utc(READERS[ending](out)), in_utc(printed), check_dtype=False)
    assert len(READERS[ending](out.with_suffix(f".scenarios{out.suffix}"))) == 3 * len(printed)
    assert command("inspect", site / "town.csv", "--out", out) == 0
    assert list(READERS[ending](out)) == ["time", "value", "flag"]


@pytest.mark.parametrize(
    "asked",
    [
        *(f"update town.spancast --out f{end}" for end in (".xlsx", ".csv.gz", ".tsv", ".7z")),
        "inspect town.csv --out f.html",
        "fit town.csv --kind load --out f.json",
        "backtest town.csv --kind load --test-from 2024-01-18 --out f.html",
    ],
)
def test_an_ending_that_would_lie_is_refused(site, monkeypatch, capsys, asked):
    monkeypatch.chdir(site)
    assert command(*asked.split()) == 2
    assert "--out f." in capsys.readouterr().err and not list(site.glob("f.*"))


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_that_parses_and_starts_with_the_common_options(name, capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args([name, "--help"])
    lines = capsys.readouterr().out.splitlines()
    headings = [line for line in lines if line.endswith(":") and not line.startswith(" ")]
    assert [one for one in headings if one != "arguments:"][:2] == ["example:", "common options:"]
    for example in COMMANDS[name].examples:
        assert f"  spancast {example}" in lines
        assert build_parser().parse_args(example.split()).command == name
