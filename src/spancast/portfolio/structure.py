"""Groups, and how each one's value is made up of its sites."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from spancast.arrays import DAY, FloatArray, IntArray
from spancast.errors import InputError
from spancast.history.clock import Clock
from spancast.kinds import KINDS, LOAD, WIND
from spancast.notes import Note
from spancast.options import ForecastOptions, seconds
from spancast.portfolio.contribution import Contribution
from spancast.readings.cells.units import WATTS
from spancast.wording import listed

SCHEDULE = ("period", "horizon", "issue_at")
"""The options that sites must share to be added."""
_LEAST_RISK, _MOST_RISK = 0.001, 0.25
"""A reserve's risk. A smaller one cannot be checked on some months of errors."""
_OUT_OF_SCALE = 100
"""A member this many times its group's meter is in another unit: kW for MW makes it 1,000."""
_DOUBTFUL_SCALE = 300
"""One this many times all the rest of its group may be, though a grid can dwarf one plant."""


@dataclass(frozen=True)
class Group:
    """A group's settings, as the user listed them."""

    name: str
    members: list[str]
    """Sites, or other groups."""
    options: dict[str, Any] = field(default_factory=dict)
    """Those of a forecast that say what the table holds."""
    has_meter: bool = False
    """Its own readings are then forecast too, by a site of the group's name."""
    unit: str | None = None
    as_position: bool = False
    """Generation less load, in place of load less generation."""
    risk: float | None = None
    prices: str | None = None
    """The path of a file with costs of imbalance by period, or prices to settle at."""


@dataclass(frozen=True)
class Sum:
    """A group as a weighted sum of parts. A part is a site, or the gap at a group's meter."""

    group: Group
    options: ForecastOptions
    """Its `kind` says which way the group counts, and which baselines suit it."""
    unit: str | None
    clock: Clock
    parts: IntArray
    weights: FloatArray
    """With a meter, the last part is the group's own gap."""
    meter: int | None
    read_from: dict[int, float]
    """The sites and meters whose readings add up to the group's, with their weights."""
    size: float = 0
    """The meter's capacity or peak, or else the sum of the members', in the group's unit."""
    left_out: tuple[str, ...] = ()
    """The sites and meters at any depth that take no part, because they were never read."""
    is_partial: bool = False
    """Whether a member is left out, and no meter makes up for it."""
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True)
class Structure:
    """How every group of a portfolio is made up of numbered series.

    The sites and meters come first, in the order of `names`, and then one gap for each meter.
    """

    names: list[str]
    kinds: IntArray
    """A number for each of them, which is the same for sites of one kind."""
    sums: list[Sum]
    """Each after the groups that it holds."""

    @property
    def metered(self) -> list[Sum]:
        return [one for one in self.sums if one.meter is not None]

    @classmethod
    def of(cls, groups: Sequence[Group], sites: Mapping[str, Contribution]) -> Self:
        """Work out the sums of `groups`, which stand after the groups that they hold.

        A member or a meter that is not in `sites` is left out. A group with neither has no sum.
        """
        first_name, first = next(iter(sites.items()))
        for name, site in sites.items():
            require_alike(first_name, first, name, site)
        kinds: list[str | None] = [site.options.kind for site in sites.values()]
        sums: dict[str, Sum] = {}
        alone = {name: _alone(name, site, at) for at, (name, site) in enumerate(sites.items())}
        are_groups = {group.name for group in groups}
        for group in groups:
            found = [(sums if name in are_groups else alone).get(name) for name in group.members]
            members, meter = (
                list(filter(None, found)),
                alone.get(group.name) if group.has_meter else None,
            )
            if members or meter:
                sums[group.name] = one = _sum_of(group, members, meter, len(kinds))
                kinds += [None] * (one.meter is not None)
        numbers = np.array([[*KINDS, None].index(kind) for kind in kinds])
        return cls(list(sites), numbers, list(sums.values()))


def _alone(name: str, site: Contribution, place: int) -> Sum:
    """One site as a sum of itself. `place` is its series number."""
    made_of = np.array([place]), np.ones(1), None, {place: 1.0}
    size = float(site.issues["size"][-1])
    return Sum(Group(name, []), site.options, site.unit, site.clock, *made_of, size)


def _unit_of(group: Group, members: list[Sum], meter: Sum | None) -> str | None:
    """A group's unit: its own, or else the first that its meter or a member states."""
    return group.unit or next((one.unit for one in (meter, *members) if one and one.unit), None)


def _in_scale(
    group: Group, members: list[Sum], meter: Sum | None
) -> tuple[list[Sum], Sum | None, str | None]:
    """The members and the meter that are in one unit, and a sentence if any seems not to be.

    A member that dwarfs the meter is dropped, or the meter is if all of several members do. With no
    meter to tell, one that dwarfs all the rest is only named.
    """
    unit = _unit_of(group, members, meter)
    sizes = {one.group.name: one.size * _unit_factor(one, unit, group) for one in members}
    odd = [name for name in sizes if meter and sizes[name] > _OUT_OF_SCALE * meter.size]
    if len(odd) == len(members) > 1:
        sentence = f"The meter of {group.name} is far smaller than any member, so it is left out."
        return members, None, sentence
    if odd:
        sentence = (
            f"{group.name} goes without {', '.join(odd)}: a part cannot be over {_OUT_OF_SCALE} "
            "times the meter of the whole."
        )
        return [one for one in members if one.group.name not in odd], meter, sentence
    if not meter and any(one.unit is None for one in members):
        largest = max(sizes, key=sizes.__getitem__)
        if sizes[largest] > _DOUBTFUL_SCALE * (rest := sum(sizes.values()) - sizes[largest]) > 0:
            times = f"{sizes[largest] / rest:,.0f} times as large"
            return members, meter, f"{largest} is {times} as all the rest of {group.name}."
    return members, meter, None


def _sum_of(group: Group, members: list[Sum], meter: Sum | None, gap: int) -> Sum:
    """A group as a weighted sum of series, with notes on whatever had to be left out.

    `members` and `meter` are those that have readings. Member groups are expanded into their sites,
    and each weight is a sign times a change of unit. With a meter, the series number `gap` is added
    for the difference between it and the members. The schedule is the meter's, or the first
    member's.
    """
    present, notes = {one.group.name for one in members}, [n for m in members for n in m.notes]
    absent = [name for name in group.members if name not in present]
    is_unread = group.has_meter and meter is None
    members, meter, doubt = _in_scale(group, members, meter)
    if doubt:
        notes.append(Note("out-of-scale", doubt, "Check the units, and state each with --unit."))
    if absent:
        effect = "its meter makes up for that" if meter else "its total falls short"
        sentence = f"goes without {listed(absent, 5)}, for want of readings, and {effect}."
        notes.append(Note("member-left-out", f"{group.name} {sentence}"))
    if is_unread:
        sentence = f"The meter of {group.name} has no readings, so it is the sum of its members."
        notes.append(Note("meter-left-out", sentence))
    left_out = (*absent, *[group.name] * is_unread, *(n for one in members for n in one.left_out))
    is_partial = not meter and (bool(absent) or any(one.is_partial for one in members))

    like, unit = meter or members[0], _unit_of(group, members, meter)
    kind = meter.options.kind if meter else kind_of([str(m.options.kind) for m in members], group)
    inherited = {name: getattr(like.options, name) for name in (*SCHEDULE, "coverage", "quantiles")}
    inherited["gate"] = next((one.options.gate for one in members if one.options.gate), None)
    inherited["delay"] = max((one.options.delay for one in members or [like]), key=seconds)
    options = ForecastOptions.pick(inherited | group.options | {"kind": kind})
    parts, weights, read_from, size, place = [], [], dict[int, float](), 0.0, None
    for member in members:
        sign = member.options.site_kind.sign * options.site_kind.sign
        factor = sign * _unit_factor(member, unit, group)
        parts.append(member.parts)
        weights.append(factor * member.weights)
        read_from |= {at: factor * weight for at, weight in member.read_from.items()}
        size += abs(factor) * member.size
    if meter:
        parts, weights = [*parts, np.array([gap])], [*weights, np.ones(1)]
        place, read_from, size = int(meter.parts[0]), meter.read_from, meter.size
    made_of = np.concatenate(parts), np.concatenate(weights), place, read_from, size
    return Sum(group, options, unit, like.clock, *made_of, left_out, is_partial, tuple(notes))


def checked_risk(risk: Any, place: str) -> float:
    """A reserve's chance of falling short, as a number. `place` names the option in the error."""
    try:
        if _LEAST_RISK <= float(risk) <= _MOST_RISK:
            return float(risk)
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"{place} {risk!s:.60}: give a chance from {_LEAST_RISK} to {_MOST_RISK}, such as 0.025."
    )


def kind_of(kinds: Sequence[str], group: Group) -> str:
    """A group's kind, from its members' `kinds`.

    Sites of one kind keep it, and a mix with load is net load. Mixed generators count as wind, and
    so does a group with load that is taken as a position: generation less load.
    """
    generating = [KINDS[kind].generates for kind in set(kinds)]
    if len(generating) == 1 and (generating[0] or not group.as_position):
        return kinds[0]
    return WIND.name if all(generating) or group.as_position else LOAD.name


def _unit_factor(member: Sum, unit: str | None, group: Group) -> float:
    """From a member's unit to its group's. One that states no unit has the group's."""
    if member.unit in (None, unit):
        return 1
    if member.unit not in WATTS or unit not in WATTS:
        raise InputError(
            f"{member.group.name} is in {member.unit}, which cannot be added to {group.name}, in "
            f"{unit}. Give both a unit of power or energy."
        )
    return WATTS[member.unit] / WATTS[unit]


def differences(one: Contribution, other: Contribution) -> list[str]:
    """The settings that keep two sites from being added."""
    options = other.options
    differing = [key for key in SCHEDULE if getattr(one.options, key) != getattr(options, key)]
    zones = {one.clock.zone, other.clock.zone}
    is_local = options.issue_at or options.ends_tomorrow
    firsts = [
        site.issues["first"][0] if len(site.issues) else site.readings.start
        for site in (one, other)
    ]
    is_off_grid = not differing and (firsts[0] - firsts[1]) % one.period
    if len(zones) > 1:
        # Zones such as Brussels and Amsterdam differ only in name.
        days = firsts[0] + DAY * np.arange(-366, 366)
        days_differ = is_local and (one.clock.offset(days) != other.clock.offset(days)).any()
        differing += ["tz"] if None in zones or days_differ or is_off_grid else []
    return differing


def require_alike(first_name: str, first: Contribution, name: str, site: Contribution) -> None:
    """Refuse two sites that cannot be added, and name the settings in which they differ."""
    if differing := differences(first, site):
        raise InputError(
            f"{name} cannot be added to {first_name}: they differ in {', '.join(differing)}. "
            "Give the group's sites the same, under [defaults]."
        )
