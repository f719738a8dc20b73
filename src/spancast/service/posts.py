"""What a worker process does with a post: it reads the body, updates the site, and answers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import ValidationError

from spancast.errors import InputError
from spancast.fleet.fleet import Fleet
from spancast.forecasting.forecaster import Forecaster
from spancast.history.vintages import BLEND_FEED
from spancast.notes import collected
from spancast.operation.update import opened, update
from spancast.readings.sources import limits
from spancast.readings.sources.files import files_of
from spancast.service.schemas import MAX_BODY_BYTES, Accepted, AcceptedForMany, Records, told_as


@dataclass(frozen=True)
class Body:
    """The bytes of a post: a file in any format that the reader takes, or rows as JSON."""

    content: bytes
    is_json: bool

    def source(self) -> bytes | pd.DataFrame:
        """The body for the reader. It is never a string, which the reader would take for a path."""
        if not self.is_json:
            if self.content.isascii() and self.content.splitlines() == [self.content]:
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
    """What one request brings: a body, what kind of data that is, and the query's parameters."""

    kind: Literal["readings", "weather", "plans", "blend"]
    """The argument of a forecaster's `update` that takes the body."""
    body: Body | None
    issued: str | None
    accept: list[str] | None = None
    vendor: str = ""
    withdraw: list[str] | None = None


def take(path: Path, post: Post) -> Accepted:
    """Give a post to the site whose model is at this path, and issue its forecast."""
    # With no gate to close, the sender had better hear that its data was not taken.
    refused = {"vendor-unusable", *(["weather-unusable"] if post.kind == "weather" else [])}
    with collected(refuse=refused) as notes, limits.lowered_to(MAX_BODY_BYTES):
        news: Any = post.body and _unpacked(post.body)
        with opened(path) as model:
            if post.kind == "blend":
                news = {_known_vendor(model, post.vendor): news}
            given = {post.kind: news, "accept": post.accept, "withdraw": post.withdraw}
            forecast = update(model, path, issued=post.issued, in_fleet=True, **given)
    history = model.site.history
    read_until = history.clock.text(history.end)
    return Accepted(
        issued=forecast.issued.isoformat(), read_until=read_until, **vars(told_as(notes))
    )


def take_for_many(root: Path, post: Post) -> AcceptedForMany:
    """Give a long table to a fleet's folder, in batches, as `spancast fleet` would."""
    with collected() as notes, limits.lowered_to(MAX_BODY_BYTES):
        given: dict[str, Any] = {post.kind: post.body and _unpacked(post.body)}
        outcomes = Fleet.in_folder(root).run(root, issued=post.issued, **given)
    sites = {
        one.name: Accepted(
            issued=one.issued,
            read_until=one.health.read_until if one.health else None,
            **vars(told_as(one.notes)),
        )
        for one in outcomes
        if not one.failed
    }
    failed = {one.name: told_as(one.notes).warnings[0] for one in outcomes if one.failed}
    return AcceptedForMany(sites=sites, failed=failed, **vars(told_as(notes)))


def _unpacked(body: Body) -> bytes | pd.DataFrame:
    """A body as the reader takes it, after a trial unpacking that refuses one too large."""
    if isinstance(source := body.source(), bytes):
        list(files_of(source))
    return source


def _known_vendor(model: Forecaster, vendor: str) -> str:
    """The vendor's name, if the site was fitted with that vendor's forecasts."""
    feeds = model.site.history.feeds
    known = [name.removeprefix(BLEND_FEED) for name in feeds if name.startswith(BLEND_FEED)]
    if vendor not in known:
        raise InputError(
            f"This site blends {', '.join(known) or 'no vendor'}, not {vendor!r:.60}. "
            "Fit it with --blend NAME=FILE first."
        )
    return vendor
