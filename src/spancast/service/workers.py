"""The worker processes that take the posts, and the groups' totals that follow them.

With workers, one site's learning holds up no other request. A refresh of the totals reads every
site of a portfolio, so it waits for a lull, and serves many posts at once.
"""

import asyncio
import multiprocessing
import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from spancast.fleet import run
from spancast.fleet.handover import LIVE
from spancast.fleet.survey import read_plans
from spancast.fleet.workers import start_worker
from spancast.operation.folder import MODEL, Version, folder_name, version_of
from spancast.service.posts import Post
from spancast.service.reads import written_at
from spancast.storage.locks import BusyError

Result = TypeVar("Result")

# More than there are cores: a short update then shares a core with long ones, and does not queue.
MOST_WORKERS = min(max(8, 2 * (os.cpu_count() or 1)), 60)
_LULL_SECONDS, _LONGEST_WAIT_SECONDS = 1, 30
"""A refresh starts after a second without posts, or at the latest after half a minute."""


def _start_worker(parent: int) -> None:
    """Prepare a worker. It ends with the server, whose process id is `parent`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches all; the server ends its workers
    start_worker(parent)


def _new_executor() -> ProcessPoolExecutor:
    """An executor whose workers start as they are needed."""
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(MOST_WORKERS, context, _start_worker, (os.getpid(),))


class Pool:
    """Worker processes, which are started again if one dies."""

    def __init__(self) -> None:
        self._executor = _new_executor()
        self._turns: dict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    def warm_up(self) -> None:
        """Start the first worker, so that the first post does not wait for it."""
        self._executor.submit(int)

    async def in_turn(self, take: Callable[[Path, Post], Result], path: Path, post: Post) -> Result:
        """Run `take(path, post)` in a worker, after the earlier posts for the same path.

        That way one site never fills more than one worker.
        """
        async with self._turns[path]:
            return await self.run(take, path, post)

    async def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Run a function in a worker, and give its result or raise its exception."""
        executor, loop = self._executor, asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(executor, work, *arguments)
        except BrokenProcessPool:
            if executor is self._executor:
                self._executor = _new_executor()
            raise BusyError("A worker died. Post again: a repeat is harmless.") from None

    def close(self) -> None:
        self._executor.shutdown()


class Totals:
    """Keeps track of the sites that have had posts, and refreshes what rests on them."""

    def __init__(self, root: Path, pool: Pool) -> None:
        self._root, self._pool = root, pool
        self._changed: set[str] = set()
        self._posted_at = 0.0
        self._turn = asyncio.Lock()
        self._waiting: asyncio.Task[None] | None = None
        self._version: Version = None
        self._sites: set[str] = set()
        self._derived: set[str] = set()
        """The groups and their sites, to which a refresh may give a new table."""

    def catch_up(self) -> None:
        """At start-up, schedule a refresh for the sites that changed after their last total."""
        self._read_plans()
        for name in self._sites:
            folder = self._root / folder_name(name)
            if written_at(folder / MODEL) > written_at(folder / LIVE):
                self.note_post(name)

    def note_post(self, name: str) -> None:
        """Record that a site has changed, and make sure that a refresh will follow."""
        self._read_plans()
        self._changed.add(name)
        self._posted_at = time.monotonic()
        if self._waiting is None or self._waiting.done():
            self._waiting = asyncio.create_task(self._after_a_lull())

    async def before_reading(self, name: str | None = None) -> None:
        """Refresh the groups first, if a read could otherwise miss a post that was answered.

        `name` is the site or group to be read, or None for the whole fleet. A site in no group
        never waits.
        """
        is_pending = self._turn.locked() or self._changed & self._sites
        if name in self._derived or (name is None and self._derived and is_pending):
            await self.refresh()

    async def close(self) -> None:
        """Do any refresh that is pending, before the service stops."""
        await self.refresh()
        if self._waiting:
            self._waiting.cancel()

    async def _after_a_lull(self) -> None:
        """Refresh whenever the posts pause, until none is pending."""
        while self._changed:
            latest = time.monotonic() + _LONGEST_WAIT_SECONDS
            while (wait := min(self._posted_at + _LULL_SECONDS, latest) - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            await self.refresh()

    async def refresh(self) -> None:
        """Bring the groups and the summary up to date with every post so far."""
        async with self._turn:
            if changed := sorted(self._changed):
                self._changed.clear()
                # The total then stays as it was, and shows as behind until the next post.
                with suppress(BusyError, OSError):
                    await self._pool.run(run.refresh, self._root, changed)

    def _read_plans(self) -> None:
        """Read which sites are in which groups, if the folder has changed since the last look."""
        # A new or replaced plan changes the folder's own time, so a post costs one look at that.
        if (version := version_of(self._root)) == self._version:
            return
        portfolios = read_plans(self._root)
        roles = {name: role for one in portfolios for name, role in one.roles.items()}
        self._version, self._sites = version, set(roles)
        self._derived = {name for one in portfolios for name in one.names}
