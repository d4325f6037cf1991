"""Accuracy on generated designs, none of which any network was trained on."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.figures import Bench, Figure, share
from benchmarks.real import matched, nearest
from runtime.backends import open_backend
from runtime.bundle import load_bundle
from runtime.gallery.index import Index
from runtime.gallery.store import Gallery
from runtime.imaging.geometry import turn_of
from runtime.retrieve import correlate, shortlist
from runtime.retrieve.align import align
from runtime.retrieve.model import open_model
from runtime.retrieve.unwrap import unwrap
from train.generator import siblings
from train.generator.artwork import cut
from train.generator.attacks import attack, turned
from train.generator.designs import LETTERED, design
from train.generator.impression import CLEAN, WORN, press
from train.generator.pictures import icon, icon_files

STRICT = 0.9


def paper_protocol(bench: Bench) -> Iterator[Figure]:
    """48 round seals, the paper's attacks, and 48-way trials."""
    designs = [design(100_000 + n, held_out=True, families=("chinese_round",)) for n in range(48)]
    originals = [press(one.random, one.die, CLEAN, one.colour) for one in designs]
    near = []
    with bench.recognizer() as recognizer:
        for number, original in enumerate(originals):
            recognizer.enroll(str(number), original.image)
        for label, least in (("R45", 0), ("R90", 45)):
            right = []
            for trial in range(bench.count(960)):
                one, original = designs[trial % 48], originals[trial % 48]
                degrees = one.random.uniform(least, least + 45) * one.random.choice([-1, 1])
                fresh = press(one.random, one.die, replace(WORN, turn=0, overprint=0), one.colour)
                seals = recognizer.identify(attack(one.random, turned(fresh.image, degrees)))
                right.append(nearest(seals) == str(trial % 48))
                truth = degrees + turn_of(fresh.from_die) - turn_of(original.from_die)
                near.append(right[-1] and abs((seals[0].angle or 0) - truth) <= 2)
            yield share(f"top-1, {label}", right, at_least=99.5)
    yield share("angle within 2 degrees", near, at_least=99)


def look_alikes(bench: Bench) -> Iterator[Figure]:
    """Worn, overprinted impressions of a seal, and of dies that imitate it and are not enrolled."""
    passed: dict[str, list[bool]] = defaultdict(list)
    designs = (design(200_000 + n, held_out=True, families=LETTERED) for n in count())
    changed = ((one, siblings.change_characters(one.random, one.artwork, 1)) for one in designs)
    with bench.recognizer() as clean, bench.recognizer() as worn:
        for number, (one, artwork) in enumerate(islice(((a, b) for a, b in changed if b), bench.count(1500))):
            name, kind = str(number), siblings.KINDS[1 + number % 4]
            letter = next(new for new, old in zip(artwork, one.artwork, strict=True) if new is not old)
            script = "Han or kana" if ord(getattr(letter, "character", "")) > 0x3000 else "letter or digit"
            dies = one.die, cut(artwork), siblings.sibling(one.random, one.artwork, kind)
            genuine, sibling, other = (press(one.random, die, WORN, one.colour).image for die in dies)
            for label, recognizer, conditions in (("clean", clean, CLEAN), ("worn", worn, WORN)):
                recognizer.enroll(name, press(one.random, one.die, conditions, one.colour).image)
                for trial, image in (("genuine", genuine), ("sibling", sibling)):
                    seals = recognizer.identify(image)
                    match = matched(seals) == name if trial == "genuine" else matched(seals) is not None
                    passed[f"{label} {trial}"].append(match)
                    passed[f"{label} {trial} strict"].append(match and seals[0].score >= STRICT)
            passed[script].append(passed["clean sibling"][-1])
            passed[kind].append(matched(clean.identify(other)) is not None)
    yield share("genuine impressions matched", passed["clean genuine"], at_least=93)
    yield share("matched with one character changed", passed["clean sibling"], at_most=1)
    for script in ("Han or kana", "letter or digit"):
        yield share(f"  where that is a {script}", passed[script])
    for kind in siblings.KINDS[1:]:
        yield share(f"matched though a look-alike by {kind}", passed[kind])
    yield share(f"threshold {STRICT}: genuine impressions matched", passed["clean genuine strict"])
    yield share(f"threshold {STRICT}: matched with one character changed", passed["clean sibling strict"])
    yield share("worn templates: genuine impressions matched", passed["worn genuine"])
    yield share("worn templates: matched with one character changed", passed["worn sibling"])


def large_gallery(bench: Bench) -> Iterator[Figure]:
    size, queries = bench.count(10_000), []
    with bench.recognizer(bench.scratch / "large.db") as recognizer:
        for number in range(size + size // 10):
            one = design(300_000 + number, held_out=True, families=LETTERED)
            if number < size:
                recognizer.enroll(str(number), press(one.random, one.die, CLEAN, one.colour).image)
            if number % 10 == 0 or number >= size:
                queries.append((number, press(one.random, one.die, WORN, one.colour).image))
        answers = [(number, recognizer.identify(image)) for number, image in queries]
    genuine = [(str(number), seals) for number, seals in answers if number < size]
    yield share(f"top-1 among {size:,}", (nearest(seals) == name for name, seals in genuine), at_least=98)
    yield share("genuine impressions matched", (matched(seals) == name for name, seals in genuine))
    yield share("strangers matched", (matched(seals) for number, seals in answers if number >= size))
    yield from _shortlist_recall(
        bench, bench.scratch / "large.db", [image for number, image in queries if number < size]
    )


def _shortlist_recall(bench: Bench, path: Path, crops: list[np.ndarray]) -> Iterator[Figure]:
    """Against scoring every template in full. The second figure thins this gallery as hard as a million are."""
    bundle = load_bundle(bench.model)
    with closing(open_backend("cpu", bundle)) as backend, closing(Gallery(path)) as gallery:
        table, kept = Index(gallery, open_model(bundle, backend)).table(), []
        count = len(table)
        rows, vectors, scales = np.arange(count), table.vectors[:count], table.vector_scales
        spectra = table.details_of(rows)
        for (query,) in (align(backend, [crop]) for crop in crops):
            (spectrum,), (vector,) = backend.run("encoder", unwrap(query.ink.small, query.circle)[None])
            (best,), _, _ = correlate.rank(spectrum, rows, spectra, table.detail_scales, 1)
            thinned = shortlist.nearest_signs(
                vector, table.signs, count, max(1, int(count * shortlist.SCANNED_SHARE))
            )
            lists = (
                shortlist.shortlist(vector, vectors, scales, table.signs, 32),
                shortlist.best_rows(vector, thinned, vectors, scales, 32),
            )
            kept.append([best in one for one in lists])
    yield share("the shortlist keeps the exact search's answer", (one for one, _ in kept), at_least=99.8)
    yield share(f"the same from the nearest {shortlist.SCANNED_SHARE:.1%} by sign", (one for _, one in kept))


def trademarks(bench: Bench) -> Iterator[Figure]:
    """Simple Icons from n to z, at any angle, 80 to 200 pixels across, with scan noise."""
    assert bench.icons
    random, files = Random("trademarks"), icon_files(bench.icons, held_out=True)
    dies = {file.stem: cut([icon(file)]) for file in random.sample(files, bench.count(1000))}
    scanned = replace(CLEAN, wear=0.35, diameter=(80, 200), turn=180)
    with bench.recognizer() as recognizer:
        for name, die in dies.items():
            recognizer.enroll(name, press(random, die, CLEAN).image)
        answers = {name: recognizer.identify(press(random, die, scanned).image) for name, die in dies.items()}
    yield share(
        f"top-1 among {len(dies):,}", (nearest(seals) == name for name, seals in answers.items()), at_least=98
    )
    yield share("matched", (matched(seals) == name for name, seals in answers.items()))
    yield share(
        "matched as another mark", (matched(seals) not in (name, None) for name, seals in answers.items())
    )
