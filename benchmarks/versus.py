"""sealmatch beside its peers, on the same crops in the same run."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from matplotlib.figure import Figure as Plot

from benchmarks import peers
from benchmarks.figures import Bench, Figure, milliseconds
from benchmarks.headline import registry_scans
from benchmarks.real import design_of, enroll_all, read_seals
from benchmarks.registries import template_of
from benchmarks.seal_paper import paper_trials, run_folder
from export.bundle import export_bundle
from train.generator.registries import Registry
from train.papers import SsNetRecipe

OURS, PRINTED, CACHED = "sealmatch", "Algorithm 2 as printed, PyTorch", "SS-Net with cached features"
FALSE_MATCHES = 0.02  # of the strangers
Queries = list[tuple[str | None, np.ndarray]]  # A stranger has no name.


class Standing(NamedTuple):
    milliseconds: float
    top1: float
    accepted: float  # genuine scans that are named rightly, with a score above nearly every stranger's


def _sets(bench: Bench) -> Iterator[tuple[str, peers.Templates, Queries]]:
    registry, size = Registry(0, "companies", held_out=True), bench.count(200)
    templates = {str(number): template_of(registry, number) for number in range(size)}
    yield f"a registry of {size}", templates, registry_scans(registry, size, bench.count(250))
    (templates, seen), (_, unseen) = (next(paper_trials(bench, known, 45)) for known in (True, False))
    yield (
        "the 48 seals that SS-Net learnt",
        templates,
        [*seen[:144], *((None, one) for _, one in unseen[:50])],
    )
    if bench.real:
        seals = read_seals(bench.real / "seals")
        designs = [name for name in seals if design_of(name) == name]
        templates = {name: seals[name][0] for place, name in enumerate(designs) if place % 5}
        queries: Queries = [
            (design_of(name) if design_of(name) in templates else None, image)
            for name, images in seals.items()
            for image in images[name in templates :]
        ]
        queries += [
            (None, np.asarray(cv2.imread(str(file)))) for file in sorted(bench.real.glob("strangers/*.png"))
        ]
        yield f"{len(templates)} real seals", templates, queries


def _served(
    bench: Bench, stack: ExitStack, templates: peers.Templates, model: Path | None = None
) -> peers.Namer:
    recognizer = stack.enter_context(bench.recognizer(model=model))
    enroll_all(recognizer, templates)
    recognizer.warm_up()

    def name(image: np.ndarray) -> peers.Guess:
        guesses = (
            peers.Guess(one.name, one.score) for seal in recognizer.identify(image) for one in seal.candidates
        )
        return next(guesses, peers.Guess("", 0))

    return name


def _nearest(rank: peers.Ranker) -> peers.Namer:
    return lambda image: rank(image)[0]


def versus(bench: Bench) -> Iterator[Figure]:
    """SS-Net's row needs the weights that the `ss-net` suite leaves in --runs."""
    torch.set_num_threads(1)
    run = run_folder(bench, SsNetRecipe())
    if trained := run if (run / "ss_net.pt").exists() else None:
        export_bundle([run], bench.scratch / "ss-net")
    embedder, points = cache(peers.embedder), dict[str, dict[str, Standing]]()
    for label, templates, queries in _sets(bench):
        with ExitStack() as stack:
            rankers = {kind: peers.embeddings(templates, embedder(kind)) for kind in peers.PRETRAINED}
            namers = {OURS: _served(bench, stack, templates)}
            namers |= {kind: _nearest(rank) for kind, rank in rankers.items()}
            for kind in ("SIFT", "ORB"):
                namers[kind] = peers.keypoints(templates, kind)
                namers[f"ResNet-18, then {kind}"] = peers.keypoints(templates, kind, rankers["ResNet-18"])
            if trained:
                namers[CACHED] = _served(bench, stack, templates, bench.scratch / "ss-net")
            points[label] = _standings(namers, queries)
        yield Figure(f"{label}: genuine scans", sum(name is not None for name, _ in queries), "")
        yield Figure("  strangers", sum(name is None for name, _ in queries), "")
        for method, standing in points[label].items():
            yield Figure(f"{method}: top-1", standing.top1, "%")
            yield Figure(f"  genuine accepted, with {FALSE_MATCHES:.0%} of strangers", standing.accepted, "%")
            yield Figure("  p50", standing.milliseconds, "ms")
        (printed,) = milliseconds(peers.algorithm_2(templates, trained), [queries[0][1]])
        yield Figure(PRINTED, printed, "ms")
        ours, *others = points[label].values()
        yield Figure(
            "speed over the fastest peer", min(others).milliseconds / ours.milliseconds, "x", at_least=5
        )
        lead = ours.accepted - max(other.accepted for other in others)
        yield Figure("lead in genuine accepted over the best peer", lead, "points", at_least=0.01)
    _plot(points, bench.plots / "peers.svg")


def _standings(namers: dict[str, peers.Namer], queries: Queries) -> dict[str, Standing]:
    """The methods take turns, so that a slow spell falls on all."""
    guesses: dict[str, list[peers.Guess]] = {method: [] for method in namers}
    times: dict[str, list[float]] = {method: [] for method in namers}
    for start in range(0, len(queries), 25):
        for method, name in namers.items():
            scans = [image for _, image in queries[start : start + 25]]
            times[method] += milliseconds(lambda image: guesses[method].append(name(image)), scans).tolist()  # noqa: B023
    known, standings = np.array([name is not None for name, _ in queries]), {}
    for method, found in guesses.items():
        right = np.array([guess.name == name for guess, (name, _) in zip(found, queries, strict=True)])
        scores = np.array([guess.score for guess in found])
        threshold = np.sort(scores[~known])[::-1][int(FALSE_MATCHES * (~known).sum())]
        shares = (100 * float(one[known].mean()) for one in (right, right & (scores > threshold)))
        standings[method] = Standing(float(np.median(times[method])), *shares)
    return standings


def _plot(points: dict[str, dict[str, Standing]], path: Path) -> None:
    figure = Plot(figsize=(4 * len(points), 4), layout="constrained")
    for axes, (label, measured) in zip(
        figure.subplots(1, len(points), squeeze=False)[0], points.items(), strict=True
    ):
        for (method, (time, _, accuracy)), marker in zip(measured.items(), "*osD^vPX", strict=False):
            axes.plot(time, accuracy, marker, markersize=14 if method == OURS else 7, label=method)
        axes.set(xscale="log", xlim=(1, 1000), ylim=(-4, 106), title=label)
        axes.set(
            xlabel="milliseconds per crop on one core, p50",
            ylabel=f"genuine accepted with {FALSE_MATCHES:.0%} of strangers, %",
        )
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
    figure.legend(handles=figure.axes[0].lines, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, metadata={"Date": None})
