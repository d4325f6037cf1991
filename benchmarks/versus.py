"""sealmatch beside its peers, on the same crops in the same run."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure as Plot

from benchmarks import peers
from benchmarks.figures import Bench, Figure, milliseconds, share
from benchmarks.real import design_of, enroll_all, nearest, read_seals
from benchmarks.seal_paper import run_folder
from export.bundle import export_bundle
from train.generator.designs import LETTERED, design
from train.generator.impression import CLEAN, WORN, press
from train.papers import SsNetRecipe

OURS, PRINTED, CACHED = "sealmatch", "Algorithm 2 as printed, PyTorch", "SS-Net with cached features"
Queries = list[tuple[str | None, np.ndarray]]


def _sets(bench: Bench) -> Iterator[tuple[str, peers.Templates, Queries]]:
    designs = [design(800_000 + n, held_out=True, families=LETTERED) for n in range(bench.count(48))]
    templates = {str(n): press(one.random, one.die, CLEAN, one.colour).image for n, one in enumerate(designs)}
    queries: Queries = [
        (str(n), press(one.random, one.die, WORN, one.colour).image) for n, one in [*enumerate(designs)] * 2
    ]
    yield f"{len(templates)} generated seals", templates, queries
    if bench.real:
        seals = read_seals(bench.real / "seals")
        queries = [(design_of(name), image) for name, images in seals.items() for image in images[1:]]
        yield f"{len(seals)} real seals", {name: images[0] for name, images in seals.items()}, queries


def versus(bench: Bench) -> Iterator[Figure]:
    """SS-Net's accuracy needs the weights that the `ss-net` suite leaves in --runs."""
    torch.set_num_threads(1)
    run = run_folder(bench, SsNetRecipe())
    trained = run if (run / "ss_net.pt").exists() else None
    embedder, points = cache(peers.embedder), dict[str, dict[str, tuple[float, float]]]()
    with ExitStack() as stack:

        def served(templates: peers.Templates, model: Path | None = None) -> peers.Namer:
            recognizer = stack.enter_context(bench.recognizer(model=model))
            enroll_all(recognizer, templates)
            return lambda image: nearest(recognizer.identify(image))

        makers: dict[str, Callable[[peers.Templates], peers.Namer]] = {
            OURS: served,
            "SIFT with RANSAC": lambda templates: peers.keypoints(templates, "SIFT"),
            "ORB with RANSAC": lambda templates: peers.keypoints(templates, "ORB"),
            "ResNet-18 with FAISS": lambda templates: peers.embeddings(templates, embedder("ResNet-18")),
            "DINOv2-small with FAISS": lambda templates: peers.embeddings(
                templates, embedder("DINOv2-small")
            ),
        }
        if trained:
            export_bundle([trained], bench.scratch / "ss-net")
            makers[CACHED] = lambda templates: served(templates, bench.scratch / "ss-net")
        for label, templates, queries in _sets(bench):
            measured = points[label] = {}
            for method, make in makers.items():
                accuracy, median = _measure(make(templates), queries)
                yield Figure(f"{label}: {method}: {accuracy.name}", accuracy.value, "%")
                yield Figure(f"{label}: {method}: p50", median, "ms")
                measured[method] = median, accuracy.value
            _, printed = _measure(peers.algorithm_2(templates, trained), queries[:2])
            yield Figure(f"{label}: {PRINTED}: p50", printed, "ms")
            (our_time, our_accuracy), *others = measured.values()
            yield Figure(f"{label}: speed over the fastest peer", min(others)[0] / our_time, "x", at_least=2)
            yield Figure(f"{label}: speed over Algorithm 2 as printed", printed / our_time, "x")
            lead = our_accuracy - max(accuracy for _, accuracy in others)
            yield Figure(f"{label}: lead over the most accurate peer", lead, "points", at_least=0.01)
    _plot(points, bench.plots / "peers.svg")


def _measure(name: peers.Namer, queries: Queries) -> tuple[Figure, float]:
    names: list[str | None] = []
    times = milliseconds(lambda image: names.append(name(image)), (image for _, image in queries))
    right = (design_of(found) == truth for found, (truth, _) in zip(names, queries, strict=True))
    return share("top-1", right), float(np.median(times))


def _plot(points: dict[str, dict[str, tuple[float, float]]], path: Path) -> None:
    figure = Plot(figsize=(4.6 * len(points), 4), layout="constrained")
    for axes, (label, measured) in zip(
        figure.subplots(1, len(points), squeeze=False)[0], points.items(), strict=True
    ):
        for (method, (time, accuracy)), marker in zip(measured.items(), "*osD^v", strict=False):
            axes.plot(time, accuracy, marker, markersize=14 if method == OURS else 7, label=method)
        axes.set(xscale="log", xlim=(1, 1000), ylim=(-4, 106), title=label)
        axes.set(xlabel="milliseconds per crop on one core, p50", ylabel="top-1, %")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
    figure.legend(handles=figure.axes[0].lines, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, metadata={"Date": None})
