"""A network's inputs as named blocks of columns, so that each kind of input is treated as one."""

from dataclasses import dataclass, replace

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.models.transforms import Standardiser


@dataclass(frozen=True)
class Block:
    """Some input columns that belong together, and how training should treat them."""

    values: FloatArray
    """(rows, columns), or (rows,) for one column. NaN stands for a missing input."""
    noise: float = 1
    """How much noise training adds to it, relative to other blocks."""
    standardise: bool = True
    """False for what is already of unit size and may not have varied yet, such as the season."""
    slope: float = 0.03
    """The size of each column's straight effect on the power curve, before any is seen."""


Blocks = dict[str, Block]


def stack(blocks: Blocks) -> FloatArray:
    """All the blocks side by side, as one array of rows by inputs."""
    return np.column_stack([block.values for block in blocks.values()])


def take(blocks: Blocks, rows: IntArray) -> Blocks:
    """Some rows of every block."""
    return {name: replace(block, values=block.values[rows]) for name, block in blocks.items()}


def widths(blocks: Blocks) -> list[int]:
    """The number of columns in each block."""
    return [int(np.prod(block.values.shape[1:])) for block in blocks.values()]


def noise_of(blocks: Blocks) -> FloatArray:
    """How much noise training adds to each input column, relative to the others."""
    return np.repeat([block.noise for block in blocks.values()], widths(blocks)).astype(np.float32)


def standardiser_of(blocks: Blocks) -> Standardiser:
    """A standardiser for the stacked blocks, which passes over those that need none."""
    chosen = np.repeat([block.standardise for block in blocks.values()], widths(blocks))
    return Standardiser.of(stack(blocks), chosen)


def waves(moments: IntArray, lengths: list[float], noise: float = 1) -> Block:
    """The sine and cosine of cycles of these lengths in seconds, such as a day, with unit
    variance."""
    angles = moments[:, None] * (2 * np.pi / np.array(lengths))
    pairs = np.stack([np.sin(angles), np.cos(angles)], axis=-1)
    return Block(np.sqrt(2) * pairs.reshape(len(moments), 2 * len(lengths)), noise, False, slope=0)
