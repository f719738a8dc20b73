"""The one reader: files, frames and databases in, a site's readings out.

It works in four stages, and each imports only earlier ones. `sources` unpacks files to bytes.
`table` cuts them into columns of cells, and parses those of numbers. `time` finds the instant at
which each row starts. `values` chooses the readings, and turns them into power. `cells` parses
single columns for all of them. `timed` puts the first three stages together, for `reader`,
`weather`, `forecasts`, `prices` and `plans`.
"""
