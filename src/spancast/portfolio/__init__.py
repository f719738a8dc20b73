"""Several sites as one: totals, net load, reconciled hierarchies and joint scenarios.

Each site gives a `Contribution`. `structure` says how the groups are made up, and `forecast` adds
them, by way of `dependence`, `total` and `hierarchy`. `tables` makes the columns. Nothing here
reads a fleet's folder or keeps any state.
"""
