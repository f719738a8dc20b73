"""Quality control: one detector for each kind of fault, on plain arrays.

The detectors serve readings, weather, plans and vendors' files alike. They find faults and change
nothing; `intake` decides what follows. Every threshold is in `thresholds.py`.
"""
