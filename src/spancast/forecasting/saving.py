"""A site in a model file: a durable record, and learned state that can be derived from it."""

import zlib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from spancast.arrays import Columns
from spancast.errors import InputError
from spancast.forecasting.relearning import relearned_engine
from spancast.forecasting.site import CORE_VERSION, Site
from spancast.history.history import History
from spancast.intake.intake import Intake
from spancast.methods.recipe import Recipe, recipe_for
from spancast.notes import Note, collected, tell
from spancast.options import ForecastOptions, ReadOptions
from spancast.readings.series import Habits
from spancast.storage.atomic import keep_copy
from spancast.storage.codec import Decoder, Encoder
from spancast.storage.damage import ModelFileError, refusing_damage, too_new
from spancast.storage.hints import outline, saved_fields
from spancast.storage.locks import locked
from spancast.storage.model_file import (
    ModelFile,
    Revision,
    is_model,
    read_model,
    revision_at,
    write_model,
)

RECORD = {
    "options": "engine.options",
    "read_options": "intake.read_options",
    "habits": "intake.habits",
    "column": "intake.column",
    "unit": "intake.unit",
    "known_ahead": "intake.known_ahead",
    "weather_units": "intake.weather_units",
    "accumulated": "intake.accumulated",
    "usual_spreads": "intake.usual_spreads",
    "clock": "engine.history.clock",
    "start": "engine.history.start",
    "step": "engine.history.step",
    "period": "engine.history.period",
    "envelope": "engine.history.envelope",
    "readings": "engine.history.values",
    "reading_step": "engine.history.reading_step",
    "accepted": "engine.history.accepted",
    "finer_readings": "intake.finer",
    "other_units": "intake.other_units",
    "feeds": "engine.history.feeds",
    "plans": "engine.history.plans",
    "pending": "engine.track.pending",
    "settled": "engine.track.settled",
    "read_until": "engine.now",
    "last_issue": "last_issue",
    "weather_source": "weather_source",
}
"""The record's schema: each entry's name in the file, and where it stands in a `Site`.

A name that a file lacks takes its field's default, as does an option or a habit. To rename or
remove one, raise the format's version and add a migration. Every other field is learned state.
"""
_ONCE_IN_THE_RECORD = ("listing", "superseded")
"""Entries of the attachment that earlier releases kept in the record."""
_PLACES = {name: place.split(".") for name, place in RECORD.items()}
_HOLDERS = {name for place in _PLACES.values() for name in place[:-1]}
_BY_NAME = {"options": ForecastOptions, "read_options": ReadOptions, "habits": Habits}
"""The entries whose fields are matched by name, so that any may be added with a default."""


@cache
def tag_of(recipe: type[Recipe]) -> str:
    """The label of a method's learned state: its version, the core's, and a digest of their fields.

    Learned state is used only under the tag with which it was saved.
    """
    schema = outline(Site, {Recipe: recipe}, tuple(_BY_NAME.values()))
    return f"method {recipe.version}, core {CORE_VERSION}, fields {zlib.crc32(schema.encode()):08x}"


def write_site(
    path: str | Path,
    site: Site,
    opened: ModelFile | None,
    attachment: dict[str, Any],
    revisions: dict[Path, Revision],
) -> None:
    """Save a site, unless that would lose what stands at the path.

    Args:
        opened: The file from which the site was loaded, whose unread arrays it still needs.
        attachment: Plain values and arrays to keep with it.
        revisions: What the site's owner last saw at each path. This one's is brought up to date.
    """
    recipe = recipe_for(site.engine.options)
    encoder = Encoder({Recipe: recipe}, opened.parts if opened else None)
    state = encoder.encode(site, Site)
    record = {name: _holder(state, place).pop(place[-1]) for name, place in _PLACES.items()}
    document = {"record": record, "learned": {"tag": tag_of(recipe), "state": state}}
    document["attachment"] = encoder.encode(attachment, Any)
    with locked(target := Path(path).resolve()):
        found = revision_at(target)
        if found is not None and target not in revisions:
            _protect_other(path, site.history)
        elif found not in (None, revisions.get(target)):
            raise InputError(
                f"{path}: another program has changed this since it was loaded or saved here, and "
                "saving would lose its readings. Load it again and repeat the update, or save it "
                "elsewhere."
            )
        revisions[target] = write_model(target, document, encoder.parts, opened)


def _protect_other(path: str | Path, history: History) -> None:
    """Refuse to replace a file that is no model, or a model with readings after this history's.

    A model that is damaged, or has earlier readings which the history lacks, is kept as a .bak.
    """
    if not is_model(target := Path(path)):
        raise InputError(f"{path} is not a spancast model, so it was not replaced. Save elsewhere.")
    try:
        with collected():
            other = recorded_in(read_model(path))[1]
    except ModelFileError:
        keep_copy(target, f"{target.name.removesuffix('.spancast')}.replaced")
        return
    if len(other.values) and other.end > history.end:
        raise InputError(
            f"{path} holds readings up to {other.clock.text(other.end)}, which saving would lose. "
            "Load it and update that, save elsewhere, or delete it first."
        )
    places = history.count_by(other.start + other.step * np.flatnonzero(~np.isnan(other.values)))
    if not np.isin(places, np.flatnonzero(~np.isnan(history.values))).all():
        keep_copy(target, f"{target.name.removesuffix('.spancast')}.replaced")


def options_in(file: ModelFile) -> ForecastOptions:
    """A saved model's options. A file with entries that this release does not know is refused."""
    with refusing_damage(file.name):
        record = file.document["record"]
        unknown = [name for name in record if name not in (*RECORD, *_ONCE_IN_THE_RECORD)]
        for entry, kind in _BY_NAME.items():
            unknown += record[entry]["fields"].keys() - saved_fields(kind) if record[entry] else ()
        if unknown:
            raise too_new(file.name, f'with "{unknown[0]}", which this one does not know')
        options: ForecastOptions = Decoder({}, {}).decode(record["options"], ForecastOptions)
        return options


def attachment_in(file: ModelFile) -> dict[str, Any]:
    """What the program that runs the model, such as a fleet, saved with it."""
    decode, record = Decoder({}, file.parts).decode, file.document["record"]
    with refusing_damage(file.name):
        if "attachment" in file.document:
            return dict(decode(file.document["attachment"], Any))
        return {name: decode(record[name], Any) for name in _ONCE_IN_THE_RECORD if name in record}


def is_current(file: ModelFile, options: ForecastOptions) -> bool:
    """Whether this release can use what the file has learned."""
    with refusing_damage(file.name):
        return bool(file.document.get("learned", {}).get("tag") == tag_of(recipe_for(options)))


def site_in(file: ModelFile, options: ForecastOptions, lazily: bool) -> Site:
    """The file's site. If another release saved its learned state, that is learned again.

    With `lazily`, each large array is read from the file only when it is used.
    """
    if not is_current(file, options):
        return _relearned(file, options)
    decoder = Decoder({Recipe: recipe_for(options)}, file.parts, file.name if lazily else None)
    with refusing_damage(file.name):
        state = _with_record(file.document["learned"]["state"], file.document["record"])
        site: Site = decoder.decode(state, Site)
        return site


def recorded_in(file: ModelFile) -> tuple[Intake, History, dict[str, Any]]:
    """Decode only a model file's data and settings, which any release can read.

    Returns its intake, its history without the flags, and the site's other fields by name.
    """
    decode, hints = Decoder({}, file.parts).decode, saved_fields(Site)
    with refusing_damage(file.name):
        site = _with_record({"fields": {}}, file.document["record"])["fields"]
        history = decode(site.pop("engine")["fields"]["history"], History)
        rest = {name: decode(entry, hints[name].source) for name, entry in site.items()}
        return rest.pop("intake"), history, rest


def _relearned(file: ModelFile, options: ForecastOptions) -> Site:
    """The file's site, trained afresh on its record."""
    intake, history, rest = recorded_in(file)
    decode, record = Decoder({}, file.parts).decode, file.document["record"]
    with refusing_damage(file.name):
        now = decode(record["read_until"], int)
        pending, settled = (decode(record[name], Columns) for name in ("pending", "settled"))
    engine = relearned_engine(options, history, now, pending, settled)
    sentence = (
        f"{file.name}: another release saved this model, so it has learned again from the "
        "readings in it. Its settings and past forecasts are kept. Once it is saved, this is "
        "not repeated."
    )
    if not file.is_damaged:  # which has had its own note
        tell(Note("model-relearned", sentence))
    return Site(intake, engine, **rest)


def _holder(state: dict[str, Any], place: list[str]) -> dict[str, Any]:
    """Within an encoded site, the dict of fields in which the attribute path `place` ends.

    Objects that are missing on the way are created.
    """
    fields: dict[str, Any] = state["fields"]
    for name in place[:-1]:
        fields = fields.setdefault(name, {"fields": {}})["fields"]
    return fields


def _with_record(state: dict[str, Any], record: dict[str, Any]) -> dict[str, Any]:
    """Put the data and settings, `record`, back into the encoded learned `state` of a site.

    Neither argument is changed.
    """
    state = _opened(state)
    for name in record.keys() & _PLACES:
        _holder(state, _PLACES[name])[_PLACES[name][-1]] = record[name]
    return state


def _opened(node: dict[str, Any]) -> dict[str, Any]:
    """A copy of an encoded instance, deep enough that the record can be put into it."""
    fields = dict(node["fields"])
    for name in fields.keys() & _HOLDERS:
        fields[name] = _opened(fields[name])
    return node | {"fields": fields}
