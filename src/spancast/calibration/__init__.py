"""The one place that sizes a band: it makes raw quantiles hold, from their own past errors.

`site.py` is the whole stage for a site. It applies `spread.py`, which widens a forecast by its
conditions, and then `calibrator.py`, which corrects each level. The result is a `Distribution`.
Everything here works on arrays, and knows nothing of files or of any kind of site.
"""
