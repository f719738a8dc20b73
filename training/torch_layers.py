"""The load network's operations in PyTorch, so that training runs the code that users run."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from spancast.models.loadnet.layers import Array, Layers, Step

_NEIGHBOURS = 0.3 * (np.eye(24, k=1, dtype=np.float32) + np.eye(24, k=-1, dtype=np.float32))
_WIDE = 32
"""Layers with at least this many outputs are worth running in half precision."""


class TorchLayers(Layers):
    """Weights that are created when they are first used, and that carry gradients.

    With `fast`, the heavy steps are compiled and the wide layers multiply in bfloat16.
    """

    xp = torch

    def __init__(self, weights: dict[str, Array] | None = None, fast: bool = False) -> None:
        given = weights or {}
        super().__init__({name: torch.tensor(x).requires_grad_() for name, x in given.items()})
        self.fast = fast
        self._compiled: dict[Callable[..., Any], Any] = {}

    def arrays(self) -> dict[str, Array]:
        """The weights in NumPy, as the package ships them."""
        return {name: x.detach().numpy().copy() for name, x in self.weights.items()}

    def weight(self, name: str, initial: Array) -> Array:
        if name not in self.weights:
            self.weights[name] = torch.tensor(initial).requires_grad_()
        return self.weights[name]

    def dense(self, name: str, x: Array, size: int, gain: float = 1.0) -> Array:
        if name not in self.weights:
            drawn = torch.randn(x.shape[-1], size).numpy() * (gain * 0.7 / x.shape[-1] ** 0.5)
            self.weight(name, drawn)
            self.weight(name + ".bias", np.zeros(size, np.float32))
        matrix, bias = self.weights[name], self.weights[name + ".bias"]
        if self.fast and max(size, x.shape[-1]) >= _WIDE:
            return functional.linear(x.bfloat16(), matrix.bfloat16().T, bias.bfloat16()).float()
        return x @ matrix + bias

    def mix_hours(self, name: str, x: Array) -> Array:
        matrix = self.weight(name, _NEIGHBOURS).expand(len(x), 24, 24)
        return torch.bmm(matrix, x)

    def compiled(self, step: Step) -> Step:
        if self.fast and step not in self._compiled:
            self._compiled[step] = torch.compile(step, dynamic=False)
        return self._compiled.get(step, step)  # type: ignore[no-any-return]

    def constant(self, values: Array) -> Array:
        return torch.as_tensor(values)

    def number(self, mask: Array) -> Array:
        return mask.float()

    def detach(self, x: Array) -> Array:
        return x.detach()

    def silu(self, x: Array) -> Array:
        return functional.silu(x)

    def softplus(self, x: Array) -> Array:
        return functional.softplus(x)

    def softmax(self, x: Array) -> Array:
        return x.softmax(-1)

    def normalise(self, x: Array) -> Array:
        return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-5)

    def stack(self, parts: Sequence[Array]) -> Array:
        return torch.stack(list(parts), -1)

    def fading_weights(self, count: int, memory: Array) -> Array:
        age = torch.arange(count)[:, None] - torch.arange(count, dtype=torch.float32)
        return torch.exp(-(age / memory).clip(0, 30)) * (age >= 0)

    def windows(self, x: Array, length: int) -> Array:
        return x.unfold(1, length, 1).movedim(-1, 2)
