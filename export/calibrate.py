"""Fit the weights that turn a comparison into the chance that both impressions are of one die."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from runtime import enrollment
from runtime.backends.cpu import CpuBackend
from runtime.bundle import load_bundle
from runtime.gallery.index import Index
from runtime.gallery.store import Gallery
from runtime.retrieve.align import align
from runtime.retrieve.model import open_model
from runtime.verify.decide import clues
from runtime.verify.match import Case, Matcher
from train.generator import siblings
from train.generator.artwork import cut
from train.generator.designs import LETTERED, design
from train.generator.impression import CLEAN, HARSH, ROUGH, WORN, press

FIRST_DESIGN = 5_000_000  # in the training stream, past any pool
SIGNS = np.array([0, -1, -1, 1, 1, 1, 1])  # which way each clue should count
# Each kind of trial: its label and weight for "one layout", then for "one die". A genuine scan
# counts as much as a forgery.
KINDS = {
    "worn": (1, 0.5, 1, 0.7),
    "harsh": (1, 0.3, 1, 0.3),
    "rough": (1, 0.3, 1, 0.4),
    "look-alike": (1, 0.2, 0, 0.7),
    "reworded": (1, 0.1, 0, 0.5),
    "stranger": (0, 2, 0, 0),
}


def _trials(folder: Path, designs: int) -> Iterator[tuple[str, list[float]]]:
    """Through a whole gallery, so that a stranger meets the template that it most resembles."""
    bundle, gallery = load_bundle(folder), Gallery(None)
    backend = CpuBackend(bundle)
    model = open_model(bundle, backend)
    index = Index(gallery, model)
    matcher = Matcher(model, index)
    for number in tqdm(range(designs), "calibrating", mininterval=2):
        one, name = design(FIRST_DESIGN + 2 * number, held_out=False), str(number)
        random = one.random
        template = press(random, one.die, random.choice([CLEAN, CLEAN, WORN, WORN, ROUGH]), one.colour).image
        prepared = enrollment.prepare(model, template, enrollment.Choice("crop"))
        gallery.enroll(name, [prepared.impression], model.key, False, False)
        changed = siblings.change_characters(random, one.artwork, 1) if random.random() < 0.75 else None
        alike = (
            cut(changed)
            if changed
            else siblings.sibling(random, one.artwork, random.choice(["recut", "typeface", "spacing"]))
        )
        stranger = design(FIRST_DESIGN + 2 * number + 1, held_out=False, families=LETTERED).die
        reworded = cut(siblings.change_characters(random, one.artwork, random.randint(4, 12)) or one.artwork)
        dies = [
            (one.die, WORN),
            (one.die, HARSH),
            (one.die, ROUGH),
            (alike, WORN),
            (reworded, random.choice([HARSH, ROUGH])),
            (stranger, random.choice([WORN, HARSH])),
        ]
        cases = [
            Case(query) for query in align(backend, [press(random, *die, one.colour).image for die in dies])
        ]
        matcher.match(cases, index.table(), [name])
        for kind, case in zip(KINDS, cases, strict=True):
            if kind == "reworded" and not changed:
                continue
            if compared := case.scored[0] if kind == "stranger" else case.compared.get(name):
                yield kind, clues(compared[1])


def _newton(features: np.ndarray, labels: np.ndarray, weight: np.ndarray) -> np.ndarray:
    weights, ridge = np.zeros(features.shape[1]), 0.02
    for _ in range(30):  # Newton's method
        chance = 0.5 + 0.5 * np.tanh(features @ weights / 2)
        curvature = (features.T * (weight * chance * (1 - chance))) @ features + ridge * np.eye(len(weights))
        weights += np.linalg.solve(curvature, features.T @ (weight * (labels - chance)) - ridge * weights)
    return weights


def _logistic(features: np.ndarray, labels: np.ndarray, weight: np.ndarray) -> list[float]:
    """A clue that would count the wrong way is left out, so that worse evidence never scores higher."""
    kept = np.ones(len(SIGNS), bool)
    while True:
        weights = _newton(features * kept, labels, weight)
        if (weights * SIGNS).min() >= 0:
            return [round(float(value), 4) + 0.0 for value in weights]
        kept[np.argmin(weights * SIGNS * features.std(axis=0))] = False


def calibrate(folder: Path, designs: int) -> list[list[float]]:
    kinds, rows = zip(*_trials(folder, designs), strict=True)
    features, columns = np.array(rows), np.array([KINDS[kind] for kind in kinds]).T
    return [_logistic(features, *columns[:2]), _logistic(features, *columns[2:])]
