"""One site's turn in a fleet: fit it if it is new or its settings changed, and else update it."""

from typing import Any

from spancast.fleet.handover import hand_over
from spancast.fleet.listing import ListedSite
from spancast.fleet.long_table import source_of
from spancast.fleet.outcome import Outcome
from spancast.fleet.plan import Role
from spancast.fleet.refit import Replaced, refit
from spancast.forecasting.forecast import Forecast
from spancast.forecasting.forecaster import Forecaster
from spancast.forecasting.saving import attachment_in
from spancast.operation.folder import SiteFolder
from spancast.operation.pages import write_site_page
from spancast.operation.update import lazily_loaded, status_of, update
from spancast.options import applicable
from spancast.storage.backups import keep_copy
from spancast.storage.model_file import read_model


def run_site(
    site: ListedSite,
    issued: str | None,
    folder: SiteFolder,
    pages: str = "full",
    role: Role | None = None,
) -> Outcome:
    action, model, forecast = _forecast(site, issued, folder)
    if role:
        hand_over(folder, model, forecast, role, is_refitted=action != "updated")
    write_site_page(folder, model, forecast, pages)
    return Outcome.of(site.name, action, status_of(model, forecast))


def _forecast(
    site: ListedSite, issued: str | None, folder: SiteFolder
) -> tuple[str, Forecaster, Forecast]:
    model = site.forecaster()
    listing, source = site.listing(model), source_of(site, model)
    saved = read_model(folder.model, lazily=True) if folder.model.exists() else None
    if saved and applicable(attachment_in(saved).get("listing", {}), model.options.kind) == listing:
        more: dict[str, Any] = {"blend": site.blend, "accept": model.options.accept or None}
        model = lazily_loaded(saved)
        news = source, site.weather, issued
        forecast = update(model, folder.model, *news, from_own_file=True, **more)
        return "updated", model, forecast
    action, saved = "refitted" if saved else "fitted", None  # Windows replaces no open file
    if action == "refitted":
        refit(model, source, site.weather, issued, Replaced.at(folder.model), listing)
        keep_copy(folder.model, "replaced")
    else:
        model.fit(source, site.weather, issued=issued)
    model.attachment["listing"] = listing
    return action, model, update(model, folder.model, issued=issued)
