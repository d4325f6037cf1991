"""One device against 100,000 templates. Past the first 1,000, the features are padding for timing."""

from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np
import torch

from benchmarks.figures import Bench, Figure, latency, milliseconds
from benchmarks.speed import workload
from runtime.align import align
from runtime.backends import open_backend
from runtime.bundle import DEFAULT, load_bundle
from runtime.canvas import make_canvas
from runtime.gallery import Gallery
from runtime.index import Index
from runtime.match import Case, Matcher
from runtime.score import TURNS
from runtime.table import RANKED, SHORTLIST, Entry, Table
from runtime.templates import summary_type
from train.networks.tower import correlate
from train.runs import load_network


def _padded(table: Table, summary: np.dtype, size: int) -> Table:
    """Real features with their channels shuffled, so that they cost the same and match nothing."""
    random, real = np.random.default_rng(0), len(table)
    for start in range(real, size, real):
        padding = np.zeros(min(real, size - start), summary)
        padding["vector"] = random.permutation(table.vectors[: len(padding)], axis=-1)
        padding["spectrum"] = random.permutation(table.spectra[: len(padding)], axis=-1)
        padding["scales"] = np.stack([table.vector_scales, table.spectrum_scales], 1)[: len(padding)]
        table = table.update(
            set(), [Entry(-start - n, f"padding {start + n}", None) for n in range(len(padding))], padding
        )
    return table


def _plain_torch(bench: Bench, table: Table, device: str) -> Callable[[np.ndarray], object]:
    locator, tower = (
        load_network(name, bench.model or DEFAULT, device=device).eval() for name in ("locator", "tower")
    )
    vectors = torch.from_numpy(table.vectors[: len(table)] * table.vector_scales[: len(table), None]).to(
        device
    )
    spectra, scales = (
        torch.from_numpy(column[: len(table)]).to(device) for column in (table.spectra, table.spectrum_scales)
    )
    turns = torch.arange(TURNS, device=device) * (2 * torch.pi / TURNS)

    @torch.no_grad()
    def rank(crop: np.ndarray) -> object:
        small = torch.from_numpy(make_canvas(crop).small[None]).to(device)
        spectrum, vector = tower(small, locator(small)[:, :3])
        rows = (vectors @ vector[0]).topk(min(SHORTLIST, len(table))).indices
        scores = correlate(spectrum, spectra[rows].float(), turns)[0].amax(1) * scales[rows]
        return rows[scores.topk(min(RANKED, len(table))).indices].cpu()

    return rank


def scan(bench: Bench) -> Iterator[Figure]:
    work, bundle = workload(bench), load_bundle(bench.model)
    with closing(open_backend(bench.device, bundle)) as backend, closing(Gallery(work.gallery)) as gallery:
        index = Index(gallery, backend, bundle, None)
        table, matcher = (
            _padded(index.table(), summary_type(bundle), bench.count(100_000)),
            Matcher(backend, bundle, index),
        )
        on_gpu = backend.name != "cpu"

        def ranked(crops: list[np.ndarray]) -> object:
            queries = align(backend, crops)
            return matcher.rank(queries, [query.circle for query in queries], table)

        def verified(crops: list[np.ndarray]) -> object:
            cases = [Case(query) for query in align(backend, crops)]
            matcher.match(cases, table)
            return cases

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
        np.median(milliseconds(_plain_torch(bench, table, "cuda" if on_gpu else "cpu"), work.genuine[:200]))
    )
    yield Figure(
        "ranking's speed over that of plain PyTorch",
        plain / medians["ranked"],
        "x",
        at_least=5 if on_gpu else None,
    )
