"""From a request to the site that it names."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request

from spancast.fleet.survey import Survey, find_site
from spancast.operation.folder import SiteFolder


def states_of(request: Request) -> Survey:
    states: Survey = request.app.state.states
    return states


async def _site(request: Request, name: str) -> SiteFolder:
    if folder := find_site(states_of(request).root, name):
        request.state.site = folder
        if request.method == "GET":
            await request.app.state.totals.before_reading(folder.name)
        return folder
    raise HTTPException(404, "There is no such site. GET /sites lists them.")


Site = Annotated[SiteFolder, Depends(_site)]
