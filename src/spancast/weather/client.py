"""The HTTP client for Open-Meteo, with a shared cache, rate limits, time-outs and retries."""

import json
import logging
import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self
from urllib.parse import quote_plus, urlencode

import platformdirs
import tenacity
from filelock import FileLock, Timeout

from spancast.arrays import DAY, HOUR, MINUTE
from spancast.weather import answers
from spancast.weather.answers import (
    Answer,
    Denied,
    ModelFailed,
    Quota,
    Refused,
    Unavailable,
    end_of,
    weight_of,
)

if TYPE_CHECKING:
    import httpx

KEY, ADDRESS, CACHE = (f"SPANCAST_OPEN_METEO_{name}" for name in ("KEY", "URL", "CACHE"))
TIMEOUT, TRIES = 20.0, 3
"""The seconds that one request may take, and how often it is tried."""
LOCK_PATIENCE = 180.0
"""Seconds to wait for another program's request, which all its tries together stay within."""
_BROKEN_OFF = b"Unexpected error while streaming data"
"""What the service writes when it fails after it has sent status 200."""
_FRESH = 30 * MINUTE
"""Seconds for which an answer about the future serves other sites."""
_PAUSE = 5 * MINUTE
"""Seconds for which a host is left alone after a failure, so that a fleet waits only once."""
_MOST_BYTES = 5_000_000
_WINDOWS = {MINUTE: "minute", HOUR: "hour", DAY: "day"}
_EXCEEDED = {"Minutely": MINUTE, "Hourly": HOUR, "Daily": DAY}


class _Passing(Exception):
    """A transient failure, which is worth a retry after at least `wait` seconds."""

    def __init__(self, reason: str, wait: float = 0, status: int | None = None) -> None:
        super().__init__(reason)
        self.wait, self.status = wait, status


def _without_key(record: logging.LogRecord) -> bool:
    """A logging filter that hides the API key, since httpx logs every address that it asks."""
    if "apikey=" in (message := record.getMessage()):
        record.msg, record.args = re.sub(r"apikey=[^&\s]*", "apikey=hidden", message), ()
    return True


logging.getLogger("httpx").addFilter(_without_key)


@cache
def _own_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="spancast-")


def _shared_folder() -> Path:
    """The cache folder, or a temporary one of this process if that cannot be written."""
    folder = Path(os.environ.get(CACHE) or platformdirs.user_cache_path("spancast") / "open-meteo")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return Path(_own_folder().name)
    return folder if os.access(folder, os.W_OK) else Path(_own_folder().name)


@dataclass
class Service:
    """A connection to the public service or to a self-hosted server."""

    address: str = field(repr=False)
    """Of a self-hosted server; empty for the public one."""
    key: str = field(repr=False)
    folder: Path
    """The cache, which the programs of one user share."""
    held_up: ClassVar[dict[Path, int]] = {}
    """For each cache whose lock timed out, until when this process does not wait for it again."""

    @classmethod
    @contextmanager
    def from_environment(cls) -> Iterator[Self]:
        """The service that the environment variables name. It is closed when the block ends."""
        address, key = (os.environ.get(name, "").strip() for name in (ADDRESS, KEY))
        if address and not re.match(r"https?://[^/]", address):
            raise Unavailable(f"{ADDRESS} must begin with http:// or https://")
        service = cls(address.rstrip("/").removesuffix("/v1/forecast"), key, _shared_folder())
        try:
            yield service
        finally:
            if "_http" in vars(service):
                service._http.close()

    @staticmethod
    def sleep(seconds: float) -> None:
        time.sleep(seconds)

    @property
    def is_public(self) -> bool:
        return not self.address

    @property
    def is_free(self) -> bool:
        return self.is_public and not self.key

    def url(self, host: str) -> str:
        """The address for one of Open-Meteo's hosts, such as "api" or "previous-runs-api"."""
        public = f"https://{'customer-' * bool(self.key)}{host}.open-meteo.com"
        return f"{self.address or public}/v1/forecast"

    def ask(
        self, host: str, query: dict[str, str], days: int, final_from: int | None = None
    ) -> Answer:
        """The answer to a query, from the cache if it is there and still good.

        `days` is the span asked for, which sets the request's weight. An answer that arrived after
        `final_from` can no longer change, so it is good for ever. Raises `Unavailable` if there is
        none.
        """
        try:
            return self._shared_answer(host, query, days, final_from)
        except Timeout as fault:
            reason = f"another program holds {Path(fault.lock_file).name} in spancast's cache"
            self.held_up[self.folder] = answers.now() + _PAUSE
            raise Unavailable(reason) from None

    def _shared_answer(
        self, host: str, query: dict[str, str], days: int, final_from: int | None
    ) -> Answer:
        """The answer from the shared folder if it is there and still good, or else a new one."""
        name = answers.digest(f"{self.url(host)}?{urlencode(query)}")
        path = self.folder / f"{name}.json.gz"
        # Whoever asks the same at the same time waits here, and then finds the answer.
        with FileLock(self.folder / f"{name[:2]}.lock", self._patience):
            if kept := answers.recall(path):
                is_final = final_from is not None and kept.arrived >= final_from
                if is_final or 0 <= answers.now() - kept.arrived < _FRESH:
                    return kept
            with self._turn():
                body, answer = self._fetch(host, query, days)
            answers.keep(path, body, answer.arrived)
        answers.forget_old(self.folder, answers.now())
        return answer

    def _turn(self) -> AbstractContextManager[object]:
        """The lock under which a request is sent: the free service takes one at a time."""
        return (
            FileLock(self.folder / "turn.lock", self._patience) if self.is_free else nullcontext()
        )

    @property
    def _patience(self) -> float:
        """The seconds to wait for a lock. It is 0 for a while after one wait has timed out.

        That way a fleet's other sites do not each wait for the stuck program.
        """
        return 0 if answers.now() < self.held_up.get(self.folder, 0) else LOCK_PATIENCE

    @property
    def _quota(self) -> Quota:
        account = f"{self.address} {bool(self.key)}"
        return Quota(self.folder / f"quota-{answers.digest(account)}.json")

    def _fetch(self, host: str, query: dict[str, str], days: int) -> tuple[bytes, Answer]:
        """Send a request, with retries. If all fail, the host is paused for every process."""
        if reason := self._quota.paused(host, answers.now()):
            raise Unavailable(reason)
        # A 500 may be one weather model's fault, so only requests for the same models are paused.
        with_models = f"{host} {query['models']}"
        if reason := self._quota.paused(with_models, answers.now()):
            raise ModelFailed(reason)
        variables = len(query["hourly"].split(",")) * len(query["models"].split(","))
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Passing),
            stop=tenacity.stop_after_attempt(TRIES),
            wait=_wait,
            sleep=self.sleep,
            reraise=True,
        )
        try:
            return retrying(self._try, host, query, weight_of(variables, days))
        except _Passing as fault:
            paused, error = (
                (with_models, ModelFailed) if fault.status == 500 else (host, Unavailable)
            )
            self._quota.pause(paused, answers.now() + _PAUSE, str(fault))
            raise error(str(fault)) from None

    def _try(self, host: str, query: dict[str, str], weight: float) -> tuple[bytes, Answer]:
        """Send one request within the rate limits, and return its body and the parsed answer.

        `weight` is what it counts for against the free limits. A used-up minute is waited out, and
        a used-up hour or day is not. A failure that is worth a retry is raised as `_Passing`.
        """
        while self.is_free and (window := self._quota.spend(weight, answers.now())):
            if window > MINUTE:
                raise Unavailable(_used_up(window))
            self.sleep(end_of(MINUTE, answers.now()) - answers.now() + 1)
        status, body = self._get(host, query)
        if status == 200:
            if "run" in query and _BROKEN_OFF in body:
                raise Refused("it does not have this run")
            try:
                return body, Answer.parse(body, answers.now())
            except ValueError:
                raise _Passing("its answer was broken") from None
        reason = self._reason(body)
        if status == 429 and (window := _EXCEEDED.get(reason.split(" ")[0])):
            if window == MINUTE:
                raise _Passing(_used_up(window), MINUTE)
            self._quota.pause(host, end_of(window, answers.now()), _used_up(window))
            raise Unavailable(_used_up(window))
        text = f"it answered {status}" + (f', "{reason}"' if reason else "")
        if status == 403 and self.key:
            raise Denied(f"{text}. Past runs need a key of the Professional or Enterprise plan")
        raise _Passing(text, status=status) if status == 429 or status >= 500 else Refused(text)

    @cached_property
    def _http(self) -> "httpx.Client":
        import httpx

        return httpx.Client(timeout=TIMEOUT, headers={"User-Agent": "spancast"})

    def _get(self, host: str, query: dict[str, str]) -> tuple[int, bytes]:
        """The status and body of one request. httpx's messages are not used: they quote the key."""
        import httpx

        body, deadline = bytearray(), time.monotonic() + TIMEOUT
        late = _Passing(f"it did not answer within {TIMEOUT:g} s")
        try:
            params = query | ({"apikey": self.key} if self.key else {})
            with self._http.stream("GET", self.url(host), params=params) as response:
                for part in response.iter_bytes():
                    body += part
                    if len(body) > _MOST_BYTES:
                        raise Unavailable(f"its answer passed {_MOST_BYTES // 10**6} MB")
                    if time.monotonic() > deadline:
                        raise late
        except httpx.TimeoutException:
            raise late from None
        except httpx.InvalidURL:
            raise Unavailable(f"{ADDRESS} is not an address") from None
        except httpx.HTTPError as fault:
            raise _Passing(f"it could not be reached: {type(fault).__name__}") from None
        return response.status_code, bytes(body)

    def _reason(self, body: bytes) -> str:
        """The service's own words, fit for a one-line message."""
        try:
            reason = str(json.loads(body)["reason"])
        except (ValueError, LookupError, TypeError):
            return ""
        for secret in filter(None, (self.key, quote_plus(self.key))):
            reason = reason.replace(secret, "hidden")
        return "".join(letter if letter.isprintable() else " " for letter in reason[:200])


def _wait(state: tenacity.RetryCallState) -> float:
    """Seconds until the next try: exponential backoff, or longer if the service asked for that."""
    fault = state.outcome.exception() if state.outcome else None
    return max(getattr(fault, "wait", 0), tenacity.wait_exponential_jitter()(state))


def _used_up(window: int) -> str:
    return f"its limit of requests for this {_WINDOWS[window]} is used up"
