"""What a generator's models have learned, what drove one forecast, and its warnings, in words."""

import numpy as np

from spancast.arrays import FloatArray
from spancast.history.history import History
from spancast.history.vintages import Feed
from spancast.methods.generation.possible import PossiblePower
from spancast.methods.generation.stops import LONGEST, Restrictions
from spancast.methods.generation.weather_inputs import WeatherInputs
from spancast.methods.recipe import Explanation, Issues
from spancast.models.intervalnet.measures import Search
from spancast.notes import Note, tell
from spancast.wording import length_of_time

_WARNED_NOVELTY = 0.25
"""Weather this many standard deviations beyond the history gets a note."""
_AVAILABLE = {
    0.0: "The forecast is scaled by the share of the capacity that is in service.",
    1.0: "Past outages only clipped the power, so the capacity in service clips the forecast.",
}


def explanation(
    recipe: PossiblePower,
    history: History,
    issue: Issues,
    without_weather: FloatArray,
    steps: dict[str, FloatArray],
    stops: list[list[int]],
) -> Explanation:
    """Explain one issue of a wind or solar forecast, and split its median into parts.

    `without_weather` is the median from the readings alone. `steps` has the median of possible
    power, and then the median after each thing that holds it back. `stops` are the recent long
    stops.
    """
    scale, known_until, unit = recipe.scale, int(issue.known_until[0]), _unit(issue)
    lines, latest = ["There are no readings yet."], 0.0
    if issue.latest[0] > history.start:
        latest = float(history.values[history.count_by(issue.latest[0]) - 1])
        ended = history.clock.text(issue.latest[0])
        lines = [f"The latest sound reading is {latest:g}{unit}, and ended at {ended}."]
    lines.append(f"Full power is taken as {float(scale.full(history, known_until)):g}{unit}.")
    lines += scale.describe(history, known_until)
    parts = {
        "latest reading": np.full(without_weather.shape, latest),
        "usual course from there": without_weather - latest,
    }
    facts: dict[str, object] = {}
    if recipe.is_new:
        lines.append(
            f"The site is new, so a typical plant has {1 - recipe.own_weight:.0%} of the weight. "
            "The site's own model takes over within about three weeks of readings."
        )
    if recipe.weather or recipe.is_new:
        parts["weather"] = steps["possible"] - without_weather
    if recipe.weather_inputs:
        facts["weather"] = selected = recipe.weather_inputs.selected(history)
        lines.append(f"The weather that follows its power, best first: {'; '.join(selected)}.")
    if Feed.OBSERVED in history.feeds:
        facts["observed"] = observed = list(history.feeds[Feed.OBSERVED].names)
        lines.append(f"It also reads the latest values of: {'; '.join(observed)}.")
    if history.has_plan(Feed.AVAILABLE):
        clipping = facts["clipping"] = scale.availability.clipping
        lines.append(
            _AVAILABLE.get(
                clipping, f"Past outages fit {clipping:.0%} clipping, and the rest scaling."
            )
        )
    if stops:
        facts["stops"] = [[history.clock.text(moment) for moment in stop] for stop in stops]
        lines.append(_stops_sentence(history, stops))
    if recipe.front:
        facts["search"] = recipe.front.to_dict()
    medians = np.array(list(steps.values()))
    parts |= dict(zip(list(steps)[1:], np.diff(medians, axis=0), strict=True))
    facts["parts"] = {name: part[0].tolist() for name, part in parts.items()}
    details = "\n".join(_search_sentences(recipe.front)) if recipe.front else ""
    return Explanation("\n".join(lines), facts, details=details)


def restriction_notes(
    history: History, issue: Issues, restricted: Restrictions | None
) -> list[Note]:
    """A note if the plant was stopped, held at a setpoint or under snow when it was last read.

    It says for how long, and that the forecast allows for this to go on.
    """
    if restricted is None:
        return []
    seconds, power = int(restricted.seconds[0]), float(restricted.power[0])
    lasted = ("over " if seconds >= LONGEST else "") + length_of_time(seconds)
    state = f"been held at {power:g}{_unit(issue)} for {lasted}"
    if restricted.lost_hours[0] > 0:
        state = f"given nothing for {lasted}, in weather that should give power"
    if np.any(restricted.covered):
        state = (
            f"given a small part of what the sun should for {lasted}, as under snow or in a fault"
        )
    sentence = (
        f"The plant has {state}. The forecast allows for it to stay so, and an even chance is "
        "given to as long again."
    )
    remedy = "If you know when it ends, give that with --available or --limit."
    return [Note("plant-held", sentence, remedy)]


def novelty_notes(
    history: History, issue: Issues, predictors: WeatherInputs, novelty: FloatArray | None
) -> list[Note]:
    """A note if the weather of some periods lies beyond all that the model has learned from.

    `novelty` says how far beyond, for each period, in standard deviations.
    """
    if novelty is None or not (times := issue.targets[0, novelty > _WARNED_NOVELTY]).size:
        return []
    span = history.clock.text(times[0]), history.clock.text(times[-1])
    sentence = (
        f"The weather ({predictors.selected(history)[0]}) lies beyond all that the model has "
        f"learned from, in {len(times)} of the {len(novelty)} periods, the first at {span[0]}. "
        "The forecast there rests on no like weather in the site's past."
    )
    return [Note("weather-unprecedented", sentence, span=span)]


def warn_of_stops(history: History, stops: list[list[int]]) -> None:
    """Tell the user of the long stops in a history, which no plan explains."""
    if stops:
        advice = "If they were planned or ordered, give them with --available or --limit."
        tell(Note("past-stops", _stops_sentence(history, stops), advice))


def _stops_sentence(history: History, stops: list[list[int]]) -> str:
    """How often the plant stood still, and when its longest stop was."""
    first, last = max(stops, key=lambda stop: stop[1] - stop[0])
    longest = f"{length_of_time(last - first)} from {history.clock.text(first)}"
    count = (
        f"once, for {longest}" if len(stops) == 1 else f"{len(stops)} times, at most for {longest}"
    )
    return (
        f"The plant stood still in weather that should give power {count}. "
        "Such stops are kept out of its power curve."
    )


def _search_sentences(search: Search) -> list[str]:
    """Sentences on NSGA-II's Pareto front for the band of single readings, and the chosen point."""
    front, (coverage, width) = np.array(search.front), search.chosen
    (least, narrowest), (most, widest) = front.min(axis=0), front.max(axis=0)
    return [
        f"One period ahead, the range band held {coverage:.1%} of past readings, at a mean width "
        f"of {width:.1%} of full power.",
        f"It was chosen from {len(front)} bands that NSGA-II found, which held {least:.0%} to "
        f"{most:.0%} at widths of {narrowest:.0%} to {widest:.0%}.",
    ]


def _unit(issue: Issues) -> str:
    return f" {issue.units.get('', '')}".rstrip()
