import gzip
import io
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families
from saved_sites import FITTED, command, feed, holds, listed, news, outdated, saved_model, written

import spancast as sc
from spancast.operation.folder import SiteFolder
from spancast.service.app import create_app
from spancast.service.schemas import MAX_BODY_BYTES
from spancast.storage.locks import locked

HERE = "http://127.0.0.1:8000"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("outer") / "fleet"


@pytest.fixture(scope="module")
def client(root):
    root.mkdir()
    with TestClient(create_app(root), HERE) as client:
        yield client


@pytest.fixture
def site(client, root, request):
    """A site of the test's own: its address, and its model."""
    name = f"Süd {len(list(root.iterdir()))}"
    weather = "weather" in request.node.name
    return f"/sites/{name}", saved_model(root / name / "model.spancast", weather=weather)


def metrics(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for one in families for s in one.samples}


def test_readings_are_taken_as_csv_and_as_json(client, site):
    url, model = site
    rows = [{"time": f"{at}", "value": value} for at, value in news(2, 4)["load"].items()]
    assert client.post(f"{url}/readings", content=news(0, 2).to_csv()).status_code == 200
    answer = client.post(f"{url}/readings", json=rows).json()
    assert answer["issued"] == "2024-01-31T04:00:00" and holds(model, news(0, 4))

    expected = sc.load(model).predict().to_frame()["upper"].tolist()
    assert [row["upper"] for row in client.get(f"{url}/forecast").json()["rows"]] == expected
    assert (
        pd.read_csv(io.StringIO(client.get(f"{url}/forecast.csv").text))["upper"].tolist()
        == expected
    )
    assert client.get(f"{url}/explanation").json()["facts"]["issued"] == "2024-01-31T04:00"
    assert client.get(f"{url}/health").json()["health"]["read_until"] == "2024-01-31T04:00"


def test_posted_weather_moves_the_forecast(client, site):
    url, _ = site
    before = client.get(f"{url}/forecast").json()["rows"]
    frost = feed()[["temperature"]][FITTED : FITTED + 48] - 8
    nowhere = frost.assign(location_id=None).to_csv()
    assert client.post(f"{url}/weather", content=nowhere).status_code == 422
    assert client.post(f"{url}/weather", content=frost.to_csv()).status_code == 200
    assert client.get(f"{url}/forecast").json()["rows"][-1]["median"] > before[-1]["median"]


def test_an_update_by_the_command_shows_at_once(client, site, tmp_path):
    url, model = site
    assert client.get(f"{url}/forecast").json()["issued"] == "2024-01-31T00:00:00"
    command("update", model, written(tmp_path / "new.csv", news(0)))
    assert client.get(f"{url}/forecast").json()["issued"] == "2024-01-31T01:00:00"


@pytest.mark.parametrize(
    "body",
    [
        {"content": b""},
        {"content": (news(0, 5) * 1000).to_csv()},
        {"json": {"time": "2024-01-31"}},
        {"json": []},
        {"json": [{"time": "never", "load": 1}]},
        {"content": "[" * 10_000, "headers": {"content-type": "application/json"}},
        {"content": news(0).to_csv(), "params": {"issued": "soon"}},
    ],
)
def test_bad_data_is_refused_and_changes_nothing(client, site, body):
    url, model = site
    before = model.read_bytes()
    answer = client.post(f"{url}/readings", **body)
    assert answer.status_code == 422 and answer.json()["detail"] and model.read_bytes() == before


def test_a_body_is_never_taken_for_a_path(client, site, tmp_path):
    path = str(written(tmp_path / "new.csv", news(0)))
    for body in ({"content": path}, {"json": path}, {"json": [path]}):
        assert client.post(f"{site[0]}/readings", **body).status_code == 422


def test_a_failed_site_has_no_forecast_until_it_is_updated(client, site):
    url, model = site
    SiteFolder(model.parent).fail("The file is gone.")
    answer, name = client.get(f"{url}/forecast"), model.parent.name
    assert answer.status_code == 409 and "The file is gone." in answer.text
    state = {"name": name, "status": "failed", "cause": "The file is gone.", "concerns": []}
    assert any(state.items() <= one.items() for one in client.get("/sites").json())
    assert "The file is gone." in client.get("/forecasts").json()["failed"][name]
    assert client.get("/health").json()["failed"] == [name]
    samples = metrics(client)
    assert samples["spancast_site_failed", name] == 1
    assert samples["spancast_requests_total", "/sites/{name}/forecast", "409"] == 1
    client.post(f"{url}/readings", content=news(0).to_csv())
    assert client.get(f"{url}/forecast").status_code == 200


def test_a_damaged_model_is_failed_everywhere_and_no_answer_shows_a_path(client, site, root):
    url, model = site
    whole, name = model.read_bytes(), model.parent.name
    assert client.get(f"{url}/forecast").is_success
    model.write_bytes(whole[:9000])
    assert name in client.get("/health").json()["failed"]
    assert metrics(client)["spancast_site_failed", name] == 1
    answers = [client.get(f"{url}/{part}") for part in ("health", "explanation", "forecast.html")]
    answers.append(client.post(f"{url}/readings", content=news(0).to_csv()))
    assert {answer.status_code for answer in answers} == {409}
    for answer in [*answers, client.get("/sites"), client.get("/")]:
        assert "model.spancast: this model file is damaged" in answer.text
        assert root.parent.name not in answer.text
    model.write_bytes(whole)
    assert name not in client.get("/health").json()["failed"]


def test_damage_that_left_the_files_time_alone_is_listed_once_a_request_meets_it(client, site):
    url, model = site
    assert client.get(f"{url}/forecast").is_success
    content, before = bytearray(model.read_bytes()), model.stat()
    content[content.index(feed()["load"].to_numpy()[:4].tobytes())] ^= 4
    model.write_bytes(content)
    os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert client.get(f"{url}/explanation").status_code == 409
    assert model.parent.name in client.get("/health").json()["failed"]
    SiteFolder(model.parent).retire("It is damaged.")


def test_a_failures_cause_is_told_without_the_servers_folders(client, site):
    SiteFolder(site[1].parent).fail("/srv/our data/a.csv, line 2: 30%/2h is not /srv/b.csv.")
    assert "a.csv, line 2: 30%/2h is not b.csv." in (text := client.get(f"{site[0]}/forecast").text)
    assert "srv" not in text + client.get("/sites").text


def test_a_site_that_others_have_left_behind_needs_attention(client, site, root):
    url, model = site
    client.get(f"{url}/forecast")
    saved_model(root / "ahead" / "model.spancast")
    client.post("/sites/ahead/readings", content=news(0, 48).to_csv())
    assert "It is 48 h behind with its readings." in client.get(f"{url}/health").json()["concerns"]
    attention = client.get("/health").json()["attention"]
    assert model.parent.name in attention and "ahead" not in attention
    assert metrics(client)["spancast_site_needs_attention", model.parent.name] == 1
    SiteFolder(root / "ahead").retire("It has left the list.")
    assert client.get("/sites/ahead/forecast").status_code == 404


def test_a_warning_of_missing_weather_reaches_the_post_the_forecast_and_the_pages(client, site):
    url, _ = site
    posted = client.post(
        f"{url}/readings", content=news(0).to_csv(), params={"issued": "2024-03-01"}
    )
    (note,) = [note for note in posted.json()["warnings"] if "There is no" in note]
    assert note in client.get(f"{url}/forecast").json()["warnings"]
    assert all("There is no" in client.get(page).text for page in ("/", f"{url}/forecast.html"))
    SiteFolder(site[1].parent).retire("Its clock would make the others late.")


def test_a_vendors_forecast_is_posted_by_its_name(client, site):
    url, model = site
    vendor = feed()["load"].rename("median").to_frame()
    sc.LoadForecaster(horizon="6h", blend={"acme": vendor[:FITTED]}).fit(news(-FITTED, 0)).save(
        model
    )
    before = client.get(f"{url}/forecast").json()["rows"]
    body = vendor[FITTED : FITTED + 6].to_csv()
    assert client.post(f"{url}/blend/other", content=body).status_code == 422
    assert client.post(f"{url}/blend/acme", content="nothing").status_code == 422
    two = vendor.assign(b=1).set_axis(["a", "b"], axis=1).to_csv()
    assert client.post(f"{url}/blend/acme", content=two).status_code == 422
    assert client.post(f"{url}/blend/acme", content=body).status_code == 200
    assert client.get(f"{url}/forecast").json()["rows"] != before


def test_an_offsets_plus_need_not_be_escaped(client, site):
    url, model = site
    readings = news(-FITTED, 0).tz_localize(None).tz_localize("Etc/GMT-2")
    model.unlink()
    sc.LoadForecaster(horizon="6h", tz="Etc/GMT-2").fit(readings).save(model)
    last = (readings.index[-1] + pd.Timedelta("1h")).isoformat()
    query = f"issued={last}&accept={last}/{last}"
    answer = client.post(f"{url}/readings?{query}", content=readings[-3:].to_csv())
    assert answer.json().get("issued") == last, answer.text


def test_a_file_that_lost_its_line_ends_is_told_so(client, site):
    answer = client.post(f"{site[0]}/readings", content=news(0).to_csv().replace("\n", ""))
    assert answer.status_code == 422 and "--data-binary" in answer.json()["detail"]


@pytest.mark.filterwarnings("ignore:.*learned again")
def test_a_model_of_another_release_learns_again_once(client, site):
    url, model = site
    outdated(model)
    answers = [client.post(f"{url}/readings", content=news(n).to_csv()).json() for n in (0, 1)]
    assert ["learned again" in " ".join(one["warnings"]) for one in answers] == [True, False]
    old = outdated(model).read_bytes()
    assert client.get(f"{url}/explanation").is_success and model.read_bytes() != old


def test_a_busy_site_holds_up_no_read_and_no_other_site(client, site, root):
    url, model = site
    saved_model(root / "other" / "model.spancast")
    client.get(f"{url}/forecast")
    with ThreadPoolExecutor(12) as threads:
        with locked(model):
            posts = [
                threads.submit(client.post, f"{url}/readings", content=news(hour).to_csv())
                for hour in range(12)
            ]
            assert client.post("/sites/other/readings", content=news(0).to_csv()).status_code == 200
            for part in ("forecast", "explanation", "health"):
                assert client.get(f"{url}/{part}").status_code == 200
            assert not any(post.done() for post in posts)
        assert {post.result().status_code for post in posts} == {200}
    assert holds(model, news(0, 12))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"origin": HERE}, 200),
        ({"host": "pages.example:8000"}, 403),
        ({"host": "127.0.0.1.example"}, 403),
        ({"origin": "https://pages.example"}, 403),
        ({"origin": "http://127.0.0.1:3000"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_a_web_page_cannot_post(client, site, headers, status):
    url, model = site
    answer = client.post(f"{url}/readings", content=news(0).to_csv(), headers=headers)
    assert answer.status_code == status and holds(model, news(0)) == (status == 200)


def test_a_large_body_is_refused_with_or_without_a_length(client, site):
    body = b"0" * (MAX_BODY_BYTES + 1)
    for content in (body, iter([body])):
        assert client.post(f"{site[0]}/readings", content=content).status_code == 413


@pytest.mark.parametrize("route", ["readings", "weather", "plans", "many"])
def test_the_limit_holds_after_unpacking(client, site, route):
    url = "/readings" if route == "many" else f"{site[0]}/{route}"
    answer = client.post(url, content=gzip.compress(b"2024-01-31 00:00,1\n" * 10**6, 1))
    assert answer.status_code == 413 and "unpacks to more than the limit of 16 MB" in answer.text


@pytest.mark.slow
def test_one_post_serves_many_sites_and_a_bad_one_stops_no_other(tmp_path):
    assert command("fleet", listed(tmp_path, 2), "--out", tmp_path / "out", "--jobs", 1) == 0
    parts = {"s0": news(0, 3), "s1": news(0, 3).assign(load="off"), "=new": news(-240, 3)}
    table = pd.concat(parts, names=["site", "time"]).reset_index().astype({"time": str})
    with TestClient(create_app(tmp_path / "out"), HERE) as client:
        answer = client.post("/readings", json=table.to_dict("records")).json()
        assert set(answer["sites"]) == {"s0", "=new"} and "not a number" in answer["failed"]["s1"]
        assert holds(tmp_path / "out/s0/model.spancast", news(0, 3))
        everything = client.get("/forecasts").json()
        assert list(everything["failed"]) == ["s1"]
        assert everything["forecasts"] == [
            client.get(f"/sites/{name}/forecast").json() for name in ("=new", "s0")
        ]
        assert client.get("/forecasts.csv").text.splitlines()[1].startswith("'=new,")
        nameless = client.post("/readings", content=news(3).to_csv())
        assert nameless.status_code == 422 and "tell the sites apart" in nameless.text


def test_one_post_gives_each_site_its_own_plans(tmp_path):
    assert command("fleet", listed(tmp_path, 2), "--out", tmp_path / "out", "--jobs", 1) == 0
    start, _, end = news(0, 3).index.astype(str)
    with TestClient(create_app(tmp_path / "out"), HERE) as client:
        before = pd.read_csv(io.StringIO(client.get("/forecasts.csv").text))
        answer = client.post("/plans", content=f"site,start,end,shift\ns1,{start},{end},250\n")
        assert list(answer.json()["sites"]) == ["s1"]
        misnamed = client.post("/plans", content=f"asset,start,end,shift\ns1,{start},{end},9\n")
        assert misnamed.status_code == 422 and "names sites" in misnamed.text
        after = pd.read_csv(io.StringIO(client.get("/forecasts.csv").text))
    moved = (after["median"] - before["median"]).round().groupby(after["site"]).agg(list)
    assert not any(moved["s0"]) and moved["s1"][:2] == [250, 250] and not any(moved["s1"][2:])


def test_json_answers_credit_open_meteos_data(client, site):
    url, model = site
    details = "latitude,longitude,elevation,utc_offset_seconds\n50,8,120,0\n\n"
    weather = (details + feed()[["temperature"]].to_csv()).encode()
    model.unlink()
    sc.LoadForecaster(horizon="6h", tz="UTC").fit(news(-240, 0), weather).save(model)
    for part in ("forecast", "explanation"):
        assert (
            "creativecommons.org/licenses/by/4.0"
            in client.get(f"{url}/{part}").json()["weather_credit"]
        )


def test_a_packed_body_within_the_limit_is_taken(client, site):
    client.post(f"{site[0]}/readings", content=gzip.compress(news(0, 3).to_csv().encode()))
    assert holds(site[1], news(0, 3))


def test_a_browser_gets_an_error_as_a_page_with_a_way_back(client, site):
    for url, top in [("/nothing", ""), ("/sites/<b>/forecast.html", "../../")]:
        page = client.get(url, headers={"accept": "text/html,*/*"})
        assert page.status_code == 404 and f'href="{top}sites/fleet.html"' in page.text
        assert "<b>" not in page.text and client.get(url).json()["detail"] in page.text
    assert "no day-ahead file" in client.get(f"{site[0]}/day-ahead").json()["detail"]


def test_the_page_of_the_api_has_every_route_and_loads_nothing(client):
    page = client.get("/docs").text
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        named = path.replace("{name}", "NAME").replace("{vendor}", "VENDOR")
        assert all(f"{method.upper()} {named}<" in page for method in methods)
    assert "<script" not in page and "https://" not in page


def test_a_name_cannot_leave_the_folder(client, root):
    saved_model(root.parent / "model.spancast")
    (root / "link").symlink_to(root.parent)
    for name in ("%2E%2E", "..%2F", "%2E%2E%5C", "link", "%00", "x" * 300):
        assert client.get(f"/sites/{name}/forecast").status_code == 404


def test_a_token_guards_every_route(client, root):
    guarded = TestClient(create_app(root, "open-sesame"), "http://forecasts.example")
    for route in ("/sites", "/docs", "/metrics", "/openapi.json", "/", "/sites/plotly.min.js"):
        assert guarded.get(route).status_code == 401
        assert guarded.get(route, headers={"authorization": "Bearer open"}).status_code == 401
        assert guarded.get(route, headers={"authorization": "Bearer open-sesame"}).is_success
        assert guarded.get(route, auth=("anyone", "open-sesame")).is_success
        assert guarded.get(route, auth=("open-sesame", "")).status_code == 401
    assert guarded.get("/", headers={"authorization": "Basic ?"}).status_code == 401
    assert guarded.get("/").headers["www-authenticate"].startswith("Basic realm=")


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("POST", {"origin": "https://pages.example"}, 403),
        ("POST", {"sec-fetch-site": "cross-site", "sec-fetch-mode": "navigate"}, 403),
        ("GET", {"sec-fetch-site": "cross-site", "sec-fetch-mode": "no-cors"}, 403),
        ("GET", {"sec-fetch-site": "cross-site", "sec-fetch-mode": "navigate"}, 200),
    ],
)
def test_a_signed_in_browser_serves_no_other_sites_page(client, root, method, headers, status):
    guarded = TestClient(create_app(root, "open-sesame"), "http://forecasts.example")
    route = "/readings" if method == "POST" else "/health"
    answer = guarded.request(method, route, headers=headers, auth=("", "open-sesame"))
    assert answer.status_code == status


def test_serve_refuses_to_start_unsafely(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SPANCAST_TOKEN", "")
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    (tmp_path / "token").write_text("\n")
    assert command("serve", tmp_path, "--host", "0.0.0.0") == 2
    assert "needs a token" in capsys.readouterr().err
    assert command("serve", tmp_path, "--token-file", tmp_path / "token") == 2
    assert command("serve", tmp_path / "absent") == 2


def test_misdated_readings_are_withdrawn(client, site):
    url, model = site
    client.post(f"{url}/readings", content=news(100, 103).to_csv())
    first = news(100).index[0]
    answer = client.delete(f"{url}/readings", params={"withdraw": f"{first.isoformat()}/"}).json()
    assert pd.Timestamp(answer["issued"]) == news(0).index[0]
    assert len(sc.load(model).readings) == FITTED
