import numpy as np
import pytest

from spancast.models.ridge import RidgeBank

PRIOR = np.array([4.0, 1.0, 0.1, 2.0])


def cases(count=100):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(count, 3, 4)).astype(np.float32)
    return inputs, inputs @ [1, -2, 0.5, 0] + 0.1 * rng.normal(size=(count, 3)), rng


def fitted(inputs, targets, weight=None, outlier=np.inf):
    bank = RidgeBank.initial(inputs.shape[1], PRIOR, 1.0, outlier)
    for at in range(len(inputs)):
        bank.learn(inputs[at], targets[at], 1 if weight is None else weight[at])
    return bank


def test_it_equals_weighted_ridge_regression_on_the_known_targets():
    inputs, targets, rng = cases()
    weight = rng.choice([0, 0.2, 1], targets.shape)
    missing = rng.random(targets.shape) < 0.1
    bank = fitted(inputs, np.where(missing, np.nan, targets), weight)
    for own in range(3):
        weighted = inputs[:, own].T * (weight * ~missing)[:, own]
        gram = weighted @ inputs[:, own] + np.diag(1 / PRIOR)
        wanted = np.linalg.solve(gram, weighted @ targets[:, own])
        assert bank.weights[own] == pytest.approx(wanted, abs=1e-4)


def test_one_wild_target_hardly_moves_it():
    inputs, targets, _ = cases()
    clean = fitted(inputs, targets).weights
    targets[90] += 100
    assert np.abs(fitted(inputs, targets).weights - clean).max() > 0.5
    assert np.abs(fitted(inputs, targets, outlier=2).weights - clean).max() < 0.03
