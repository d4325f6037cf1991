"""Every feature through every interface, on a small and on a large input."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

import cv2
import numpy as np
from PIL import Image

from benchmarks.figures import Bench, Figure, latency, milliseconds
from benchmarks.processes import measured, sealmatch, serving
from benchmarks.serving import Client
from runtime.gallery.store import Gallery
from runtime.reporting import report
from train.generator.designs import LETTERED, design
from train.generator.impression import CLEAN, WORN, press
from train.generator.pages import stamped_page

CALLS, SLOW_CALLS, PROCESSES = 20, 3, 2


@dataclass(frozen=True)
class Inputs:
    """The seal on every scan is enrolled as "0". `spare` is not enrolled."""

    label: str
    gallery: Path
    spare: Path
    crop: Path
    page: Path
    pdf: Path


def make_inputs(bench: Bench, label: str, templates: int, diameter: int, dpi: int, pages: int) -> Inputs:
    folder = bench.scratch / label
    folder.mkdir()
    inputs = Inputs(
        label, *(folder / name for name in ("seals.db", "spare.png", "crop.png", "page.jpg", "pages.pdf"))
    )
    first, spare = (design(600_000 - n, held_out=True, families=("office_round",)) for n in range(2))
    with bench.recognizer(inputs.gallery) as recognizer:
        for number in range(templates):
            one = design(600_000 + number, held_out=True, families=LETTERED) if number else first
            recognizer.enroll(str(number), press(one.random, one.die, CLEAN, one.colour).image)
    for path, one, conditions in ((inputs.spare, spare, CLEAN), (inputs.crop, first, WORN)):
        cv2.imwrite(
            str(path),
            press(one.random, one.die, replace(conditions, diameter=(diameter,) * 2), one.colour).image,
        )
    page = stamped_page(Random(0), [first], (round(11.69 * dpi), round(8.27 * dpi)), dpi / 25.4).image
    cv2.imwrite(str(inputs.page), page, [cv2.IMWRITE_JPEG_QUALITY, 85])
    sheet = Image.fromarray(page[..., ::-1]).reduce(-(-dpi // 300))
    sheet.save(inputs.pdf, save_all=True, append_images=[sheet] * (pages - 1), resolution=min(300, dpi))
    return inputs


def _figures(name: str, times: np.ndarray) -> Iterator[Figure]:
    yield from latency(name, times)
    yield Figure(f"{name}, throughput", 1000 / float(times.mean()), "/s")


def _timed(name: str, jobs: dict[str, Callable[[int], Any]]) -> Iterator[Figure]:
    for feature, job in jobs.items():
        yield from _figures(
            f"{name}: {feature}", milliseconds(job, range(SLOW_CALLS if feature == "PDF" else CALLS))
        )


def _forget_features(path: Path) -> None:
    """As if another model had made them."""
    with closing(Gallery(path)) as gallery, gallery.transaction() as database:
        database.execute("DELETE FROM summaries")


def _python(bench: Bench, inputs: Inputs) -> Iterator[Figure]:
    def start(_: int) -> None:
        with bench.recognizer(inputs.gallery) as recognizer:
            recognizer.identify(inputs.crop)

    name = f"Python, {inputs.label}"
    yield from _figures(f"{name}: start-up", milliseconds(start, range(SLOW_CALLS)))
    with bench.recognizer(inputs.gallery) as recognizer:
        recognizer.warm_up()
        jobs: dict[str, Callable[[int], Any]] = {
            "enroll": lambda n: recognizer.enroll(f"spare{n}", inputs.spare),
            "remove": lambda n: recognizer.remove(f"spare{n}"),
            "identify": lambda _: recognizer.identify(inputs.crop),
            "verify": lambda _: recognizer.verify("0", inputs.crop),
            "page": lambda _: recognizer.identify(inputs.page),
            "PDF": lambda _: recognizer.identify(inputs.pdf),
            "report": lambda _: report.render(*recognizer.identify_many([inputs.page], evidence=True)),
        }
        yield from _timed(name, jobs)
    _forget_features(inputs.gallery)
    yield Figure(f"{name}: model change", milliseconds(start, [0])[0], "ms")


def _command_line(bench: Bench, inputs: Inputs) -> Iterator[Figure]:
    """Each from process start to exit."""
    gallery, name = inputs.gallery, f"command line, {inputs.label}"
    commands: dict[str, Callable[[int], list[str]]] = {
        "enroll": lambda n: sealmatch(bench, "enroll", gallery, inputs.spare, "--name", f"spare{n}"),
        "remove": lambda n: [sys.executable, "-m", "runtime", "remove", str(gallery), f"spare{n}"],
        "identify": lambda _: sealmatch(bench, "identify", gallery, inputs.crop),
        "verify": lambda _: sealmatch(bench, "verify", gallery, "0", inputs.crop),
        "page": lambda _: sealmatch(bench, "identify", gallery, inputs.page),
        "PDF": lambda _: sealmatch(bench, "identify", gallery, inputs.pdf),
        "report": lambda _: sealmatch(
            bench, "identify", gallery, inputs.page, "--report", bench.scratch / "report.html"
        ),
    }
    for feature, command in commands.items():
        times, peaks = np.array([measured(command(n)) for n in range(PROCESSES)]).T
        yield from _figures(f"{name}: {feature}", times)
        yield Figure(f"{name}: {feature}, peak memory", peaks.max(), "MB")
    _forget_features(gallery)
    yield Figure(f"{name}: model change", measured(commands["identify"](0))[0], "ms")


def _http(bench: Bench, inputs: Inputs) -> Iterator[Figure]:
    name, start = f"HTTP, {inputs.label}", time.perf_counter()
    spare, crop, page, pdf = (
        path.read_bytes() for path in (inputs.spare, inputs.crop, inputs.page, inputs.pdf)
    )
    with serving(bench, inputs.gallery, 1) as port, closing(Client(port, inputs.gallery)) as client:
        yield Figure(f"{name}: start-up", 1000 * (time.perf_counter() - start), "ms")
        jobs: dict[str, Callable[[int], Any]] = {
            "enroll": lambda n: client.succeed("PUT", f"/v1/seals/spare{n}", spare),
            "remove": lambda n: client.succeed("DELETE", f"/v1/seals/spare{n}"),
            "identify": lambda _: client.identify(crop),
            "verify": lambda _: client.succeed("POST", "/v1/verify/0", crop),
            "page": lambda _: client.identify(page),
            "PDF": lambda _: client.identify(pdf),
            "report": lambda _: client.succeed("POST", "/v1/identify?evidence=true", page),
        }
        yield from _timed(name, jobs)
        yield Figure(f"{name}: resident memory at the end", client.resident_megabytes(), "MB")


def _build_host(folder: Path) -> Path:
    subprocess.run(
        [sys.executable, "-m", "runtime.embed", folder, "--this-cpu"], check=True, capture_output=True
    )
    source, options = (
        Path(__file__).with_name("host.c"),
        ["-O2", "-I.", "-L.", "-lsealmatch", f"-Wl,-rpath,{folder}"],
    )
    subprocess.run(["cc", source, *options, "-o", "host"], cwd=folder, check=True)
    return folder / "host"


def _c_host(host: Path, inputs: Inputs) -> Iterator[Figure]:
    """It takes decoded frames, only identifies, and always has the shipped model."""
    for feature, path in (("identify", inputs.crop), ("page", inputs.page)):
        frame = np.asarray(cv2.imread(str(path)))
        frame.tofile(host.with_name("frame"))
        arguments = [host, inputs.gallery, host.with_name("frame"), frame.shape[1], len(frame), CALLS]
        opening, *times = map(float, subprocess.check_output(list(map(str, arguments))).split())
        yield from _figures(f"C host, {inputs.label}: {feature}", np.array(times))
    yield Figure(f"C host, {inputs.label}: start-up", opening, "ms")


def interfaces(bench: Bench) -> Iterator[Figure]:
    host = _build_host(bench.scratch / "host") if shutil.which("cc") else None
    for inputs in (
        make_inputs(bench, "small", templates=bench.count(100), diameter=200, dpi=150, pages=2),
        make_inputs(
            bench, "large", templates=bench.count(1000), diameter=1000, dpi=600, pages=bench.count(20)
        ),
    ):
        for interface in (_python, _command_line, _http):
            yield from interface(bench, inputs)
        if host:
            yield from _c_host(host, inputs)
