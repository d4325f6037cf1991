"""The verifier learns from patches of registered pairs: of one die, of look-alikes, of strangers."""

from random import Random

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, max_pool2d, softplus

from runtime.imaging.geometry import pixels_to_unit, sample, scale_of, similarity, unit_to_pixels
from train.generator import noise
from train.generator.artwork import DIE_SIDE
from train.networks.verifier import Verifier
from train.tasks.views import MIRROR, retoned

PLATE_RADIUS = (84, 104)  # pixels; the runtime's plate lies within this range
SIDE = 64
_FROM_PATCH = pixels_to_unit(SIDE)
_FROM_LABEL = pixels_to_unit(SIDE // 4)


def _somewhere_on(random: Random, label: np.ndarray) -> np.ndarray:
    """A point of the die where a label map is set, however faintly."""
    points = cv2.findNonZero(cv2.compare(label, 40, cv2.CMP_GT))  # type: ignore[call-overload]
    point = (len(label) / 2,) * 2 if points is None else points[random.randrange(len(points))]
    return (np.ravel(point) + 0.5) * (DIE_SIDE / len(label))


def _reinked(random: Random, patch: np.ndarray) -> np.ndarray:
    """Broad strokes as a small stamp prints them: pixels fatter or thinner, and blotchy."""
    spread = cv2.GaussianBlur(patch, (0, 0), random.uniform(1.2, 3)).astype(np.float32)
    darkest = spread.max(axis=(0, 1)) + 1
    relief = spread[..., 0] / darkest[0]
    grain = noise.field(random, patch.shape, random.uniform(2, 6)) * random.uniform(0.02, 0.3)
    ink = np.clip((relief * (1 + grain) - random.uniform(0.12, 0.85)) * random.uniform(3, 12) + 0.5, 0, 1)
    return np.asarray(ink[..., None] * (relief[..., None] > 0.05) * (darkest - 1), np.uint8)


def _patch(random: Random, pool: np.ndarray) -> tuple[np.ndarray, ...]:
    """Two patches, and at a quarter of their size: differs (two maps), faces, printed ink."""
    kind = random.choices(["genuine", "sibling", "stranger"], [42, 55, 3])[0]
    records = [pool[random.randrange(len(pool))]] * 2
    first = random.randrange(4)
    indices = (first, first ^ 1 if kind == "genuine" else first ^ random.choice([2, 3]))
    if kind == "stranger":
        records[1] = pool[random.randrange(len(pool))]
    aim = (
        cv2.extractChannel(records[0]["differs"], 0) if kind == "sibling" else records[0]["face"][first // 2]
    )
    step = scale_of(records[0]["circle"][0]) / random.uniform(*PLATE_RADIUS)
    x, y = _somewhere_on(random, aim) + [random.uniform(-0.3, 0.3) * SIDE * step for _ in "xy"]
    to_die = similarity(step * SIDE / 2, random.uniform(0, 360), x, y)
    to_die = to_die @ MIRROR if random.random() < 0.5 else to_die
    label_to_die = pixels_to_unit(DIE_SIDE) @ to_die @ _FROM_LABEL

    def label(image: np.ndarray) -> np.ndarray:
        return sample(image, unit_to_pixels(len(image)) @ label_to_die, SIDE // 4)

    patches = []
    slack = random.choice([0.08, 0.2, 0.2, 0.5]) * 2 / SIDE  # what registration leaves
    pair = list(zip(records, indices, strict=True))
    for record, index in pair:
        off = similarity(
            1 + random.gauss(0, slack / 2),
            random.gauss(0, slack * 28),
            random.gauss(0, slack),
            random.gauss(0, slack),
        )
        patch = retoned(
            random, sample(record["ink"][index], record["from_die"][index] @ to_die @ off @ _FROM_PATCH, SIDE)
        )
        patches.append(
            cv2.GaussianBlur(patch, (0, 0), random.uniform(0.6, 1.3)) if random.random() < 0.08 else patch
        )
    ink = label(cv2.merge([r["face"][i // 2] for r, i in pair] + [r["printed"][i] for r, i in pair]))
    if np.count_nonzero(ink[..., 0] > 235) > 8 and random.random() < 0.45:
        side = random.randrange(2)
        patches[side] = _reinked(random, patches[side])
    if kind == "stranger":
        differs = np.stack([cv2.absdiff(ink[..., 0], ink[..., 1]) // 2, ink[..., :2].max(axis=2)], 2)
    else:
        differs = label(records[0]["differs"]) if kind == "sibling" else np.zeros_like(ink[..., :2])
    return *patches, np.concatenate([differs, ink], 2)


def verifying(
    random: Random, verifier: Verifier, seals: np.ndarray, fine: np.ndarray, batch: int = 96
) -> dict[str, Tensor]:
    columns = zip(*(_patch(random, fine if place % 2 else seals) for place in range(batch)), strict=True)
    queries, templates, labels = (
        torch.from_numpy(np.stack(column)).to(verifier.maps.weight.device) for column in columns
    )
    differs, has_ink, shown = verifier(queries, templates).unbind(1)
    maps = avg_pool2d(labels.permute(0, 3, 1, 2).float() / 255, 2)
    untouched = max_pool2d(maps[:, 1:2], 3, 1, 1)[:, 0] < 0.01
    inked = maps[:, 2:4].amax(1) > 0.05
    share_shown = ((maps[:, 4:6] + 0.01) / (0.6 * maps[:, 2:4] + 0.01)).clamp(max=1).amin(1)
    # A change counts in its strongest cells, however slight it is, and only where ink was printed.
    changed = (
        (maps[:, 0] > 0.02)
        & (maps[:, 0] > 0.4 * max_pool2d(maps[:, :1], 3, 1, 1)[:, 0])
        & (share_shown > 0.25)
    )
    weight = changed * (6 / changed.sum((1, 2), keepdim=True).clamp(min=6))

    cell_loss = (softplus(-differs) * weight + softplus(differs) * untouched).mean()
    # One cell decides a whole seal, so the worst cell of each patch matters most.
    false_alarm = differs.masked_fill(~untouched, -30).flatten(1).amax(1)
    alarm = differs.masked_fill(untouched, -30).flatten(1).amax(1)
    altered = changed.flatten(1).any(1)
    patch_loss = (1.5 * softplus(false_alarm) + 0.5 * softplus(-alarm) * altered).mean()
    ink_loss = binary_cross_entropy_with_logits(has_ink, inked.float())
    shown_loss = binary_cross_entropy_with_logits(shown, share_shown, inked.float())
    return {
        "loss": 10 * cell_loss + patch_loss + 0.15 * ink_loss + 0.3 * shown_loss,
        "caught": ((alarm > 0) & altered).sum() / altered.sum().clamp(min=1),
        "false_alarms": (false_alarm > 0).float().mean(),
    }
