"""The seal paper's Tables 4 to 6, on generated counterparts of its data."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks.figures import Bench, Figure, share
from benchmarks.peers import Namer, Templates
from benchmarks.real import enroll_all, nearest
from export.bundle import export_bundle
from runtime.reporting.evaluation import Outcome
from runtime.reporting.plots import write_plots
from runtime.retrieve.papers.ss_net import network_input
from train.datasets import seal48
from train.loop import plot_losses
from train.papers import SsNetRecipe, train_ss_net

TRIALS, TEMPLATE_SETS = 200, 4
TARGETS = {45: 92.5, 90: 91.4}
VARIANTS = {
    "SS-Net": SsNetRecipe(),
    "SS-Net without rotation correction": SsNetRecipe(rotation_correction=False),
    "SS-Net without the STN": SsNetRecipe(transformer=False),
}
Trials = list[tuple[Templates, list[tuple[str, np.ndarray]]]]
Likeness = Callable[[np.ndarray, np.ndarray], float]


def _ssim(first: np.ndarray, second: np.ndarray) -> float:
    """Over 7 x 7 windows. scikit-image would bring SciPy, which Numba then loads into every measured process."""
    a, b, aa, bb, ab = (
        cv2.blur(x, (7, 7))[3:-3, 3:-3] for x in (first, second, first**2, second**2, first * second)
    )
    covariance, variances = (ab - a * b) * 49 / 48, (aa - a * a + bb - b * b) * 49 / 48
    return float(
        np.mean((2 * a * b + 1e-4) * (2 * covariance + 9e-4) / ((a * a + b * b + 1e-4) * (variances + 9e-4)))
    )


LIKENESSES: dict[str, Likeness] = {
    "MSE": lambda a, b: -float(np.mean((a - b) ** 2)),
    "SSIM": _ssim,
    "cosine": lambda a, b: float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b))),
}


def run_folder(bench: Bench, recipe: SsNetRecipe) -> Path:
    parts = "-rc" * recipe.rotation_correction + "-stn" * recipe.transformer
    return bench.runs / f"ss-net-r{recipe.turn}{parts}"


def _trials(bench: Bench, seen: bool, turn: int) -> Trials:
    """48-way trials, in which the templates are attacked too. None of these impressions is trained on."""
    seals, trials = seal48.originals(seen), []
    first_query, per_set = seal48.FOR_TRAINING + TEMPLATE_SETS, -(-bench.count(TRIALS) // TEMPLATE_SETS)
    for number in range(TEMPLATE_SETS):
        templates = {
            f"{n:02}": seal48.impression(seals, n, seal48.FOR_TRAINING + number, turn)
            for n in range(len(seals))
        }
        places = (divmod(trial, len(seals)) for trial in range(number * per_set, (number + 1) * per_set))
        queries = [(f"{n:02}", seal48.impression(seals, n, first_query + lap, turn)) for lap, n in places]
        trials.append((templates, queries))
    return trials


def _ink(image: np.ndarray) -> np.ndarray:
    return 1 - network_input(image, correct_rotation=False) / np.float32(255)


def _by_pixels(trials: Trials, likeness: Likeness) -> Iterator[bool]:
    for templates, queries in trials:
        inks = {name: _ink(image) for name, image in templates.items()}
        for truth, image in queries:
            query = _ink(image)
            yield max(inks, key=lambda name: likeness(query, inks[name])) == truth


def _nearest_neighbour(trials: Trials, turn: int) -> Iterator[bool]:
    """Among all the training impressions, where the likenesses have one template of each seal."""
    seals, count = seal48.originals(seen=True), seal48.FOR_TRAINING
    known = np.array(
        [_ink(seal48.impression(seals, n, k, turn)).ravel() for n in range(len(seals)) for k in range(count)]
    )
    lengths = (known * known).sum(1)
    for truth, image in (query for _, queries in trials for query in queries):
        yield np.argmin(lengths - 2 * (known @ _ink(image).ravel())) // count == int(truth)


@contextmanager
def _served(bench: Bench, templates: Templates, model: Path | None) -> Iterator[Namer]:
    with bench.recognizer(model=model) as recognizer:
        enroll_all(recognizer, templates)
        yield lambda image: nearest(recognizer.identify(image, mode="crop"))


def _outcomes(bench: Bench, trials: Trials, model: Path | None) -> list[Outcome]:
    """A trial forces a choice, so each counts as a match."""
    outcomes = []
    for templates, queries in trials:
        with _served(bench, templates, model) as name:
            outcomes += [Outcome(truth, name(image), "match", 1) for truth, image in queries]
    return outcomes


def seal_paper(bench: Bench) -> Iterator[Figure]:
    (steps, images), paper = bench.schedule, SsNetRecipe()
    full = (steps, images) == (paper.steps, paper.images)
    yield Figure(
        f"{'full' if full else 'SHORT'} schedule: steps, each on pairs of {images} images", steps, ""
    )
    device, losses = "cuda" if torch.cuda.is_available() else "cpu", {}
    for turn in TARGETS:
        sets = {label: _trials(bench, label == "seen", turn) for label in ("seen", "unseen")}
        for variant, recipe in VARIANTS.items():
            recipe = replace(recipe, turn=turn, steps=steps, images=images)
            run = run_folder(bench, recipe)
            losses[f"R{turn}: {variant}"] = train_ss_net(seal48.originals(seen=True), recipe, run, device)
            export_bundle([run], bench.scratch / "ss-net")
            for label, trials in sets.items():
                outcomes = _outcomes(bench, trials, bench.scratch / "ss-net")
                target = (
                    {"at_least": TARGETS[turn]} if full and (variant, label) == ("SS-Net", "seen") else {}
                )
                yield share(f"R{turn}, {label}: {variant}", (one.right for one in outcomes), **target)
                if variant == "SS-Net":
                    write_plots(outcomes, bench.plots / f"ss-net-r{turn}-{label}")
        yield share(f"R{turn}, seen: 1-nearest neighbour", _nearest_neighbour(sets["seen"], turn))
        for label, trials in sets.items():
            for method, likeness in LIKENESSES.items():
                yield share(f"R{turn}, {label}: {method}", _by_pixels(trials, likeness))
            yield share(
                f"R{turn}, {label}: the default model", (one.right for one in _outcomes(bench, trials, None))
            )
    plot_losses(losses, bench.plots / "ss-net-loss.png")
