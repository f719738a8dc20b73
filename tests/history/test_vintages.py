"""Sealing a large feed's older rows changes no answer, and spares an update from reading them."""

import copy

import numpy as np
import pandas as pd
import pytest
from generated import town_load

import spancast as sc
from spancast.history.vintages import Vintages
from spancast.operation.update import opened, update
from spancast.storage.parts import PartFile

HOUR, DAY = 3600, 86400


def test_a_sealed_feed_answers_and_takes_corrections_as_a_plain_one():
    rng = np.random.default_rng(0)
    runs = np.arange(0, 400 * DAY, DAY).repeat(48)
    slots = runs // HOUR + np.tile(np.arange(48), 400)
    plain = Vintages(list("abcd"), HOUR, 0)
    plain.merge(slots, runs, rng.normal(size=(len(slots), 4)))
    sealed = copy.copy(plain)
    moments = rng.integers(0, 402 * DAY, (50, 40))
    issued = moments - rng.integers(0, 3 * DAY, moments.shape)
    for _ in range(2):
        sealed.forget(0, 400 * DAY)
        assert len(sealed.keys) < len(plain.keys) / 4
        assert np.array_equal(sealed.at(moments, issued), plain.at(moments, issued), True)
        assert np.array_equal(sealed.runs_by(issued[0]), plain.runs_by(issued[0]))
        for feed in (plain, sealed):
            feed.merge(np.arange(3000), 50 * DAY, np.ones((3000, 4)))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::spancast.SpancastWarning")
def test_an_ordinary_update_reads_little_of_a_large_model(tmp_path, monkeypatch):
    town, path, end = town_load(128), tmp_path / "m.spancast", 125 * 24 + 5
    issues = np.arange(0, end, 6).repeat(48)
    times = issues + np.tile(np.arange(48), len(issues) // 48)
    noise = np.random.default_rng(0).normal(0, 0.5, (len(times), 8))
    weather = pd.DataFrame(town.temperature.to_numpy()[times, None] + noise).add_prefix(
        "temperature_"
    )
    weather = weather.assign(issued=town.index[issues], time=town.index[times])
    model = sc.LoadForecaster().fit(town.load[:end], weather[:-48]).save(path)
    news, asked = (town.load[end : end + 1], weather[-48:]), set()
    read = PartFile.__getitem__
    monkeypatch.setattr(PartFile, "__getitem__", lambda *both: asked.add(both[1]) or read(*both))
    with opened(path) as lazy:
        forecast = update(lazy, path, *news)
    assert len(model.site.history.feeds["weather"].sealed_keys) > 5000
    assert asked and not any("sealed" in name for name in asked)
    assert forecast.to_frame().equals(model.update(*news).predict().to_frame())
    assert sc.load(path).site.history.feeds["weather"].sealed_values.size
