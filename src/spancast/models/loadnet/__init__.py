"""The pretrained load network: one set of weights that forecasts any load, with no fitting.

Its arrays hold hours of the local clock, and many sites go through it as one batch.

1. `inputs` turns days of readings, weather and dates into the network's inputs.
2. `memory` adds finished days to a site's fading sums. Two ridge regressions on those sums adapt
   the network to the site: one to its response to the weather, one to its own past errors.
3. `day_ahead` drafts a day from what was known at a midnight.
4. `intraday` turns a draft into quantiles, given the readings since that midnight.

Each step is written once, against `layers.Layers`. Users run it in NumPy, and `training/` runs the
same functions in PyTorch.
"""
