"""The seal paper's Tables 4 to 6, on generated counterparts of its data."""

import json
import subprocess
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import torch

from benchmarks.figures import Bench, Figure, share
from benchmarks.peers import Templates
from benchmarks.processes import sealmatch
from export.bundle import export_bundle
from runtime.reporting.evaluation import Outcome
from runtime.reporting.plots import write_plots
from runtime.retrieve.papers.ss_net import network_input
from train.datasets import seal48
from train.loop import plot_losses
from train.papers import SsNetRecipe, train_ss_net

TRIALS, TEMPLATE_SETS = 2000, 8
TARGETS = {45: 92.5, 90: 91.4}
ABLATIONS = {
    "without rotation correction": SsNetRecipe(rotation_correction=False),
    "without the STN": SsNetRecipe(transformer=False),
}
Trial = tuple[Templates, list[tuple[str, np.ndarray]]]
Trials = list[Trial]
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
    "1-nearest neighbour, or MSE": lambda a, b: -cv2.norm(a, b),
    "SSIM": _ssim,
    "cosine": lambda a, b: float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b))),
}


def run_folder(bench: Bench, recipe: SsNetRecipe) -> Path:
    parts = "-rc" * recipe.rotation_correction + "-stn" * recipe.transformer
    return bench.runs / f"ss-net-r{recipe.turn}{parts}"


def paper_trials(bench: Bench, seen: bool, turn: int) -> Iterator[Trial]:
    """48-way trials, in which the templates are attacked too. None of these impressions is trained on."""
    seals = seal48.originals(seen)
    first_query, per_set = seal48.FOR_TRAINING + TEMPLATE_SETS, -(-bench.count(TRIALS) // TEMPLATE_SETS)
    for number in range(TEMPLATE_SETS):
        templates = {
            f"{n:02}": seal48.impression(seals, n, seal48.FOR_TRAINING + number, turn)
            for n in range(len(seals))
        }
        places = (divmod(trial, len(seals)) for trial in range(number * per_set, (number + 1) * per_set))
        queries = [(f"{n:02}", seal48.impression(seals, n, first_query + lap, turn)) for lap, n in places]
        yield templates, queries


def _ink(image: np.ndarray) -> np.ndarray:
    return 1 - network_input(image, correct_rotation=False) / np.float32(255)


def _by_pixels(trials: Trials, likeness: Likeness) -> Iterator[bool]:
    for templates, queries in trials:
        inks = {name: _ink(image) for name, image in templates.items()}
        for truth, image in queries:
            query = _ink(image)
            yield max(inks, key=lambda name: likeness(query, inks[name])) == truth


def _write(folder: Path, images: Iterable[tuple[str, np.ndarray]]) -> Path:
    folder.mkdir()
    for name, image in images:
        cv2.imwrite(str(folder / f"{name}.png"), image)
    return folder


def _outcomes(bench: Bench, trials: Trials, model: Path | None) -> list[Outcome]:
    """Through the command line. A trial forces a choice, so each counts as a match."""
    outcomes, bench = [], replace(bench, model=model or bench.model)
    for templates, queries in trials:
        with TemporaryDirectory() as scratch:
            gallery, seals = Path(scratch, "trial.db"), _write(Path(scratch, "seals"), templates.items())
            named = ((f"{truth}-{n}", image) for n, (truth, image) in enumerate(queries))
            scans = _write(Path(scratch, "scans"), named)
            subprocess.check_output(sealmatch(bench, "enroll", gallery, seals, "--mode", "crop", "--force"))
            command = sealmatch(bench, "identify", gallery, scans, "--mode", "crop", "--json")
            for result in map(json.loads, subprocess.check_output(command).splitlines()):
                name = next((one["name"] for seal in result["seals"] for one in seal["candidates"]), None)
                outcomes.append(Outcome(Path(result["file"]).name.partition("-")[0], name, "match", 1))
    return outcomes


def _trained(bench: Bench, recipe: SsNetRecipe) -> tuple[Path, list[float]]:
    """Its bundle, and its loss at each step."""
    recipe = replace(recipe, steps=bench.schedule[0], images=bench.schedule[1])
    run, device = run_folder(bench, recipe), "cuda" if torch.cuda.is_available() else "cpu"
    losses = train_ss_net(seal48.originals(seen=True), recipe, run, device)
    export_bundle([run], bench.scratch / "ss-net")
    return bench.scratch / "ss-net", losses


def seal_paper(bench: Bench) -> Iterator[Figure]:
    losses = {}
    for turn, target in TARGETS.items():
        model, losses[f"R{turn}"] = _trained(bench, SsNetRecipe(turn))
        for label in ("seen", "unseen"):
            trials = list(paper_trials(bench, label == "seen", turn))
            outcomes = _outcomes(bench, trials, model)
            least = {"at_least": target} if label == "seen" else {}
            yield share(f"R{turn}, {label}: SS-Net", (one.right for one in outcomes), **least)
            write_plots(outcomes, bench.plots / f"ss-net-r{turn}-{label}")
            yield share("  the default model", (one.right for one in _outcomes(bench, trials, None)))
            for method, likeness in LIKENESSES.items():
                yield share(f"  {method}", _by_pixels(trials, likeness))
    plot_losses(losses, bench.plots / "ss-net-loss.png")


def seal_paper_ablation(bench: Bench) -> Iterator[Figure]:
    """Each on the schedule of the whole network."""
    for turn in TARGETS:
        trials = list(paper_trials(bench, True, turn))
        for label, recipe in ABLATIONS.items():
            outcomes = _outcomes(bench, trials, _trained(bench, replace(recipe, turn=turn))[0])
            yield share(f"R{turn}, seen: SS-Net {label}", (one.right for one in outcomes))
