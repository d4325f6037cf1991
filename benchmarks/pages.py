"""Detection on real pages, and the speed and memory of whole documents."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

import cv2
import numpy as np
import pypdfium2 as pdfium
from PIL import Image

from benchmarks.figures import Bench, Figure, latency, milliseconds, share
from benchmarks.processes import peak_megabytes, sealmatch
from benchmarks.real import design_of, enroll_all, nearest, read_seals
from runtime import Recognizer
from train.generator.designs import design
from train.generator.impression import CLEAN, press
from train.generator.pages import stamped_page

A4 = (3508, 2480)


def shared_area(a: Sequence[float], b: Sequence[float]) -> float:
    return max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))


def overlap(a: Sequence[float], b: Sequence[float]) -> float:
    return shared_area(a, b) / (shared_area(a, a) + shared_area(b, b) - shared_area(a, b))


def real_pages(bench: Bench) -> Iterator[Figure]:
    assert bench.real
    marks: dict[str, dict[str, list[list[int]]]] = defaultdict(lambda: defaultdict(list))
    with open(bench.real / "pages.csv", newline="") as file:
        for row in csv.DictReader(file):
            marks[row["page"]][row["kind"]] += (
                [[int(row[key]) for key in ("x0", "y0", "x1", "y1")]] if row["kind"] else []
            )
    found: dict[str, list[bool]] = defaultdict(list)
    true_boxes, same_name = [], []
    with bench.recognizer() as recognizer:
        enroll_all(recognizer, {name: images[0] for name, images in read_seals(bench.real / "seals").items()})
        for page, kinds in marks.items():
            image = np.asarray(cv2.imread(str(bench.real / "pages" / page)))
            unclaimed = recognizer.identify(image)
            for box in kinds["stamp"]:
                seal = max(unclaimed, key=lambda seal: overlap(seal.box, box), default=None)
                hit = seal is not None and overlap(seal.box, box) >= 0.5
                found["1-bit" if page.startswith("staver") else "colour and gray"].append(hit)
                if seal and hit:
                    unclaimed.remove(seal)
                    true_boxes.append(True)
                if name := _name_from_true_crop(recognizer, image, box):
                    same_name.append(
                        seal is not None
                        and shared_area(seal.box, box) > 0
                        and design_of(nearest([seal])) == name
                    )
            found["logos"] += [
                any(overlap(seal.box, box) >= 0.5 for seal in unclaimed) for box in kinds["logo"]
            ]
            for seal in unclaimed:
                if not any(
                    shared_area(seal.box, box)
                    > 0.5 * min(shared_area(box, box), shared_area(seal.box, seal.box))
                    for box in kinds["logo"]
                ):
                    true_boxes.append(False)
    yield share("recall of stamps, colour and gray pages", found["colour and gray"], at_least=97)
    yield share("recall of stamps, 1-bit pages", found["1-bit"], at_least=90)
    yield share("precision, boxes on logos left out", true_boxes, at_least=92)
    yield share("recall of printed logos", found["logos"])
    yield share("top-1 from the page is that of the true crop", same_name, at_least=98)


def _name_from_true_crop(recognizer: Recognizer, page: np.ndarray, box: list[int]) -> str | None:
    """The pages have no identities, so the stamps that count are those whose true crop resembles a template."""
    seals = recognizer.identify(
        page[max(0, box[1] - 8) : box[3] + 8, max(0, box[0] - 8) : box[2] + 8], mode="crop"
    )
    return design_of(nearest(seals)) if seals and seals[0].decision != "unknown" else None


def documents(bench: Bench) -> Iterator[Figure]:
    gallery = bench.scratch / "documents.db"
    designs = [
        design(700_000 + n, held_out=True, families=("chinese_round", "office_round", "oval"))
        for n in range(bench.count(20))
    ]
    pages = [stamped_page(Random(n), [one], A4, 300 / 25.4).image for n, one in enumerate(designs)]
    files = [str(bench.scratch / f"page{n}.jpg") for n in range(len(pages))]
    for file, page in zip(files, pages, strict=True):
        cv2.imwrite(file, page, [cv2.IMWRITE_JPEG_QUALITY, 85])
    with bench.recognizer(gallery) as recognizer:
        enroll_all(
            recognizer, {str(n): press(one.random, one.die, CLEAN).image for n, one in enumerate(designs)}
        )
        yield share(
            "generated A4 pages named",
            (nearest(recognizer.identify(page)) == str(n) for n, page in enumerate(pages)),
        )
        yield from latency(
            "decoded colour A4 page, 300 dpi", milliseconds(recognizer.identify, pages * 3), bench.unit / 2
        )
        ours, decoding = (
            float(np.median(milliseconds(call, files * 3))) for call in (recognizer.identify, cv2.imread)
        )
    yield Figure("cv2.imread of that page as a JPEG, p50", decoding, "ms")
    yield Figure("identify of that JPEG, over cv2.imread", ours / decoding, "x", at_most=1.5)

    Image.fromarray(pages[0][::2, ::2, ::-1]).save(bench.scratch / "page.pdf", resolution=150)
    peaks = []
    for count in (10, bench.count(1000)):
        with pdfium.PdfDocument.new() as document, pdfium.PdfDocument(bench.scratch / "page.pdf") as one_page:
            for _ in range(count):
                document.import_pages(one_page)
            document.save(bench.scratch / "long.pdf")
        peaks.append(peak_megabytes(sealmatch(bench, "identify", gallery, bench.scratch / "long.pdf")))
        yield Figure(
            f"peak memory, PDF of {count:,} pages",
            peaks[-1],
            "MB",
            at_most=1.1 * peaks[0] if peaks[1:] else None,
        )
