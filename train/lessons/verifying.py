"""The verifier learns from patches of registered pairs: of one die, of look-alikes, of strangers."""

from random import Random

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, max_pool2d, softplus

from runtime.geometry import sample, scale_of, similarity, unit_to_pixels
from train.generator.artwork import DIE_SIDE
from train.lessons.views import MIRROR, retoned
from train.networks.verifier import Verifier
from train.pool import Pool

PLATE_RADIUS = (82, 108)  # pixels; the runtime's plate lies within this range


def _somewhere_on(random: Random, label: np.ndarray) -> np.ndarray:
    """A point of the die, drawn in proportion to a label map."""
    mass = label.ravel().cumsum()
    row, column = divmod(int(np.searchsorted(mass, random.random() * mass[-1])), len(label))
    return (np.array([column, row]) + 0.5) * DIE_SIDE / len(label)


def _patch(random: Random, pool: Pool, side: int) -> tuple[np.ndarray, np.ndarray]:
    """A pair of patches, and at a quarter of their size: differs (two maps), faces, printed ink."""
    kind = random.choices(["genuine", "sibling", "stranger"], [42, 53, 5])[0]
    records = [pool.records[random.randrange(len(pool))]] * 2
    first = random.randrange(4)
    indices = (first, first ^ 1 if kind == "genuine" else first ^ random.choice([2, 3]))
    if kind == "stranger":
        records[1] = pool.records[random.randrange(len(pool))]
    aim = records[0]["differs"][..., 0] if kind == "sibling" else records[0]["face"][first // 2]
    step = scale_of(records[0]["circle"][0]) / random.uniform(*PLATE_RADIUS)
    x, y = _somewhere_on(random, aim) + [random.uniform(-0.35, 0.35) * side * step for _ in "xy"]
    to_die = similarity(step * side / 2, random.uniform(0, 360), x, y)
    to_die = to_die @ MIRROR if random.random() < 0.5 else to_die

    def label(image: np.ndarray) -> np.ndarray:
        to_label = unit_to_pixels(len(image)) @ np.linalg.inv(unit_to_pixels(DIE_SIDE)) @ to_die
        return sample(image, to_label @ np.linalg.inv(unit_to_pixels(side // 4)), side // 4)

    patches, faces, printed = [], [], []
    slack = random.choice([0.08, 0.2, 0.45]) * 2 / side  # what registration leaves
    for record, index in zip(records, indices, strict=True):
        off = np.eye(3)
        off[:2] += [[random.gauss(0, slack * part) for part in (0.5, 0.5, 1)] for _ in "xy"]
        to_canvas = record["from_die"][index] @ to_die @ off @ np.linalg.inv(unit_to_pixels(side))
        patch = retoned(random, sample(record["ink"][index], to_canvas, side))
        blurred = random.random() < 0.08
        patches.append(cv2.GaussianBlur(patch, (0, 0), random.uniform(0.6, 1.1)) if blurred else patch)
        faces.append(label(record["face"][index // 2]))
        printed.append(label(record["printed"][index]))
    if kind == "stranger":
        differs = [cv2.absdiff(*faces) // 2, cv2.max(*faces)]
    else:
        differs = list(cv2.split(label(records[0]["differs"]) * (kind == "sibling")))
    return cv2.merge(patches), np.stack([*differs, *faces, *printed])


def verifying(
    random: Random, verifier: Verifier, pool: Pool, batch: int = 96, side: int = 80
) -> dict[str, Tensor]:
    device = verifier.maps.weight.device
    pairs, labels = zip(*(_patch(random, pool, side) for _ in range(batch)), strict=True)
    differs, has_ink, shown = verifier(torch.from_numpy(np.stack(pairs)).to(device)).unbind(1)
    maps = avg_pool2d(torch.from_numpy(np.stack(labels)).to(device).float() / 255, 2)
    changed = maps[:, 0] > 0.035
    untouched = max_pool2d(maps[:, 1:2], 3, 1, 1)[:, 0] < 0.01
    inked = maps[:, 2:4].amax(1) > 0.05
    share_shown = ((maps[:, 4:6] + 0.01) / (0.6 * maps[:, 2:4] + 0.01)).clamp(max=1).amin(1)

    cell_loss = (softplus(-differs) * changed + softplus(differs) * untouched).mean()
    # One cell decides a whole seal, so the worst cell of each patch is what matters most.
    false_alarm = differs.masked_fill(~untouched, -30).flatten(1).logsumexp(1)
    alarm = differs.masked_fill(untouched, -30).flatten(1).amax(1)
    visible = (changed * share_shown).flatten(1).amax(1) > 0.4
    patch_loss = (softplus(false_alarm - 1) + softplus(1 - alarm) * visible).mean()
    ink_loss = binary_cross_entropy_with_logits(has_ink, inked.float())
    shown_loss = binary_cross_entropy_with_logits(shown, share_shown, inked.float())
    return {
        "loss": 4 * cell_loss + 0.5 * patch_loss + 0.2 * ink_loss + 0.4 * shown_loss,
        "caught": ((alarm > 0) & visible).sum() / visible.sum().clamp(min=1),
        "false_alarms": (differs.masked_fill(~untouched, -30).flatten(1).amax(1) > 0).float().mean(),
    }
