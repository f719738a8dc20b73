"""A model's explanation on a page: the parts of a forecast, its experts, inputs and rules."""

from operator import itemgetter
from typing import Any

import numpy as np

from spancast.arrays import FloatArray, grouped
from spancast.charts.figure import (
    PERCENT,
    RED,
    Figure,
    bars,
    decimals_for,
    dots,
    figure,
    line,
    time_figure,
    time_lines,
    wall_clock,
)
from spancast.history.clock import Clock, moment_in
from spancast.report.page import Block, Cell, Section, Table, Term
from spancast.wording import percent, with_unit

_MOST_PARTS_LISTED, _MOST_PARTS_DRAWN = 14, 5


def _largest(parts: dict[str, FloatArray], count: int) -> dict[str, FloatArray]:
    """So many of the largest parts, by size, and then the sum of the rest."""
    names = sorted(parts, key=lambda name: -np.abs(parts[name]).sum())
    rest = [parts[name] for name in names[count:]]
    summed = {"smaller parts": np.sum(rest, axis=0)} if rest else {}
    return {name: parts[name] for name in names[:count]} | summed


def parts_blocks(facts: dict[str, Any], clock: Clock, unit: str | None) -> list[Block]:
    """A chart and a table of the additive terms of the median, such as the effect of temperature.

    `facts` are those of an explanation. Its first part is the forecast's starting point, which
    would dwarf the others and so is not drawn. Net load also gets a chart of demand and generation.
    """
    if "parts" not in facts:
        return []
    parts = {name: np.array(part) for name, part in facts["parts"].items()}
    start = parts.pop(base := next(iter(parts)))
    times, median = np.array(list(map(moment_in, facts["times"]))), np.array(facts["median"])
    peak, decimals = int(median.argmax()), decimals_for(median)

    meanings = facts["meanings"] | {"smaller parts": "The sum of those that are not listed"}
    listed = {base: start} | _largest(parts, _MOST_PARTS_LISTED)
    rows: list[list[Cell]] = []
    for at, (name, part) in enumerate([*listed.items(), ("the median", median)]):
        sign = "+" if 0 < at < len(listed) else ""
        label = Term(name, meanings[name]) if name in meanings else name
        rows.append([label, *(f"{one:{sign}z,.{decimals}f}" for one in (part[peak], part.mean()))])
    header = f"At the peak, {clock.written(times[peak])}", "On average"
    table = Table(["Part", *(with_unit(name, unit) for name in header)], rows)

    changes = split = None
    if parts and len(times) > 1:
        x, drawn = wall_clock(clock, times), _largest(parts, _MOST_PARTS_DRAWN)
        traces = [bars(name, x, drawn[name], style) for style, name in enumerate(drawn)]
        title = f"Changes from the starting point: {base}"
        changes = time_figure(title, traces, clock, times, "Change", unit, decimals)
    if (behind := facts.get("behind_the_meter")) and len(times) > 1:
        series = {"Net load": median} | {name.capitalize(): behind[name] for name in behind}
        title = "Demand and generation behind the meter, as estimated"
        split = time_lines(title, series, clock, times, "Power", unit)
    return ["The parts add up to the forecast's median.", changes, table, split]


def expert_blocks(facts: dict[str, Any]) -> list[Block]:
    """A table of the experts' weights, if several are blended."""
    weights = facts.get("experts")
    if not weights:
        return []
    rows = [[name, percent(weights[name], 0)] for name in weights]
    text = "Several forecasts are blended, each weighted by how well it has done lately."
    return [text, Table(["Expert", "Mean weight"], rows)]


_CERTAINTY = "Certainty is the share of the cases that met a rule's conditions in which it held."


def _inputs(facts: dict[str, Any]) -> Section:
    """The section on which inputs were kept and dropped, with the rough-set reducts."""
    kept = facts["kept"]
    if "dependency" in facts:  # the paper's method, whose reducts are exact
        text = "A reduct is a small set of inputs that tells the days apart as well as all of them."
    else:
        kept = ["recent load", "the calendar", *kept]
        text = (
            "The forecast starts from recent load and the calendar. Each reduct is a small set of "
            "inputs that explains some of what those, and the reducts before it, leave unexplained."
        )
    rows = [["Kept", ", ".join(kept) or "none"], ["Dropped", ", ".join(facts["dropped"]) or "none"]]
    rows += [[f"Reduct {n}", "; ".join(one)] for n, one in enumerate(facts["reducts"], 1)]
    table = Table(["Set", "Inputs"], rows, text_columns=2)
    return Section("Inputs", [text, table] if facts["reducts"] else [table])


def model_figures(facts: dict[str, Any]) -> dict[str, Figure]:
    """The charts of what a model has learned: NSGA-II's Pareto front, and the fuzzy terms."""
    found = {}
    if search := facts.get("search"):
        coverage, width = np.array(sorted(search["front"]), np.float64).T
        traces = [dots("Networks on the front", width, coverage, size=6)]
        if chosen := search.get("chosen"):
            star = {"symbol": "star", "size": 16, "line": {"color": "white", "width": 1}}
            traces.append(dots("Chosen", chosen[1:], chosen[:1], color=RED, **star))
        titles = "Width, as a share of the range", "Coverage in training"
        x_axis, y_axis = (PERCENT | {"title": title} for title in titles)
        found["front"] = figure("Pareto front of the interval networks", traces, x_axis, y_axis)
    for name, terms in grouped(facts.get("memberships", ()), itemgetter("input")).items():
        traces = [
            line(term["term"], np.array(term["x"]), np.array(term["degree"]), style, mode="lines")
            for style, term in enumerate(terms)
        ]
        y_axis = {"title": "Membership", "range": [-0.03, 1.03]}
        found[f"memberships: {name}"] = figure(f"Terms of {name}", traces, {"title": name}, y_axis)
    return found


def model_sections(
    facts: dict[str, Any], figures: dict[str, Figure], clock: Clock, unit: str | None
) -> list[Section]:
    """A backtest's sections on what the model had learned by the end of the readings."""
    sections = []
    if blocks := [*parts_blocks(facts, clock, unit), *expert_blocks(facts)]:
        issued = facts["issued"][:16].replace("T", " ")
        text = f"This is the forecast issued where the readings end, at {issued}."
        sections.append(Section("The parts of a forecast", [text, *blocks]))
    if search := facts.get("search"):
        text = (
            f"NSGA-II tried {search['evaluations']:,} networks for the range of the readings "
            "within a period. No network on the front can cover more without growing wider."
        )
        if chosen := search.get("chosen"):
            text += (
                f" The chosen one covers {percent(chosen[0])} at a width of {percent(chosen[1])}."
            )
        blocks = [text, search.get("warning"), figures["front"]]
        sections.append(Section("The interval network", blocks))
    if "kept" in facts:
        sections.append(_inputs(facts))
    if rules := facts.get("rules"):
        rows = [[rule["text"], f"{rule['days']:,}", f"{rule['certainty']:.2f}"] for rule in rules]
        sections.append(Section("Rules", [_CERTAINTY, Table(["Rule", "Days", "Certainty"], rows)]))
    if terms := [figure for name, figure in figures.items() if name.startswith("memberships")]:
        text = "How far each value of an input counts as each term of the rules, after training."
        sections.append(Section("Memberships", [text, *terms]))
    return sections
