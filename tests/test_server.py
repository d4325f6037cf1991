"""A real server on loopback."""

import random
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from support import NAMES, scan_file, serving, template_file

from runtime import Recognizer

NO_KEY = {"Authorization": ""}
SCAN = scan_file("oval-chop").read_bytes()


@pytest.fixture(scope="module")
def client(sample_gallery, tmp_path_factory):
    gallery = shutil.copy(sample_gallery, tmp_path_factory.mktemp("server"))
    with serving(gallery, "--max-body-mb", 1) as (_, client):
        assert Path(f"{gallery}.admin-key").stat().st_mode & 0o777 == 0o600
        yield client


def start_upload(client, length, sent=b""):
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=20)
    connection.sendall(
        b"POST /v1/identify HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (length, sent)
    )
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
    lines = (line.rsplit(" ", 1) for line in client.get("/metrics").text.splitlines() if line[0] != "#")
    metrics = {name: float(value) for name, value in lines}
    assert metrics["sealmatch_batch_size_sum"] > metrics["sealmatch_batch_size_count"]
    assert (
        metrics['sealmatch_decisions_total{decision="match"}']
        and metrics['sealmatch_stage_seconds_sum{stage="match"}']
    )


def test_each_change_is_seen_by_the_next_request(client):
    stranger, path = scan_file("stranger").read_bytes(), "/v1/seals/a%2Fb%20%E5%8D%B0"

    def named():
        return client.post("/v1/identify", content=stranger).json()["seals"][0]["name"]

    assert client.put(path, content=stranger).json() == {"name": "a/b 印", "added": 1, "warnings": []}
    assert named() == "a/b 印"
    assert client.put(path, content=SCAN).status_code == 409
    assert client.get(path).json()["images"][0].startswith("data:image/png;base64,")
    assert client.get("/v1/seals", params={"search": "A/B"}).json()["total"] == 1
    assert client.patch(path, json={"name": "c"}).status_code == 204
    assert named() == "c"
    assert client.delete("/v1/seals/c").status_code == 204
    assert named() is None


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
    certificate, private, key_file = (tmp_path / name for name in ("cert.pem", "key.pem", "client.key"))
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-out", certificate, "-keyout", private], check=True, capture_output=True
    )
    options = "--tls-cert", certificate, "--tls-key", private, "--key-file", key_file
    with serving(gallery, *options, verify=ssl.create_default_context(cafile=certificate)) as (_, client):
        keyed = {"Authorization": f"Bearer {key_file.read_text().strip()}"}
        assert client.base_url.scheme == "https"
        assert client.post("/v1/identify", content=SCAN, headers=NO_KEY).status_code == 401
        assert client.post("/v1/identify", content=SCAN, headers=keyed).status_code == 200
        assert client.get("/v1/seals", headers=keyed).status_code == 401


def test_any_address_but_loopback_needs_a_key(gallery):
    with serving(gallery, "--host", "0.0.0.0") as (_, client):
        assert client.post("/v1/identify", content=SCAN, headers=NO_KEY).status_code == 401
        keyed = {"Authorization": f"Bearer {Path(f'{gallery}.key').read_text().strip()}"}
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
