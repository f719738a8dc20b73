"""The bodies of requests and answers, as OpenAPI shows them."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from spancast.errors import Interface
from spancast.notes import Note, without_paths
from spancast.operation.health import Health
from spancast.operation.status import Overload

MAX_BODY_BYTES = 16 * 2**20
"""The limit on a posted body, both as it is sent and after unpacking."""
Records = TypeAdapter(list[dict[str, str | float | bool | None]])


class Problem(BaseModel):
    """Why a request was refused."""

    detail: str


class NoteRecord(BaseModel):
    """One thing that the user should know. Programs should go by its code."""

    code: str
    site: str | None
    span: tuple[str, str] | None
    sentence: str
    remedy: str


class Told(BaseModel):
    """The notes of an answer, both as text and as records."""

    warnings: list[str] = Field(description="What you should know, as sentences.")
    notes: list[NoteRecord] = Field(description="The same, each with its code, span and remedy.")


def told_as(notes: Sequence[Note]) -> Told:
    """Notes as the service shows them: with its spelling of options, and without any folders."""
    records = [note.to_record(Interface.HTTP) for note in notes]
    for record in records:
        record |= {part: without_paths(record[part]) for part in ("sentence", "remedy")}
    texts = [without_paths(note.spelled(Interface.HTTP)) for note in notes]
    return Told(warnings=texts, notes=[NoteRecord(**record) for record in records])


class SiteState(BaseModel):
    """Whether a site or a group is sound, and whether it may be overloaded."""

    name: str
    status: Literal["ok", "failed"]
    cause: str | None = Field(description="Why the last run failed here, or the model is unusable.")
    concerns: list[str] = Field(description="What is worth a look, such as late readings.")
    notes: list[NoteRecord] = Field(description="The same, each with its code, span and remedy.")
    overloads: list[Overload] = Field(description="The days on which it may pass a threshold.")


class SiteHealth(SiteState):
    """A site's state, with its recent scores."""

    health: Health = Field(description="Coverage, skill, and the shares of bad readings.")


class ServiceHealth(BaseModel):
    """The whole fleet in brief."""

    status: Literal["ok"] = "ok"
    sites: int
    failed: list[str]
    attention: list[str] = Field(description="The other sites and totals that are worth a look.")


class SiteForecast(Told):
    """One issue of a site or a group."""

    site: str
    issued: str
    rows: list[dict[str, str | float | None]] = Field(
        description="One for each period: time, lower, median, upper, source, and what was asked."
    )
    weather_run: str | None = Field(description="When the weather that it used was issued.")
    weather_credit: str | None = Field(description="Show this wherever you publish the forecast.")


class AllForecasts(BaseModel):
    """The newest forecast of every site and group."""

    forecasts: list[SiteForecast]
    failed: dict[str, str] = Field(description="Why a site has no forecast, by its name.")


class Explained(BaseModel):
    """What `spancast explain` says."""

    site: str
    text: str
    facts: dict[str, Any]
    weather_credit: str | None


class Accepted(Told):
    """The data is on disk, and a forecast has been issued."""

    issued: str | None
    read_until: str | None = Field(description="The end of the site's last reading.")


class AcceptedForMany(Told):
    """What became of each site in a table. One that fails stops no other."""

    sites: dict[str, Accepted] = Field(description="The sites and groups that were issued.")
    failed: dict[str, str] = Field(description="Why a site did not take its rows, by its name.")


def table_body(example: list[dict[str, Any]]) -> dict[str, Any]:
    """The OpenAPI description of a body that may be CSV or JSON, with this example of its rows."""
    lines = [example[0], *(row.values() for row in example)]
    text = "".join(",".join(map(str, line)) + "\n" for line in lines)
    content = {
        "application/json": {"schema": Records.json_schema(), "example": example},
        "text/csv": {"schema": {"type": "string"}, "example": text},
    }
    return {"requestBody": {"required": True, "content": content}}
