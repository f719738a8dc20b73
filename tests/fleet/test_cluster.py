import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

import pandas as pd
import psutil
import pytest
from processes import running, wait_for
from saved_sites import command, listed

import spancast as sc
from spancast.fleet.workers import runner

DASK = [sys.executable, "-m", "dask"]
LOCAL_ONLY = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def names_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("[!.]*")}


def is_in_mid_site(worker):
    held = [file.path for file in psutil.Process(worker.pid).open_files()]
    return any(path.endswith(".spancast.lock") for path in held)


@contextmanager
def cluster(folder, count):
    """A scheduler's address, and its worker processes."""
    contact = folder / "scheduler.json"
    with ExitStack() as stack:

        def start(*more):
            arguments = [*DASK, *more, *LOCAL_ONLY, "--scheduler-file", contact]
            return stack.enter_context(running(*arguments, stderr=subprocess.DEVNULL, cwd=folder))

        start("scheduler", "--port", 0)
        wait_for(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        workers = [start("worker", "--no-nanny", "--nthreads", 1) for _ in range(count)]
        yield json.loads(contact.read_text())["address"], workers


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_what_the_local_run_does(tmp_path):
    sites = listed(tmp_path, 16, '[groups]\nall = ["s0", "s1", "s2", "s3", "s4", "s5"]\n')
    local, out = tmp_path / "local", tmp_path / "cluster"
    assert command("fleet", sites, "--out", local, "--jobs", 1) == 0
    with ThreadPoolExecutor() as threads, cluster(tmp_path, 2) as (address, workers):
        run = threads.submit(command, "fleet", sites, "--out", out, "--cluster", address)
        wait_for(lambda: [worker for worker in workers if is_in_mid_site(worker)])[0].kill()
        assert not run.done() and run.result(600) == 0
    assert names_in(out) == names_in(local)
    for path in local.glob("*/forecast.csv"):
        tables = (pd.read_csv(one) for one in (path, out / path.relative_to(local)))
        pd.testing.assert_frame_equal(*tables, check_exact=True)


@pytest.mark.slow
def test_a_run_gives_up_when_its_last_worker_dies(tmp_path, monkeypatch):
    with cluster(tmp_path, 1) as (address, _), runner(None, address) as on_cluster:
        monkeypatch.setattr("spancast.fleet.workers._SECONDS_WITHOUT_WORKERS", 2)
        with pytest.raises(sc.InputError, match="last worker is gone"):
            list(on_cluster.run({"fatal": partial(os._exit, 1)}))
