"""Non-dominated sorting and crowding distance (Deb et al. 2002). Every objective is minimised."""

import numpy as np
from numpy.typing import ArrayLike

from spancast.arrays import FloatArray, IntArray
from spancast.compiled import kernel
from spancast.errors import InputError


def pareto_ranks(objectives: ArrayLike) -> IntArray:
    """The front of each row: 0 where no row dominates it, 1 where only front 0 does, and so on."""
    values = np.asarray(objectives, np.float64)
    if values.ndim != 2 or not values.shape[1] or np.isnan(values).any():
        raise InputError("objectives: give a row for each candidate, of numbers with no NaN.")
    table = np.zeros((values.shape[1] + 1, len(values)))
    table[:-1] = values.T
    return _ranks(table, _orders(table)[0])


@kernel
def admit(
    table: FloatArray, order: IntArray, objectives: FloatArray, violation: FloatArray
) -> None:
    """Elitist replacement: give the offspring, the last rows in `order`, their scores, and sort.

    `order` ends up by front, and within a front the least crowded first.
    `table` has a row for each objective, then one for the violation, and a column for each
    candidate. NaN counts as infeasible.
    """
    last, kept = len(table) - 1, len(order) - len(objectives)
    for new in range(len(objectives)):
        row = order[kept + new]
        table[last, row] = np.inf if np.isnan(violation[new]) else violation[new]
        for column in range(last):
            table[column, row] = objectives[new, column]
            if np.isnan(table[column, row]):
                table[column, row] = table[last, row] = np.inf
    orders = _orders(table)
    ranks = _ranks(table, orders[0])
    keys = _crowding(table, ranks, orders)
    for row in range(len(keys)):
        keys[row] = ranks[row] + 1 / (2 + keys[row])
    _argsort(keys, order)


@kernel
def _argsort(keys: FloatArray, order: IntArray) -> None:
    """Write the stable order of `keys` into `order`."""
    for place, row in enumerate(np.argsort(keys, kind="mergesort")):
        order[place] = row


@kernel
def _orders(table: FloatArray) -> IntArray:
    """The candidates sorted by each objective, ties going by the objectives after it."""
    columns, count = len(table) - 1, table.shape[1]
    orders, keys = np.empty((columns, count), np.int64), np.empty(count)
    _argsort(table[columns - 1], orders[columns - 1])
    for column in range(columns - 2, -1, -1):
        for place in range(count):
            keys[place] = table[column, orders[column + 1, place]]
        _argsort(keys, orders[column])
        for place in range(count):
            orders[column, place] = orders[column + 1, orders[column, place]]
    return orders


@kernel
def _ranks(table: FloatArray, order: IntArray) -> IntArray:
    """Each candidate's Pareto front, from 0. Infeasible ones come last, the least violation first.

    `table` has a row for each objective and then the violation. `order` sorts it by the objectives.
    """
    violation = table[len(table) - 1]
    ranks, rows = np.empty(len(order), np.int64), np.empty(len(order), np.int64)
    feasible = 0
    for row in order:
        rows[feasible], ranks[row] = row, 0
        feasible += violation[row] <= 0
    if len(table) == 3:
        _sweep(table, rows[:feasible], ranks)
    else:
        _compare_pairs(table, rows[:feasible], ranks)
    if feasible < len(order):
        _argsort(violation, rows)
        rank, worst = feasible, 0.0
        for row in rows[feasible:]:
            rank += violation[row] > worst
            ranks[row], worst = rank, violation[row]
    return ranks


@kernel
def _sweep(table: FloatArray, order: IntArray, ranks: IntArray) -> None:
    """Rank candidates of two objectives in O(n log n). They come sorted by the first objective.

    Each joins the first front whose latest member is worse than it in the second objective.
    """
    latest = np.empty(len(order))
    fronts, before = 0, -1
    for row in order:
        first, second = table[0, row], table[1, row]
        if before >= 0 and first == table[0, before] and second == table[1, before]:
            ranks[row] = ranks[before]
            continue
        low, high = 0, fronts
        while low < high:
            middle = (low + high) // 2
            if latest[middle] <= second:
                low = middle + 1
            else:
                high = middle
        ranks[row], latest[low] = low, second
        fronts, before = max(fronts, low + 1), row


@kernel
def _compare_pairs(table: FloatArray, order: IntArray, ranks: IntArray) -> None:
    """Rank candidates of any number of objectives, comparing each with those sorted before it."""
    for place, row in enumerate(order):
        for other in order[:place]:
            if ranks[other] < ranks[row]:
                continue
            better = worse = False
            for column in range(len(table) - 1):
                better |= table[column, other] < table[column, row]
                worse |= table[column, other] > table[column, row]
            if better and not worse:
                ranks[row] = ranks[other] + 1


@kernel
def _crowding(table: FloatArray, ranks: IntArray, orders: IntArray) -> FloatArray:
    """Crowding distance: the gaps between a candidate's neighbours on its front, summed.

    Each gap is a share of the front's range. The ends of a front get infinity, so that they
    survive.
    """
    columns, count = orders.shape
    distances, gaps = np.empty(count), np.empty(count)
    for row in range(count):
        distances[row] = 0
    first, last = np.empty(count + 1, np.int64), np.empty(count + 1, np.int64)
    for column in range(columns):
        values = table[column]
        for rank in range(count + 1):
            first[rank] = -1
        for row in orders[column]:
            rank, gaps[row] = ranks[row], 0.0
            if first[rank] < 0:
                first[rank] = row
            else:
                gaps[row] = values[row] - values[last[rank]]
                gaps[last[rank]] += gaps[row]
            last[rank] = row
        for row in range(count):
            low, high = first[ranks[row]], last[ranks[row]]
            if (row == low) | (row == high):
                distances[row] = np.inf
            elif 0 < values[high] - values[low] < np.inf:
                distances[row] += gaps[row] / (values[high] - values[low])
    return distances
