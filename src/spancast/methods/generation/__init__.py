"""The method that wind and solar share.

Power is taken as a share of the plant's *scale*: full power for wind, and clear-sky power for
solar. The share is then *warped* by an arcsine, so that changes are of like size at every level.
One model forecasts it from the latest readings (`recent_*`), and another from the weather
(`weather_*` and `power_curve`). `possible.py` hands over between them by lead, and `recipe.py` then
allows for outages, stops and storms. Beside its quantiles, each model gives a *range band*, which
holds the single readings within a period.
"""
