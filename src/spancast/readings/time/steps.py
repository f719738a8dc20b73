"""The step between readings, which may change part-way, and the grid that it makes."""

import math
from dataclasses import dataclass

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE, IntArray

_USUAL = np.array(
    [
        *(1, 2, 4, 5, 10, 15, 20, 30),
        *(minutes * MINUTE for minutes in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)),
        *(hours * HOUR for hours in (1, 2, 3, 4, 6, 12)),
        DAY,
    ]
)
"""The steps that loggers use, in seconds. `_ROUND` has the commonest of them."""
_ROUND = np.array([1, 10, 30, *(minutes * MINUTE for minutes in (1, 5, 10, 15, 30, 60))])
_JITTER = 0.1
"""The share of a step by which a logger's stamp may be early or late."""
_TO_COARSEN, _TO_REFINE = 12, 4
"""Equal intervals in a row that show a new step. Gaps can mimic a coarser one, never a finer."""


@dataclass(frozen=True)
class StepRun:
    """A run of stamps at one step, in seconds.

    Its grid lies `phase` seconds after the whole steps.
    """

    start: int
    """The first stamp at this step."""
    step: int
    phase: int
    exact: bool = False
    """Whether every stamp is known to lie on the grid."""


def step_runs(stamps: IntArray, usual: int | None, anchor: int | None = None) -> list[StepRun]:
    """The runs of one step in sorted, distinct stamps; none if they show no step.

    `usual` is the step expected, and `anchor` a stamp on its grid.
    """
    first = int(stamps[0])
    if len(stamps) == 1 and usual and anchor is not None and (first - anchor) % usual == 0:
        return [StepRun(first, usual, first % usual, exact=True)]
    intervals = np.diff(stamps)
    if len(intervals) and intervals.min() == intervals.max():
        only = int(intervals[0])
        if only == usual or (len(intervals) >= _TO_COARSEN and DAY % only == 0):
            phase = _phase(stamps[:1], only, anchor if only == usual else None)
            return [StepRun(first, only, phase, exact=first % only == phase)]
    intervals = _rounded(intervals)
    step = _main_step(intervals, usual)
    if not step:
        return []
    if step == usual and anchor is not None and len(stamps) < _TO_REFINE:
        step = _finer_step(stamps, step, anchor)
    changes = _changes(intervals, step)
    ends = [row for row, _ in changes[1:]] + [len(stamps)]
    return [
        StepRun(
            int(stamps[row]), one, _phase(stamps[row:end], one, anchor if one == usual else None)
        )
        for (row, one), end in zip(changes, ends, strict=True)
    ]


def on_grid(stamps: IntArray, found: list[StepRun]) -> tuple[IntArray, IntArray]:
    """The nearest point of the grid to each sorted stamp, and the step there."""
    slots, steps = np.empty_like(stamps), np.empty_like(stamps)
    bounds = [0, *np.searchsorted(stamps, [one.start for one in found[1:]]), len(stamps)]
    for run, start, end in zip(found, bounds, bounds[1:], strict=False):
        step, part = run.step, slots[start:end]
        steps[start:end] = step
        if step > HOUR:  # such steps follow the local clock, which has no one grid
            part[:] = stamps[start:end]
            continue
        np.add(stamps[start:end], (step - 1) // 2 - run.phase, out=part)
        part //= step
        part *= step
        part += run.phase
    return slots, steps


def _rounded(intervals: IntArray) -> IntArray:
    """Intervals without their jitter: each near a usual step becomes that step."""
    rounded = intervals.copy()
    odd = np.flatnonzero(intervals % MINUTE)
    for steps in (_USUAL, _ROUND):  # the rounder step has the last word
        nearest = steps[np.searchsorted(np.sqrt(steps[1:] * steps[:-1]), intervals[odd])]
        near = np.abs(intervals[odd] - nearest) <= 2 * _JITTER * nearest
        rounded[odd[near]] = nearest[near]
    return rounded


def _main_step(intervals: IntArray, usual: int | None) -> int | None:
    """The file's main step: the shortest of its common intervals, since longer ones may be gaps.

    An interval is common if it divides a day and occurs a quarter as often as the commonest.
    `usual`, the step expected, is preferred where a few rows or many gaps would suggest a longer
    one.
    """
    if not len(intervals):
        return usual
    lengths, counts = np.unique(intervals[:: 1 + len(intervals) // 100_000], return_counts=True)
    common = lengths[(counts * 4 >= counts.max()) & (DAY % lengths == 0)]
    if len(intervals) < _TO_COARSEN and usual:
        return int(min([usual, *(one for one in common if usual % one == 0 or one in _ROUND)]))
    if not len(common):
        return usual or int(lengths[counts.argmax()])
    step = int(common[0])
    # A step twice as long, in a file with many gaps, is the usual one with more gaps.
    return usual if usual and step % usual == 0 and usual in lengths else step


def _finer_step(stamps: IntArray, step: int, anchor: int) -> int:
    """The step that a few stamps show, given the usual `step` and an `anchor` time on its grid.

    A stamp at a quarter past shows that hours have become quarters. An apparent step under 5
    minutes is taken for jitter, and `step` stays.
    """
    finer = math.gcd(step, *(int(stamp) - anchor for stamp in stamps))
    return finer if finer >= 5 * MINUTE else step


def _changes(intervals: IntArray, main: int) -> list[tuple[int, int]]:
    """The row at which each step begins, with that step, from the seconds between stamps.

    The first pair is for row 0. A step other than `main` must last several intervals in a row: more
    if it is coarser, since gaps look like that, and only two if it is finer and ends the file.
    """
    firsts = np.flatnonzero(np.diff(intervals, prepend=-1))
    counts, steps = np.diff(firsts, append=len(intervals)), intervals[firsts]
    needed = np.where(steps > main, _TO_COARSEN, _TO_REFINE)
    needed[-1:] = np.where(steps[-1:] < main, 2, needed[-1:])
    telling = ((counts >= needed) & (DAY % np.maximum(steps, 1) == 0)) | (steps == main)
    firsts, counts, steps = firsts[telling], counts[telling], steps[telling]
    # A few intervals of the main step are gaps, if they follow finer readings.
    weak = (steps == main) & (counts < _TO_COARSEN)
    before = np.maximum.accumulate(np.where(weak, 0, np.arange(len(steps))))
    firm = ~weak | (steps[before] >= main)
    firsts, counts, steps = firsts[firm], counts[firm], steps[firm]
    changes = [(0, int(steps[0]) if len(steps) else main)]
    for run in np.flatnonzero(np.diff(steps)) + 1:
        old, new = int(steps[run - 1]), int(steps[run])
        start, row = int(firsts[run - 1] + counts[run - 1]), int(firsts[run])
        if new < old and len(misfits := np.flatnonzero(intervals[start:row] % old)):
            row = start + int(misfits[0])
        changes.append((row, new))
    return changes


def _phase(stamps: IntArray, step: int, anchor: int | None) -> int:
    """The seconds by which the stamps' grid lies after whole multiples of `step`.

    It is the commonest remainder of the stamps or, if no remainder has a majority, their circular
    mean. One within jitter of the grid of `anchor`, a known stamp, or of 0 is taken to be that.
    """
    phases = stamps[:: 1 + len(stamps) // 1000] % step
    if len(phases) == 1 or phases.min() == phases.max():
        phase = int(phases[0])
    else:
        turn = np.angle(np.exp(2j * np.pi * phases / step).sum()) / (2 * np.pi)
        values, counts = np.unique(phases, return_counts=True)
        phase = (
            int(values[counts.argmax()]) if counts.max() * 2 > len(phases) else round(turn * step)
        )
    for known in (anchor, 0):
        if known is not None and abs((phase - known + step // 2) % step - step // 2) <= min(
            _JITTER * step, 2 * MINUTE
        ):
            return known % step
    return (round(phase / MINUTE) * MINUTE if step >= 5 * MINUTE else phase) % step
