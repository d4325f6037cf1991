"""The server on loopback: its overhead, its throughput, its fairness, its workers, and a bounded soak."""

import io
import json
import os
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from random import Random
from typing import Any
from urllib.parse import urlsplit

import cv2
import numpy as np
import pypdfium2 as pdfium
from PIL import Image

from benchmarks.figures import Bench, Figure, milliseconds
from benchmarks.processes import server, serving, settings
from benchmarks.speed import crops_per_second, workload
from runtime.cli.arguments import cores
from runtime.samples import SAMPLES

CLIENTS = 16
LONG_PAGES = 300
ROUNDS = 7


def _jpegs(images: list[np.ndarray]) -> list[bytes]:
    return [cv2.imencode(".jpg", image)[1].tobytes() for image in images]


class Client:
    def __init__(self, port: int, gallery: Path) -> None:
        self._connection = HTTPConnection("127.0.0.1", port, timeout=60)
        self._headers = {"Authorization": f"Bearer {Path(f'{gallery}.admin-key').read_text().strip()}"}

    def send(self, method: str, path: str, body: bytes | None = None) -> None:
        self._connection.request(method, path, body, self._headers)

    def call(self, method: str, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        self.send(method, path, body)
        response = self._connection.getresponse()
        return response.status, response.read()

    def succeed(self, method: str, path: str, body: bytes | None = None) -> bytes:
        status, answer = self.call(method, path, body)
        assert status < 300, answer
        return answer

    def identify(self, body: bytes) -> Any:
        return json.loads(self.succeed("POST", "/v1/identify", body))["seals"]

    def metric(self, name: str) -> float:
        lines = self.succeed("GET", "/metrics").decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"{name} "))

    def resident_megabytes(self) -> float:
        return self.metric("process_resident_memory_bytes") / 1e6

    def close(self) -> None:
        self._connection.close()


def _rate(port: int, gallery: Path, files: list[bytes]) -> float:
    """Requests a second, from many clients at once."""

    def send(share: int) -> None:
        with closing(Client(port, gallery)) as client:
            for file in files[share::CLIENTS]:
                client.succeed("POST", "/v1/identify", file)

    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(send, range(CLIENTS)))
    return len(files) / (time.perf_counter() - start)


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

        rate = _rate(port, work.gallery, files * 2)
    yield Figure(f"throughput under {CLIENTS} clients, which share the cores", rate, "/s")
    yield Figure(
        "as a share of that in process",
        100 * rate / crops_per_second(bench, work.gallery, files * 2, cores()),
        "%",
        at_least=70,
    )


def _long_pdf() -> bytes:
    file = io.BytesIO()
    with Image.open(SAMPLES / "scans" / "page.jpg") as page:
        page.save(file, "PDF", resolution=150)
    one, document = pdfium.PdfDocument(file), pdfium.PdfDocument.new()
    document.import_pages(one, [0] * LONG_PAGES)
    document.save(file := io.BytesIO())
    return file.getvalue()


def turns(bench: Bench) -> Iterator[Figure]:
    """A crop's latency on one thread, while two long documents are read and once their clients have gone."""
    work, document = workload(bench), _long_pdf()
    files = _jpegs(work.genuine)[:40]
    with serving(bench, work.gallery, 1) as port, closing(Client(port, work.gallery)) as client:
        alone = float(np.median(milliseconds(client.identify, files)))
        readers = [Client(port, work.gallery) for _ in range(2)]
        for reader in readers:
            reader.send("POST", "/v1/identify", document)
        beside = milliseconds(client.identify, files)
        for reader in readers:
            reader.close()
        left = time.perf_counter()
        while (
            client.metric('sealmatch_responses_total{status="499"}') < 2 and time.perf_counter() < left + 30
        ):
            time.sleep(0.005)
        stopped = time.perf_counter() - left
    yield Figure("a crop alone, p50", alone, "ms")
    yield Figure(f"beside two PDFs of {LONG_PAGES} pages, p50", float(np.median(beside)), "ms")
    yield Figure("beside them, the slowest", float(beside.max()), "ms", at_most=300)
    yield Figure("from their clients' leaving until the work stops", 1000 * stopped, "ms", at_most=300)


@contextmanager
def _on(chosen: list[int]) -> Iterator[None]:
    """Threads and processes that start meanwhile stay on these cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, chosen)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def _own_megabytes(pid: int) -> float:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Private_")) * 1024 / 1e6


def workers(bench: Bench) -> Iterator[Figure]:
    """Two cores over one, with threads and with processes. The clients share the cores in each case."""
    work = workload(bench)
    files, pair = _jpegs(work.genuine) * 2, sorted(os.sched_getaffinity(0))[:2]
    layouts = {"one": (pair[:1], 1, 1), "threads": (pair, 2, 1), "processes": (pair, 2, 2)}
    rates: dict[str, list[float]] = {layout: [] for layout in layouts}
    with ExitStack() as stack:
        pids, ports = {}, {}
        for layout, (chosen, threads, count) in layouts.items():
            with _on(chosen):
                arguments = *settings(bench, threads), "--workers", count
                process, url = stack.enter_context(server(work.gallery, *arguments))
            pids[layout], ports[layout] = process.pid, urlsplit(url).port or 0
        parent = -_cpu_seconds(pids["processes"])
        for _ in range(ROUNDS):  # In turn, so that a slow spell of the machine touches all alike.
            for layout, (chosen, _, _) in layouts.items():
                with _on(chosen):
                    rates[layout].append(_rate(ports[layout], work.gallery, files))
        parent += _cpu_seconds(pids["processes"])
        children = Path("/proc/{0}/task/{0}/children".format(pids["processes"])).read_text().split()
        own = max(_own_megabytes(int(child)) for child in children)
        with closing(Client(ports["threads"], work.gallery)) as client:
            whole = client.resident_megabytes()
    gains = {layout: float(np.median(np.divide(rates[layout], rates["one"]))) for layout in layouts}
    serial = max(0, 2 / gains["processes"] - 1)
    yield Figure("cores used", len(pair), "", at_least=2)
    yield Figure("one thread on one core", float(np.median(rates["one"])), "/s")
    yield Figure("two threads on two cores, over that", gains["threads"], "x")
    yield Figure("two processes on two cores, over that", gains["processes"], "x", at_least=1.9)
    yield Figure(
        "the parent's share of the work", 100 * parent / sum(len(files) / r for r in rates["one"]), "%"
    )
    yield Figure("serial share, from that gain by Amdahl's law", 100 * serial, "%")
    yield Figure("16 cores over one: projected from that share, not measured", 16 / (1 + 15 * serial), "x")
    yield Figure("resident memory of a server in one process", whole, "MB")
    yield Figure("memory that a worker does not share", own, "MB")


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
