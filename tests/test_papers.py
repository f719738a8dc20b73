"""The manual's tables from each paper to the code name functions and tests that exist."""

import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest
from generated import wind_farm

import spancast as sc
from spancast.evolution.variation import breed
from spancast.methods.wind_paper.recipe import training_pairs
from spancast.models.intervalnet.paper import PaperNet, scaled_band
from spancast.roughsets import DecisionTable, discernibility_matrix, genetic_reduct, reducts

ROOT = Path(__file__).parents[1]
ROW = re.compile(r"^\| [^|]+ \| `([\w.]+)` \| `(test_\w+)` \|$", re.M)


@pytest.mark.parametrize("page", ["methods-wind-paper.md", "methods-load-paper.md"])
def test_the_tables_name_functions_and_tests_that_exist(page):
    text = (ROOT / "docs" / page).read_text("utf-8")
    table = text.split("### From the paper to the code")[1].split("###")[0]
    rows = ROW.findall(table)
    assert len(rows) == table.count("\n| ") - 1 > 10
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    for function, test in rows:
        assert callable(pkgutil.resolve_name(f"spancast.{function}"))
        assert f"def {test}(" in tests


@pytest.mark.parametrize("intervals", ["min-max", "mean-sd"])
def test_the_training_pairs_match_pandas(intervals):
    power = wind_farm(days=10).power
    power.iloc[[100, 101, 700]] = np.nan
    model = sc.WindForecaster(method="paper", coverage=0.5, intervals=intervals).fit(power)
    hours = power.resample("1h")
    ends = hours.min(), hours.max()
    if intervals == "mean-sd":
        ends = hours.mean() - hours.std(ddof=0), hours.mean() + hours.std(ddof=0)
    whole = hours.count() == 6
    paired = whole & whole.shift(1, fill_value=False)
    inputs, targets = training_pairs(model.site.history, model.options, model.site.read_until)
    np.testing.assert_allclose(inputs, [end.shift(1)[paired] for end in ends], atol=1e-4)
    np.testing.assert_allclose(targets, [end[paired] for end in ends], atol=1e-4)


def test_the_band_is_the_scaled_networks():
    genes = np.random.default_rng(0).normal(size=31)
    lower, upper = PaperNet(genes, least=10, most=50).band(np.array(10.0), np.array(30.0))
    expected = 10 + (np.array(scaled_band(genes, 0.1, 0.5)) - 0.1) * 40 / 0.8
    np.testing.assert_allclose([lower, upper], expected)


def children_of(parents, bound, count=40_000):
    genes, pairs = np.resize(parents, (2 * count, 10)), np.tile([0, 1], (count // 2, 1))
    bounds = np.outer([-bound, bound], np.ones(10))
    return breed(genes, np.arange(2 * count), pairs, bounds, np.random.default_rng(0))


def test_crossover_and_mutation_follow_their_distributions():
    """Deb and Agrawal's formulas, at distribution index 3."""
    steps = children_of(np.zeros((2, 10)), bound=1.0) / 2
    assert (steps != 0).mean() == pytest.approx(1 / 10, abs=0.003)
    assert (np.abs(steps[steps != 0]) > 0.2).mean() == pytest.approx(0.8**4, abs=0.01)

    children = children_of(np.outer([-1.0, 1.0], np.ones(10)), bound=1e3)
    unmutated = children[::2] == -children[1::2]
    spread = np.abs(children[::2][unmutated])
    assert (spread != 1).mean() == pytest.approx(0.9 / 2, abs=0.01)
    assert (spread[spread != 1] < 0.8).mean() == pytest.approx(0.8**4 / 2, abs=0.01)
    assert (spread[spread != 1] > 1.5).mean() == pytest.approx(1.5**-4 / 2, abs=0.01)


def test_the_fitness_is_the_manuals_formula(monkeypatch):
    rng = np.random.default_rng(0)
    table = DecisionTable(rng.integers(3, size=(30, 9)), rng.integers(2, size=30))
    sets, found = rng.random((20, 9)) < 0.4, []

    def evolve(fitness, first, core, rng):
        found.extend(fitness(sets))
        return first

    monkeypatch.setattr(reducts, "evolve", evolve)
    genetic_reduct(table)
    entries = list(discernibility_matrix(table).values())
    for flags, fitness in zip(sets, found, strict=True):
        used = set(np.flatnonzero(flags).tolist())
        met = np.mean([bool(entry & used) for entry in entries])
        dependency = table.dependency(sorted(used)) / table.dependency()
        assert fitness == pytest.approx(1 - flags.mean() + met + 0.5 * dependency)
