"""A model that another release saved learns again from its record."""

import warnings
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
import pytest
from saved_sites import command, edit_document, news, outdated, saved_model

import spancast as sc
from spancast.forecasting import saving
from spancast.history.history import History
from spancast.intake.intake import Intake
from spancast.methods.load.recipe import LoadRecipe
from spancast.methods.recipe import recipe_for
from spancast.storage import model_file

DERIVED = {
    *("flags", "highs", "negated_lows", "switching_known_at"),
    *("generates", "follows_sun", "fixed_limit"),
}
"""The fields of the history and the intake that the record alone can give again."""


@pytest.fixture
def path(tmp_path):
    return saved_model(tmp_path / "site.spancast")


def relearned(path):
    with pytest.warns(sc.SpancastWarning, match="learned again"):
        return sc.load(path)


def test_whatever_a_user_gave_is_in_the_record():
    durable = set(saving.RECORD.values())
    for place, kind in [("intake", Intake), ("engine.history", History)]:
        names = {one.name for one in fields(kind) if one.init} - DERIVED
        assert {f"{place}.{name}" for name in names} <= durable, "add it to RECORD or to DERIVED"


def test_learning_again_equals_a_fit_on_the_same_readings(path):
    fitted = sc.load(path).predict().to_frame()
    pd.testing.assert_frame_equal(relearned(outdated(path)).predict().to_frame(), fitted)


def test_past_and_pending_forecasts_stay_as_they_were_issued(path):
    kept = sc.load(path).update(news(0, 60)).save(path)
    last = kept.site.read_until
    model = relearned(outdated(path))
    pd.testing.assert_frame_equal(model.track_record(), kept.track_record())
    assert not model.predict().to_frame().equals(kept.predict().to_frame())
    columns = ["issued", "time", "lower", "median", "upper", "actual"]
    records = [one.update(news(60, 110)).track_record()[columns] for one in (model, kept)]
    earlier = [rows[rows["issued"] <= pd.Timestamp(last, unit="s")] for rows in records]
    assert earlier[0]["time"].max() > pd.Timestamp(last, unit="s")
    pd.testing.assert_frame_equal(
        *(rows.sort_values(columns, ignore_index=True) for rows in earlier)
    )


def test_a_feed_of_any_name_is_kept(path):
    model = sc.load(saved_model(path, weather=True))
    model.site.history.feeds["later:a/b"] = feed = model.site.history.feeds["weather"]
    model.save(path)
    np.testing.assert_equal(
        relearned(outdated(path)).site.history.feeds["later:a/b"].values, feed.values
    )


def test_the_tag_changes_with_a_version_or_a_field(monkeypatch):
    @dataclass
    class Wider(LoadRecipe):
        more: int = 0

    class Later(LoadRecipe):
        version = LoadRecipe.version + 1

    tags = {saving.tag_of(recipe) for recipe in (LoadRecipe, Wider, Later)}
    monkeypatch.setattr(saving, "CORE_VERSION", saving.CORE_VERSION + 1)
    assert len(tags | {saving.tag_of.__wrapped__(LoadRecipe)}) == 4


def test_learned_fields_of_another_release_are_not_read(path):
    model = relearned(edit_document(outdated(path), '"recipe"', '"renamed"'))
    assert isinstance(model.site.engine.recipe, recipe_for(model.options))


@pytest.mark.parametrize("name", ["update", "explain"])
def test_a_command_says_so_once(path, name, capsys):
    outdated(path)
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        assert [command(name, path), command(name, path)] == [0, 0]
    assert capsys.readouterr().err.count("learned again") == 1


def test_a_later_format_migrates_the_record(path, monkeypatch):
    edit_document(path, '"settled":', '"earlier_name":')
    monkeypatch.setattr(model_file, "VERSION", 3)
    rename = {2: lambda record: record.update(settled=record.pop("earlier_name"))}
    monkeypatch.setattr(model_file, "MIGRATIONS", rename)
    relearned(path).save(path)
    assert model_file.read_model(path).version == 3 and len(sc.load(path).track_record())


def test_saved_options_that_a_new_model_would_refuse_are_kept(path):
    model = relearned(edit_document(outdated(path), '"capacity":null', '"capacity":500.0'))
    assert (type(model), model.options.capacity) == (sc.LoadForecaster, 500)
