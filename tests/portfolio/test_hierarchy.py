"""Reconciliation, against hierarchicalforecast and against hierarchies whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from exact_sites import correlated_scores, forecasts, named, site, tables

from spancast.portfolio import hierarchy
from spancast.portfolio.structure import Group

DAYS = 100
LEVEL = 100 + 20 * np.sin(np.arange(DAYS * 24) / 17).reshape(DAYS, 24)


@pytest.mark.parametrize(("method", "shrinkage"), [("mint_cov", 0), ("wls_var", 1)])
@pytest.mark.slow
def test_the_shifts_are_hierarchicalforecasts(method, shrinkage, monkeypatch):
    from hierarchicalforecast.methods import MinTrace as Peer

    above = np.array([[1, 1, 1, 1, 1], [1, 1, 0, 0, 0], [0, 0, 1, 1, 1]], float)
    rng, summing = np.random.default_rng(0), np.vstack([above, np.eye(5)])
    errors = summing @ rng.normal(size=(5, 400)) + rng.normal(size=(8, 400))
    means = summing @ rng.uniform(5, 9, (5, 6)) + rng.normal(size=(8, 6))
    past = {"y_insample": errors, "y_hat_insample": np.zeros_like(errors)}
    expected = Peer(method).fit_predict(summing, means, **past)["mean"]
    if method == "mint_cov":  # it centres the errors, where ours counts a bias as an error
        errors -= errors.mean(axis=1, keepdims=True)
    monkeypatch.setattr(hierarchy, "_SHRINKAGE", shrinkage)
    constraints = np.hstack([np.eye(3), -above])
    shifts, _ = hierarchy.min_trace(constraints, [0, 1, 2], errors, means, 0 * means)
    np.testing.assert_allclose(means + shifts, expected, atol=1e-5)


def meter_of(sites, gap, spread, seed):
    """Its readings are the sum and the gap, and its forecasts miss those by `spread`."""
    actual = sum(one.readings.values for one in sites).reshape(DAYS, 24) + gap
    scores = correlated_scores(1, DAYS, seed=seed)[0]
    return site(scores, actual - spread * scores, spread)


def substations(gap=0.0, spread=1.0):
    sites = named(site(own, LEVEL) for own in correlated_scores(4, DAYS))
    feeders = list(sites.values())
    sites |= {"a": meter_of(feeders[:2], gap, spread, 1)}
    sites |= {"top": meter_of([sites["a"], *feeders[2:]], 7, spread, 2)}
    groups = [Group("a", ["s0", "s1"], has_meter=True), Group("b", ["s2", "s3"])]
    return [*groups, Group("top", ["a", "b"], has_meter=True)], sites


def test_means_add_up_at_every_level_and_errors_fall():
    groups, sites = substations(gap=0.1 * LEVEL + 3)
    found, late = tables(groups, sites, slice(70, None)), forecasts(groups, sites, slice(70, None))
    feeders = np.concatenate([one.issues["mean"][:4] for one in late], axis=1).reshape(4, -1)
    a, b, top = (found[name] for name in ("a", "b", "top"))
    np.testing.assert_allclose(a["mean"], feeders[:2].sum(axis=0) + a["gap"], atol=1e-3)
    np.testing.assert_allclose(b["mean"], feeders[2:].sum(axis=0), atol=1e-3)
    np.testing.assert_allclose(top["mean"], a["mean"] + b["mean"] + top["gap"], atol=1e-3)
    assert np.abs(a["gap"] - (0.1 * LEVEL[70:].ravel() + 3)).max() < 0.3
    assert top["gap"] == pytest.approx(7, abs=0.01)

    actual = sites["top"].readings.at(top["time"])
    assert (actual - top["mean"]).std() < 0.95  # the meter's own is 1, and the feeders' sum's 2
    assert 0.88 < ((top["lower"] < actual) & (actual < top["upper"])).mean() < 0.96
    assert (sites["s0"].readings.at(top["time"]) - feeders[0]).std() < 0.9


def test_a_stale_feeder_takes_up_what_the_meter_says_and_a_certain_one_stays():
    groups, sites = substations()
    stale, out = sites["s0"].issues[-1], sites["s2"].issues[-1]
    stale["quantiles"] = (
        stale["mean"][:, None] + 30 + 20 * (stale["quantiles"] - stale["mean"][:, None])
    )
    stale["mean"] += 30
    stale["stale"] = True
    out["quantiles"] = out["limits"] = out["mean"].astype(np.float32)[:, None]
    [portfolio] = forecasts(groups, sites)
    assert portfolio.shifts[0].mean() == pytest.approx(-30, abs=1)
    assert np.abs(portfolio.shifts[1]).max() < 1
    np.testing.assert_array_equal(portfolio.issues["mean"][2, 0], out["mean"])
    rows = tables(groups, sites)["a"]
    assert rows["stale"].all() and (rows["upper"] - rows["lower"]).max() < 5


def test_with_no_readings_in_common_the_gap_is_whatever_the_meter_has_more():
    groups, sites = substations(gap=25)
    sites["s0"] = replace(sites["s0"], readings=replace(sites["s0"].readings, values=np.zeros(0)))
    assert tables(groups[:1], sites)["a"]["mean"] == pytest.approx(sites["a"].issues["mean"][-1])
