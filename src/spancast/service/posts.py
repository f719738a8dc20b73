"""What a worker process does with a post."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from spancast.errors import InputError, Interface
from spancast.forecasting.forecaster import Forecaster
from spancast.history.vintages import BLEND_FEED
from spancast.notes import collected, without_paths
from spancast.operation.update import opened, update
from spancast.readings.sources import limits
from spancast.service.schemas import Accepted, Records


@dataclass(frozen=True)
class Body:
    content: bytes
    is_json: bool

    def source(self) -> bytes | pd.DataFrame:
        """Never text, which the reader would take for a path."""
        if not self.is_json:
            if self.content.isascii() and len(self.content.splitlines()) == 1:
                raise InputError(
                    "The body is one line. Post a file with its line ends, as "
                    '"curl --data-binary" does and "curl -d" does not, or JSON with '
                    "Content-Type: application/json."
                )
            return self.content
        try:
            records = Records.validate_json(self.content)
        except ValidationError as fault:
            raise InputError(
                f"The body: {fault.errors()[0]['msg']}. Post a list of rows, such as "
                '[{"time": "2024-05-01T10:00", "value": 12.5}].'
            ) from None
        # Rows that share no names would make a table as large as their number squared.
        columns = len({name for record in records for name in record})
        limits.check_size("The body", len(records), columns, limits.MAX_SHEET_CELLS)
        return pd.DataFrame(records)


@dataclass(frozen=True)
class Post:
    issued: str | None
    readings: Body | None = None
    accept: list[str] | None = None
    weather: Body | None = None
    blend: tuple[str, Body] | None = None
    """A vendor's name, and its forecast."""


def take(path: Path, post: Post) -> Accepted:
    # With no gate to close, the sender had better hear that its data was not taken.
    refused = {"vendor-unusable", *(["weather-unusable"] if post.weather else [])}
    with collected(refuse=refused) as notes:
        readings, weather = (body and body.source() for body in (post.readings, post.weather))
        with opened(path) as model:
            blend = post.blend and _vendors_forecast(model, *post.blend)
            news = readings, weather, post.issued
            forecast = update(model, path, *news, blend=blend, accept=post.accept, in_fleet=True)
    history = model.site.history
    return Accepted(
        issued=forecast.issued.isoformat(),
        read_until=history.clock.text(history.end),
        warnings=[without_paths(note.spelled(Interface.HTTP)) for note in notes],
    )


def _vendors_forecast(model: Forecaster, vendor: str, body: Body) -> dict[str, Any]:
    feeds = model.site.history.feeds
    known = [name.removeprefix(BLEND_FEED) for name in feeds if name.startswith(BLEND_FEED)]
    if vendor not in known:
        raise InputError(
            f"This site blends {', '.join(known) or 'no vendor'}, not {vendor!r:.60}. "
            "Fit it with --blend NAME=FILE first."
        )
    return {vendor: body.source()}
