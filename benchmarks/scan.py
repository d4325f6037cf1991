"""Galleries of 100,000 and a million templates. Past the first 1,000, the features are padding for timing."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks.figures import Bench, Figure, latency, milliseconds
from benchmarks.processes import measured, sealmatch
from benchmarks.speed import workload
from runtime.backends import open_backend
from runtime.bundle import load_bundle
from runtime.gallery.index import Index
from runtime.gallery.store import Gallery
from runtime.gallery.table import RANKED, SHORTLIST, Table, summary_type
from runtime.imaging.ink import make_ink_image
from runtime.retrieve.align import align
from runtime.retrieve.correlate import TURNS
from runtime.retrieve.hits import rank
from runtime.retrieve.model import Model, open_model
from runtime.retrieve.shortlist import shortlist
from runtime.verify.match import Matcher
from train.networks.encoder import correlate
from train.runs import SHIPPED, load_network


def _pad(path: Path, model: Model, size: int) -> None:
    """Add real features with their channels shuffled, so that they cost the same and match nothing."""
    png = cv2.imencode(".png", np.eye(16, dtype=np.uint8) * 255)[1].tobytes()
    with closing(Gallery(path)) as gallery, gallery.transaction() as database:
        start = database.execute("SELECT max(id) + 1 FROM impressions").fetchone()[0]
        summaries, details = (
            np.frombuffer(
                b"".join(row[0] for row in gallery.rows(f"SELECT bytes FROM {part} LIMIT 1000")), kind
            )
            for part, kind in (("summaries", summary_type(model.vector_length)), ("details", model.detail))
        )
        for first in range(start, size + 1, len(summaries)):
            random, keys = np.random.default_rng(first), range(first, min(size + 1, first + len(summaries)))
            shuffled = summaries.copy()
            shuffled["vector"] = random.permutation(summaries["vector"], axis=-1)
            rows = ((key, f"padding {key}", png) for key in keys)
            database.executemany("INSERT INTO impressions VALUES (?, ?, '', NULL, ?)", rows)
            for part, blobs in (("summaries", shuffled), ("details", random.permutation(details, axis=-1))):
                features = ((key, model.key, blob.tobytes()) for key, blob in zip(keys, blobs, strict=False))
                database.executemany(f"INSERT INTO {part} VALUES (?, ?, ?)", features)


def _open_and_identify(bench: Bench, gallery: Path, crops: list[np.ndarray]) -> tuple[float, np.ndarray]:
    """Seconds to open the gallery, and milliseconds for each crop."""
    start = time.perf_counter()
    with bench.recognizer(gallery) as recognizer:
        recognizer.identify_many([])
        opening = time.perf_counter() - start
        recognizer.warm_up()
        return opening, milliseconds(recognizer.identify, crops)


def _beside_faiss(table: Table) -> Iterator[Figure]:
    import faiss

    faiss.omp_set_num_threads(1)
    count = len(table)
    vectors = table.vectors[:count] * table.vector_scales[:count, None]
    ours = milliseconds(
        lambda query: shortlist(query, table.vectors[:count], table.vector_scales, table.signs, 32),
        vectors[:50],
    )
    yield Figure(f"{count:,}: the shortlist, p50", float(np.median(ours)), "ms")
    for recipe in ("Flat", "PQ32x4fs"):
        start, index = (
            time.perf_counter(),
            faiss.index_factory(vectors.shape[1], recipe, faiss.METRIC_INNER_PRODUCT),
        )
        index.train(vectors[:: max(1, count // 10_000)])
        index.add(vectors)
        yield Figure(f"{count:,}: FAISS {recipe}, building it", time.perf_counter() - start, "s")
        times = milliseconds(partial(index.search, k=SHORTLIST), vectors[:20, None])
        yield Figure(f"{count:,}: FAISS {recipe}, p50", float(np.median(times)), "ms")


def galleries(bench: Bench) -> Iterator[Figure]:
    work, bundle, path = workload(bench), load_bundle(bench.model), bench.scratch / "padded.db"
    shutil.copy(work.gallery, path)
    crops, scan = work.genuine[:400], bench.scratch / "crop.png"
    cv2.imwrite(str(scan), crops[0])
    usual_memory = measured(sealmatch(bench, "identify", work.gallery, scan))[1]
    with closing(open_backend("cpu", bundle)) as backend:
        model = open_model(bundle, backend)
        for size, most in ((bench.count(100_000), 1.5), (bench.count(1_000_000), 3)):
            _pad(path, model, size)
            (_, usual), (opening, times) = (
                _open_and_identify(bench, gallery, crops) for gallery in (work.gallery, path)
            )
            yield from latency(f"{size:,}: crop to a verified decision", times)
            yield Figure(
                f"{size:,}: over the time with 1,000", np.median(times) / np.median(usual), "x", at_most=most
            )
            yield Figure(f"{size:,}: opening it", opening, "s", at_most=1 if most < 2 else None)
            extra = measured(sealmatch(bench, "identify", path, scan))[1] - usual_memory
            yield Figure(
                f"{size:,}: peak resident memory per template", 1e6 * extra / size, "B", at_most=1000
            )
            with closing(Gallery(path)) as gallery:
                yield from _beside_faiss(Index(gallery, model).table())
    path.unlink()


def _plain_torch(bench: Bench, table: Table, device: str) -> Callable[[np.ndarray], object]:
    locator, encoder = (load_network(name, SHIPPED, device=device).eval() for name in ("locator", "encoder"))
    rows = slice(0, len(table))
    vectors, spectra, scales = (
        torch.from_numpy(column).to(device)
        for column in (
            table.vectors[rows] * table.vector_scales[rows, None],
            table.details_of(rows),
            table.detail_scales,
        )
    )
    turns = torch.arange(TURNS, device=device) * (2 * torch.pi / TURNS)

    @torch.no_grad()
    def in_torch(crop: np.ndarray) -> object:
        small = torch.from_numpy(make_ink_image(crop).small[None]).to(device)
        spectrum, vector = encoder(encoder.unwrap(small, locator(small)[:, :3]))
        rows = (vectors @ vector[0]).topk(min(SHORTLIST, len(table))).indices
        scores = correlate(spectrum, spectra[rows].float(), turns)[0].amax(1) * scales[rows]
        return rows[scores.topk(min(RANKED, len(table))).indices].cpu()

    return in_torch


def scan(bench: Bench) -> Iterator[Figure]:
    """One device against 100,000 templates. Its targets are a GPU's."""
    work, bundle, path = workload(bench), load_bundle(bench.model), bench.scratch / "scan.db"
    shutil.copy(work.gallery, path)
    with closing(open_backend(bench.device, bundle)) as backend, closing(Gallery(path)) as gallery:
        model = open_model(bundle, backend)
        _pad(path, model, bench.count(100_000))
        index = Index(gallery, model)
        table, matcher, on_gpu = index.table(), Matcher(model, index), backend.name != "cpu"

        def ranked(crops: list[np.ndarray]) -> object:
            queries = align(backend, crops)
            return rank(model, queries, [query.circle for query in queries], table)

        def verified(crops: list[np.ndarray]) -> object:
            return matcher.match(align(backend, crops), table)

        verified(work.genuine[:8])
        batches = [
            work.genuine[start : start + backend.batch]
            for start in range(0, len(work.genuine), backend.batch)
        ]
        medians = {}
        for label, call, most, least in (("ranked", ranked, 0.5, 20_000), ("verified", verified, 1, 10_000)):
            times = milliseconds(call, ([crop] for crop in work.genuine))
            medians[label] = float(np.median(times))
            yield from latency(
                f"one crop {label} among {len(table):,} on {backend.name}", times, most if on_gpu else None
            )
            rate = 1000 * len(work.genuine) / float(milliseconds(call, batches).sum())
            yield Figure(
                f"crops {label} in batches, one thread", rate, "/s", at_least=least if on_gpu else None
            )
        torch.set_num_threads(1)
        plain = float(
            np.median(
                milliseconds(_plain_torch(bench, table, "cuda" if on_gpu else "cpu"), work.genuine[:200])
            )
        )
    yield Figure(
        "ranking's speed over that of plain PyTorch",
        plain / medians["ranked"],
        "x",
        at_least=5 if on_gpu else None,
    )
