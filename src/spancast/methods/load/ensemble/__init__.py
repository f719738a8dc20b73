"""The load's expert for long histories: a rough-set fuzzy network beside a ridge filter.

`fitting` finds rules by rough-set `reduction`, and trains the `hourly_model` on the `inputs` of
each day. `model` makes an expert of it, and `rule_wording` puts its rules in the user's words.
"""
