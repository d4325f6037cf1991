"""The box classifier learns from tiles of true boxes, and of the print that the detector took for one."""

from random import Random

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from runtime.detect.tiles import TILE
from runtime.imaging.geometry import by_plane, similarity
from train.networks.box_classifier import BoxClassifier
from train.tasks.views import retoned


def tile_places(pages: np.ndarray) -> list[np.ndarray]:
    """The page and place of each tile of print, and of each tile of a mark."""
    marked = np.array(pages["marked"])
    filled = np.arange(marked.shape[1]) < pages["tile_count"][:, None]
    places = [np.argwhere(filled & (marked == kind)) for kind in (False, True)]
    return [kind for kind in places if len(kind)]


def _tile(random: Random, tile: np.ndarray) -> np.ndarray:
    """Moved, resized and flipped. Never turned: a slant is the mark of a hand."""
    middle = np.array(TILE[::-1]) / 2
    if random.random() < 0.7:
        move = similarity(random.uniform(0.85, 1.2))
        move[:2, 2] = middle - move[:2, :2] @ middle + [random.uniform(-14, 14), random.uniform(-4, 4)]
        tile = by_plane(tile, lambda plane: cv2.warpAffine(plane, move[:2], TILE[::-1]))
    return retoned(random, cv2.flip(tile, random.randint(-1, 1)) if random.random() < 0.3 else tile)


def sifting(
    random: Random,
    box_classifier: BoxClassifier,
    pages: np.ndarray,
    places: list[np.ndarray],
    batch: int = 64,
) -> dict[str, Tensor]:
    chosen = [kind[random.randrange(len(kind))] for kind in places for _ in range(batch // 2)]
    tiles = np.stack([_tile(random, pages[page]["tiles"][place]) for page, place in chosen])
    logits = box_classifier(torch.from_numpy(tiles).to(box_classifier.votes.weight.device))[:, 0]
    marked = torch.tensor(
        [float(pages[page]["marked"][place]) for page, place in chosen], device=logits.device
    )
    return {
        "loss": binary_cross_entropy_with_logits(
            logits, 0.01 + 0.98 * marked
        ),  # Real print is never so sure.
        "right": ((logits > 0) == marked).float().mean(),
    }
