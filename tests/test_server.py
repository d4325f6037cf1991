"""A real server on loopback."""

import io
import os
import random
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection
from importlib.util import find_spec
from pathlib import Path

import httpx
import pypdfium2
import pytest
from support import NAMES, scan_file, serving, template_file

from runtime import Recognizer

NO_KEY = {"Authorization": ""}
SCAN = scan_file("oval-chop").read_bytes()


@pytest.fixture(scope="module")
def client(sample_gallery, tmp_path_factory):
    gallery = shutil.copy(sample_gallery, tmp_path_factory.mktemp("server"))
    with serving(gallery, "--max-body-mb", 1, "--allow-host", "seals.example") as (_, client):
        for kind in ("admin-key", "reviewer-key", "key"):
            assert Path(f"{gallery}.{kind}").stat().st_mode & 0o777 == 0o600
        client.gallery = gallery
        yield client


def key_of(gallery, kind):
    return {"Authorization": f"Bearer {Path(f'{gallery}.{kind}').read_text().strip()}"}


def metrics_of(client):
    lines = (line.rsplit(" ", 1) for line in client.get("/metrics").text.splitlines() if line[0] != "#")
    return defaultdict(float, {name: float(value) for name, value in lines})


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def tls_options(folder):
    certificate, private = folder / "cert.pem", folder / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-out", certificate, "-keyout", private], check=True, capture_output=True
    )
    return "--tls-cert", certificate, "--tls-key", private


def long_pdf(pages):
    document = pypdfium2.PdfDocument.new()
    for _ in range(pages):
        document.new_page(595, 842)
    document.save(file := io.BytesIO())
    return file.getvalue()


def start_upload(client, length, sent=b"", header=b""):
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=20)
    connection.sendall(
        b"POST /v1/identify HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n%s\r\n%s"
        % (length, header, sent)
    )
    return connection


def admitted_upload(client, length):
    """The server holds a place for it, and waits for its body."""
    connection = start_upload(client, length, header=b"Expect: 100-continue\r\n")
    assert connection.recv(99).startswith(b"HTTP/1.1 100")
    return connection


def test_a_body_or_a_form_gets_the_python_result(client, recognizer):
    (expected,) = recognizer.identify_many([SCAN])
    assert client.post("/v1/identify", content=SCAN, headers=NO_KEY).json() == expected.to_dict()
    assert client.post("/v1/identify", files={"file": ("a.jpg", SCAN)}).json() == expected.to_dict() | {
        "file": "a.jpg"
    }
    answers = [
        client.post(f"/v1/verify/{name}", content=SCAN, headers=NO_KEY)
        for name in ("oval-chop", "received", "x")
    ]
    assert [(a.status_code, a.json().get("verified")) for a in answers] == [
        (200, True),
        (200, False),
        (404, None),
    ]


def test_each_of_many_concurrent_requests_gets_its_own_answer(client):
    def ask(name):
        if name == "junk":
            return "junk" if client.post("/v1/identify", content=b"junk").status_code == 422 else None
        return client.post("/v1/identify", content=scan_file(name).read_bytes()).json()["seals"][0]["name"]

    names = random.Random(0).choices([*NAMES, "junk"], k=200)
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, names)) == names
    metrics = metrics_of(client)
    assert metrics["sealmatch_batch_size_sum"] > metrics["sealmatch_batch_size_count"]
    assert (
        metrics['sealmatch_decisions_total{decision="match"}']
        and metrics['sealmatch_stage_seconds_sum{stage="match"}']
    )


def test_each_change_is_seen_by_the_next_request(client):
    stranger, path = scan_file("stranger").read_bytes(), "/v1/seals/a%2Fb%20%E5%8D%B0"

    def named():
        return client.post("/v1/identify", content=stranger).json()["seals"][0]["name"]

    enrollment = client.put(path, content=stranger).json()
    assert (enrollment["name"], enrollment["added"], enrollment["warnings"]) == ("a/b 印", 1, [])
    assert named() == "a/b 印"
    assert client.put(path, content=SCAN).status_code == 409
    assert client.get(path).json()["images"][0].startswith("data:image/png;base64,")
    assert client.get("/v1/seals", params={"search": "A/B"}).json()["total"] == 1
    assert client.patch(path, json={"name": "c"}).status_code == 204
    assert named() == "c"
    assert client.delete("/v1/seals/c").status_code == 204
    assert named() is None


def test_impressions_have_ids_and_another_seal_needs_force(client):
    def put(file, **query):
        return client.put("/v1/seal", params={"name": "..", **query}, content=file)

    stranger = scan_file("stranger").read_bytes()
    (first,) = put(stranger, ignore=["100,100,140,120", "90,150,130,170"]).json()["impressions"]
    refused = put(SCAN, add=True)
    assert (refused.status_code, refused.json()["forceable"]) == (422, True)
    (second,) = put(SCAN, add=True, force=True).json()["impressions"]
    enrolled = client.get("/v1/seal?name=..").json()["enrolled"]
    assert [(one["id"], len(one["ignored"])) for one in enrolled] == [(first, 2), (second, 0)]
    (seal,) = client.post("/v1/verify?name=..&evidence=true", content=stranger).json()["seals"]
    assert (seal["name"], seal["impression"], seal["evidence"]["regions"]) == ("..", first, [])

    assert client.delete("/v1/seal?name=..&impression=").status_code == 422  # It must not erase them all.
    assert client.delete(f"/v1/seals/received?impression={second}").status_code == 404
    assert client.delete(f"/v1/seal?name=..&impression={second}").status_code == 204
    assert client.get("/v1/seals?search=..").json()["seals"] == [{"name": "..", "impressions": 1}]
    assert client.delete("/v1/seal?name=..").status_code == 204


def test_options_mean_what_they_do_in_python(client, recognizer):
    page = scan_file("page").read_bytes()
    first, second = (seal.name for seal in recognizer.identify(page))
    (missing, *_) = set(NAMES) - {first, second}
    for also, verified in (([second], True), ([second, missing], False)):
        answer = client.post(
            f"/v1/verify/{first}", params={"also": also, "all_marks": True}, content=page
        ).json()
        expected = recognizer.verify(first, page, also=also, all_marks=True).to_dict()
        assert answer == expected | {"revision": answer["revision"]} and answer["verified"] == verified
    listing = client.get("/v1/seals", params={"offset": 1, "limit": 2}).json()
    assert ([seal["name"] for seal in listing["seals"]], listing["total"]) == (NAMES[1:3], len(NAMES))


@pytest.mark.skipif(not find_spec("rapidocr"), reason="needs the extra `ocr`")
def test_reading_adds_each_seals_text(client):
    (seal,) = client.post("/v1/identify?read=true", content=scan_file("chinese-company").read_bytes()).json()[
        "seals"
    ]
    assert "有限责任公司" in "".join(seal["text"])


def test_locating_shows_one_page(client):
    sheet = client.post("/v1/locate", content=scan_file("page").read_bytes()).json()
    assert (len(sheet["boxes"]), sheet["last"]) == (2, True)
    answers = [
        client.post("/v1/locate", params={"page": page}, content=long_pdf(2)).json() for page in (1, 2, 3)
    ]
    assert [answer.get("last", answer.get("error")) for answer in answers] == [
        False,
        True,
        "the file has no page 3",
    ]


def test_each_key_allows_its_own_and_no_more(client):
    def statuses(kind):
        headers = key_of(client.gallery, kind)
        lines = (
            "POST /v1/identify?previews=1",
            "POST /v1/identify?evidence=1",
            "GET /v1/seals",
            "PUT /v1/seals/x",
        )
        codes = [client.request(*line.split(), content=SCAN, headers=headers).status_code for line in lines]
        return client.get("/v1/access", headers=headers).json()["role"], codes

    assert statuses("key") == ("client", [200, 401, 401, 401])
    assert statuses("reviewer-key") == ("reviewer", [200, 200, 401, 401])
    shown = client.post(
        "/v1/identify?previews=1", content=scan_file("page").read_bytes(), headers=NO_KEY
    ).json()
    assert shown["previews"] and all("cutout" in seal and "evidence" not in seal for seal in shown["seals"])


@pytest.mark.parametrize(
    "header", ["X-Forwarded-For", "X-Forwarded-Proto", "Forwarded", "X-Real-IP", "Via", "Host"]
)
def test_a_request_through_a_proxy_needs_a_key(client, header):
    for key, status in ((NO_KEY, 401), (key_of(client.gallery, "key"), 200)):
        assert (
            client.post("/v1/identify", content=SCAN, headers=key | {header: "seals.example"}).status_code
            == status
        )


def test_so_does_one_from_a_proxy_that_adds_no_header(client):
    for header, status in ((b"Connection: close\r\n", b"401"), (b"", b"200")):
        with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=20) as connection:
            connection.sendall(b"GET /v1/access HTTP/1.0\r\nHost: 127.0.0.1\r\n%s\r\n" % header)
            assert connection.recv(99).split()[1] == status


def test_a_client_that_sends_everything_first_still_gets_its_refusal(client):
    with closing(HTTPConnection("127.0.0.1", client.base_url.port, timeout=20)) as connection:
        pieces = (time.sleep(0.05) or bytes(1000) for _ in range(5))
        connection.request("PUT", "/v1/seals/x", pieces, {"Connection": "close"})
        assert "admin key" in connection.getresponse().read().decode()


def test_long_files_take_turns_and_stop_when_their_clients_go(gallery):
    document, pages_read = long_pdf(5000), 'sealmatch_stage_seconds_count{stage="detect"}'
    with serving(gallery, "--threads", 1) as (_, client):
        connections = [start_upload(client, len(document), document) for _ in range(2)]
        eventually(lambda: metrics_of(client)["sealmatch_batch_size_count"] == 2)
        assert client.post("/v1/identify", content=SCAN).json()["seals"][0]["name"] == "oval-chop"
        assert client.post("/v1/identify", content=long_pdf(5)).json()["pages"] == 5
        for connection in connections:
            connection.close()
        eventually(lambda: metrics_of(client)['sealmatch_responses_total{status="499"}'] == 2)
        assert metrics_of(client)[pages_read] < 1000


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked")
def test_workers_share_the_gallery_the_limits_and_the_metrics_and_a_dead_one_is_replaced(gallery):
    stranger, fresh = scan_file("stranger").read_bytes(), {"Connection": "close"}
    with serving(gallery, "--workers", 2, "--max-queue", 2) as (server, client):

        def names():
            answers = (client.post("/v1/identify", content=stranger, headers=fresh) for _ in range(6))
            return {answer.json()["seals"][0]["name"] for answer in answers}

        def workers():
            return list(map(int, Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()))

        client.put("/v1/seals/new", content=stranger, headers=fresh).raise_for_status()
        assert names() == {"new"}
        with admitted_upload(client, 99), admitted_upload(client, 99):
            assert client.post("/v1/identify", content=b"", headers=fresh).status_code == 503
            for pid in (first := workers()):
                os.kill(pid, signal.SIGKILL)
        eventually(lambda: len(set(workers()) - set(first)) == 2)
        eventually(lambda: metrics_of(client)["sealmatch_workers"] == 2)
        assert names() == {"new"}
        metrics = metrics_of(client)
        assert metrics['sealmatch_decisions_total{decision="match"}'] == 12
        assert (
            metrics["sealmatch_worker_deaths_total"] == 2 and metrics["process_resident_memory_bytes"] > 1e7
        )

        with admitted_upload(client, len(SCAN)) as slow:
            last = workers()
            server.terminate()
            time.sleep(0.3)
            slow.sendall(SCAN)
            assert b'"name":"oval-chop"' in slow.makefile("rb").read()
        assert server.wait(20) == 0 and not any(Path(f"/proc/{pid}").exists() for pid in last)


@pytest.mark.parametrize("key", ["", "Bearer wrong-wrong-wrong-wrong"])
@pytest.mark.parametrize(
    "request_line",
    [
        "GET /v1/seals",
        "GET /v1/seals/received",
        "PUT /v1/seals/x",
        "PATCH /v1/seals/received",
        "DELETE /v1/seals/received",
        "POST /v1/identify?evidence=1",
        "POST /v1/verify/received?evidence=1",
        "GET /metrics",
        "GET /v1/seal?name=received",
        "DELETE /v1/seal?name=received",
        "POST /v1/locate",
        "POST /v1/verify?name=received&evidence=1",
    ],
)
def test_all_else_needs_the_admin_key(client, request_line, key):
    assert (
        client.request(*request_line.split(), content=SCAN, headers={"Authorization": key}).status_code == 401
    )


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "foreign.example"},
        {"Origin": "http://foreign.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_a_foreign_host_or_origin_is_refused(client, headers):
    assert client.post("/v1/identify", content=SCAN, headers=headers).status_code == 403


def test_a_path_in_the_body_is_only_data(client):
    answer = client.post("/v1/identify", content=str(scan_file("received")))
    assert answer.status_code == 422 and "not a readable image" in answer.json()["error"]


def test_a_body_past_the_limit_is_refused_unread(client):
    with start_upload(client, 10**10) as connection:
        assert connection.recv(99).startswith(b"HTTP/1.1 413")
    assert client.post("/v1/identify", content=iter([bytes(1 << 20), b"x"])).status_code == 413


def test_overload_gets_503_and_sigterm_finishes_what_is_in_flight(gallery):
    with (
        serving(gallery, "--max-queue", 1) as (server, client),
        start_upload(client, len(SCAN), SCAN[:100]) as slow,
    ):
        assert client.get("/health/ready").json()["status"] == "ready"
        refused = client.post("/v1/identify", content=SCAN)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        server.terminate()
        time.sleep(0.5)
        slow.sendall(SCAN[100:])
        assert b'"name":"oval-chop"' in slow.makefile("rb").read()
        assert server.wait(20) == 0


def test_a_client_key_and_tls(gallery, tmp_path):
    key_file = tmp_path / "client.key"
    options = *tls_options(tmp_path), "--key-file", key_file, "--workers", 2 if sys.platform == "linux" else 1
    with serving(gallery, *options, verify=ssl.create_default_context(cafile=options[1])) as (_, client):
        keyed = {"Authorization": f"Bearer {key_file.read_text().strip()}"}
        assert client.base_url.scheme == "https"
        assert client.post("/v1/identify", content=SCAN, headers=NO_KEY).status_code == 401
        assert client.post("/v1/identify", content=SCAN, headers=keyed).status_code == 200
        assert client.get("/v1/seals", headers=keyed).status_code == 401


def test_any_address_but_loopback_needs_a_key(gallery):
    with serving(gallery, "--host", "0.0.0.0") as (_, client):
        assert client.post("/v1/identify", content=SCAN, headers=NO_KEY).status_code == 401
        keyed = key_of(gallery, "key")
        assert client.post("/v1/identify", content=SCAN, headers=keyed).status_code == 200


def test_every_acknowledged_enrollment_survives_kill_9(tmp_path):
    draw, gallery, acknowledged = random.Random(0), tmp_path / "new.db", set()
    for life in range(4):
        with serving(gallery) as (server, client), suppress(httpx.TransportError):
            for number in range(1000):
                name = f"{life}-{number}"
                client.put(
                    f"/v1/seals/{name}", content=template_file(draw.choice(NAMES)).read_bytes()
                ).raise_for_status()
                acknowledged.add(name)
                if number == 0:
                    threading.Timer(draw.uniform(0, 0.2), server.kill).start()
    with Recognizer(gallery) as recognizer:
        assert set(recognizer.names()) >= acknowledged


def test_schemathesis_finds_no_fault(gallery, tmp_path):
    with serving(gallery) as (_, client):
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{client.base_url}openapi.json"]
        options = [
            "--header",
            f"Authorization: {client.headers['Authorization']}",
            "--max-examples",
            "20",
            "--seed",
            "1",
        ]
        # Random bytes fit the schema of a file, and are rightly refused as no image.
        options += ["--exclude-checks", "positive_data_acceptance"]
        outcome = subprocess.run(command + options, cwd=tmp_path, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout
