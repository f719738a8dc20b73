"""Draws the sites of a training batch: generated ones, and real ones with generated additions."""

from dataclasses import dataclass, replace

import numpy as np

from spancast.arrays import FloatArray
from spancast.models.loadnet.inputs import LAGS, WARM_UP, Days, calendar_features, network_inputs
from training import demand, events
from training.demand import Calendar
from training.pool import Collection
from training.randomness import Random, hourly_noise, log_uniform
from training.weather import Weather, generated_weather

Pool = dict[str, list[Collection]]
_SHARES = {"generated": 0.44, "buildings": 0.28, "regions": 0.14, "areas": 0.14}
FIRST_DAY, LAST_DAY = 15_400, 20_000
"""Generated sites begin between these days since 1970, for which the calendars are listed."""
BEFORE = LAGS + WARM_UP
"""The days before a site's first reading that the network's inputs span."""


@dataclass
class Site:
    """A site before its inputs are chosen."""

    load: FloatArray
    calendar: Calendar
    weather: Weather
    has_temperature: bool
    solar_output: FloatArray | None = None
    wind_output: FloatArray | None = None
    """Real output that goes with the weather, where there is any."""


def real_site(rng: Random, collections: list[Collection], days: int, summed: float) -> Site:
    """A span of one real load or, with the chance `summed`, of the sum of a few."""
    sizes = np.array([len(each.loads) for each in collections])
    while True:
        collection = collections[rng.choice(len(sizes), p=sizes / sizes.sum())]
        first, loads = rng.integers(len(collection.dates) - days), list(collection.loads.values())
        span, count = slice(first, first + days), int(log_uniform(rng, 2, 25))
        picks = rng.integers(len(loads), size=count if rng.random() < summed else 1)
        load, *others = (loads[at][span] for at in picks)
        load = load + sum(other for other in others if np.isnan(other).mean() < 0.005)
        varies = (load != np.roll(load, 1)).any(axis=1).mean() > 0.95
        if varies and np.isnan(load).mean() < 0.1 and np.nanmean(load) > 0:
            break
    dates, real = collection.dates[span], {k: v[span] for k, v in collection.weather.items()}
    calendar = Calendar(dates, 1.0 * np.isin(dates, demand.public_holidays(collection.place)), True)
    weather = generated_weather(rng, dates)
    if real:
        humidity = (real["humidity"] - real["humidity"].mean()) / real["humidity"].std()
        weather = replace(weather, temperature=real["temperature"], humidity=humidity)
        error = np.exp(rng.uniform(0, 0.2) * (hourly_noise(rng, days, 6) - 0.2))
        weather.sun, weather.sun_forecast = real["sun"] * error, real["sun"]
    if "wind" in real:
        weather.wind = weather.wind_forecast = 1.7 * real["wind"]
    outputs = real.get("solar_output"), real.get("wind_output")
    return Site(load / np.nanmean(load), calendar, weather, bool(real), *outputs)


def _demand(rng: Random, pool: Pool, days: int) -> Site:
    """A site's demand, before anything happens to it."""
    kind = str(rng.choice(list(_SHARES), p=list(_SHARES.values())))
    if kind == "generated":
        dates = rng.integers(FIRST_DAY, LAST_DAY) + np.arange(days)
        site = Site(
            np.empty(0), demand.random_calendar(rng, dates), generated_weather(rng, dates), True
        )
        if rng.random() < 0.3:
            site = real_site(rng, pool[str(rng.choice(["buildings", "regions"]))], days, 0)
            site.calendar = demand.random_calendar(rng, site.calendar.dates)
            site.weather.temperature = site.weather.temperature * rng.uniform(1, 1.4)
        site.load = demand.generated_demand(rng, site.calendar, site.weather)
        return site
    site = real_site(rng, pool[kind], days, 0.3 if kind == "buildings" else 0.25)
    if kind == "buildings" and rng.random() < 0.35:
        # The pool's buildings are English and heated by gas. Elsewhere the weather matters more.
        site.weather.temperature = rng.uniform(1, 1.7) * site.weather.temperature + rng.normal(0, 3)
        activity = np.nan_to_num(site.load, nan=1).clip(0, 3) ** rng.random()
        site.load = site.load + demand.heating_and_cooling(rng, site.weather, activity)
    elif kind != "buildings" and rng.random() < 0.4:
        # American loads barely rest. Most countries have deeper weekends, and more holidays.
        other = demand.random_calendar(rng, site.calendar.dates)
        site.calendar.holiday = np.maximum(site.calendar.holiday, other.holiday)
        site.load = site.load * np.exp(demand.public_week(rng, site.calendar))
    if kind != "buildings" and rng.random() < 0.25:
        site.load = site.load * np.exp(log_uniform(rng, 0.005, 0.06) * hourly_noise(rng, days, 1))
    return site


def _with_generation(rng: Random, site: Site) -> tuple[FloatArray, bool, bool]:
    """The load net of any solar and wind behind the meter, and whether it has each."""
    load, days = site.load, len(site.load)
    has_solar, has_wind = rng.random(2) < (0.24, 0.11)
    if has_solar:
        is_real = site.solar_output is not None and rng.random() < 0.7
        output = site.solar_output if is_real else events.solar_output(rng, site.weather)
        load = load - log_uniform(rng, 0.08, 6) * events.connection(rng, days) * output
    if has_wind:
        output = site.wind_output
        output = events.wind_output(rng, site.weather) if output is None else output
        load = load - log_uniform(rng, 0.15, 6) * events.connection(rng, days) * output
    return load, bool(has_solar), bool(has_wind)


def _draw(rng: Random, pool: Pool, days: int, columns: int, upheaval: float) -> list[FloatArray]:
    """One site's arguments of `network_inputs`."""
    site = _demand(rng, pool, days)
    weather, calendar = site.weather, site.calendar
    if rng.random() < 0.45:
        site.load = events.with_changes(rng, site.load, calendar.weekday)
    if upheaval and rng.random() < upheaval:
        site.load = events.with_lasting_changes(rng, site.load, calendar.weekday)
    load, has_solar, has_wind = _with_generation(rng, site)

    error = rng.choice([0, 0.3, rng.uniform(0.3, 1.6)]) * hourly_noise(rng, days, 12)
    channels = [weather.temperature + error]
    channels += [
        weather.sun_forecast / np.quantile(weather.sun_forecast, 0.98) * rng.uniform(0.7, 1.6)
    ]
    channels += [weather.wind_forecast / weather.wind_forecast.mean() * rng.uniform(0.85, 1.15)]
    minor = [weather.humidity, weather.cloud]
    for at in rng.permutation(columns + 1)[:columns]:
        if at < len(minor) and rng.random() < 0.6:
            column = minor[at]
        else:
            column, load = events.driven_by_a_column(rng, load)
        channels.append((column - column.mean()) / (column.std() + 1e-6) * rng.uniform(0.8, 1.4))
    chances = (0.85 * site.has_temperature, 0.72 if has_solar else 0.1)
    has = rng.random(4) < (*chances, 0.92 if has_wind else 0.25 * has_solar + 0.08, 0.88)

    holes = events.with_gaps(rng, np.zeros((days, 24)), rng.choice([0, 0, 3, 10]), 120)
    if rng.random() < 0.03:
        holes[rng.integers(days) :][: rng.integers(5, 60)] = np.nan
    hit = rng.random(len(channels)) < 0.85
    channels = [x + holes if is_hit else x for x, is_hit in zip(channels, hit, strict=True)]
    load = events.with_gaps(rng, load, rng.choice([0, 0, 0, 2, 12]), rng.choice([5, 100, 100, 700]))
    load[:BEFORE] = np.nan
    load[BEFORE, : rng.choice([0, rng.integers(24)])] = np.nan
    dates = calendar_features(calendar.dates, calendar.weekday, calendar.holiday * has[3])
    return [load, np.stack(channels, axis=1), has.astype(np.float32), dates]


def draw_batch(
    rng: Random, pool: Pool, sites: int, days: int, columns: int, upheaval: float = 0
) -> Days:
    """Inputs for `sites` new sites: LAGS days with no readings, and then `days` with them.

    Each site has `columns` known-ahead columns besides the weather. The share `upheaval` of them
    has frequent lasting changes.
    """
    drawn = (_draw(rng, pool, BEFORE + days, columns, upheaval) for _ in range(sites))
    return network_inputs(*(np.stack(each) for each in zip(*drawn, strict=True)))


def plain_inputs(collection: Collection, span: slice) -> Days:
    """Inputs for a span of all the loads of a collection, as they are, to score the network on."""
    load = np.stack([each[span] for each in collection.loads.values()])
    load[:, :BEFORE] = np.nan
    load /= np.nan_to_num(load, nan=0).mean(axis=(1, 2), keepdims=True) + 1e-9
    dates, channels = collection.dates[span], np.zeros((*load.shape[:2], 3, 24))
    if has_temperature := "temperature" in collection.weather:
        channels[:, :, 0] = collection.weather["temperature"][span]
    holiday = np.isin(dates, demand.public_holidays(collection.place))
    features = calendar_features(dates, (dates + 3) % 7, 1.0 * holiday)
    has = np.tile(np.array([has_temperature, 0, 0, 1], np.float32), (len(load), 1))
    return network_inputs(load, channels, has, np.tile(features, (len(load), 1, 1)))
