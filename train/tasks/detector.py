"""The detector learns from tiles of pages: which cells see a seal, and that seal's box."""

from random import Random

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from runtime.detect.boxes import STRIDE
from runtime.imaging.geometry import sample, similarity
from train.networks.detector import SHEET, Detector
from train.tasks.views import retoned

TILE = 256


def _tile(random: Random, record: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A tile; for each cell the box that it should give (or zeros); and the cells that count."""
    boxes = record["boxes"][: record["count"]]
    if len(boxes) and random.random() < 0.5:
        x, y = random.choice(list(boxes)).reshape(2, 2).mean(axis=0) + [random.uniform(-75, 75) for _ in "xy"]
    else:
        x, y = random.uniform(60, SHEET[1] - 60), random.uniform(60, SHEET[0] - 60)
    step = random.choice([1, random.uniform(0.8, 1.2)])
    if record["close_up"]:  # From tight to loose.
        step = random.uniform(0.8, 1.9)
        x, y = (random.gauss(length / 2, 70) for length in SHEET[::-1])
    to_sheet = similarity(step, 0, round(x - step * TILE / 2), round(y - step * TILE / 2))
    tile = retoned(random, sample(record["ink"], to_sheet, TILE))
    boxes = (boxes - np.tile(to_sheet[:2, 2], 2)) / step
    if random.random() < 0.15:  # upside down
        tile, boxes = cv2.flip(tile, -1), TILE - boxes[:, [2, 3, 0, 1]]
    cells = (np.arange(TILE // STRIDE) + 0.5) * STRIDE
    targets = np.zeros((4, len(cells), len(cells)), np.float32)
    counted = np.ones(targets.shape[1:], bool)
    for box in sorted(boxes, key=lambda box: -np.prod(box[2:] - box[:2])):
        centre, size = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
        reach = np.maximum(size * 0.27, STRIDE * 0.7)
        near = np.outer(abs(cells - centre[1]) <= reach[1], abs(cells - centre[0]) <= reach[0])
        if np.prod((box[2:].clip(0, TILE) - box[:2].clip(0, TILE)) / size) > 0.85:
            targets[:, near] = box[:, None]
        else:  # Cut by the tile, it could be anything.
            counted &= ~np.outer(
                abs(cells - centre[1]) <= size[1] / 2 + 8, abs(cells - centre[0]) <= size[0] / 2 + 8
            )
    return tile, targets, counted & ~record["close_up"]


def detecting(random: Random, detector: Detector, pages: np.ndarray, batch: int = 32) -> dict[str, Tensor]:
    records = [pages[random.randrange(len(pages))] for _ in range(batch)]
    device = detector.votes.weight.device
    columns = zip(*((*_tile(random, record), record["close_up"]) for record in records), strict=True)
    tiles, targets, counted, close_ups = (torch.from_numpy(np.stack(column)).to(device) for column in columns)
    maps, close_up = detector(tiles)
    with torch.autocast(device.type, enabled=False):
        positive = targets[:, 2] > targets[:, 0]
        found, truth = maps[:, 1:].permute(0, 2, 3, 1)[positive], targets.permute(0, 2, 3, 1)[positive]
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
        kind_loss = binary_cross_entropy_with_logits(close_up[:, 0], close_ups.float())
        return {
            "loss": 2 * box_loss + (hit_loss + miss_loss) / total + 0.5 * kind_loss,
            "overlap": overlap.sum() / max(1, len(overlap)),
            "found": (hit > 0.5).sum() / max(1, len(hit)),
            "kind_loss": kind_loss,
        }
