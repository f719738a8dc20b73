"""How a refusal or a fault is answered: as JSON to a program, and as a page to a browser."""

from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from spancast.errors import InputError, Interface, spelled
from spancast.notes import without_paths
from spancast.operation.folder import FLEET_PAGE
from spancast.readings.sources.limits import TooLarge
from spancast.report.page import Link, Page
from spancast.storage.damage import ModelFileError
from spancast.storage.locks import BusyError

FAULTS = (InputError, OSError, HTTPException, RequestValidationError, Exception)
"""What `as_response` answers. Any other exception is a bug: it gives 500, and is logged."""
MEANINGS = {
    401: "The token is missing or wrong.",
    403: "The host or the origin is refused.",
    404: "There is no such site, or it has no such file.",
    409: "The site has failed, or its model cannot be opened.",
    413: "The body is too large, as it was sent or after unpacking.",
    415: "The body is a form.",
    422: "The data was refused, and nothing was changed.",
    503: "The site is busy, or the disk refused. Try again.",
}
_STATUSES = {ModelFileError: 409, TooLarge: 413, BusyError: 503}


def as_response(request: Request, fault: Exception) -> Response:
    """The answer for a fault, in the form that the caller accepts."""
    (status, detail), headers = status_and_detail(fault), getattr(fault, "headers", None)
    if "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"detail": detail}, status, headers)
    # Relative links, so that they hold behind a proxy that serves this under a prefix.
    top = "../" * (request.scope["raw_path"].partition(b"?")[0].count(b"/") - 1)
    links = [Link("All sites", f"{top}sites/{FLEET_PAGE}"), Link("The API", f"{top}docs")]
    title = "Sign in" if status == 401 else HTTPStatus(status).phrase.capitalize()
    page = Page(title, [detail], [], subtitle=f"Status {status}", links=links)
    return HTMLResponse(page.html(), status, headers)


def status_and_detail(fault: Exception) -> tuple[int, str]:
    """The HTTP status for a fault, and its cause in words that show no folder of the server."""
    status, detail = 500, "The service failed on this request. Its log has the cause."
    if isinstance(fault, HTTPException):
        is_unknown = fault.detail == HTTPStatus.NOT_FOUND.phrase
        status = fault.status_code
        detail = "There is nothing at this address." if is_unknown else str(fault.detail)
    elif isinstance(fault, InputError):
        special = (code for kind, code in _STATUSES.items() if isinstance(fault, kind))
        status, detail = next(special, 422), fault.message
    elif isinstance(fault, RequestValidationError):
        status, detail = 422, " ".join(f"{one['loc'][-1]}: {one['msg']}." for one in fault.errors())
    elif isinstance(fault, OSError):
        status, detail = 503, f"The disk refused: {fault.strerror}. Try again."
    return status, without_paths(spelled(detail, Interface.HTTP))
