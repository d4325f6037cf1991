"""The detector learns from tiles of pages: which cells see a mark, its box, and whether it is printed."""

from random import Random

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from runtime.detect.sheets import SHEET, STRIDE
from runtime.imaging.geometry import sample, similarity
from train.networks.detector import Detector
from train.tasks.views import retoned

TILE = 256


def _middle(random: Random, record: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Of a tile: near a mark, or anywhere on the overview or its thumbnail."""
    if marks["counted"].any() and random.random() < 0.55:
        box = random.choice(list(marks["box"][marks["counted"]])).reshape(2, 2)
        slack = ((TILE - (box[1] - box[0])) / 2).clip(5, 75)
        return np.asarray(box.mean(axis=0) + slack * [random.uniform(-1, 1) for _ in "xy"])
    left, top, right, bottom = record["views"][int(random.random() < 0.25)]
    return np.array([random.uniform(left + 60, right - 60), random.uniform(top + 60, bottom - 60)])


def _tile(random: Random, record: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A tile; for each cell the box that it should give and whether it is printed (or zeros); and the cells that count."""
    marks, step = record["marks"][: record["count"]], random.choice([1, random.uniform(0.8, 1.25)])
    corner = (_middle(random, record, marks) - step * TILE / 2).round()
    if random.random() < 0.5:  # so that its border is the sheet's, where close-ups and margins lie
        corner = corner.clip(0, np.array(SHEET[::-1]) - round(step * TILE))
    (left, top), reach = corner.clip(0, np.array(SHEET[::-1]) - 1).astype(int), round(step * TILE) + 2
    part = record["ink"][top : top + reach, left : left + reach]
    tile = retoned(random, sample(part, similarity(step, 0, corner[0] - left, corner[1] - top), TILE))
    boxes = (marks["box"] - np.tile(corner, 2)) / step
    if random.random() < 0.15:  # upside down
        tile, boxes = cv2.flip(tile, -1), TILE - boxes[:, [2, 3, 0, 1]]
    if random.random() < 0.1:  # as a landscape page lies
        tile, boxes = cv2.transpose(tile), boxes[:, [1, 0, 3, 2]]
    cells = (np.arange(TILE // STRIDE) + 0.5) * STRIDE
    targets = np.zeros((5, len(cells), len(cells)), np.float32)
    counted = np.ones(targets.shape[1:], bool)
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    shown = np.prod((boxes[:, 2:].clip(0, TILE) - boxes[:, :2].clip(0, TILE)) / sizes, axis=1)

    def around(centre: np.ndarray, reach: np.ndarray) -> np.ndarray:
        return np.outer(abs(cells - centre[1]) <= reach[1], abs(cells - centre[0]) <= reach[0])

    for place in sorted(np.flatnonzero(shown), key=lambda place: -sizes[place].prod()):
        if marks["counted"][place] and shown[place] > 0.85:
            near = around(centres[place], np.maximum(sizes[place] * 0.27, STRIDE * 0.7))
            targets[:, near] = np.append(boxes[place], marks["printed"][place])[:, None]
        else:  # Tiny, or cut by the tile, it could be anything.
            counted &= ~around(centres[place], sizes[place] / 2 + 8)
    return tile, targets, counted


def detecting(random: Random, detector: Detector, pages: np.ndarray, batch: int = 32) -> dict[str, Tensor]:
    records = [pages[random.randrange(len(pages))] for _ in range(batch)]
    device = detector.votes.weight.device
    columns = zip(*(_tile(random, record) for record in records), strict=True)
    tiles, targets, counted = (torch.from_numpy(np.stack(column)).to(device) for column in columns)
    maps = detector(tiles)
    with torch.autocast(device.type, enabled=False):
        positive = targets[:, 2] > targets[:, 0]
        found, truth = maps[:, 1:].permute(0, 2, 3, 1)[positive], targets.permute(0, 2, 3, 1)[positive]
        (found, is_printed), (truth, printed) = found.split(4, 1), truth.split(4, 1)
        shared = (
            (found[:, 2:].minimum(truth[:, 2:]) - found[:, :2].maximum(truth[:, :2])).clamp(min=0).prod(1)
        )
        size = truth[:, 2:] - truth[:, :2]
        overlap = shared / ((found[:, 2:] - found[:, :2]).prod(1) + size.prod(1) - shared)
        offset = ((found - truth).abs() / size.repeat(1, 2)).mean(1)
        # A large seal has many cells, and should not count for more than a thin one.
        weight = size.clamp(min=40).prod(1).rsqrt() * 50
        total = weight.sum() + 1
        box_loss = ((1 - overlap + offset) * weight).sum() / total
        confidence = maps[:, 0].clamp(1e-6, 1 - 1e-6)
        quality = overlap.detach().sqrt()
        hit = confidence[positive]
        hit_loss = -(weight * (quality * hit.log() + (1 - quality) * (1 - hit).log())).sum()
        miss = confidence[counted & ~positive]
        miss_loss = -(miss.sqrt() * (1 - miss).log()).sum()
        kind_loss = (
            binary_cross_entropy_with_logits(is_printed, printed, weight[:, None], reduction="sum") / total
        )
        return {
            "loss": 2 * box_loss + (hit_loss + miss_loss) / total + 0.7 * kind_loss,
            "overlap": overlap.sum() / max(1, len(overlap)),
            "found": (hit > 0.5).sum() / max(1, len(hit)),
            "kind_loss": kind_loss,
        }
