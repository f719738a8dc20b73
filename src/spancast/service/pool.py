"""The worker processes that run updates, so that one site's learning holds up no other request."""

import asyncio
import multiprocessing
import os
import signal
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, TypeVar

from spancast.fleet.workers import start_worker
from spancast.service.posts import Post
from spancast.storage.locks import BusyError

Result = TypeVar("Result")

# More than there are cores: a short update then shares a core with long ones, and does not queue.
MOST_WORKERS = min(max(8, 2 * (os.cpu_count() or 1)), 60)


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
