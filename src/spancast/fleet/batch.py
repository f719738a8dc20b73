"""Take many sites through a fit or an update together, so that a fault stops only its own site.

`Fleet` keeps its sites in memory. A run in a folder opens a batch of them, does the same, and
commits it.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from spancast.errors import InputError
from spancast.fleet.handover import Handover, unfitted_contribution
from spancast.fleet.listing import SOURCE_KEYS, ListedSite
from spancast.fleet.long_table import SiteData, unshared, without_column
from spancast.fleet.refit import Replaced, refit
from spancast.forecasting.forecast import Forecast
from spancast.forecasting.forecaster import Forecaster
from spancast.intake.delivery import Delivery
from spancast.notes import Note, collected, distinct
from spancast.operation.fleet_state import FleetState
from spancast.options import applicable
from spancast.readings.reader import as_readings
from spancast.readings.table.raw import Table, stack
from spancast.readings.time.roles import find_roles

_MOST_WAITING_ROWS = 20_000
"""Two weeks of one-minute readings, which are enough for any first fit."""


@dataclass
class LiveSite:
    """One site of a fleet: its model, and what became of its last fit or update."""

    listed: ListedSite
    model: Forecaster | None = None
    replaced: Replaced | None = None
    """The record of a saved model whose settings have changed, until the site is fitted again."""
    waiting: Table | None = None
    """The rows of a new site that could not be fitted yet. The next ones are added to them."""
    action: str = "updated"
    """fitted, refitted or updated."""
    fault: Exception | None = None
    notes: list[Note] = field(default_factory=list)
    forecast: Forecast | None = None
    handover: Handover | None = None
    """What the site last gave to its groups."""

    def for_an_issue(self) -> "LiveSite":
        """A copy with the same model, so that one forecast's fault does not stay with the site."""
        return LiveSite(**vars(self))

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """A block whose notes and whose exception, if any, are kept as this site's."""
        with collected() as notes:
            try:
                yield
            except Exception as fault:
                self.fault = fault
        self.notes = distinct(self.notes, notes) if notes else self.notes


def has_changed(site: ListedSite, fitted_with: dict[str, Any]) -> bool:
    """Whether a site's settings differ from those in its model, so that it must be fitted again.

    Data that Python gave as a frame has no name, and so is no change from any file.
    """
    listing = site.listing()
    before = applicable(fitted_with, listing.get("kind"))
    is_named = before.get("file") and listing["file"]
    return any(
        listing.get(key) != before.get(key)
        for key in listing | before
        if is_named or key not in SOURCE_KEYS
    )


def take(work: Sequence[tuple[LiveSite, SiteData]], issued: Any, **more: Any) -> None:
    """Fit the sites that have no model, and update the others. `more` goes to each update."""
    for site, delivery in work:
        site.fault, site.notes, site.forecast = delivery.fault, [], None
        if not site.fault:
            with site.guarded():
                if site.model is None:
                    _fit(site, delivery, issued)
                else:
                    _update(site, site.model, delivery, issued, more)


def issue(sites: Sequence[LiveSite], issued: Any) -> None:
    """Give each site that has not failed its forecast."""
    for site in sites:
        site.forecast = None
        if site.model and not site.fault:
            with site.guarded():
                site.forecast = site.model.predict(issued)
            if site.forecast:
                site.forecast.notes = distinct(site.forecast.notes, site.notes)


def _update(
    site: LiveSite, model: Forecaster, delivery: SiteData, issued: Any, more: dict[str, Any]
) -> None:
    site.action, listed, readings = "updated", site.listed, unshared(delivery.readings)
    if readings is not None and not listed.is_in_table and not delivery.is_own_file:
        readings = [_without_id(table, listed.name) for table in readings]
    if delivery.is_own_file or "filed" not in model.attachment:
        state = FleetState.of(model.attachment, model.site.history)
        if delivery.is_own_file and readings is not None:
            readings = state.take_filed(model.site.read(readings), model.site.history)
        state.attach_to(model)
    if delivery.is_own_file:
        more = {"blend": listed.blend, "accept": listed.settings.get("accept")} | more
    model.update(readings, unshared(delivery.weather), issued=issued, **more)


def _without_id(table: Table, name: str) -> Table:
    """A site with files of its own gets its rows of a long table without the column of names."""
    columns = [at for at in range(len(table.names)) if table.text(at, 0) == name]
    return without_column(table, columns[0]) if columns else table


def _fit(site: LiveSite, delivery: SiteData, issued: Any) -> None:
    """A first fit. If it fails, the rows wait for more, and stand in for the site in its groups."""
    listed, model, source = site.listed, site.listed.forecaster(), delivery.readings
    if listed.is_in_table and not site.replaced:
        rows = _with_waiting(site.waiting, source and source[0], model)
        site.waiting = rows and rows.take(np.arange(len(rows))[-_MOST_WAITING_ROWS:])
        source = rows and [rows]
    weather = unshared(delivery.weather)
    if source is None and not (site.replaced or model.options.capacity):
        if listed.is_in_table:
            raise InputError(f"No row has {model.read_options.where[0]}. Check the name.")
        raise InputError(f'{listed.place} names no readings. Add file = "{listed.name}.csv".')
    try:
        if site.replaced:
            refit(model, unshared(source), weather, issued, site.replaced, listed.listing())
        else:
            model.fit(unshared(source), weather, issued=issued)
    except InputError:
        if source is not None and not site.replaced:
            with suppress(InputError, OSError), collected():
                readings = as_readings(
                    unshared(source), model.read_options, kind=model.options.kind
                )
                site.handover = Handover(
                    unfitted_contribution(model.options, Delivery.of(readings))
                )
        raise
    model.attachment["listing"] = listed.listing()
    site.action = "refitted" if site.replaced else "fitted"
    site.model, site.replaced, site.waiting, site.handover = model, None, None, None


def _with_waiting(waiting: Table | None, new: Table | None, model: Forecaster) -> Table | None:
    """The earlier rows and the new ones. A new row takes the place of an old one of its time."""
    if not waiting or not new or waiting.names != new.names:
        return new or waiting
    both = stack([waiting, new])
    times = [both.columns[at] for at in find_roles(both, model.read_options.time_column).columns]
    stamps = list(zip(*(column.tolist() for column in times), strict=True))
    newer = set(stamps[len(waiting) :])
    kept = [at >= len(waiting) or stamp not in newer for at, stamp in enumerate(stamps)]
    joined = both.take(np.array(kept))
    return replace(joined, log=new.log, places=np.arange(len(joined)), unfinished={})
