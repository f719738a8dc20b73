"""A portfolio's contributions at one moment: that of its most recent site."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spancast.errors import InputError
from spancast.fleet.handover import LIVE, Handover, version_of
from spancast.fleet.plan import Portfolio, Role
from spancast.notes import collected
from spancast.operation.folder import SiteFolder, is_name
from spancast.operation.update import current
from spancast.portfolio.contribution import Contribution
from spancast.portfolio.fallback import fallback, without_past
from spancast.portfolio.structure import differences, require_alike


@dataclass(frozen=True)
class Gathered:
    sites: dict[str, Contribution]
    """All that the portfolio lists."""
    fresh: dict[str, Handover]
    """Those whose own latest forecast is for this moment."""
    failed: set[str]
    credit: str | None


def gather(out: Path, portfolio: Portfolio) -> Gathered:
    """A site that lags is forecast again for the moment. One with no model gets a fallback."""
    folders = {name: SiteFolder(out / name) for name in filter(is_name, portfolio.roles)}
    failed = {n for n in portfolio.roles if n not in folders or folders[n].failure.exists()}
    latest = {n: found for n in folders if (found := _latest(folders[n], portfolio.roles[n]))}
    if not (working := [name for name in latest if name not in failed]):
        raise InputError("There is no total, since every one of its sites has failed.")
    newest = max(working, key=lambda name: latest[name].own_issue)
    moment, template = latest[newest].own_issue, latest[newest].contribution
    if template.issues["issued"][0] != moment:  # it was made for a site that has since gone back
        template = (
            _again(folders[newest], portfolio.roles[newest], latest[newest], moment) or template
        )

    sites, fresh = {}, {}
    for name, found in latest.items():
        site = found.contribution
        if name in failed and differences(template, site):
            continue
        require_alike(newest, template, name, site)
        if not _is_for(site, template):
            again = _again(folders[name], portfolio.roles[name], found, moment)
            site = again if again and _is_for(again, template) else _wide(site, template)
        elif name not in failed and site.issues["issued"][0] == found.own_issue:
            fresh[name] = found
        sites[name] = site
    peers = list(sites.values())
    for name in portfolio.roles.keys() - sites.keys():
        sites[name] = without_past(portfolio.roles[name].options(), peers)
        failed.add(name)
    for name in failed:
        sites[name].issues["stale"] = True
    credit = next(filter(None, (found.credit for found in latest.values())), None)
    return Gathered({name: sites[name] for name in portfolio.roles}, fresh, failed, credit)


def _is_for(site: Contribution, template: Contribution) -> bool:
    """Sites that were issued "now" differ by the minutes that the run took."""
    own, wanted = site.issues[0], template.issues[0]
    is_near = abs(own["issued"] - wanted["issued"]) < site.period
    is_alike = site.issues.dtype == template.issues.dtype
    return bool(is_near and is_alike and own["first"] == wanted["first"])


def _wide(site: Contribution, template: Contribution) -> Contribution:
    return replace(site, issues=fallback(site, template.issues))


def _latest(folder: SiteFolder, role: Role) -> Handover | None:
    """If the model cannot be opened, the last handover still has the site's past."""
    found = Handover.read(folder.path / LIVE)
    with suppress(InputError, OSError), collected():
        version = version_of(folder, role)
        if found is None or found.version != version:
            model = current(folder.model)
            found = Handover.of(model, model.site.last_forecast(), role, version, found)
            found.write(folder.path / LIVE)
    return found


def _again(folder: SiteFolder, role: Role, found: Handover, moment: int) -> Contribution | None:
    with suppress(InputError, OSError), collected():
        model = current(folder.model)
        forecast = model.predict(model.site.history.clock.stamps(np.array([moment]))[0])
        again = replace(
            Handover.of(model, forecast, role, found.version, found), own_issue=found.own_issue
        )
        again.write(folder.path / LIVE)
        return again.contribution
    return None
