import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
from processes import running, wait_for
from saved_sites import command, listed, without_audit

DASK = [sys.executable, "-m", "dask"]
LOCAL_ONLY = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def files_in(folder):
    """But for the fleet's page, which says when it was made. `summary.csv` has the rest of it."""
    found = (path for path in folder.rglob("[!.]*") if path.is_file() and path.name != "fleet.html")
    return {path.relative_to(folder): without_audit(path) for path in found}


def is_in_mid_site(worker):
    held = [file.path for file in psutil.Process(worker.pid).open_files()]
    return any(path.endswith(".spancast.lock") for path in held)


def test_a_cluster_that_loses_a_worker_writes_what_the_local_run_does(tmp_path):
    sites = listed(tmp_path, 6, '[groups]\nall = ["s0", "s1", "s2", "s3", "s4", "s5"]\n')
    assert command("fleet", sites, "--out", tmp_path / "local", "--jobs", 1) == 0
    contact, out = tmp_path / "scheduler.json", tmp_path / "cluster"
    with ThreadPoolExecutor() as threads, ExitStack() as stack:

        def start(*more):
            arguments = [*DASK, *more, *LOCAL_ONLY, "--scheduler-file", contact]
            return stack.enter_context(running(*arguments, stderr=subprocess.DEVNULL, cwd=tmp_path))

        start("scheduler", "--port", 0)
        wait_for(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        workers = [start("worker", "--no-nanny", "--nthreads", 1) for _ in range(2)]
        run = threads.submit(command, "fleet", sites, "--out", out, "--cluster", address)
        wait_for(lambda: list(out.glob("*/forecast.csv")))
        wait_for(lambda: [worker for worker in workers if is_in_mid_site(worker)])[0].kill()
        assert not run.done() and run.result(600) == 0
    assert files_in(out) == files_in(tmp_path / "local")
