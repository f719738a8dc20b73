"""One bad byte in a model file does not lock away the readings."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from saved_sites import FITTED, feed, news, saved_model

import spancast as sc
from spancast.notes import collected
from spancast.operation.update import opened, update
from spancast.storage.model_file import read_model


def flip(path, place):
    content = bytearray(path.read_bytes())
    content[place] ^= 4
    path.write_bytes(content)


def place_of(path, ending):
    """The last byte of the largest array whose name has this in it."""
    parts = read_model(path).parts._parts
    _, _, pieces = max((parts[name] for name in parts if ending in name), key=lambda one: one[1])
    return sum(pieces[-1]) - 1


def load(path):
    with collected() as notes:
        model = sc.load(path)
    return model, " ".join(note for note in notes if note.code == "model-damaged")


@pytest.fixture
def path(tmp_path):
    """A model that has had one update since its fit."""
    path = saved_model(tmp_path / "m.spancast", weather=True)
    sc.load(path).update(news(0, 2)).save(path)
    return path


@pytest.mark.parametrize("damage", ["tail", "index", "header", "magic"])
def test_a_damaged_index_loses_nothing(path, damage):
    sound = sc.load(path).predict().to_frame()
    if damage == "tail":
        path.write_bytes(path.read_bytes()[:-1])
    else:
        flip(path, {"index": -500, "header": 22, "magic": 3}[damage])
    damaged = path.read_bytes()
    model, said = load(path)
    assert "Nothing was lost" in said and model.predict().to_frame().equals(sound)
    model.save(path)
    assert not load(path)[1] and path.with_name("m.spancast.damaged-1.bak").read_bytes() == damaged


@pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")
@pytest.mark.parametrize(
    ("part", "lost"), [("/recipe/", "Nothing"), ("/pending/", "pending"), ("'weather'", "weather")]
)
def test_a_damaged_array_costs_only_its_own_table(path, part, lost):
    flip(path, place_of(path, part))
    model, said = load(path)
    assert lost in said and "learned again" in said
    assert np.array_equal(model.readings["load"], feed()["load"][: FITTED + 2])
    assert np.isfinite(model.update(news(2, 30)).predict().to_frame()["median"]).all()


def test_damaged_readings_go_back_to_the_last_whole_commit_or_are_refused(path):
    first = read_model(path).parts._parts["/engine/history/values"][2][0][0]
    flip(path, place_of(path, "/history/values"))
    model, said = load(path)
    assert "without its last update" in said and len(model.readings) == FITTED
    flip(path, first)
    with pytest.raises(sc.InputError, match="damaged"):
        sc.load(path)


def test_damage_that_left_the_files_time_alone_is_mended_by_the_next_update(path):
    before = path.stat()
    flip(path, place_of(path, "/recipe/"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(sc.InputError, match="damaged"):
        read_model(path, lazily=True).parts.read_all()
    with collected() as notes, opened(path) as model:
        update(model, path, news(2))
    assert "model-damaged" in [note.code for note in notes] and not load(path)[1]


@pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")
@pytest.mark.parametrize("cut", [1, 300])
def test_a_file_from_before_spares_gives_its_readings_when_its_tail_is_cut(tmp_path, cut):
    old = Path(__file__).parents[1] / "fixtures" / "v2-load-default.spancast"
    (path := tmp_path / old.name).write_bytes(old.read_bytes()[:-cut])
    model, said = load(path)
    assert "is damaged" in said and ("Nothing was lost" in said or cut > 1)
    assert model.readings.equals(load(old)[0].readings)


def test_a_loaded_model_can_be_pickled_and_then_saved_where_it_came_from(path):
    model = pickle.loads(pickle.dumps(sc.load(path))).update(news(2)).save(path)
    assert sc.load(path).predict().to_frame().equals(model.predict().to_frame())
