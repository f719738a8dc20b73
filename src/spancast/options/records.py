"""The options as the code holds them: converted, checked against each other, and frozen."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, Self

from spancast.errors import InputError
from spancast.kinds import KINDS, Kind
from spancast.options import declared
from spancast.options.declaring import Option, flag, option, options_in, record
from spancast.options.values import MOST_HOURS, NEXT_DAY, one_of, ramp_parts, seconds

MAX_PATH_PERIODS, MAX_SCENARIO_VALUES = 3000, 10_000_000
NOT_FOR_RESERVE = (
    *("kind", "column", "coverage", "quantiles", "method", "intervals"),
    *("scenarios", "ramp", "imbalance_costs", "threshold", "threshold_low", "blend", "gate"),
)


@record
class _Record:
    """A frozen set of options, whose values are converted and checked when it is made."""

    def __post_init__(self) -> None:
        for name, one in options_in(type(self)).items():
            object.__setattr__(self, name, one.clean(getattr(self, name)))

    @classmethod
    def names(cls) -> list[str]:
        return list(options_in(cls))

    @classmethod
    def pick(cls, given: Mapping[str, Any]) -> Self:
        """The options of this group, from a mapping that may hold others too."""
        return cls(**{name: given[name] for name in cls.names() if name in given})


@record
class ReadOptions(declared.Reading, _Record):
    """How a file is read."""


@record
class ForecastOptions(declared.Wind, declared.Load, _Record):
    """What the site is, and what is forecast. It has the options of every kind."""

    kind: Option[str, str | None] = option(one_of(*KINDS), "|".join(KINDS), default=None)
    """What is forecast."""

    def __post_init__(self) -> None:
        """Convert each option, and refuse those that contradict each other or pass a limit.

        A negative `threshold` becomes `threshold_low`, unless that is given too.
        """
        super().__post_init__()
        period = seconds(self.period)
        if self.ramp and ramp_parts(self.ramp)[2] % period:
            raise InputError(f"--ramp {self.ramp}: give a whole number of {self.period} periods.")
        if self.threshold_low is None and (self.threshold or 0) < 0:
            object.__setattr__(self, "threshold_low", self.threshold)
            object.__setattr__(self, "threshold", None)
        low, high = self.threshold_low, self.threshold
        if low is not None and high is not None and low >= high:
            raise InputError(f"--threshold-low {low:g}: give a value under --threshold {high:g}.")
        if self.gate and not self.ends_tomorrow:
            raise InputError("--gate keeps the whole of tomorrow. Pass --horizon through-tomorrow.")
        if self.gate and self.issue_at and self.issue_at > self.gate:
            raise InputError(f"--issue-at {self.issue_at} is after the gate. Pass an earlier time.")
        periods = self.longest_horizon // period
        if (self.ramp or self.scenarios) and periods > MAX_PATH_PERIODS:
            raise InputError(
                f"--horizon {self.horizon} has {periods:,} periods, and scenarios and ramps take "
                f"up to {MAX_PATH_PERIODS:,}. Pass a shorter horizon or a longer --period."
            )
        if periods * (self.scenarios or 0) > MAX_SCENARIO_VALUES:
            raise InputError(
                f"--scenarios {self.scenarios}: the table's limit is {MAX_SCENARIO_VALUES:,} rows. "
                f"Over this horizon, pass at most {MAX_SCENARIO_VALUES // periods}."
            )
        if both := [name for name in self.observed if name in self.known_ahead]:
            raise InputError(
                f'"{both[0]}" is in both --observed and --known-ahead. Keep it in --known-ahead '
                "only if its future values exist at issue time."
            )

    @property
    def site_kind(self) -> Kind:
        """The record of the site's kind. It is an error to ask before `kind` is given."""
        if self.kind is None:
            choices = " or ".join(f"--kind {name}" for name in KINDS)
            raise InputError(f"Say what is forecast: pass {choices}.")
        return KINDS[self.kind]

    @property
    def ends_tomorrow(self) -> bool:
        """Whether the horizon ends with the next local day, rather than after a fixed length."""
        return self.horizon in MOST_HOURS

    @property
    def longest_horizon(self) -> int:
        """The most seconds that one forecast covers."""
        horizon = self.horizon or NEXT_DAY
        return 3600 * MOST_HOURS[horizon] if horizon in MOST_HOURS else seconds(horizon)

    @property
    def reach(self) -> int:
        """About how many seconds after its issue a forecast's last period may end."""
        return seconds("2d") if self.ends_tomorrow else self.longest_horizon

    @property
    def thresholds(self) -> dict[str, float]:
        """The thresholds that were given, under the keys "above" and "below"."""
        sides = {"above": self.threshold, "below": self.threshold_low}
        return {side: value for side, value in sides.items() if value is not None}

    @property
    def ramp_periods(self) -> int:
        """How many periods the window of --ramp spans; 0 without it."""
        return ramp_parts(self.ramp)[2] // seconds(self.period) if self.ramp else 0

    @property
    def writes_peaks(self) -> bool:
        """Whether a table of each day's peak goes beside the forecast."""
        return bool(self.thresholds) and not self.site_kind.generates

    def refuse_inapplicable(self) -> None:
        """Refuse an option that was given, and that is only for other kinds of site."""
        for name, one in options_in(ForecastOptions).items():
            if getattr(self, name) != one.default and self.kind not in kinds_taking(name):
                raise InputError(
                    f"{flag(name)} is for {' and '.join(kinds_taking(name))}, and does not apply "
                    f"to {self.site_kind.name}. Leave it out."
                )


def kinds_taking(name: str) -> list[str]:
    """The kinds to which an option applies: all, unless it is declared for some."""
    taking = [k.name for k in KINDS.values() if name in options_in(getattr(declared, k.options))]
    return taking or list(KINDS)


def applicable(settings: Mapping[str, Any], kind: object) -> dict[str, Any]:
    """Settings that several sites share, less the options that are only for other kinds."""
    name = str(kind).strip().lower()
    return {k: v for k, v in settings.items() if name not in KINDS or name in kinds_taking(k)}


def reject_unknown(given: Iterable[str], allowed: Iterable[str], place: str = "") -> None:
    """Refuse a misspelt option, and name the near one."""
    allowed = list(allowed)
    for name in given:
        if name not in allowed:
            near = get_close_matches(name, allowed, 1)
            advice = f'Did you mean "{near[0]}"?' if near else f"Use {', '.join(allowed)}."
            raise InputError(f'{place}there is no option "{name}". {advice}')
