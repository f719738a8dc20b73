"""Many sites at once, in memory or in a folder. `fleet.Fleet` is the way in.

`listing` has the settings, and `long_table` gives each site its rows. `batch` takes sites through
an update together, and `totals` adds up what they hand over. `run` and `groups` do those two in a
folder, which `survey` reads and `summary` describes. `testing` is the backtest.
"""
