"""The one table of weather: what a column's name says that it holds, in which units, for whom."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache


@dataclass(frozen=True, eq=False)
class Quantity:
    """One weather variable, such as wind speed: its names, its units and its possible range."""

    name: str
    pattern: str = field(repr=False)
    """Found in a column's name, once that is in lower case with "_" between its words."""
    units: Mapping[str, tuple[float, float]]
    """The usual units, the standard one first: standard = factor * value + offset."""
    plausible: tuple[float, float]
    """The range that occurs near the ground anywhere on Earth, in the standard unit."""
    serves: str
    """The kinds of site that it usually bears on, with spaces between them."""

    def __post_init__(self) -> None:
        QUANTITIES.append(self)

    def plausible_in(self, unit: str) -> tuple[float, float]:
        factor, offset = self.units[unit]
        return (self.plausible[0] - offset) / factor, (self.plausible[1] - offset) / factor


_DEGREES = {"°C": (1.0, 0.0), "K": (1.0, -273.15), "°F": (5 / 9, -160 / 9)}
METRES_A_SECOND = {
    **dict.fromkeys(["m/s", "ms", "ms-1", "m s-1", "m s**-1", "mps"], 1.0),
    **dict.fromkeys(["km/h", "kmh", "kph", "km/hr"], 1 / 3.6),
    **dict.fromkeys(["mph", "mp/h"], 0.44704),
    **dict.fromkeys(["kn", "kt", "kts", "knots"], 1852 / 3600),
}
"""The factor to m/s from each spelling of a unit of speed."""
_SPEED = {unit: (METRES_A_SECOND[unit], 0.0) for unit in ("m/s", "km/h", "kn", "mph")}
_SHARE = {"%": (1.0, 0.0), "fraction": (100.0, 0.0)}
_FLUX = {"W/m²": (1.0, 0.0), "kW/m²": (1e3, 0.0), "J/m²": (1 / 3600, 0.0)}  # joules in an hour
_PRESSURE = {"hPa": (1.0, 0.0), "Pa": (0.01, 0.0), "kPa": (10.0, 0.0), "inHg": (33.8639, 0.0)}
_DEPTH = {"mm": (1.0, 0.0), "m": (1e3, 0.0), "cm": (10.0, 0.0), "inch": (25.4, 0.0)}
_EASTWARD = r"(?<![a-z])u(?=grd|wnd|wind|comp|[^a-z]|$)|(?<=wind)u\b|eastward|zonal"
_NORTHWARD = {"u": "v", "eastward": "northward", "zonal": "meridional"}
QUANTITIES: list[Quantity] = []
"""Every quantity below. A name belongs to the first that matches, so special ones come first."""


def _word(*words: str) -> str:
    return rf"(?<![a-z])({'|'.join(words)})(?![a-z])"


def _first(*words: str) -> str:
    return rf"^({'|'.join(words)})(?![a-z])"


TOP_OF_ATMOSPHERE = Quantity(
    "top-of-atmosphere irradiance",
    rf"terrestrial|top_(net|of_atm)|{_word('toa', 'tisr', 'tsr', 'etr')}",
    _FLUX,
    (0, 1450),
    "solar",
)
THERMAL_IRRADIANCE = Quantity(
    "thermal irradiance",
    rf"thermal_(down|rad)|long_?wave|{_word('strd', 'dlwrf', 'rlds', 'lwdown')}",
    _FLUX,
    (0, 750),
    "solar",
)
CLEAR_SKY_IRRADIANCE = Quantity(
    "clear-sky irradiance",
    r"cl(ea)?r_?sky|cloud_?(less|free)|"
    rf"{_word('ssrdc', 'clear', 'cs_?[gd][hn]i', '[gd][hn]i_?cs?')}",
    _FLUX,
    (0, 1450),
    "solar",
)
DIFFUSE_IRRADIANCE = Quantity(
    "diffuse irradiance", rf"diffus|{_word('dhi', 'a?swdifd?')}", _FLUX, (0, 1100), "load solar"
)
DIRECT_NORMAL_IRRADIANCE = Quantity(
    "direct normal irradiance",
    rf"(direct|beam)_?normal|{_word('dni', 'bni')}",
    _FLUX,
    (0, 1450),
    "load solar",
)
DIRECT_IRRADIANCE = Quantity(
    "direct irradiance",
    rf"(direct|beam|dir)_?(ir)?rad|{_word('direct', 'bhi', 'fdir', 'a?sw_?dir')}",
    _FLUX,
    (0, 1450),
    "load solar",
)
TILTED_IRRADIANCE = Quantity(
    "tilted irradiance", rf"tilted|{_word('gti', 'poa')}", _FLUX, (0, 1800), "load solar"
)
GLOBAL_IRRADIANCE = Quantity(
    "global irradiance",
    rf"radia|short_?wave|insolation|strahlung|solar_?rad|global_?(horiz|rad)"
    rf"|{_word('ghi', 'ssrd', 'dswrf', 'rsds', 'swdown', 'swgdn', 'sw_dwn')}",
    _FLUX,
    (0, 1600),
    "load solar",
)
SUNSHINE = Quantity(
    "sunshine duration",
    r"sunshine|sun_?(hours|dur)",
    {"s": (1.0, 0.0), "min": (60.0, 0.0), "h": (3600.0, 0.0)},
    (0, 86400),
    "load solar",
)
CLOUD_WATER = Quantity(
    "cloud water",
    rf"cloud_?(liquid|ice|water)|{_word('tclw', 'tciw')}",
    {"kg/m²": (1.0, 0.0), "g/m²": (1e-3, 0.0)},
    (0, 20),
    "solar",
)
CLOUD_COVER = Quantity(
    "cloud cover",
    rf"cloud(?!_?(base|top|height|ceil))|{_first('[thml]cc', 'tcdc', 'clct', 'clt')}",
    _SHARE | {"okta": (12.5, 0.0)},
    (0, 100),
    "load solar",
)
WIND_DIRECTION = Quantity(
    "wind direction",
    rf"direction|wind_deg|windrichtung|{_word('(w(ind)?_?)?dir', 'wd')}",
    {"°": (1.0, 0.0)},
    (-180, 360),
    "wind",
)
WIND_GUST = Quantity(
    "wind gust", rf"(?<!au)gust|{_word('i?10fg', 'fg10')}", _SPEED, (0, 115), "wind"
)
WIND_COMPONENT = Quantity(
    "wind component",
    r"^\d+[uv](?![a-z])|^(\d+m?_?)?[uv](grd|wnd|_?wind|_?comp|_?\d+m?(?![a-z])|$|_place\d)"
    r"|wind_?[uv](?![a-z])|(east|north)ward|(zonal|meridional)_?wind",
    _SPEED,
    (-90, 90),
    "wind",
)
APPARENT_TEMPERATURE = Quantity(
    "apparent temperature",
    r"apparent_?temp|feels?_?like|wind_?chill|heat_?index|humidex|temp.*(feel|apparent)",
    _DEGREES,
    (-100, 75),
    "load",
)
WIND_SPEED = Quantity(
    "wind speed",
    r"wind_?sp|wspd|windgeschw|^wind(?![a-z_])|^wind_\d+m|" + _first("ws", "sfcwind", "si10"),
    _SPEED,
    (0, 90),
    "wind load solar",
)
WIND_SHEAR = Quantity("wind shear", r"shear", {"": (1.0, 0.0)}, (-90, 90), "wind")
DEW_POINT = Quantity(
    "dew point", rf"dew|ros[ée]e|taupunkt|{_first('d2m', 'td')}", _DEGREES, (-95, 40), "load"
)
_WARMTH = r"temp(?![ol])|气温|気温|" + _first("t_?(2m?|air|max|min)", "t", "tas", "dry_?bulb")
OTHER_TEMPERATURE = Quantity(
    "other temperature",
    rf"^(?=.*(soil|wet|water|sea_|surface|module|panel|(?<![a-su-z])m(ax|in)))(?=.*({_WARMTH}))",
    _DEGREES,
    (-95, 100),
    "load solar",
)
"""Of the ground, the sea or a wet bulb, or a day's extreme: not the air's at that time."""
TEMPERATURE = Quantity("temperature", _WARMTH, _DEGREES, (-90, 60), "load solar")
HUMIDITY = Quantity(
    "humidity", rf"hum[ie]d|{_first('(rel_?)?(r?hum|rh)', 'hurs')}", _SHARE, (0, 110), "load solar"
)
PRESSURE = Quantity(
    "pressure",
    rf"pressure|{_first('pres', 'p?mslp?', 'slp')}",
    _PRESSURE,
    (450, 1100),
    "wind load solar",
)
SNOW = Quantity("snow", r"snow", _DEPTH, (0, 15000), "load solar")
PRECIPITATION = Quantity(
    "precipitation", rf"precip|(?<![a-z])rain|prcp|{_first('tp')}", _DEPTH, (0, 2000), "load solar"
)
TEMPERATURES = (TEMPERATURE, APPARENT_TEMPERATURE, OTHER_TEMPERATURE)
ASTRONOMICAL = (CLEAR_SKY_IRRADIANCE, TOP_OF_ATMOSPHERE)
"""What follows from the sun's position alone, and so is no forecast."""
SUNLIGHT = (
    GLOBAL_IRRADIANCE,
    TILTED_IRRADIANCE,
    DIRECT_IRRADIANCE,
    DIRECT_NORMAL_IRRADIANCE,
    DIFFUSE_IRRADIANCE,
)
"""The sunlight that reaches the ground, in the order in which it tells of a solar plant's power."""

SINE, COSINE = " (sine)", " (cosine)"
"""A direction is stored as two columns with these endings: 359 and 1 do not average to 180."""
_OF_PEOPLE = re.compile(r"holiday|school|load|demand")
_OF_THE_SUN = re.compile(r"solar|sun")


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


@lru_cache(maxsize=4096)
def quantity_of(name: str) -> Quantity | None:
    """What a column holds. Endings that name a height, a weather model or a place do not matter."""
    words = _words(name)
    return next((one for one in QUANTITIES if re.search(one.pattern, words)), None)


def height_of(name: str) -> int | None:
    """The height in metres that a name states, as in wind_speed_100m, u100 or ws80."""
    found = re.search(
        r"(?<!\d)(\d{1,3})_?m(?![a-z])|^(?:[uv]|w[sd])_?(\d{2,3})(?!\d)", _words(name)
    )
    return int(found[1] or found[2]) if found else None


def wind_vectors(names: Sequence[str]) -> list[list[int]]:
    """The positions of wind components that pair up by name, such as u100 and v100."""
    places = {name.casefold(): place for place, name in enumerate(names)}
    pairs = [
        (name, re.sub(_EASTWARD, lambda u: _NORTHWARD[u[0]], name, count=1)) for name in places
    ]
    return [[places[u], places[v]] for u, v in pairs if u != v and v in places]


def wind_directions(names: Sequence[str]) -> list[list[int]]:
    """The positions of each direction's sine and cosine, among stored columns."""
    return [[at, at + 1] for at, name in enumerate(names) if name.endswith(SINE)]


def suited(names: Iterable[str], kind: str) -> list[str]:
    """The names of the weather columns that may bear on a kind of site, such as "wind".

    A column is left out only if its name plainly belongs to another kind, so unknown ones stay.
    """
    names = list(names)
    components = {names[at] for vector in wind_vectors(names) for at in vector}

    def served(name: str) -> Iterable[str]:
        if quantity := WIND_COMPONENT if name in components else quantity_of(name):
            return quantity.serves.split()
        if "wind" in (words := _words(name)):
            return ["wind"]
        if _OF_PEOPLE.search(words):
            return ["load"]
        return ["load", "solar"] if _OF_THE_SUN.search(words) else [kind]

    return [name for name in names if kind in served(name)]
