"""A site's response to weather and other columns: ridge regression on learned functions of them.

The regression explains how each day's load departed from that of like days by how its weather
departed from theirs. It is solved in closed form from fading sums, so training can learn its terms
and penalties (Bertinetto, Henriques, Torr and Vedaldi 2019).
"""

import numpy as np

from spancast.models.loadnet.inputs import COLUMN_TERMS, DAY_OFF, HOUR_WAVES, Days
from spancast.models.loadnet.layers import Array, Layers

WEATHER_TERMS = 28
_NO_MIXING = np.eye(WEATHER_TERMS, dtype=np.float32)
_WEATHER_PENALTIES = np.full((2, WEATHER_TERMS), 2, np.float32)
_COLUMN_PENALTIES = np.full((2, COLUMN_TERMS), 4, np.float32)
"""The logarithms of the penalties from which training starts, for each of the two memories."""


def regression_terms(net: Layers, days: Days) -> Array:
    """(..., 24, terms) The functions of each hour's weather and columns that load may follow.

    They start as the terms that a forecaster would write down: heating and cooling degrees, sun on
    panels that face any way, and power curves. Training mixes those and adds its own.
    """
    xp, weather = net.xp, days.weather
    air, over_hours, over_days, high, sun, wind, steady_wind = (weather[..., at] for at in range(7))
    zero, waves = 0 * air, net.constant(HOUR_WAVES)
    sine, cosine, off = waves[:, 0], waves[:, 3], days.calendar[..., DAY_OFF, None] + zero
    before, after = xp.roll(sun, 1, -1), xp.roll(sun, -1, -1)

    def above(x: Array) -> Array:
        return net.softplus(4 * x) / 4

    cold, hot = above(-0.2 - over_hours), above(over_hours - 0.3)
    terms = [each * wave for each in (air, cold, hot) for wave in (1, sine, cosine)]
    terms += [hot * hot / 2, above(-0.2 - over_days), above(over_days - 0.3), cold * off, hot * off]
    terms += [high, (high - over_days) * (1 - cosine)]
    terms += [4 * sun, 2 * sun * sine, 2 * sun * cosine, 2 * sun * sun, 3 * (after - before)]
    terms += [2 * (before + after), 4 * sun.mean(-1)[..., None] + zero]
    terms += [xp.tanh(2 * (steady_wind - speed)) for speed in (0.8, 1.2, 1.6)]
    terms += [wind - steady_wind, steady_wind]
    plain = net.join([weather, waves + zero[..., None], net.stack([before, after, off])])
    learned = net.dense("terms.2", net.silu(net.dense("terms.1", plain, 32)), WEATHER_TERMS, 0.1)
    mixed = net.stack(terms) @ net.weight("terms.mixing", _NO_MIXING)
    return net.join([mixed + learned, days.columns])


def ridge_slopes(net: Layers, sums: Array, day_count: Array) -> tuple[Array, Array]:
    """Each term's slope, and the precision with which it is known: both (..., 2, terms).

    `sums` (..., 2, terms + 1, terms + 1) holds the products of the terms and, last, of the load,
    for the short and the long memory. `day_count` (..., 2) is the number of days in each. A term's
    penalty depends on how well it goes with the load, so that a useless column does little harm.
    """
    xp, count = net.xp, sums.shape[-1] - 1
    squares, with_load = xp.diagonal(sums, 0, -2, -1), sums[..., :-1, -1]
    own, of_load = squares[..., :-1], squares[..., -1:]
    correlation = net.detach(abs(with_load) / (own * of_load + 1e-12) ** 0.5)
    day_count = net.detach(day_count)[..., None] + 0 * correlation
    evidence = [3 * correlation, xp.log1p(day_count) / 2, xp.log1p(correlation**2 * day_count)]
    evidence += [xp.log(net.detach(own) / (day_count + 1) + 0.01) / 3]
    change = net.dense("penalty.2", net.silu(net.dense("penalty.1", net.stack(evidence), 8)), 2)
    of_weather = net.weight("penalty.weather", _WEATHER_PENALTIES) + change[..., :WEATHER_TERMS, 0]
    of_column = net.weight("penalty.columns", _COLUMN_PENALTIES)
    column_count = (count - WEATHER_TERMS) // COLUMN_TERMS
    of_columns = net.join([of_column[:, :0]] + [of_column] * column_count)
    of_columns = of_columns + change[..., WEATHER_TERMS:, 1]
    # The last part keeps the system well conditioned in single precision.
    penalty = xp.exp(net.join([of_weather, of_columns]) - 4 * correlation) + 1e-4 * own + 1e-2
    identity = net.constant(np.eye(count, dtype=np.float32))
    return net.solve(sums[..., :-1, :-1] + penalty[..., None] * identity, with_load), own + penalty
