"""Every output shows the same notes, and each spells a remedy as its own users would give it."""

import ast
import html
import json
import pickle
import re
import threading
import warnings
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from generated import town_load
from saved_sites import command

import spancast as sc
from spancast.errors import Interface, spelled
from spancast.notes import Note, collected, tell
from spancast.service.app import create_app

SOURCES = sorted(Path(sc.__file__).parent.rglob("*.py"))
SPAN = "2024-01-21T20:00/2024-01-21T20:00"


@pytest.mark.parametrize(
    ("message", "python", "fleet", "http"),
    [
        (
            f"Pass --accept {SPAN}.",
            f'Pass accept="{SPAN}".',
            f'Pass accept = "{SPAN}" in sites.toml.',
            f"Pass ?accept={SPAN}.",
        ),
        (
            "--cut-out 2.5: pass --tz with the zone",
            "cut_out=2.5: pass tz= with the zone",
            "cut_out = 2.5 in sites.toml: pass `tz` in sites.toml with the zone",
            "cut_out = 2.5 in sites.toml: pass `tz` in sites.toml with the zone",
        ),
        ("--issued now", 'issued="now"', "--issued now", "?issued=now"),
        ('No "a --b" in x--y.csv or --z.csv',) * 4,
    ],
)
def test_each_interface_spells_an_option_its_own_way(message, python, fleet, http):
    assert [spelled(message, one) for one in Interface] == [message, python, fleet, http]
    assert str(sc.InputError(message)) == python


def test_a_note_survives_json_and_another_process():
    note = Note("code", "It is odd.", "Pass --tz UTC.", "north", ("a", "b"))
    for copy in (
        Note.from_record(json.loads(json.dumps(note.to_record()))),
        pickle.loads(pickle.dumps(note)),
    ):
        assert (copy, vars(copy)) == ('north: It is odd. Pass tz="UTC".', vars(note))


def test_a_collector_takes_its_own_threads_notes_once():
    mine, theirs = Note("a", "Mine."), Note("b", "Theirs.")
    with pytest.warns(sc.SpancastWarning, match="Theirs") as caught, collected() as outer:
        with collected(pass_on=True) as inner:
            tell(mine, mine)
        thread = threading.Thread(target=tell, args=[theirs])
        thread.start()
        thread.join()
    assert inner == outer == [mine] and len(caught) == 1
    with pytest.raises(sc.InputError, match="Mine"), collected(refuse={"a"}):
        tell(mine)


def test_nothing_in_the_package_warns_but_through_a_note():
    for path in (path for path in SOURCES if path.name != "notes.py"):
        assert not re.search(
            r"warnings\.warn\(|SpancastWarning\(", path.read_text("utf-8").replace("class Span", "")
        ), path


def test_no_message_keeps_a_flag_in_python():
    """Each text in the source that names an option loses its dashes, wherever the option stands."""
    for path in (
        path for path in SOURCES if path.parent.name != "cli" and path.name != "errors.py"
    ):
        tree = ast.parse(path.read_text("utf-8"))
        skipped = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            if isinstance(node, ast.JoinedStr):
                skipped |= set(map(id, node.values))
                text = "".join(
                    part.value if isinstance(part, ast.Constant) else "X1" for part in node.values
                )
            elif isinstance(node, ast.Constant) and id(node) not in skipped:
                text = str(node.value)
            else:
                continue
            said = re.sub('"[^"]*"', "", spelled(text, Interface.PYTHON))
            assert not re.search(r"(?<![\w-])--[a-z]", said), f"{path}: {text}"


def on_page(path_or_text):
    text = path_or_text.read_text("utf-8") if isinstance(path_or_text, Path) else path_or_text
    return html.unescape(text.split("<header>")[1].split("</header>")[0])


@pytest.mark.slow
def test_every_output_shows_the_same_notes(tmp_path, capsys, monkeypatch):
    """One note each from the reader, the checks of readings, the weather and the bids."""
    monkeypatch.chdir(tmp_path)
    table = town_load(22).assign(short=30.0)
    table.loc["2024-01-22":, ["load", "short"]] = None
    table.loc["2024-01-22 20:00":, "temperature"] = None
    table.loc["2024-01-21 20:00", "load"] *= 400
    lines = table.to_csv().splitlines()
    lines[50] = lines[50].replace(lines[50].split(",")[1], "12 o'clock")
    Path("town.csv").write_text("\n".join(lines) + "\n")
    options = {"column": "load", "known_ahead": "temperature", "imbalance_costs": "short,10"}

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = sc.LoadForecaster(**options).fit("town.csv")
        notes = (forecast := model.predict()).notes
    assert len({note.code for note in notes}) >= 4 and any("--accept" in n.remedy for n in notes)
    assert [one.message.args[0] for one in caught] == notes

    def assert_shown(text, interface):
        for note in notes:
            assert note.spelled(interface) in text

    assert_shown(on_page(sc.site_page(model, forecast).html("")), Interface.PYTHON)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    assert command("forecast", "town.csv", "--kind", "load", *flags, "--out", "town.html") == 0
    assert_shown(capsys.readouterr().err, Interface.COMMAND)
    assert_shown(on_page(Path("town.html")), Interface.COMMAND)

    keys = "".join(f'{name} = "{value}"\n' for name, value in options.items())
    listing = f'[sites.town]\nfile = "town.csv"\nkind = "load"\n{keys}[groups]\nall = ["town"]\n'
    Path("sites.toml").write_text(listing)
    assert command("fleet", "sites.toml", "--out", "out", "--jobs", 1) == 0
    for name in ("town", "all"):
        records = json.loads(Path("out", name, "status.json").read_text())["notes"]
        assert {note.code for note in notes} <= {record["code"] for record in records}
        assert_shown(on_page(Path("out", name, "forecast.html")), Interface.FLEET)
        with TestClient(create_app(Path("out")), base_url="http://localhost") as client:
            answer = client.get(f"/sites/{name}/forecast").json()
            assert_shown("\n".join(answer["warnings"]), Interface.HTTP)
            assert [one["code"] for one in answer["notes"]] == [one["code"] for one in records]
            served = on_page(client.get(f"/sites/{name}/forecast.html").text)
            assert_shown(served, Interface.FLEET)
