"""Tables and a small band, as text for a terminal."""

import sys

import pandas as pd

from spancast.charts.band import BAND
from spancast.report.page import Table
from spancast.wording import number, time_text

CHANCES = {side: f"{side.capitalize()} the threshold" for side in ("above", "below")}
CHANCES |= {"ramp_up": "Ramp up", "ramp_down": "Ramp down"}
"""The columns of a forecast table that are chances, with their names for a reader."""
_NARROWEST_DRAWING, _WIDEST_DRAWING = 16, 48


def printable(text: str) -> str:
    """Remove control codes from a user's text, and letters that the terminal cannot show."""
    encoding = sys.stdout.encoding or "utf-8"
    text = "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)
    return text.encode(encoding, "replace").decode(encoding)


def table_text(table: Table) -> str:
    """A table as aligned columns of text."""
    rows = [list(map(str, row)) for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = ["<" if at < table.text_columns else ">" for at in range(len(widths))]
    pattern = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return "\n".join(pattern.format(*row).rstrip() for row in rows)


def _drawn_bands(frame: pd.DataFrame, width: int) -> list[str]:
    """A scale, and then each period's band as a bar of characters with its median marked."""
    lowest, highest = frame["lower"].min(), frame["upper"].max()
    places = (frame[list(BAND)] - lowest) / ((highest - lowest) or 1) * (width - 1)
    left, right = number(lowest), number(highest)
    return [left + " " * max(width - len(left) - len(right), 1) + right] + [
        " " * lower
        + "\N{LIGHT SHADE}" * (median - lower)
        + "\N{FULL BLOCK}"
        + "\N{LIGHT SHADE}" * (upper - median)
        for lower, median, upper in places.round().astype(int).to_numpy().tolist()
    ]


def forecast_text(frame: pd.DataFrame, width: int) -> tuple[str, list[str]]:
    """A forecast for a terminal of this width, and the names of the columns that did not fit."""
    size = frame[list(BAND)].abs().to_numpy().max()
    decimals = len(number(size / 10).partition(".")[2])
    columns = {
        "time": [time_text(time.to_pydatetime(), "%a %d %b %H:%M") for time in frame["time"]]
    }
    room = width - max(map(len, columns["time"])) - 2
    left_out: list[str] = []
    # What was asked for comes before the range, which every wind forecast has.
    for name in sorted(
        frame.columns.drop(["issued", "time"]), key=lambda name: name.startswith("range")
    ):
        if name == "source":
            if frame[name].nunique() == 1:
                continue
            cells = frame[name].tolist()
        else:
            digits = 2 if name in CHANCES else decimals
            cells = [f"{value:z,.{digits}f}" for value in frame[name]]
        needed = max(map(len, [name, *cells])) + 2
        if name in BAND or (not left_out and room - needed >= _NARROWEST_DRAWING):
            columns[name], room = cells, room - needed
        else:
            left_out.append(name)
    if "range_upper" in left_out and "range_lower" in columns:
        room += max(map(len, ["range_lower", *columns.pop("range_lower")])) + 2
        left_out.insert(left_out.index("range_upper"), "range_lower")
    lines = table_text(Table.of(columns)).split("\n")
    bars = _drawn_bands(frame, min(max(room - 1, _NARROWEST_DRAWING), _WIDEST_DRAWING))
    return "\n".join(f"{line}  {bar}" for line, bar in zip(lines, bars, strict=True)), left_out
