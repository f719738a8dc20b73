"""The network's weights and the few operations that differ between NumPy and PyTorch."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

import numpy as np

Array = Any
"""A NumPy array when forecasting, and a PyTorch tensor when training."""
Step = TypeVar("Step", bound=Callable[..., Any])

WIDTH = 96
"""The number of hidden features for each hour."""


class Layers:
    """Named weights, applied in NumPy. Training subclasses this for PyTorch.

    The sizes and starting values that the methods are given matter only to training, which creates
    each weight when it is first asked for.
    """

    xp: Any = np
    """The array library. Only functions that NumPy and PyTorch spell alike are taken from it."""

    def __init__(self, weights: dict[str, Array]) -> None:
        self.weights = weights

    def weight(self, name: str, initial: Array) -> Array:
        """A learned array, which training starts at `initial`."""
        return self.weights[name]

    def dense(self, name: str, x: Array, size: int, gain: float = 1.0) -> Array:
        """A linear layer from the last axis of `x` to `size` outputs."""
        # One product for each day, since BLAS would round one large product by how many there are.
        out = (x[:, None] if x.ndim == 2 else x) @ self.weights[name]
        out += self.weights[name + ".bias"]
        return out.reshape(*x.shape[:-1], size)

    def mix_hours(self, name: str, x: Array) -> Array:
        """A linear layer across the hours of `x` (days, 24, features)."""
        return self.weights[name] @ x

    def compiled(self, step: Step) -> Step:
        """One of the network's steps. Training compiles it, for speed."""
        return step

    def constant(self, values: Array) -> Array:
        """A NumPy array as one of this library's."""
        return values

    def number(self, mask: Array) -> Array:
        """True and False as 1 and 0."""
        return mask.astype(np.float32)

    def detach(self, x: Array) -> Array:
        """The same values, through which training sends no gradient."""
        return x

    def silu(self, x: Array) -> Array:
        """The sigmoid linear unit, x / (1 + exp(-x))."""
        half = 0.5 * x
        out = np.tanh(half)
        out += 1
        out *= half
        return out

    def softplus(self, x: Array) -> Array:
        """log(1 + exp(x)), a smooth max(x, 0)."""
        return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))

    def softmax(self, x: Array) -> Array:
        """Shares that sum to one along the last axis, in proportion to exp(x)."""
        out = np.exp(x - x.max(-1, keepdims=True))
        return out / out.sum(-1, keepdims=True)

    def normalise(self, x: Array) -> Array:
        """Scale the last axis to a root mean square of one (Zhang and Sennrich 2019)."""
        return x / np.sqrt(np.vecdot(x, x)[..., None] / x.shape[-1] + 1e-5)

    def fading_weights(self, count: int, memory: Array) -> Array:
        """(count, count) The matrix that gives a series' sums, fading over `memory` steps."""
        return _fading_weights(count, float(memory))

    def solve(self, matrices: Array, vectors: Array) -> Array:
        """Solve a batch of linear systems."""
        return self.xp.linalg.solve(matrices, vectors[..., None])[..., 0]

    def windows(self, x: Array, length: int) -> Array:
        """From (sites, days, ...) to (sites, windows, length, ...): every run of `length` days."""
        return x[:, np.arange(x.shape[1] - length + 1)[:, None] + np.arange(length)]

    def join(self, parts: Sequence[Array], axis: int = -1) -> Array:
        """Concatenate arrays."""
        return self.xp.concatenate(list(parts), axis)

    def stack(self, parts: Sequence[Array]) -> Array:
        """Arrays of one shape, side by side on a new last axis."""
        return np.concatenate([part[..., None] for part in parts], -1)

    def zeros(self, *shape: int) -> Array:
        """Single-precision zeros."""
        return self.xp.zeros(shape, dtype=self.xp.float32)


@cache
def _fading_weights(count: int, memory: float) -> Array:
    age = np.subtract.outer(*[np.arange(count, dtype=np.float32)] * 2)
    return np.exp(-(age / memory).clip(0, 30)) * (age >= 0)


@cache
def shipped(kind: str = "load") -> Layers:
    """The pretrained network for "load" or "solar", from its file in this package. It is read once.

    `docs/load-network.md` says how it was trained.
    """
    with (files(__package__) / f"{kind}.npz").open("rb") as file:
        return Layers(dict(np.load(file)))


_ONES = np.ones(WIDTH, np.float32)


def residual_block(net: Layers, name: str, x: Array) -> Array:
    """A residual layer on (days, 24, WIDTH), in which each hour sees the others of its day."""
    own = net.normalise(x)
    others = net.weight(name + ".gain", _ONES) * net.mix_hours(name + ".hours", own)
    whole_day = net.dense(name + ".day", own.mean(1), WIDTH)[:, None]
    inner = net.silu(net.dense(name + ".up", own + others, WIDTH) + whole_day)
    return x + net.dense(name + ".down", inner, WIDTH)


def squash(x: Array) -> Array:
    """Leave small values as they are, and bend large ones towards ±6."""
    return x / (1 + x * x / 36) ** 0.5


def masked_mean(x: Array, seen: Array) -> Array:
    """The mean along the last axis of the values whose `seen` is 1, or zero if there are none."""
    return (x * seen).sum(-1) / (seen.sum(-1) + 1e-3)
