"""Which columns of anyone's forecast table hold the point, the band and the quantiles."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from spancast.arrays import FloatArray
from spancast.errors import InputError
from spancast.notes import Note, tell
from spancast.readings.cells import names
from spancast.readings.cells.units import SHARES, bracketed, electric_unit, without_unit
from spancast.weather.names import quantity_of

Quantiles = dict[float, FloatArray]

_NAME_THE_POINT = 'Name it "forecast" or, for score, pass --forecast-column.'
_USUAL_COVERAGE = 0.9
_MOST_CROSSED = 0.9
_RANGE = ("range_lower", "range_upper")
_FIGURE = r"(\d+(?:[.,_]\d+)?(?:e-\d+)?)"
_QUANTILE = re.compile(
    rf"(?<![a-z])(?:p|q|poe|pct|quantile|percentile)[ _=-]?{_FIGURE}(?![a-z\d])"
    rf"|^{_FIGURE} ?(?:%|(?:st|nd|rd|th)?[ _]?(?:percentile|quantile))?$"
)
_SIDES = {
    "lower": {"lower", "low", "lo", "lwr", "min", "minimum"},
    "upper": {"upper", "high", "hi", "upr", "max", "maximum"},
}
_POINTS = ("median", "forecast", "prediction", "predicted", "yhat", "pred", "fcst", "point", "mean")
_NOT_FORECASTS = {
    "actual",
    "actuals",
    "observed",
    "measured",
    "lead",
    "horizon",
    "capacity",
    "range",
}


def band_levels(coverage: float) -> tuple[float, float]:
    """The quantile levels of a central band: 0.05 and 0.95 for a coverage of 0.9."""
    return round((1 - coverage) / 2, 9), round((1 + coverage) / 2, 9)


def level_columns(titles: Iterable[str], coverage: float | None) -> dict[float, str]:
    """Each quantile level's column, such as {0.05: "lower"}, among columns with spancast's names.

    They come by rising level. `coverage` is that of "lower" and "upper", if there is a band.
    """
    named = {float(title[1:]): title for title in titles if re.fullmatch(r"q[\d.e-]+", title)}
    if coverage is not None:
        named |= zip(band_levels(coverage), _SIDES, strict=True)
    return dict(sorted((named | {0.5: "median"}).items()))


def _is_weather(title: str) -> bool:
    """Whether a title names weather. A column that is called just "wind" may well be the power."""
    is_power = electric_unit(title) or title.strip().lower() == "wind"
    return quantity_of(title) is not None and not is_power


def _stated_unit(titles: Collection[str]) -> str | None:
    """The unit of power or energy, or of a share, in these titles, if they state exactly one."""
    units = {*map(electric_unit, titles), *({bracketed(one)[1] for one in titles} & SHARES.keys())}
    return next(filter(None, units)) if len(units - {None}) == 1 else None


def _share(figure: str) -> float:
    """A quantile's level from the figure in a column's name.

    "0.1" and "10" give 0.1, and "97.5" and "975" give 0.975.
    """
    value = float(re.sub("[,_]", ".", figure))
    if figure.isdigit() and len(figure) == 3 and value != 100:
        return value / 1000
    return value if value < 1 else round(value / 100, 9)


def _sides(titles: list[str], coverage: float) -> dict[str, float]:
    """The quantile level of each column that is named as one side of a band.

    A figure that both sides share is a coverage: lo-80 and hi-80 are 0.1 and 0.9. Figures that
    differ are levels, as in lower_5 and upper_95. A pair with no figure gets the band of
    `coverage`.
    """
    stated: list[dict[float | None, str]] = [{}, {}]
    for title in titles:
        figure = re.search(rf"(?<![A-Za-z\d]){_FIGURE}\W*$|(?<=er)(\d\d)$", without_unit(title))
        words = set(re.findall("[a-z]+", " ".join(names.words(without_unit(title)))))
        for own, usual in zip(stated, _SIDES.values(), strict=True):
            if words & usual:
                own.setdefault(figure and _share(figure[1] or figure[2]), title)
    levels = {}
    for side, own in enumerate(stated):
        for share, title in own.items():
            if share in stated[1 - side]:
                levels[title] = band_levels(share or coverage)[side]
            elif share:
                levels[title] = share
    return levels


def _point(titles: list[str], place: str, needed: bool) -> str | None:
    """The column of the point forecast, by the first word of `_POINTS` that any title has.

    If none has one, it is None or, where a point is `needed`, the only column. Several candidates
    are refused, and `place` names the table in that message.
    """
    for word in _POINTS:
        found = [title for title in titles if names.bare_key(title) == word]
        if found := found or [title for title in titles if word in names.words(title)]:
            titles = found
            break
    else:
        if not needed:
            return None
    if len(titles) != 1:
        among = f" among {names.listed(titles)}" if titles else ""
        raise InputError(f"{place}: no one column is the forecast{among}. {_NAME_THE_POINT}")
    return titles[0]


def _coverage(levels: list[float], asked: float | None, place: str) -> float | None:
    """The coverage of the band to score, among the symmetric pairs of these quantile levels.

    It is the one `asked` for, which is refused if its pair is missing. Otherwise it is 90% if that
    pair is there, or else the widest pair, or None. `place` names the table in messages.
    """
    pairs = [round(1 - 2 * low, 9) for low in levels if low < 0.5 and round(1 - low, 9) in levels]
    if asked is None or not levels[1:]:
        return _USUAL_COVERAGE if _USUAL_COVERAGE in pairs else max(pairs, default=None)
    if round(asked, 9) not in pairs:
        low, high = band_levels(asked)
        raise InputError(
            f"{place} has no quantiles at {low:g} and {high:g}, which --coverage {asked:g} needs. "
            "Leave it out."
        )
    return asked


def _falls(table: pd.DataFrame, levels: dict[str, float], point: str | None) -> bool:
    """Whether higher levels have lower values, as where P90 is what nine outcomes in ten pass."""
    if point and len(levels) == 1:
        levels = levels | {point: 0.5}
    ordered = sorted(levels, key=levels.__getitem__)
    return bool(ordered and (table[ordered[-1]] - table[ordered[0]]).mean() < 0)


def _by_level(levels: dict[str, float], place: str) -> dict[float, str]:
    """Invert a mapping of columns to quantile levels, leaving out levels not between 0 and 1.

    Two columns of one level are refused, and `place` names the table in that message.
    """
    titles: dict[float, str] = {}
    for title, level in levels.items():
        if titles.setdefault(level, title) != title:
            both = names.listed([titles[level], title], " and ")
            raise InputError(f"{place}: {both} name the same quantile. Keep one of them.")
    return {level: title for level, title in titles.items() if 0 < level < 1}


def _middle(quantiles: Quantiles, place: str) -> FloatArray:
    """The median, interpolated linearly between the nearest quantiles on either side of 0.5."""
    below = max((level for level in quantiles if level < 0.5), default=None)
    above = min((level for level in quantiles if level > 0.5), default=None)
    if below is None or above is None:
        raise InputError(f"{place} has no median, and no quantiles around it. {_NAME_THE_POINT}")
    share = (0.5 - below) / (above - below)
    return quantiles[below] + share * (quantiles[above] - quantiles[below])


def _uncrossed(quantiles: Quantiles, place: str) -> Quantiles:
    """The quantiles in rising order of level, with the values sorted in rows where they cross.

    If nearly all rows cross, the columns are no quantiles, and the table called `place` is refused.
    """
    rising = sorted(quantiles)
    values = np.stack([quantiles[level] for level in rising])
    crossed = (values[1:] < values[:-1]).any(axis=0) & ~np.isnan(values).any(axis=0)
    if crossed.mean() > _MOST_CROSSED:
        raise InputError(
            f"{place}: the columns that are named like quantiles are out of order in "
            f"{crossed.mean():.0%} of the rows. Name only true quantiles so, as in p10 and p90."
        )
    if crossed.any():
        values[:, crossed] = np.sort(values[:, crossed], axis=0)
        sentence = f"Rows of {place} whose quantiles crossed, and were sorted: {crossed.sum():,}."
        tell(Note("quantiles-crossed", sentence))
    return dict(zip(rising, values, strict=True))


def forecast_columns(
    table: pd.DataFrame, place: str, point: str | None, coverage: float | None
) -> tuple[dict[str, FloatArray], float | None, str | None]:
    """Find the forecasts in anyone's table, and name them median, lower, upper and q0.1 and so on.

    `point` and `coverage` are the user's --forecast-column and --coverage, if given, and `place`
    names the table in messages. Levels whose values fall as they rise are read as chances of
    exceedance, and the weather that vendors set beside the power is passed over. Returns the
    columns, the coverage of their band if there is one, and the unit that their titles state.
    """
    filled = [str(t) for t in table if t not in ("issued", "time") and table[t].notna().any()]
    point = point and filled[names.require(point, filled, place)]
    titles = [t for t in filled if t != point and not _NOT_FORECASTS & set(names.words(t))]
    titles = [title for title in titles if not _is_weather(title)] or titles
    matches = {title: _QUANTILE.search(without_unit(title).strip().lower()) for title in titles}
    levels = {title: _share(found[1] or found[2]) for title, found in matches.items() if found}
    others = [title for title in titles if title not in levels]
    sides = _sides(others, coverage or _USUAL_COVERAGE)
    if not point and 0.5 not in levels.values():
        point = _point([t for t in others if t not in sides], place, not levels and not sides)
    if _falls(table, levels, point):
        levels = {title: round(1 - level, 9) for title, level in levels.items()}
        sentence = f"The levels in {place} were read as chances of exceedance: P90 is low."
        tell(Note("levels-reversed", sentence))
    if coverage is None and any(not re.search(r"\d", title) for title in sides):
        sentence = f"The band in {place} was taken to promise 90%."
        tell(Note("coverage-assumed", sentence, "If not, pass --coverage."))

    chosen = _by_level(sides, place) | _by_level(levels, place) | ({0.5: point} if point else {})
    quantiles: Quantiles = {level: table[title].to_numpy(float) for level, title in chosen.items()}
    if 0.5 not in quantiles:
        quantiles[0.5] = _middle(quantiles, place)
    quantiles = _uncrossed(quantiles, place)

    own = {0.5: "median"}
    if coverage := _coverage(list(quantiles), coverage, place):
        own |= zip(band_levels(coverage), _SIDES, strict=True)
    rows = {own.get(level, f"q{level}"): values for level, values in quantiles.items()}
    if coverage and set(_RANGE) <= set(filled):
        rows |= {name: table[name].to_numpy(float) for name in _RANGE}
    return rows, coverage, _stated_unit(chosen.values())
