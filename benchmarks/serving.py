"""The server on loopback: its overhead, its throughput, and a bounded soak."""

import json
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from random import Random
from typing import Any

import cv2
import numpy as np

from benchmarks.figures import Bench, Figure, milliseconds
from benchmarks.processes import serving
from benchmarks.speed import crops_per_second, workload
from runtime.cli.arguments import cores

CLIENTS = 16


def _jpegs(images: list[np.ndarray]) -> list[bytes]:
    return [cv2.imencode(".jpg", image)[1].tobytes() for image in images]


class Client:
    def __init__(self, port: int, gallery: Path) -> None:
        self._connection = HTTPConnection("127.0.0.1", port, timeout=60)
        self._headers = {"Authorization": f"Bearer {Path(f'{gallery}.admin-key').read_text().strip()}"}

    def call(self, method: str, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        self._connection.request(method, path, body, self._headers)
        response = self._connection.getresponse()
        return response.status, response.read()

    def succeed(self, method: str, path: str, body: bytes | None = None) -> bytes:
        status, answer = self.call(method, path, body)
        assert status < 300, answer
        return answer

    def identify(self, body: bytes) -> Any:
        return json.loads(self.succeed("POST", "/v1/identify", body))["seals"]

    def resident_megabytes(self) -> float:
        lines = self.call("GET", "/metrics")[1].decode().splitlines()
        return (
            next(float(line.split()[1]) for line in lines if line.startswith("process_resident_memory_bytes"))
            / 1e6
        )

    def close(self) -> None:
        self._connection.close()


def http(bench: Bench) -> Iterator[Figure]:
    work = workload(bench)
    files = _jpegs(work.genuine)
    with serving(bench, work.gallery, cores()) as port, bench.recognizer(work.gallery) as recognizer:
        recognizer.warm_up()
        with closing(Client(port, work.gallery)) as client:
            inside, outside = (
                float(np.median(milliseconds(call, files))) for call in (recognizer.identify, client.identify)
            )
        yield Figure("a JPEG crop in process, p50", inside, "ms")
        yield Figure("extra time over HTTP, p50", outside - inside, "ms", at_most=1.5)

        def send(share: int) -> None:
            with closing(Client(port, work.gallery)) as client:
                milliseconds(client.identify, (files * 2)[share::CLIENTS])

        start = time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(send, range(CLIENTS)))
        rate = 2 * len(files) / (time.perf_counter() - start)
    yield Figure(f"throughput under {CLIENTS} clients, which share the cores", rate, "/s")
    yield Figure(
        "as a share of that in process",
        100 * rate / crops_per_second(bench, work.gallery, files * 2, cores()),
        "%",
        at_least=70,
    )


def soak(bench: Bench) -> Iterator[Figure]:
    """Scans, bad files, look-ups, enrollments and removals at once. Each answer is checked against its request."""
    work, gallery = workload(bench), bench.scratch / "soak.db"
    shutil.copy(work.gallery, gallery)
    files, spare = _jpegs(work.genuine), _jpegs(work.strangers)
    with bench.recognizer(gallery) as recognizer:
        expected = [[seal.to_dict()["box"] for seal in recognizer.identify(file)] for file in files]

    def act(client: Client, random: Random, own_name: str) -> list[tuple[int, bool]]:
        """Each request's status, and whether its answer was its own."""
        number, draw = random.randrange(len(files)), random.random()
        if draw < 0.6:
            status, body = client.call(
                "POST", "/v1/identify" if draw < 0.5 else f"/v1/verify/{number}", files[number]
            )
            return [
                (
                    status,
                    status == 200 and [seal["box"] for seal in json.loads(body)["seals"]] == expected[number],
                )
            ]
        if draw < 0.8:
            status, _ = client.call(
                "POST", "/v1/identify", random.choice([files[number][:900], random.randbytes(300), b""])
            )
            return [(status, status == 422)]
        if draw < 0.98:
            status, body = client.call("GET", f"/v1/seals/{number}")
            return [(status, status == 200 and json.loads(body)["name"] == str(number))]
        steps = [
            ("PUT", random.choice(spare), 200),
            ("GET", None, 200),
            ("DELETE", None, 204),
            ("GET", None, 404),
        ]
        return [
            (status := client.call(verb, f"/v1/seals/{own_name}", data)[0], status == wanted)
            for verb, data, wanted in steps
        ]

    def run(seed: int) -> Counter[tuple[int, bool]]:
        outcomes, random = Counter[tuple[int, bool]](), Random(seed)
        with closing(Client(port, gallery)) as client:
            while outcomes.total() < bench.count(100_000) / CLIENTS / 4:
                outcomes.update(act(client, random, f"soak{seed}"))
        return outcomes

    outcomes, memory = Counter[tuple[int, bool]](), []
    with serving(bench, gallery, cores()) as port, ThreadPoolExecutor(CLIENTS) as pool:
        for quarter in range(4):
            outcomes = sum(pool.map(run, range(quarter * CLIENTS, (quarter + 1) * CLIENTS)), outcomes)
            with closing(Client(port, gallery)) as client:
                memory.append(client.resident_megabytes())
    yield Figure("requests", outcomes.total(), "")
    yield Figure("5xx answers", sum(n for (status, _), n in outcomes.items() if status >= 500), "", at_most=0)
    yield Figure(
        "answers that were not the request's own",
        sum(n for (_, own), n in outcomes.items() if not own),
        "",
        at_most=0,
    )
    yield Figure("resident memory after a quarter of them", memory[0], "MB")
    yield Figure("resident memory at the end", memory[-1], "MB", at_most=1.1 * memory[0])
