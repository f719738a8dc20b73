"""The record of what the reader repaired or set aside, and at which lines of which files."""

from dataclasses import dataclass, field

import numpy as np

from spancast.arrays import IntArray
from spancast.errors import InputError
from spancast.notes import Note, tell

FILE_SHIFT = 32
"""A place is a line's number, plus its file's number shifted left by this much."""


@dataclass(frozen=True)
class Finding:
    """One repair or doubt, and the places of the rows that it is about."""

    text: str
    places: IntArray
    lossy: bool
    """Whether something that may be a reading went unused."""


@dataclass
class Log:
    """The findings about one source, with the means to name a line of it in a message."""

    files: list[str]
    word: str = "line"
    """What the source calls a row."""
    notes: list[Finding] = field(default_factory=list)

    @property
    def name(self) -> str:
        """What messages call the source: its first file, and how many more there are."""
        more = len(self.files) - 1
        return self.files[0] + (f" and {more} more" if more else "")

    def at(self, place: int) -> str:
        """A place in words, such as "farm.csv, line 212"."""
        file, line = divmod(int(place), 1 << FILE_SHIFT)
        return f"{self.files[file]}, {self.word} {line}"

    def lines(self, places: IntArray, most: int = 3) -> str:
        """Several places in words, such as "lines 4, 9, 12 and 20 more"."""
        more = f" and {len(places) - most:,} more" if len(places) > most else ""
        if len(self.files) > 1:
            return "; ".join(self.at(place) for place in places[:most]) + more
        numbers = ", ".join(str(place) for place in places[:most])
        return f"{self.word}{'s' if len(places) > 1 else ''} {numbers}{more}"

    def fault(self, place: int, text: str) -> InputError:
        """The error for a fault in one row, led by its file and line. `place` encodes those two."""
        return InputError(f"{self.at(place)}: {text}")

    def note(self, text: str, places: IntArray | None = None, *, lossy: bool = False) -> None:
        """Record a repair or a doubt about the rows at `places`, or about the whole source if None.

        Nothing is recorded if `places` is empty. `lossy` says that a reading may have gone unused,
        so that the user is warned.
        """
        if places is None or len(places):
            self.notes.append(Finding(text, np.zeros(0, int) if places is None else places, lossy))

    def spoken(self, note: Finding) -> str:
        """A finding's text, followed by the lines that it is about."""
        return f"{note.text} ({self.lines(note.places)})" if len(note.places) else note.text

    def warn(self) -> None:
        """Tell the user of each finding that may have cost a reading."""
        for note in self.notes:
            if note.lossy:
                tell(Note("rows-unused", f"{self.name}: {self.spoken(note)}."))
