"""A real uvicorn, on a loopback port of its own."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import pandas as pd
import psutil
import pytest
from processes import has_ended, running, wait_for
from saved_sites import SPANCAST, holds, news, saved_model

TOKEN = {"Authorization": "Bearer open-sesame"}


@contextmanager
def serving(root):
    environment = os.environ | {"SPANCAST_TOKEN": "open-sesame"}
    arguments = [*SPANCAST, "serve", root, "--port", 0]
    with running(*arguments, stdout=subprocess.PIPE, env=environment) as server:
        address = server.stdout.readline().split()[-1]
        with httpx.Client(base_url=address, headers=TOKEN, timeout=300, trust_env=False) as client:
            yield server, client


@pytest.mark.slow
def test_a_kill_under_concurrent_posts_loses_no_acknowledged_reading(tmp_path):
    accepted = {name: [] for name in "ab"}
    models = {name: saved_model(tmp_path / name / "model.spancast") for name in accepted}

    def post(client, name, hours):
        with suppress(httpx.TransportError):
            for hour in hours:
                answer = client.post(f"/sites/{name}/readings", content=news(hour).to_csv())
                assert answer.status_code == 200
                accepted[name].append(hour)

    with ThreadPoolExecutor(6) as threads, serving(tmp_path) as (server, client):
        jobs = [(name, range(first, 300, 3)) for name in accepted for first in range(3)]
        posting = [threads.submit(post, client, *job) for job in jobs]
        wait_for(lambda: min(map(len, accepted.values())) >= 8)
        workers = psutil.Process(server.pid).children()
        server.kill()
        for future in posting:
            future.result()
    wait_for(lambda: all(map(has_ended, workers)))

    with serving(tmp_path) as (_, client):
        for name, hours in accepted.items():
            assert len(hours) < 300 and holds(models[name], pd.concat(map(news, hours)))
            issued = client.get(f"/sites/{name}/forecast").json()["issued"]
            assert pd.Timestamp(issued) > news(max(hours)).index[0]
        assert client.post(
            "/sites/a/readings", content=news(max(accepted["a"]) + 1).to_csv()
        ).is_success


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(tmp_path):
    saved_model(tmp_path / "fleet" / "a" / "model.spancast", weather=True)
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.name" = "a"\n')
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    with serving(tmp_path / "fleet") as (_, client):
        options = ["--checks", checks, "--max-examples", "20", "--generation-deterministic"]
        options += ["--header", f"Authorization: {TOKEN['Authorization']}", "--request-timeout=300"]
        options += ["--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"]
        program = [sys.executable, "-m", "schemathesis.cli", "run"]
        schema = str(client.base_url.join("/openapi.json"))
        subprocess.run([*program, schema, *options], cwd=tmp_path, check=True)
        assert 'route="/sites/{name}/readings",status="422"' in client.get("/metrics").text
