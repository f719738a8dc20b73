"""One record for each kind of series. Other code asks the record, and never tests a kind's name."""

from collections.abc import Mapping
from dataclasses import dataclass

USUAL_BASELINES = ("persistence", "last_week", "climatology")


@dataclass(frozen=True)
class Kind:
    name: str
    quantity: str
    """What an axis calls it."""
    sign: int
    """How it counts in net load: 1 for what is drawn, -1 for what is generated."""
    horizon: str
    """The default."""
    baselines: tuple[str, ...]
    """The simple forecasts to beat, by their keys in `evaluation.baselines`."""
    follows_local_clock: bool
    """Whether people's days shape it, so that UTC is a poor clock for it."""
    options: str
    """The class in `spancast.options.declared` that has the options which it takes."""
    forecaster: str
    """Its class in `spancast.forecasting.by_kind`."""
    methods: Mapping[str, str]
    """For each `--method`, its recipe as "module:class" under `spancast.methods`."""
    clear_sky: str | None = None
    """For a kind that follows the sun, the function that gives its clear-sky power, likewise."""

    @property
    def generates(self) -> bool:
        """A generator has a ceiling, and can really stand at zero or at a setpoint."""
        return self.sign < 0

    @property
    def follows_sun(self) -> bool:
        """Whether it gives nothing at night."""
        return self.clear_sky is not None


WIND = Kind(
    name="wind",
    quantity="Power",
    sign=-1,
    horizon="6h",
    baselines=USUAL_BASELINES,
    follows_local_clock=False,
    options="Wind",
    forecaster="WindForecaster",
    methods={"default": "wind.recipe:WindRecipe", "paper": "wind_paper.recipe:WindPaperRecipe"},
)
SOLAR = Kind(
    name="solar",
    quantity="Power",
    sign=-1,
    horizon="24h",
    baselines=("clear_sky_persistence", "recent_days", "climatology"),
    follows_local_clock=False,
    options="Generation",
    forecaster="SolarForecaster",
    methods={"default": "solar.recipe:SolarRecipe"},
    clear_sky="solar.past:clear_sky_power",
)
LOAD = Kind(
    name="load",
    quantity="Load",
    sign=1,
    horizon="24h",
    baselines=("persistence", "yesterday", "last_week", "climatology"),
    follows_local_clock=True,
    options="Load",
    forecaster="LoadForecaster",
    methods={"default": "load.recipe:LoadRecipe", "paper": "load_paper.recipe:LoadPaperRecipe"},
)
KINDS = {kind.name: kind for kind in (WIND, SOLAR, LOAD)}
