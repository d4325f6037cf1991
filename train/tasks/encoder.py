"""The encoder learns to pick, from a batch, a seal's other impression and the angle between them."""

import math
from collections.abc import Iterator
from itertools import chain
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from runtime.imaging.geometry import turn_of
from runtime.imaging.shrink import halve
from runtime.retrieve.unwrap import unwrap
from train.datasets.registries import GROUP
from train.datasets.seals import KINDS
from train.networks.encoder import Encoder, correlate
from train.tasks.views import MIRROR, circle_of, half_printed, moved_view, pose_on_ink

ANGLES, SHARPNESS, MARGIN = 64, 22, 0.08
USUAL_ERROR, WORST_ERROR = 0.007, 0.14  # of the circle, in radii
Seen = tuple[np.ndarray, np.ndarray, bool]  # half-size ink, the pose of its die, and whether to mirror it


def _of_one_family(random: Random, seals: np.ndarray, families: np.ndarray, count: int) -> Iterator[Seen]:
    """Two impressions each of designs, most of which share a family."""
    family = np.flatnonzero(families == random.choice(families)).tolist()
    alike = random.sample(family, min(len(family), count * 2 // 3))
    for place in list(dict.fromkeys(alike + random.sample(range(len(seals)), min(len(seals), count))))[
        :count
    ]:
        record, first, mirror = seals[place], random.choice([0, 2]), random.random() < 0.3
        # A look-alike must find its original too.
        imitated = KINDS[record["kind"]] in ("typeface", "recut", "spacing") and random.random() < 0.4
        for index in (first, (first + 1) ^ (2 * imitated)):
            seen = halve(record["ink"][index]), pose_on_ink(record, index)
            yield *(half_printed(random, *seen) if random.random() < 0.08 else seen), mirror


def _of_one_registry(random: Random, registries: np.ndarray) -> Iterator[Seen]:
    start, mirror = random.randrange(0, len(registries), GROUP), random.random() < 0.35
    for record in registries[start : start + GROUP]:
        for index in random.choice([(0, 1), (0, 1), (0, 2), (0, 2), (1, 2)]):
            yield np.array(record["small"][index]), record["pose"][index], mirror


def _as_located(random: Random, circle: list[float]) -> np.ndarray:
    """With an error like the locator's, but none so large that the view would show something else."""
    error = np.array([random.gauss(0, 1) for _ in circle])
    error *= min(WORST_ERROR, random.lognormvariate(math.log(USUAL_ERROR), 1.3)) / np.linalg.norm(error)
    return np.asarray(circle + error * circle[2], np.float32)


def embedding(
    random: Random, encoder: Encoder, seals: np.ndarray, families: np.ndarray, registries: np.ndarray
) -> dict[str, Tensor]:
    unwrapped, turns = [], []
    near_duplicates = (_of_one_registry(random, registries) for _ in range(2))
    for ink, pose, mirror in chain(_of_one_family(random, seals, families, 26), *near_duplicates):
        view, move = moved_view(random, ink, mirror)
        unwrapped.append(unwrap(view, _as_located(random, circle_of(move @ pose))))
        turns.append(math.radians(turn_of(move @ pose @ MIRROR if mirror else move @ pose)))
    device = encoder.polar.device
    angles = torch.tensor(turns, device=device)
    spectra, vectors = encoder(torch.from_numpy(np.stack(unwrapped)).to(device))
    return pair_loss(spectra, vectors, angles[0::2] - angles[1::2])


def pair_loss(spectra: Tensor, vectors: Tensor, angles: Tensor | None) -> dict[str, Tensor]:
    """Rows 2i and 2i + 1 show one seal. `angles` are the radians between them, where known."""
    with torch.autocast(spectra.device.type, enabled=False):
        turns = torch.arange(ANGLES, device=spectra.device) * (2 * math.pi / ANGLES)
        curves = correlate(spectra[0::2], spectra[1::2], turns)
        own = curves.diagonal().T
        same = torch.eye(len(own), device=own.device)
        labels = torch.arange(len(own), device=own.device)
        loss = torch.zeros((), device=own.device)
        if angles is not None:
            near = (turns - angles[:, None]).cos() > math.cos(math.radians(7))
            right = own.masked_fill(~near, -1)
            loss = 0.3 * ((own * SHARPNESS).logsumexp(1) - (right * SHARPNESS).logsumexp(1)).mean()
            own = right
        scores = curves.amax(2) * (1 - same) + own.amax(1).diag()
        shortlist = vectors[0::2] @ vectors[1::2].T
        for logits, weight in (((scores - MARGIN * same) * SHARPNESS, 0.5), (shortlist * 18, 0.35)):
            loss = loss + weight * (cross_entropy(logits, labels) + cross_entropy(logits.T, labels))
        return {
            "loss": loss,
            "top1": (scores.argmax(1) == labels).float().mean(),
            "vector_top1": (shortlist.argmax(1) == labels).float().mean(),
        }
