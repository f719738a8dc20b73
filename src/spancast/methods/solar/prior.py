"""A typical plant's power, for a site with no readings yet.

pvlib splits the forecast irradiance (Erbs et al. 1982), turns it onto modules that face the equator
(Hay-Davies), and converts it (PVWatts). The band allows for the weather's error and for all that is
not known of the plant.
"""

import numpy as np
from pvlib import clearsky, irradiance, pvsystem, solarposition, temperature

from spancast.arrays import FloatArray, IntArray
from spancast.calibration.knots import SCORES
from spancast.history.history import History
from spancast.methods.recipe import Issues
from spancast.options import ForecastOptions
from spancast.weather import names

_MODULES_OVER_CAPACITY = 0.95
"""The modules' rating, less all losses, over the plant's capacity."""
_USUAL_AIR = 15
"""The temperature in °C where none is forecast."""
_SKY_ERROR, _PLANT_ERROR = 0.2, 0.2
"""The standard deviations of the weather's error, as a share of clear-sky power, and of the log of
the plant's true rating."""
_CLEAREST = 1.1
"""The most light that is believed, as a multiple of the clear sky's."""
_ANY_SKY = np.array([0, 0.05, 0.1, 0.22, 0.45, 0.67, 0.85, 1, 1.1, 1.2, 1.4])
"""The share of clear-sky power at the LEVELS, where nothing is known of the weather."""


def typical_power(history: History, options: ForecastOptions, issues: Issues) -> FloatArray:
    """Quantiles (issues, periods, LEVELS) of a typical solar plant's power, in the readings' unit.

    The forecast irradiance is converted to power, with errors for the sky and for the plant's true
    rating. Where there is none, a wide range of shares of clear-sky power stands in. It needs a
    location, or else a forecast of irradiance.
    """
    middles = issues.targets + history.period // 2
    columns = history.ahead(middles, issues.issued[:, None]).reshape(middles.size, -1)

    def forecast_of(quantity: names.Quantity) -> FloatArray:
        own = [names.quantity_of(name) is quantity for name in history.ahead_names]
        known = ~np.isnan(values := columns[:, own]) & issues.with_weather
        count = known.sum(axis=1)
        return np.asarray(np.where(known, values, 0).sum(axis=1) / np.where(count, count, np.nan))

    light, air = np.maximum(forecast_of(names.GLOBAL_IRRADIANCE), 0), forecast_of(names.TEMPERATURE)
    air = np.where(np.abs(air) < 60, air, _USUAL_AIR)  # not in °C, or missing
    tilted = np.maximum(forecast_of(names.TILTED_IRRADIANCE), 0)
    light = np.where(np.isnan(light), tilted, light)
    if options.location and history.clock.zone:
        expected, clear = _on_modules(history, middles.ravel(), options.location, light, air)
    else:
        # With no sun to go by, the light itself sets the size of the band.
        expected = _converted(light, air)
        clear = np.where(np.isnan(light), 0.7, np.minimum(1.6 * expected, 1))
    # Irradiance on the modules' own plane needs no transposition.
    expected = np.where(np.isnan(tilted), expected, _converted(tilted, air))
    clear = np.fmax(clear, expected / _CLEAREST)
    share = (expected / np.maximum(clear, 1e-9))[:, None]
    shares = np.clip(share + _SKY_ERROR * SCORES, 0, np.maximum(share, _CLEAREST))
    shares = np.where(np.isnan(share), _ANY_SKY, shares * np.exp(_PLANT_ERROR * SCORES))
    return np.reshape((options.capacity or 1) * clear[:, None] * shares, (*middles.shape, -1))


def _on_modules(
    history: History,
    moments: IntArray,
    location: tuple[float, float],
    light: FloatArray,
    air: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """A typical plant's share of capacity under the global irradiance `light`, and under a clear
    sky.

    The modules face the equator, tilted by three quarters of the latitude, up to 35°. `light` is in
    W/m², and `air` is the temperature in °C.
    """
    times = history.clock.stamps(moments)
    sun = solarposition.get_solarposition(times, *location)
    zenith, azimuth = sun["apparent_zenith"].to_numpy(), sun["azimuth"].to_numpy()
    days = times.day_of_year.to_numpy()
    outside = irradiance.get_extra_radiation(days)
    mounting = min(0.75 * abs(location[0]), 35), 180 if location[0] >= 0 else 0

    def share_under(ghi: FloatArray) -> FloatArray:
        split = irradiance.erbs(ghi, zenith, days)
        on_plane = irradiance.get_total_irradiance(
            *mounting, zenith, azimuth, split["dni"], ghi, split["dhi"], outside, model="haydavies"
        )
        return _converted(on_plane["poa_global"], air)

    clear = clearsky.simplified_solis(90 - zenith, dni_extra=outside)["ghi"]
    return share_under(np.minimum(light, _CLEAREST * clear)), share_under(clear)


def _converted(light: FloatArray, air: FloatArray) -> FloatArray:
    """The share of capacity that modules give under this irradiance in W/m² and this air in °C."""
    cells = temperature.faiman(light, air)
    # Power falls by 0.37% for each °C of the cells' temperature.
    return np.asarray(pvsystem.pvwatts_dc(light, cells, _MODULES_OVER_CAPACITY, -0.0037))
