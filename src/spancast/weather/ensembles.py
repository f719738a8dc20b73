"""Reduce a weather ensemble to the mean and the standard deviation of its members.

A model learns more from the mean than from many members that each carry their own noise. The
spread says how sure the weather model is, which informs the band.
"""

import re
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from spancast.arrays import BoolArray, FloatArray
from spancast.weather.names import WIND_DIRECTION, quantity_of, wind_vectors

SPREAD = " (spread)"
"""With a column's name before it: the standard deviation of that column's members."""
MEMBER_TITLES = (
    "member",
    "ensemblemember",
    "ensemble",
    "realization",
    "number",
    "perturbationnumber",
)
"""What files call the column that numbers the members, in lower case and without signs."""
MEMBER_ENDING = re.compile(r"[_ ](?:member|mbr|ens)_?\d+(?![a-z\d])", re.I)
"""As in Open-Meteo's temperature_2m_member01, which stands beside the control's temperature_2m."""


IsBroken = Callable[[str, FloatArray, FloatArray], BoolArray]
"""Marks the false values in a named column, given its values and some that are mostly sound."""


def reduced(frame: pd.DataFrame, keys: list[str], is_broken: IsBroken) -> pd.DataFrame:
    """One row for each value of the `keys`, from a table with one row for each member.

    A member's broken values are left out first, since in the mean they could pass for weather.
    Directions are averaged on the circle. The mean of a wind's components is lengthened to the
    members' mean speed, since members that disagree on the direction do not make a calm.
    """
    names = [str(name) for name in frame if name not in keys]
    groups = [frame[key] for key in keys]
    medians, frame = frame[names].groupby(groups).median(), frame.copy()
    for name in names:
        values, usual = frame[name].to_numpy(float), medians[name].dropna().to_numpy(float)
        frame[name] = np.where(is_broken(name, values, usual), np.nan, values)
    members = frame[names].groupby(groups)
    mean, spread = members.mean(), members.std(ddof=0)
    for name in names:
        if quantity_of(name) is WIND_DIRECTION:
            turns = pd.Series(np.exp(1j * np.radians(frame[name])), frame.index).dropna()
            sums = turns.groupby(groups).sum().reindex(mean.index)
            mean[name] = np.degrees(np.angle(sums)) % 360
            del spread[name]
    for u, v in ((names[east], names[north]) for east, north in wind_vectors(names)):
        speeds = pd.Series(np.hypot(frame[u], frame[v])).groupby(groups).mean()
        lengthening: pd.Series = speeds / np.maximum(np.hypot(mean[u], mean[v]), 1e-9)
        mean[[u, v]] = mean[[u, v]].mul(lengthening, axis=0)
    return mean.join(spread.add_suffix(SPREAD)).reset_index()


def without_member_columns(
    frame: pd.DataFrame, kept: Collection[str], is_broken: IsBroken
) -> pd.DataFrame:
    """The table with ensemble members' columns, such as `_member01`, reduced to mean and spread.

    It is unchanged if it has under two members, or if `kept`, the columns that a model was fitted
    on, names any member's own column.
    """
    keys = [key for key in ("issued", "time") if key in frame]
    members: dict[str, dict[str, str]] = {}
    for name in (str(name) for name in frame if name not in keys):
        ending = MEMBER_ENDING.search(name)
        members.setdefault(ending[0] if ending else "", {})[name] = MEMBER_ENDING.sub("", name)
    if len(members.keys() - {""}) < 2 or any(map(MEMBER_ENDING.search, kept)):
        return frame
    tables = [frame[[*keys, *own]].rename(columns=own) for own in members.values()]
    table = reduced(pd.concat(tables, ignore_index=True), keys, is_broken)
    varied = {name for ending, own in members.items() if ending for name in own.values()}
    unvaried = [name + SPREAD for name in members.get("", {}) if name not in varied]
    return table.drop(columns=unvaried, errors="ignore")
