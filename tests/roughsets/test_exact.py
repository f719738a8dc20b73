"""Rough sets against their definitions, worked out by brute force."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shared_data import DATA, needs_shared

from spancast.errors import InputError
from spancast.roughsets import (
    DecisionTable,
    all_reducts,
    core,
    covering,
    decision_rules,
    discernibility,
    discernibility_matrix,
    genetic_reduct,
    reducts,
    shortest_reduct,
)
from spancast.roughsets.genetic import evolve

seeded = settings(derandomize=True, deadline=None, max_examples=60)
EXPECTED = DATA / "decision-tables" / "expected.json"


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = rng.integers(1, 30), rng.integers(0, 8)
    return rng.integers(rng.integers(2, 5), size=shape), rng.integers(3, size=shape[0])


def alike(rows, subset):
    return (rows[:, None, list(subset)] == rows[None, :, list(subset)]).all(axis=2)


def positive(rows, decision, subset, precision=1.0):
    blocks = alike(rows, subset)
    return [np.bincount(decision[block]).max() / block.sum() >= precision for block in blocks]


def subsets(count):
    return [s for size in range(count + 1) for s in itertools.combinations(range(count), size)]


def every_reduct(rows, decision):
    whole = positive(rows, decision, range(rows.shape[1]))
    keeping = [s for s in subsets(rows.shape[1]) if positive(rows, decision, s) == whole]
    return [s for s in keeping if not any(set(other) < set(s) for other in keeping)]


@seeded
@given(tables(), st.sampled_from([1.0, 0.75, 0.6]))
def test_measures_follow_their_definitions(made, precision):
    rows, decision = made
    table, concept = DecisionTable(rows, decision), decision == 0
    for subset in subsets(rows.shape[1])[::9]:
        same = alike(rows, subset)
        block = table.partition(subset)
        assert ((block[:, None] == block) == same).all()
        inside = (same & concept).sum(axis=1) / same.sum(axis=1)
        outside = (same & ~concept).sum(axis=1) / same.sum(axis=1)
        lower = table.lower_approximation(concept, subset, precision)
        assert (lower == (inside >= precision)).all()
        upper = table.upper_approximation(concept, subset, precision)
        assert (upper == (outside < precision)).all()
        region = positive(rows, decision, subset, precision)
        assert table.positive_region(subset, precision).tolist() == region
        assert table.dependency(subset, precision) == np.mean(region)
        if subset:
            loss = np.mean(region) - np.mean(positive(rows, decision, subset[1:], precision))
            assert table.significance(subset[0], subset, precision) == loss


@pytest.mark.parametrize("sampled", [False, True])
@seeded
@given(tables())
def test_reducts_and_core_match_brute_force(sampled, made):
    expected = every_reduct(*made)
    table = DecisionTable(*made)
    with pytest.MonkeyPatch.context() as patch:
        if sampled:
            patch.setattr(discernibility, "_MOST_PAIRS_IN_FULL", -1)
            patch.setattr(discernibility, "_PAIRS_SAMPLED", 3)
            patch.setattr(discernibility, "_FIRST_ROWS", 4)
            patch.setattr(reducts, "_FIRST_BATCH", 2)
        assert all_reducts(table) == expected
        assert genetic_reduct(table).attributes in expected
        shortest = shortest_reduct(table)
    assert shortest.attributes in expected
    assert len(shortest.attributes) == len(expected[0])
    assert shortest.proven_shortest
    assert set(core(table)) == set(shortest.core) == set.intersection(*map(set, expected))


@seeded
@given(tables())
def test_reducts_are_the_least_sets_that_meet_the_matrix(made):
    table = DecisionTable(*made)
    entries = set(discernibility_matrix(table).values())
    meeting = [s for s in subsets(made[0].shape[1]) if all(entry & set(s) for entry in entries)]
    least = [s for s in meeting if not any(set(other) < set(s) for other in meeting)]
    assert least == every_reduct(*made)


@seeded
@given(tables())
def test_attributes_past_one_word_give_the_same_reducts(made):
    rows, decision = made
    wide = np.zeros((len(rows), 200), int)
    places = np.arange(rows.shape[1]) * 32 + 31 - 24 * (np.arange(rows.shape[1]) == 6)
    wide[:, places] = rows * 1000
    expected = [tuple(places[list(reduct)]) for reduct in every_reduct(rows, decision)]
    table = DecisionTable(wide, decision)
    assert all_reducts(table) == expected
    assert len(shortest_reduct(table).attributes) == len(expected[0])


@seeded
@given(tables())
def test_rules_cover_the_table_and_cannot_be_shortened(made):
    rows, decision = made
    table = DecisionTable(rows, decision)
    reduct = shortest_reduct(table).attributes
    same = alike(rows, reduct)
    commonest = np.array([np.bincount(decision[block]).argmax() for block in same])
    certain = np.array(positive(rows, decision, reduct))
    covered, surely = np.zeros((2, len(rows)), bool)
    for rule in decision_rules(table, reduct):
        met, outcome = rule.matches(table.codes), table.classes[rule.outcome]
        assert (commonest[met] == outcome).all()
        assert (rule.support, rule.certainty) == (met.sum(), np.mean(decision[met] == outcome))
        for dropped in rule.conditions:
            rest = type(rule)(tuple(set(rule.conditions) - {dropped}), 0, 0, 0).matches(table.codes)
            assert (commonest[rest] != outcome).any() or not certain[rest].all()
        covered |= met
        surely |= met & (rule.certainty == 1)
    assert covered.all()
    assert (surely == certain).all()


def test_a_planted_reduct_is_found_where_no_attribute_helps_alone():
    rows = np.random.default_rng(0).integers(4, size=(20_000, 30))
    found = shortest_reduct(DecisionTable(rows, rows[:, [2, 9, 17, 28]].sum(axis=1) % 4))
    assert (found.attributes, found.proven_shortest) == ((2, 9, 17, 28), True)


def test_past_the_limits_a_reduct_is_true_but_not_proven(monkeypatch):
    rng = np.random.default_rng(0)
    table = DecisionTable(rng.integers(2, size=(800, 40)), rng.integers(2, size=800))
    monkeypatch.setattr(reducts, "_STEPS_FOR_SHORTEST", 10**6)
    found = shortest_reduct(table)
    assert not found.proven_shortest
    assert table.dependency(found.attributes) == 1
    assert all(table.significance(name, found.attributes) > 0 for name in found.attributes)
    monkeypatch.setattr(covering, "MOST_RULES", 10)
    assert len(decision_rules(table, found.attributes)) == 10
    monkeypatch.setattr(reducts, "_STEPS_FOR_ALL", 10**6)
    with pytest.raises(InputError, match="too long"):
        all_reducts(table)
    monkeypatch.setattr(reducts, "MOST_REDUCTS", 3)
    with pytest.raises(InputError, match="limit of 3 reducts"):
        all_reducts(DecisionTable([[0] * 4, [1] * 4], [0, 1]))


def test_the_search_keeps_the_core_and_the_best_and_leans_to_fewer():
    rng = np.random.default_rng(0)
    kept, weights, seen = np.arange(30) < 2, rng.normal(size=30), []

    def fitness(subsets):
        seen.extend(subsets)
        return subsets @ weights

    last = evolve(fitness, rng.random((24, 30)) < 0.5, kept, rng)
    assert np.array(seen)[:, :2].all()
    assert last[0] @ weights == pytest.approx((seen @ weights).max())
    drift = evolve(lambda s: rng.random(len(s)), np.ones((24, 30), bool), kept, rng)
    assert drift.mean() < 0.7


def test_a_missing_value_equals_only_other_missing_values():
    frame = pd.DataFrame({"sky": ["sun", None, np.nan, "rain"], "wind": [1, np.nan, np.nan, 1]})
    table = DecisionTable(frame, ["out", "in", "out", "in"])
    assert table.partition(["sky"]).tolist() == [0, 1, 1, 2]
    assert table.partition("wind").tolist() == [0, 1, 1, 0]
    assert (table.dependency(), core(table)) == (0.5, ("sky",))


@pytest.mark.parametrize(
    "call",
    [
        lambda: DecisionTable([[1], [2]], [1]),
        lambda: DecisionTable(np.zeros((0, 2)), []),
        lambda: DecisionTable(np.zeros((1, 5001)), [1]),
        lambda: DecisionTable(pd.DataFrame([[1, 2]], columns=["a", "a"]), [1]),
        lambda: DecisionTable([[1]], [1]).dependency(["b"]),
        lambda: DecisionTable([[1]], [1]).dependency(precision=0.5),
        lambda: DecisionTable([[1]], [1]).lower_approximation([True, False]),
        lambda: discernibility_matrix(DecisionTable(np.zeros((2001, 1)), np.zeros(2001))),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(InputError):
        call()


@needs_shared
@pytest.mark.slow
def test_published_tables():
    for name, expected in json.loads(EXPECTED.read_text()).items():
        frame = pd.read_csv(EXPECTED.with_name(f"{name}.csv"), dtype=str)
        table = DecisionTable(frame.iloc[:, :-1], frame.iloc[:, -1])
        found, every = shortest_reduct(table), all_reducts(table)
        assert table.dependency(found.attributes) == pytest.approx(expected["gamma"]), name
        assert list(found.core) == expected["core"], name
        assert len(found.attributes) == expected["minimal_reduct_size"], name
        assert len(set(every)) == len(every) == expected["number_of_reducts"], name
