"""The command, Python and HTTP all tell of flagged readings, and all take --accept."""

import pytest
from fastapi.testclient import TestClient
from saved_sites import command, news, saved_model, written

import spancast as sc
from spancast.service.app import create_app

DEAD = news(0, 5).mul([1, 1, 1, 0, 0], axis=0)
SPAN = f"{DEAD.index[3]:%FT%R}/{DEAD.index[4]:%FT%R}"


@pytest.fixture
def path(tmp_path):
    return saved_model(tmp_path / "town" / "model.spancast")


def test_in_python(path):
    model = sc.load(path).update(DEAD)
    with pytest.warns(sc.SpancastWarning, match=f'accept="{SPAN}"'):
        assert model.predict().notes
    assert not sc.load(path).update(DEAD, accept=SPAN).site.history.flags.any()


def test_from_the_command_and_for_good(path, capsys):
    file = written(path.parent / "new.csv", DEAD)
    assert command("update", path, file) == 0
    assert f"--accept {SPAN}" in capsys.readouterr().err
    assert command("update", path, "--accept", SPAN) == command("update", path, file) == 0
    assert "--accept" not in capsys.readouterr().err


@pytest.mark.slow
def test_over_http(path):
    with TestClient(create_app(path.parents[1]), "http://127.0.0.1:8000") as client:
        told, accepted = (
            client.post("/sites/town/readings", content=DEAD.to_csv(), params=asked).json()
            for asked in ({}, {"accept": SPAN})
        )
    assert SPAN in str(told["warnings"]) and SPAN not in str(accepted["warnings"])


def test_now_on_a_plain_clock_asks_for_a_zone(path, capsys):
    assert command("update", path, "--issued", "now") == 2
    assert "--tz" in capsys.readouterr().err
