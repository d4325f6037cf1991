"""Fit the weights that turn a comparison into the chance that both impressions are of one die."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from runtime import verify
from runtime.align import align
from runtime.backends.cpu import CpuBackend
from runtime.bundle import load_bundle
from runtime.decide import clues
from runtime.table import Entry, Table
from runtime.templates import Template, describe, summary_type
from train.generator import siblings
from train.generator.artwork import cut
from train.generator.designs import design
from train.generator.impression import CLEAN, HARSH, WORN, press

FIRST_DESIGN = 5_000_000  # in the training stream, past any pool


def _trials(number: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """A template, and scans: two genuine ones, a look-alike, a stranger of its family and any other."""
    one = design(FIRST_DESIGN + 3 * number, held_out=False)
    random = one.random
    changed = siblings.change_characters(random, one.artwork, 1) if random.random() < 0.75 else None
    alike = cut(changed) if changed else siblings.sibling(random, one.artwork, "recut")
    stranger = design(FIRST_DESIGN + 3 * number + 1, held_out=False, families=(one.family,)).die
    other = design(FIRST_DESIGN + 3 * number + 2, held_out=False).die
    template = press(random, one.die, random.choice([CLEAN, WORN]), one.colour)
    dies = [(one.die, WORN), (one.die, HARSH), (alike, WORN), (stranger, WORN), (other, HARSH)]
    return template.image, [press(random, die, conditions, one.colour).image for die, conditions in dies]


def _clues(folder: Path, designs: int) -> Iterator[list[float]]:
    bundle = load_bundle(folder)
    backend = CpuBackend(bundle)
    for number in tqdm(range(designs), "calibrating", mininterval=2):
        enrolled, scans = _trials(number)
        summaries, plates = describe(backend, bundle, align(backend, [enrolled]))
        entry, template = Entry(0, "", None), Template(plates[0])
        table = Table(summary_type(bundle), 0).update(set(), [entry], summaries)
        for query in align(backend, scans):
            ranking = backend.rank(query.canvas.small[None], query.circle[None], table)
            hit = verify.Hit(entry, ranking.scores.item(), ranking.angles.item(), query.pose)
            fits = (verify.fit_roughly(query, hit, template, search) for search in (False, True))
            fit = verify.fit_exactly(query, max(fits, key=lambda fit: fit.correlation))
            yield clues(verify.compare(backend, [(query, fit)])[0])


def _logistic(features: np.ndarray, truth: list[int], shares: list[float]) -> list[float]:
    """`truth` and `shares` give each kind of trial its label and its weight."""
    labels, weight = np.resize(truth, len(features)), np.resize(shares, len(features))
    weights, ridge = np.zeros(features.shape[1]), 0.02
    for _ in range(30):  # Newton's method
        chance = 0.5 + 0.5 * np.tanh(features @ weights / 2)
        curvature = (features.T * (weight * chance * (1 - chance))) @ features + ridge * np.eye(len(weights))
        weights += np.linalg.solve(curvature, features.T @ (weight * (labels - chance)) - ridge * weights)
    return [round(float(value), 4) for value in weights]


def calibrate(folder: Path, designs: int) -> list[list[float]]:
    """A genuine scan counts as much as a forgery. Strangers count more: a gallery holds many."""
    features = np.array(list(_clues(folder, designs)))
    return [
        _logistic(features, [1, 1, 1, 0, 0], [0.4, 0.4, 0.2, 2, 1]),
        _logistic(features, [1, 1, 0, 0, 0], [0.6, 0.4, 1, 0, 0]),
    ]
