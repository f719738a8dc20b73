"""One forecaster class for each kind, whose signature and help list the options that it takes."""

import inspect
import re
import textwrap
from operator import attrgetter
from typing import Any, dataclass_transform

from spancast.forecasting.forecaster import Forecaster
from spancast.options import ReadOptions, declared, options_in
from spancast.options.declaring import Class, Option, group, option


@group
class _Weather:
    """The one option that is data, and so is not kept among the others."""

    weather: Option[Any, Any] = option(lambda source: source, "FILE", default=None)
    """A weather forecast, or runs with an issued column: a file, a DataFrame or "open-meteo"."""


def _type_text(one: Option[Any, Any]) -> str:
    """An option's type as `help` shows it, without the names of modules."""
    return re.sub(r"\b(?:[a-z]+\.)+", "", inspect.formatannotation(one.given_type))


@dataclass_transform(eq_default=False, kw_only_default=True)
def _with_its_options(cls: Class) -> Class:
    """Put the inherited options in the signature and docstring, and make each readable."""
    parameters, lines = [], ["Parameters", "----------"]
    for name, one in options_in(cls).items():
        hint = one.given_type | None if one.default is None else one.given_type
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=one.default, annotation=hint
            )
        )
        lines.append(f"{name} : {_type_text(one)}, default {one.default!r}")
        lines += textwrap.wrap(one.meaning, 88, initial_indent="    ", subsequent_indent="    ")
        holder = "read_options" if name in ReadOptions.names() else "options"
        path = "_weather" if one.group is _Weather else f"{holder}.{name}"
        setattr(cls, name, property(attrgetter(path), doc=one.meaning))
    cls.__doc__ = "\n".join([inspect.cleandoc(cls.__doc__ or ""), "", *lines])
    cls.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return cls


@_with_its_options
class WindForecaster(Forecaster, declared.Wind, _Weather, declared.Reading):
    """Forecasts of wind power, with a band.

    `WindForecaster(horizon="6h", capacity=46).fit("farm.csv").predict()`
    """

    kind = "wind"


@_with_its_options
class SolarForecaster(Forecaster, declared.Generation, _Weather, declared.Reading):
    """Forecasts of solar power, with a band.

    `SolarForecaster(known_ahead="ghi", location=(40.4, -3.7)).fit("plant.csv").predict()`
    """

    kind = "solar"


@_with_its_options
class LoadForecaster(Forecaster, declared.Load, _Weather, declared.Reading):
    """Forecasts of electric load, with a band.

    `LoadForecaster(known_ahead=["temperature"], holidays="ES").fit("load.csv").predict()`
    """

    kind = "load"
