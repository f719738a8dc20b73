"""Run batches of sites on the local cores or on a Dask cluster.

A site that kills its worker is found and reported, and the others go on.
"""

import gc
import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from spancast import progress
from spancast.arrays import batches_of
from spancast.errors import InputError, missing_extra

Job = Callable[[], Any]

DIED = InputError("The process that ran this died, perhaps for want of memory. Run it alone.")
_CONNECT_SECONDS, _SECONDS_WITHOUT_WORKERS, _WATCH_SECONDS = 15, 60, 0.2
"""How long to wait for Dask's scheduler and for a worker, and how often a worker checks on us."""
_MOST_IN_A_BATCH = 64
"""A batch holds its sites' locks, open files and models until it ends."""
_COMMITS_AT_ONCE = 8
"""Threads that wait for the disk. More than these saved no further time."""
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""About what twenty open models have. Python's own number is 700."""
_BATCHES_FOR_A_WORKER = 4
"""With several batches each, the workers finish at about the same time."""


@dataclass(frozen=True)
class Runner:
    """Some workers, and a way to run named jobs on them."""

    workers: int
    run: Callable[[Mapping[str, Job]], Iterator[tuple[str, Any]]]
    """Yields each job's name and result as it ends. The result is None if it may have died."""


@contextmanager
def runner(jobs: int | None, cluster: str | None = None, count: int = 2) -> Iterator[Runner]:
    """So many local processes, by default one for each core, or the Dask cluster at an address.

    A `count` of one site is not worth starting a process for.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs {jobs}: give a number of processes, from 1.")
    if cluster is not None:
        with _connect(cluster) as client:
            yield Runner(len(client.nthreads()), partial(_run_on_cluster, client=client))
    elif jobs == 1 or count < 2:
        yield Runner(1, lambda named: ((name, job()) for name, job in named.items()))
    else:
        jobs = jobs or import_module("joblib").cpu_count()
        yield Runner(jobs, partial(_run_locally, processes=jobs))


def in_batches(
    runner: Runner,
    run_batch: Callable[[list[Any]], Mapping[str, Any]],
    work: Mapping[str, Any],
) -> Iterator[tuple[str, Any]]:
    """Yield each name in `work` with its result, which is None if it killed its process.

    `run_batch` takes a list of the values in `work`, and gives their results by name. The sites of
    a batch that was running when a process died are run again, each by itself.
    """
    size = min(len(work) // runner.workers // _BATCHES_FOR_A_WORKER, _MOST_IN_A_BATCH)
    names = list(work)
    batches = {own[0]: own for own in batches_of(names, size)}

    def job(own: Sequence[str]) -> Job:
        return partial(run_batch, [work[name] for name in own])

    def results() -> Iterator[tuple[str, Any]]:
        suspects: list[str] = []
        for first, found in runner.run({first: job(own) for first, own in batches.items()}):
            suspects += batches[first] if found is None else ()
            yield from (found or {}).items()
        for name in suspects:
            yield from ((name, own and own[name]) for _, own in runner.run({name: job([name])}))

    for result, _ in zip(results(), progress.track(names, "Sites"), strict=True):
        yield result


def together(jobs: Mapping[str, Job]) -> dict[str, Any]:
    """Run jobs that mostly wait for the disk in threads, which share the caller's locks.

    A commit waits for three syncs. The disk serves the syncs of many sites in the time of one.
    """
    pool = ThreadPoolExecutor(_COMMITS_AT_ONCE)
    try:
        futures = {name: pool.submit(copy_context().run, job) for name, job in jobs.items()}
        return {name: future.result() for name, future in futures.items()}
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Collect garbage less often in this block, or function.

    A batch makes thousands of objects that are no garbage, and Python would spend a tenth of an
    update on searching them and the models.
    """
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def start_worker(parent: int) -> None:
    """Prepare a worker process, which ends when the program that started it does."""
    import_module("spancast.operation.update")
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)

    def watch() -> None:
        starter = multiprocessing.parent_process()
        if os.name == "nt" and starter:  # there an orphan keeps its parent's number
            starter.join()
        else:
            while os.getppid() == parent:
                time.sleep(_WATCH_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _named(name: str, job: Job) -> tuple[str, Any]:
    return name, job()


def _run_locally(jobs: Mapping[str, Job], processes: int) -> Iterator[tuple[str, Any]]:
    """Run jobs in a pool of processes, which is started again whenever one of them dies."""
    from joblib import Parallel, delayed, parallel_config
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    # joblib would run a pool of one in this process, which the job might kill.
    count, waiting = min(processes, max(len(jobs), 2)), dict(jobs)
    while waiting:
        with parallel_config("loky", initializer=start_worker, initargs=(os.getpid(),)):
            pool = Parallel(count, return_as="generator_unordered", batch_size=1)
        try:
            for name, result in pool([delayed(_named)(*pair) for pair in waiting.items()]):
                del waiting[name]
                yield name, result
        except TerminatedWorkerError:
            # The pool does not say which job it was: any that had been handed out.
            for name in list(waiting)[: 2 * count]:
                del waiting[name]
                yield name, None


def _connect(address: str) -> Any:
    """A client of the Dask scheduler at this address, once it has a worker."""
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("--cluster", "Dask", "fleet") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"--cluster {address}: no Dask scheduler answers. Give the address that "
            "`dask scheduler` printed, such as tcp://127.0.0.1:8786."
        ) from None
    try:
        client.wait_for_workers(1, timeout=_SECONDS_WITHOUT_WORKERS)
    except TimeoutError:
        client.close()
        raise InputError(
            f"--cluster {address}: the scheduler has no workers. Start one: dask worker {address}"
        ) from None
    return client


def _run_on_cluster(jobs: Mapping[str, Job], client: Any) -> Iterator[tuple[str, Any]]:
    """Dask itself would wait for ever for a worker, so this gives up after a minute without any."""
    from distributed import KilledWorker, wait

    futures = client.map(_named, list(jobs), list(jobs.values()), pure=False)
    # A result that nobody holds is not computed again when its worker dies.
    waiting, had_workers_at = dict(zip(futures, jobs, strict=True)), time.monotonic()
    del futures
    while waiting:
        try:
            with client.as_current():
                ended = wait(list(waiting), timeout=1, return_when="FIRST_COMPLETED").done
        except TimeoutError:
            ended = []
        for future in ended:
            name = waiting.pop(future)
            try:
                yield future.result(timeout=_SECONDS_WITHOUT_WORKERS)
            except (KilledWorker, TimeoutError):
                yield name, None
        if ended or (client.status == "running" and client.nthreads()):
            had_workers_at = time.monotonic()
        elif time.monotonic() - had_workers_at > _SECONDS_WITHOUT_WORKERS:
            raise InputError(
                f"--cluster: the last worker is gone, with {len(waiting):,} batches of sites left. "
                "Start a worker and run the command again. The sites that were done are kept."
            )
