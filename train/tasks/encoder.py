"""The encoder learns to pick, from a batch, a seal's other impression and the angle between them."""

import math
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from runtime.imaging.geometry import turn_of
from train.networks.encoder import Encoder, correlate
from train.networks.locator import Locator
from train.tasks.views import MIRROR, circle_of, pose_on_canvas, small_view

ANGLES, SHARPNESS, MARGIN = 64, 22, 0.08


def embedding(
    random: Random,
    encoder: Encoder,
    locator: Locator,
    seals: np.ndarray,
    families: np.ndarray,
    pairs: int = 96,
) -> dict[str, Tensor]:
    # Seals of one family are the ones that are hard to tell apart.
    family = np.flatnonzero(families == random.choice(families)).tolist()
    alike = random.sample(family, min(len(family), pairs * 3 // 4))
    chosen = {*alike, *random.sample(range(len(seals)), min(len(seals), pairs))}
    places = sorted(chosen, key=lambda place: (place not in alike, random.random()))[:pairs]
    views, circles, turns = [], [], []
    for place in places:
        record, first, mirror = seals[place], random.choice([0, 2]), random.random() < 0.3
        for index in (first, first + 1):
            view, move = small_view(random, record["ink"][index], mirror)
            pose = move @ pose_on_canvas(record, index)
            views.append(view)
            circles.append(circle_of(pose))
            turns.append(math.radians(turn_of(pose @ MIRROR if mirror else pose)))
    device = encoder.polar.device
    small = torch.from_numpy(np.stack(views)).to(device)
    truth = torch.tensor(circles, dtype=torch.float32, device=device)
    with torch.no_grad():
        found = locator(small)[:, :3]
    # The locator's real errors, but none so large that the view would show something else.
    error = (found - truth).norm(dim=1, keepdim=True) / truth[:, 2:]
    circle = truth + (found - truth) * (0.14 / error).clamp(max=1)
    angles = torch.tensor(turns, device=device)
    spectra, vectors = encoder(encoder.unwrap(small, circle))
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
        for logits, weight in (((scores - MARGIN * same) * SHARPNESS, 0.5), (shortlist * 14, 0.25)):
            loss = loss + weight * (cross_entropy(logits, labels) + cross_entropy(logits.T, labels))
        return {
            "loss": loss,
            "top1": (scores.argmax(1) == labels).float().mean(),
            "vector_top1": (shortlist.argmax(1) == labels).float().mean(),
        }
