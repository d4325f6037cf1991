"""Speed on users' work: a registry, real crops, and real pages from JPEG and PDF.

A shared machine has quick and slow spells. So T and the workloads take turns, and each figure is the median
of its rounds.
"""

import io
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from random import Random

import cv2
import numpy as np
import pypdfium2 as pdfium

from benchmarks.figures import Bench, Figure, milliseconds
from benchmarks.machine import instruction_set, unit_milliseconds
from benchmarks.pages import A4, read_marks
from benchmarks.real import enroll_all, read_seals
from benchmarks.registries import FIRST_STRANGER, enrolled, scan_of
from runtime import Recognizer
from train.generator.registries import Registry

ROUNDS = 5
TARGETS = {
    "registry, p50": 1 / 5,
    "registry, p99": 1,
    "real crops, p50": 1 / 4,
    "JPEG page": 1.5,
    "PDF page": 2,
    "JPEG page with no seal": 1,
}
Reading = tuple[str, float, float, str]  # a name, milliseconds, the milliseconds of its unit, and that unit


def registry_scans(registry: Registry, size: int, count: int) -> list[tuple[str | None, np.ndarray]]:
    """Names and worn scans, of which every fifth is a stranger's."""
    numbers = islice(cycle(Random("headline").sample(range(size), size)), count)
    return [
        (str(number), scan_of(registry, number)) if n % 5 else (None, scan_of(registry, FIRST_STRANGER + n))
        for n, number in enumerate(numbers)
    ]


def _write_pdf(jpeg: Path) -> None:
    with pdfium.PdfDocument.new() as document:
        image = pdfium.PdfImage.new(document)
        image.load_jpeg(io.BytesIO(jpeg.read_bytes()))
        width, height = (pixels * 72 / 300 for pixels in image.get_px_size())
        image.set_matrix(pdfium.PdfMatrix().scale(width, height))
        page = document.new_page(width, height)
        page.insert_obj(image)
        page.gen_content()
        document.save(jpeg.with_suffix(".pdf"))


def page_files(real: Path, folder: Path) -> list[Path]:
    """The colour pages, enlarged to 300 dpi. Beside each are its PDF, and a copy with its stamps painted out."""
    marks, files = read_marks(real), []
    for source in sorted(real.glob("pages/*.jpg")):
        page = np.asarray(cv2.imread(str(source)))
        bare, scale = page.copy(), max(A4) / max(page.shape)
        for left, top, right, bottom in marks[source.name]["stamp"]:
            cv2.rectangle(bare, (left - 9, top - 9), (right + 9, bottom + 9), (255, 255, 255), -1)
        files.append(folder / source.name)
        for path, image in ((files[-1], page), (files[-1].with_suffix(".bare.jpg"), bare)):
            large = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
            cv2.imwrite(str(path), large, [cv2.IMWRITE_JPEG_QUALITY, 85])
        _write_pdf(files[-1])
    return files


def _crops(label: str, recognizer: Recognizer, scans: list[np.ndarray]) -> Iterator[Reading]:
    unit, times = unit_milliseconds(), milliseconds(recognizer.identify, scans)
    for percentile in (50, 99):
        yield f"{label}, p{percentile}", float(np.percentile(times, percentile)), unit, "T"


def _pages(recognizer: Recognizer, jpegs: list[Path]) -> Iterator[Reading]:
    for label, suffix, decoded in (
        ("JPEG page", ".jpg", ".jpg"),
        ("PDF page", ".pdf", ".jpg"),
        ("JPEG page with no seal", ".bare.jpg", ".bare.jpg"),
    ):
        times = [
            (
                *milliseconds(recognizer.identify, [jpeg.with_suffix(suffix)]),
                *milliseconds(cv2.imread, [str(jpeg.with_suffix(decoded))]),
            )
            for jpeg in jpegs
        ]
        ours, decoding = np.median(times, axis=0)
        yield label, ours, decoding, "x imread"


def measure(bench: Bench, size: int, real: Path | None) -> Iterator[Figure]:
    registry, readings = Registry(0, "companies", held_out=True), list[Reading]()
    scans = [scan for _, scan in registry_scans(registry, size, bench.count(1000))]
    seals = read_seals(real / "seals") if real else {}
    jpegs = page_files(real, bench.scratch) if real else []
    with ExitStack() as stack:
        companies = stack.enter_context(bench.recognizer(enrolled(bench, registry, size)))
        others = stack.enter_context(bench.recognizer())
        enroll_all(others, {name: images[0] for name, images in seals.items()})
        companies.warm_up()
        for _ in range(ROUNDS):
            readings += _crops("registry", companies, scans)
            if real:
                readings += _crops("real crops", others, [one for each in seals.values() for one in each[1:]])
                readings += _pages(others, jpegs)
    units = [unit for _, _, unit, name in readings if name == "T"]
    yield Figure(f"T, with {instruction_set()}; a registry of {size:,}", float(np.median(units)), "ms")
    for label, unit_name in {label: name for label, _, _, name in readings}.items():
        times, units = np.array([reading[1:3] for reading in readings if reading[0] == label]).T
        yield Figure(label, float(np.median(times)), "ms")
        yield Figure(
            "  over its unit", float(np.median(times / units)), unit_name, at_most=TARGETS.get(label)
        )


def headline(bench: Bench) -> Iterator[Figure]:
    return measure(bench, bench.count(1000), bench.real)


def large_headline(bench: Bench) -> Iterator[Figure]:
    return measure(bench, bench.count(100_000), None)
