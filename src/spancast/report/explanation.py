"""A model's explanation on a page: the parts of a forecast, its experts, inputs and rules."""

from typing import Any

import numpy as np

from spancast.charts.figure import Figure, decimals_for, largest_of, with_unit
from spancast.charts.site import parts_figure, split_figure
from spancast.history.clock import Clock
from spancast.report.page import Block, Section, Table, Term
from spancast.report.wording import percent

_MOST_PARTS_LISTED = 14


def parts_blocks(facts: dict[str, Any], clock: Clock, unit: str | None) -> list[Block]:
    """A chart and a table of the additive terms of the median, such as the effect of temperature.

    `facts` are those of an explanation, whose first part is the forecast's starting point. The
    others are listed by size, and the smallest are summed. Net load also gets a chart of demand and
    generation.
    """
    if "parts" not in facts:
        return []
    parts = {name: np.array(part) for name, part in facts["parts"].items()}
    x = np.array([time[:16] for time in facts["times"]], "datetime64[s]")
    median, zone = np.array(facts["median"]), clock.zone
    peak, decimals = int(median.argmax()), decimals_for(largest_of([median]))

    meanings = facts["meanings"] | {"smaller parts": "The sum of those that are not listed"}
    base, *others = parts
    others.sort(key=lambda name: -np.abs(parts[name]).sum())
    listed = {name: parts[name] for name in (base, *others[:_MOST_PARTS_LISTED])}
    if rest := others[_MOST_PARTS_LISTED:]:
        listed["smaller parts"] = np.sum([parts[name] for name in rest], axis=0)
    rows: list[list[str | Term]] = []
    for at, (name, part) in enumerate([*listed.items(), ("the median", median)]):
        sign = "+" if 0 < at < len(listed) else ""
        label = Term(name, meanings[name]) if name in meanings else name
        rows.append([label, *(f"{one:{sign}z,.{decimals}f}" for one in (part[peak], part.mean()))])
    header = ["Part", f"At the peak, {x[peak].item():%a %H:%M}", "On average"]
    split = {name: np.array(part) for name, part in facts.get("behind_the_meter", {}).items()}
    return [
        "The parts add up to the forecast's median.",
        *([parts_figure(x, parts, zone, unit)] if others and len(x) > 1 else []),
        Table([header[0], *(with_unit(name, unit) for name in header[1:])], rows),
        *([split_figure(x, median, split, zone, unit)] if split and len(x) > 1 else []),
    ]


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
        warning = [search["warning"]] if search.get("warning") else []
        sections.append(Section("The interval network", [text, *warning, figures["front"]]))
    if "kept" in facts:
        sections.append(_inputs(facts))
    if rules := facts.get("rules"):
        rows = [[rule["text"], f"{rule['days']:,}", f"{rule['certainty']:.2f}"] for rule in rules]
        sections.append(Section("Rules", [_CERTAINTY, Table(["Rule", "Days", "Certainty"], rows)]))
    if terms := [figure for name, figure in figures.items() if name.startswith("memberships")]:
        text = "How far each value of an input counts as each term of the rules, after training."
        sections.append(Section("Memberships", [text, *terms]))
    return sections
