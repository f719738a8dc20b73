"""What is known of a folder's latest forecast, so that a summary need open no model."""

import json
from dataclasses import dataclass
from typing import Self

from spancast.notes import Note
from spancast.operation.health import Health


@dataclass(frozen=True)
class Status:
    issued: str
    moment: int
    """`issued`, in seconds."""
    due: int | None = None
    """The moment after which newer readings should have come. For a total, its earliest site's."""
    health: Health | None = None
    notes: tuple[Note, ...] = ()
    """The forecast's notes, which are written as records."""
    width: float | None = None
    """Of a total's band, as a share of the width of the summed bounds."""
    credit: str | None = None
    """For the weather, where its source asks for one."""

    def to_json(self) -> bytes:
        notes = [note.to_record() for note in self.notes]
        return json.dumps(vars(self) | {"notes": notes}, default=vars).encode()

    @classmethod
    def from_json(cls, content: bytes) -> Self | None:
        """None if another release wrote it, or a power cut emptied it."""
        try:
            given = json.loads(content)
            health = given["health"] and Health(**given["health"])
            return cls(
                **given | {"health": health, "notes": tuple(map(Note.from_record, given["notes"]))}
            )
        except (ValueError, TypeError, KeyError):
            return None
