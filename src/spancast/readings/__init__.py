"""The one reader: files, frames and databases in, a site's readings out.

It works in four stages, and each imports only earlier ones. `sources` unpacks files to bytes.
`table` cuts them into columns of cells. `time` finds the instant at which each row starts. `values`
turns cells into numbers, and readings into power. `cells` parses single columns for all of them.
`reader`, `weather`, `forecasts`, `prices`, `plans` and `decision_tables` put the stages together.
"""
