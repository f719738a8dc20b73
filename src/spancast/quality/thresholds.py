"""Every threshold of the detectors, with its unit and its reason.

"Range" is the site's usual highest reading less its usual lowest. "Size" is its largest reading,
whatever the sign. Lengths of time are in seconds.
"""

from spancast.arrays import DAY, HOUR, MINUTE

# What is usual for a site

RARE = 0.005
"""Share of the readings at each end that the usual range leaves out, so that spikes do not set it.
"""
HABIT_DAYS = 15
"""Days that a check looks back for a habit: enough to see a weekly one twice."""
SAME_TIME_OF_DAY = 2 * HOUR
"""How far a habit may move from day to day, as a shift's start does with summer time."""
IRREGULAR_DAYS = 4
"""Earlier days with a short peak, at any time of day, after which such peaks are believed."""

# Codes and spikes

GRIB_FILL = 1e15
"""No weather has a value this large. GRIB writes 9.999e20 for none, and netCDF 9.97e36."""
SMOOTH_STEP = 0.2
"""Share of a value. A column that reaches a code by a smaller step is passing through it."""
WRAP_WIDTH = 0.01
"""Share of a register's top. A small negative power, read as unsigned, lies this close under it."""
WRAP_CLEARANCE = 2
"""Times the site's usual highest reading. A real reading would have neighbours nearer than that."""
SPIKE = 0.3
"""Share of the range. Real records, as in a heat wave, pass the last one by less."""
MOST_DRAW, HABITUAL_DRAW = 0.05, 0.05
"""Share of full power by which a plant may draw more than it usually does, and the share of its
readings that makes a draw usual, as that of a battery. Beyond that, its meter's sign has turned."""
ABSURD_SPIKE = 3.0
"""Times the range. So far out, a new level needs more proof."""
NEW_LEVEL_AFTER, ABSURD_LEVEL_AFTER = 3 * HOUR, 2 * DAY
"""How long varying spikes must go on to be a new level: a logger's burst is over sooner."""

# Zeros and flat stretches

ABOUT_ZERO = 0.005
"""Share of the range or of full power. Below it a plant stands still, and a meter may be dead."""
SAME_LEVEL = 0.02
"""Share of the range within which two readings are at one level. An idle plant draws less."""
COLLAPSE = 0.02
"""Share of a load's usual lowest reading. No real night or holiday falls so far."""
PLATEAU = 0.9
"""Share of the range. Above it, flat readings are a plant at rated power or a load at its top."""
SETPOINT_NOISE = 0.005
"""Share of a setpoint by which power wavers under a controller. Free power moves more."""
FLAT_AFTER, FEWEST_FLAT = 3 * HOUR, 6
"""Time, and count of readings, for which rounded readings may repeat by chance."""
LONGEST_REST = 3 * DAY
"""How long a calm or a long weekend can keep a site at one level."""

# Plants that are held back

AT_CAP = 0.97
"""Share of a cap. Losses keep a capped plant a little under it."""
OVER_CAP = 0.05
"""Share of full power. A reading further above a cap shows that the cap was not enforced."""
ZERO_FOR_NONE = 0.2
"""Share of the readings. A plant that runs this often under a cap of zero has no such cap."""
SLIGHT_CAP, DEEP_CAP = 0.95, 0.75
"""Shares of full power. Under the first a cap distorts a reading; under the second it hides the
weather."""
OVER_NAMEPLATE = 1.05
"""Times the capacity. Turbines at rated power read up to this much."""
FEWEST_OVER_CAPACITY = 6
"""Readings in a week above the capacity that show it to be wrong, and are not stray spikes."""

# Other units

OTHER_UNIT = 30
"""Times the size: about midway to a thousandfold, on a logarithmic scale."""
THOUSANDTH = 1 / 500
"""Share of the size under which every reading lies, once kW have become MW."""
OVERSIZED_PLAN = 3
"""Times the size. No outage, limit or switching is as large."""
FEWEST_CHANGED = 3
"""Different odd readings that show a change of unit. One or two may be a glitch."""
TEMPERATURE_JUMP = 12
"""Degrees. Air rarely changes so much in one step and stays there; a change of scale does."""
DISTINCT_FACTOR = 1.7
"""Speeds' units that differ by less, as knots and miles an hour do, differ less than forecasts."""
SPEED_JUMP = 2.5
"""Times the speed, in one step. Forecast wind above a breeze does not rise or fall so fast."""
BREEZE = 0.25
"""Share of a column's mean speed. Under it, ratios between speeds mean nothing."""
UNHEARD_OF, UNIT_EVIDENCE = 1.5, 2
"""What a change of the wind's unit needs within one file: a leap of this many times the column's
rare steps, and this log-likelihood ratio for the speeds after it. Real wind shows both about once
in twenty years."""
STEADY_WIND = 0.08
"""Share of a day's mean speed. The standard deviation of ordinary wind is larger, in any unit."""
FEWEST_COMPARED = 6
"""Values on each side that a comparison of two units needs."""

# Weather that cannot be true

ENOUGH_TO_JUDGE = 24
"""Earlier values of a column that show what is usual for it."""
RANGE_MARGIN = 0.01
"""Share of a quantity's range on Earth. Sensors' offsets and models' rounding pass it by less."""
DEEPEST_DIP = 4
"""Times a column's usual highest value. A standardised one falls no further below zero."""
WILD_WIND = 8
"""Times a column's usual highest speed. No storm reaches it."""
FROZEN_ALONE, FROZEN_TOGETHER, ZERO_TOGETHER = 22 * HOUR, 7 * HOUR, 2 * HOUR
"""How long wind or temperature may keep one value: alone, all such columns at once, or all at
exactly zero. The first lets a whole frozen day be found."""
DIM = 1 / 80
"""Share of a column's highest irradiance or humidity. The darkest day outside the Arctic has more,
and kW/m² or a fraction has less."""
LONGEST_WEATHER_STEP = 12 * HOUR
"""The coarsest step of a weather model. A longer interval is a gap."""
MEASURED_CORRELATION = 0.6
"""Between a column's hourly changes and the readings'. No forecast times the changes that well."""

# Stamps

CLOCK_SKEW = 5 * MINUTE
"""How far a meter's clock may run ahead of the computer's."""
FARTHEST_ZONE = 14 * HOUR
"""The largest offset from UTC, and so the most by which a plain clock can be ahead."""
STRAY_GAP = 12 * HOUR
"""A lone reading further than this from all others is more often misdated than real."""
NEAR_PRESENT = 3 * HOUR
"""A lone reading this near the present is a feed that has come back."""
REWRITTEN = 0.05
"""Share of the range. A meter's corrections are smaller, or last under a day."""

# The sun

LIT = 0.004
"""Share of a solar plant's usual peak, which it passes at about sunrise even under cloud."""
HIGHEST_LATITUDE = 55
"""Degrees. With the twilight allowed for, its days cover those of nearly every plant."""
TWILIGHT = 1.5 * HOUR
"""Allowed beyond each end of the day, for twilight, summer time and modules that face east or west.
"""
POWER_IN_THE_DARK, HABITUAL_DARK_POWER = 0.02, 0.2
"""Shares of the usual peak that a plant cannot give at night. The second is for one that gives
some on most nights, as a country with thermal storage does."""
FEWEST_LIT_DAYS = 3
"""Days that show when a plant's noon is."""
WRONG_NOON = 40 * MINUTE
"""A clock is wrong by about whole hours. Hills or a coarse step move noon by far less."""
DAYS_TO_JUDGE = 7
"""Days that show a series' kind, or its noon to within `WRONG_NOON`, whatever the clouds."""
