"""Detection on real and generated pages, and the speed and memory of whole documents."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from random import Random

import cv2
import numpy as np
import pypdfium2 as pdfium
from PIL import Image

from benchmarks.figures import Bench, Figure, latency, milliseconds, share
from benchmarks.processes import measured, sealmatch
from benchmarks.real import design_of, enroll_all, matched, nearest, read_seals
from runtime import Recognizer
from runtime.io.page import Page
from runtime.results import Box
from runtime.samples import SAMPLES, TEMPLATES
from train.generator.designs import Design, design
from train.generator.impression import CLEAN, INKS, press
from train.generator.pages import StampedPage, inked, letter, stamped_page
from train.generator.scenes import KINDS, scene
from train.generator.scenes.capture import photograph
from train.generator.scenes.stock import UNIT, Stock, pixels

A4 = (3508, 2480)


def shared_area(a: Sequence[float], b: Sequence[float]) -> float:
    return max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))


def overlap(a: Sequence[float], b: Sequence[float]) -> float:
    return shared_area(a, b) / (shared_area(a, a) + shared_area(b, b) - shared_area(a, b))


def _on_logo(box: Sequence[float], logos: list[list[int]]) -> bool:
    return any(
        shared_area(box, logo) > 0.5 * min(shared_area(box, box), shared_area(logo, logo)) for logo in logos
    )


def read_marks(real: Path) -> dict[str, dict[str, list[list[int]]]]:
    """Each page's boxes, by their kind."""
    marks: dict[str, dict[str, list[list[int]]]] = defaultdict(lambda: defaultdict(list))
    with open(real / "pages.csv", newline="") as file:
        for row in csv.DictReader(file):
            box = [int(row[key] or 0) for key in ("x0", "y0", "x1", "y1")]
            marks[row["page"]][row["kind"]].append(box)
    return marks


def real_pages(bench: Bench) -> Iterator[Figure]:
    """With nothing of these pages enrolled, which tests the detector alone, and with the real seals."""
    assert bench.real
    marks = read_marks(bench.real)
    tallies: dict[tuple[str, str], list[bool]] = defaultdict(list)
    with bench.recognizer() as unrelated, bench.recognizer() as enrolled:
        for sample, template in TEMPLATES.items():
            unrelated.enroll(sample, template)
        enroll_all(enrolled, {name: images[0] for name, images in read_seals(bench.real / "seals").items()})
        for page, kinds in marks.items():
            image = np.asarray(cv2.imread(str(bench.real / "pages" / page)))
            for label, recognizer in (("strangers", unrelated), ("enrolled", enrolled)):
                spare = recognizer.identify(image)
                for box in kinds["stamp"]:
                    overlaps = [overlap(seal.box, box) for seal in spare]
                    hit = [spare.pop(int(np.argmax(overlaps)))] if max(overlaps, default=0) >= 0.5 else []
                    tallies[label, "1-bit" if page.startswith("staver") else "colour"].append(bool(hit))
                    tallies[label, "true"] += [True] * len(hit)
                    if name := _name_from_true_crop(recognizer, image, box):
                        tallies[label, "named"].append(design_of(nearest(hit)) == name)
                        tallies[label, "named if found"] += tallies[label, "named"][-1:] * len(hit)
                tallies[label, "logos"] += [
                    any(overlap(s.box, box) >= 0.5 for s in spare) for box in kinds["logo"]
                ]
                if label == "strangers" and kinds["logo"]:
                    every = recognizer.identify(image, all_marks=True)
                    tallies[label, "all logos"] += [
                        any(overlap(s.box, box) >= 0.5 for s in every) for box in kinds["logo"]
                    ]
                if label == "strangers" and len(kinds["stamp"]) == 1:
                    tallies[label, "enrolls"].append(_enrolls(recognizer, image, kinds["stamp"][0]))
                tallies[label, "true"] += [False for seal in spare if not _on_logo(seal.box, kinds["logo"])]
    for label in ("strangers", "enrolled"):
        yield share(f"{label}: recall, colour and gray pages", tallies[label, "colour"], at_least=97)
        yield share(f"{label}: recall, 1-bit pages", tallies[label, "1-bit"], at_least=90)
        yield share(f"{label}: precision", tallies[label, "true"], at_least=92)
        yield share(f"{label}: printed logos reported", tallies[label, "logos"])
    yield share("printed logos reported with all marks", tallies["strangers", "all logos"])
    yield share(
        "pages with one stamp that offer it, and it alone, to enroll", tallies["strangers", "enrolls"]
    )
    yield share("top-1 from the page is that of the true crop", tallies["enrolled", "named"], at_least=98)
    yield share("the same among the stamps that were found", tallies["enrolled", "named if found"])


def _enrolls(recognizer: Recognizer, image: np.ndarray, stamp: list[int]) -> bool:
    boxes = recognizer.locate(Page(1, image))
    return len(boxes) == 1 and overlap(boxes[0] or (0, 0, 1, 1), stamp) >= 0.5


def _name_from_true_crop(recognizer: Recognizer, page: np.ndarray, box: list[int]) -> str | None:
    """The pages have no identities, so the stamps that count are those whose true crop matches a template."""
    seals = recognizer.identify(
        page[max(0, box[1] - 8) : box[3] + 8, max(0, box[0] - 8) : box[2] + 8], mode="crop"
    )
    return design_of(matched(seals))


def photos(bench: Bench) -> Iterator[Figure]:
    """The real pages as a phone of 12 million pixels would show them: tilted, on a desk, in a shadow."""
    assert bench.real
    kept: dict[str, list[bool]] = defaultdict(list)
    files = sorted((bench.real / "pages").iterdir())
    with bench.recognizer() as recognizer:
        enroll_all(recognizer, {name: images[0] for name, images in read_seals(bench.real / "seals").items()})
        for file in files[:: max(1, round(1 / bench.scale))]:
            image = np.asarray(cv2.imread(str(file)))
            if not (on_page := Counter(seal.name for seal in recognizer.identify(image) if seal.name)):
                continue
            photo = photograph(Stock(Random(file.name), held_out=True), StampedPage(image, []), 4000).image
            on_photo = Counter(seal.name for seal in recognizer.identify(photo))
            for kind in ("all", "1-bit" if file.name.startswith("staver") else "colour and gray"):
                kept[kind] += [
                    place < on_photo[name] for name, count in on_page.items() for place in range(count)
                ]
    for kind, outcomes in kept.items():
        target = {"at_least": 92.0} if kind == "all" else {}
        yield share(f"matched on the page, and on its photo: {kind}", outcomes, **target)


def tally(page: StampedPage, boxes: Sequence[Box]) -> tuple[list[bool], int]:
    """Which stamps were found, and how many other boxes there are. A stamp far over the edge counts neither way."""
    spare, found = list(boxes), []
    for mark, box in zip(page.marks, page.boxes.tolist(), strict=True):
        overlaps = [overlap(one, box) for one in spare]
        if not mark.printed:
            if hit := max(overlaps, default=0) >= 0.5:
                spare.pop(int(np.argmax(overlaps)))
            found += [hit] * (overlap(box, mark.box.tolist()) > 0.75)
    return found, len(spare)


def scenes(bench: Bench) -> Iterator[Figure]:
    """With nothing enrolled. The designs, typefaces' texts and layouts are drawn from the held-out stream."""
    with bench.recognizer() as recognizer:
        for kind in (kind for kind in KINDS if kind != "close-up"):
            pages = (scene(n, held_out=True, kind=kind, icons=bench.icons) for n in range(bench.count(100)))
            found, others = zip(
                *(tally(page, [seal.box for seal in recognizer.identify(page.image)]) for page in pages),
                strict=True,
            )
            if any(found):
                yield share(f"{kind}: recall", chain(*found), at_least=97)
            yield Figure(f"{kind}: other boxes a page", float(np.mean(others)), "", at_most=0.1)


def overprinted(bench: Bench) -> Iterator[Figure]:
    """Coloured stamps with no rim, pressed on the densest print of a letter."""
    found, named = [], []
    with bench.recognizer() as recognizer:
        for number in range(bench.count(200)):
            one, page = overprinted_page(number)
            recognizer.enroll(
                "stamp", press(one.random, one.die, CLEAN).image, replace=True, force=True, mode="crop"
            )
            seals = [
                seal for seal in recognizer.identify(page.image) if overlap(seal.box, page.boxes[-1]) >= 0.5
            ]
            found.append(bool(seals))
            named.append(matched(seals))
    yield share("enrolled stamps on print: found", found, at_least=97)
    yield share("  matched", named)


def overprinted_page(number: int) -> tuple[Design, StampedPage]:
    one = design(720_000 + number, held_out=True, families=("text_lines",))
    random, paper = one.random, None
    while not paper or paper.one_bit:
        paper = letter(random, pixels((297, 210)), UNIT, held_out=True)
    dark = cv2.blur(255 - paper.image.max(axis=2), (250, 90))[300:-200, 250:-250]
    y, x = divmod(int(dark.argmax()), dark.shape[1])
    ink = inked(random, one, random.uniform(22, 32) * UNIT, random.gauss(0, 8), random.uniform(0.1, 0.6))
    paper.put(ink, (x + 250, y + 300), random.choice(INKS[:-1]), random.uniform(0.7, 1))
    return one, paper.scanned(0)


def large_images(bench: Bench) -> Iterator[Figure]:
    """Time and memory against the pixels."""
    page = np.asarray(cv2.imread(str(SAMPLES / "scans" / "page.jpg")))
    with bench.recognizer(bench.scratch / "large.db") as recognizer:
        enroll_all(recognizer, {name: np.asarray(cv2.imread(str(file))) for name, file in TEMPLATES.items()})
        for side in (2, 4, 6):
            image = np.full((side * page.shape[0], side * page.shape[1], 3), 255, np.uint8)
            image[: page.shape[0], : page.shape[1]] = page
            millions = image.size / 3e6
            times = milliseconds(recognizer.identify, [image] * 5)
            yield Figure(
                f"image of {millions:.0f} million pixels, for each million", np.median(times) / millions, "ms"
            )
    Image.new("RGBA", (9000, 9000), (255, 0, 0, 20)).save(bench.scratch / "large.png", compress_level=1)
    _, peak = measured(sealmatch(bench, "identify", bench.scratch / "large.db", bench.scratch / "large.png"))
    yield Figure("peak memory, RGBA PNG of 81 million pixels", peak, "MB")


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
        peaks.append(measured(sealmatch(bench, "identify", gallery, bench.scratch / "long.pdf"))[1])
        yield Figure(
            f"peak memory, PDF of {count:,} pages",
            peaks[-1],
            "MB",
            at_most=1.1 * peaks[0] if peaks[1:] else None,
        )
