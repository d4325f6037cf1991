"""Fit the weights that turn a comparison into the chance that both impressions are of one die."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from runtime import enrollment
from runtime.backends.cpu import CpuBackend
from runtime.bundle import load_bundle
from runtime.config import Calibration
from runtime.gallery.index import Index
from runtime.gallery.store import Gallery
from runtime.retrieve.align import align
from runtime.retrieve.model import open_model
from runtime.verify.match import Matcher
from runtime.verify.score import features
from train.generator import siblings, words
from train.generator.artwork import Die, Glyph, cut
from train.generator.designs import LETTERED, Design, design
from train.generator.impression import CLEAN, HARSH, LEGIBLE, OFFICE, ROUGH, WORN, Conditions, press
from train.generator.registries import SEALS_PER_HOLDER, dense_registry

FIRST_DESIGN = 5_000_000  # in the training stream, past any training set
# The features that each chance weighs, and which way each should count.
SIGNS = {
    "same_layout": {"constant": 0, "correlation": 1, "similarity": 1, "differing": -1},
    "same_wording": {"constant": 0, "characters": -1, "similarity": 1},
    "same_die": {"constant": 0, "worst_place": -1, "differing": -1},
}


class Kind(NamedTuple):
    """Of trial: for each chance its weight, which is negative if the answer is no."""

    same_layout: float
    same_wording: float
    same_die: float


# A genuine scan counts about as much as a forgery.
KINDS = {
    "worn": Kind(1, 1, 0.7),
    "harsh": Kind(0.8, 0.5, 0.4),
    "office": Kind(0.8, 0.5, 0.5),
    "one character": Kind(0.3, 1, -1),
    "one word": Kind(0.1, 0, -0.3),
    "re-cut": Kind(1, 0.5, -0.35),
    "typeface": Kind(0.3, 0.3, -0.2),
    "another name": Kind(0, -3, 0),
    "other lettering": Kind(0, -0.7, -0.3),
    "stranger": Kind(-8, 0, 0),
}


def _dies(number: int) -> tuple[Design, dict[str, tuple[Die, Conditions]]]:
    """A design to enroll, and what to try on it."""
    first = FIRST_DESIGN + 2 * number
    if number % 3:
        one = design(first, held_out=False)
        changed = siblings.change_characters(one.random, one.artwork, one.random.randint(4, 12))
        other = cut(changed) if changed and len(siblings.reworded(one.artwork, changed)) >= 6 else None
    else:
        registry, seal = dense_registry(first), number // 3 % SEALS_PER_HOLDER
        one, neighbour = registry.seal(seal), registry.seal(seal + SEALS_PER_HOLDER)
        other = neighbour.die if len(siblings.reworded(one.artwork, neighbour.artwork)) >= 4 else None
    random, artwork = one.random, one.artwork
    stranger = design(first + 1, held_out=False, families=LETTERED).die
    dies = {
        "worn": (one.die, WORN),
        "harsh": (one.die, random.choice([HARSH, ROUGH])),
        "office": (one.die, OFFICE),
        "stranger": (stranger, random.choice([WORN, HARSH])),
    }
    if other:
        dies["other lettering"] = other, random.choice([WORN, WORN, OFFICE])
    if changed := siblings.change_characters(random, artwork, 1):
        dies["one character"] = cut(changed), random.choice([WORN, LEGIBLE])
        dies["re-cut"] = siblings.sibling(random, artwork, random.choice(["recut", "recut", "spacing"])), WORN
        dies["typeface"] = siblings.sibling(random, artwork, "typeface"), WORN
    han = [part for part in artwork if isinstance(part, Glyph) and part.character in words.HAN]
    if len(han) > 6:  # Two firms of one town and trade differ in little more.
        start = random.randrange(5)
        name = han[start : start + 2]
        renamed = siblings.change_characters(random, list(name), 2) or []
        kept = [part for part in artwork if not any(part is glyph for glyph in name)]
        dies["another name"] = cut(kept + renamed), WORN
    if changed := siblings.remove_parts(random, artwork, 1):
        dies["one word"] = cut(changed), random.choice([WORN, LEGIBLE])
    return one, dies


def trials(folder: Path, designs: int) -> Iterator[tuple[str, dict[str, float]]]:
    """Through a whole gallery, so that a stranger meets the template that it most resembles."""
    bundle, gallery = load_bundle(folder), Gallery(None)
    model = open_model(bundle, CpuBackend(bundle))
    index = Index(gallery, model)
    matcher = Matcher(model, index)
    for number in tqdm(range(designs), "calibrating", mininterval=2):
        (one, dies), name = _dies(number), str(number)
        conditions = one.random.choice([CLEAN, CLEAN, CLEAN, WORN, OFFICE, ROUGH])
        template = press(one.random, one.die, conditions, one.colour).image
        prepared = enrollment.prepare(model, template, enrollment.Choice("crop"))
        gallery.enroll(name, [prepared.impression], model.key, False, False)
        for kind, die in dies.items():
            queries = align(model.backend, [press(one.random, *die, one.colour).image])
            (case,) = matcher.match(queries, index.table(), [] if kind == "stranger" else [name])
            verdicts = case.by_name()
            if verdict := next(iter(verdicts.values()), None) if kind == "stranger" else verdicts.get(name):
                yield kind, features(verdict.comparison)


def _newton(columns: np.ndarray, labels: np.ndarray, weight: np.ndarray) -> np.ndarray:
    weights, ridge = np.zeros(columns.shape[1]), 0.02
    for _ in range(30):  # Newton's method
        chance = 0.5 + 0.5 * np.tanh(columns @ weights / 2)
        curvature = (columns.T * (weight * chance * (1 - chance))) @ columns + ridge * np.eye(len(weights))
        weights += np.linalg.solve(curvature, columns.T @ (weight * (labels - chance)) - ridge * weights)
    return weights


def _logistic(found: list[dict[str, float]], answers: np.ndarray, signs: dict[str, int]) -> dict[str, float]:
    """A feature that would count the wrong way is left out, so that worse evidence never scores higher."""
    columns, kept = np.array([[one[name] for name in signs] for one in found]), np.ones(len(signs), bool)
    while True:
        weights = _newton(columns * kept, answers > 0, abs(answers))
        agreement = weights * list(signs.values())
        if agreement.min() >= 0:
            return {name: round(float(value), 4) + 0.0 for name, value in zip(signs, weights, strict=True)}
        kept[np.argmin(agreement * columns.std(axis=0))] = False


def calibrate(tried: list[tuple[str, dict[str, float]]]) -> Calibration:
    found = [one for _, one in tried]
    return Calibration(
        **{
            chance: _logistic(found, np.array([getattr(KINDS[kind], chance) for kind, _ in tried]), signs)
            for chance, signs in SIGNS.items()
        }
    )
