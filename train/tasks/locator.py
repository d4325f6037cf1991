"""The locator learns each seal's circle, and how far off its own answer is likely to be."""

from random import Random

import cv2
import numpy as np
import torch
from torch import Tensor

from runtime.imaging.geometry import similarity
from runtime.imaging.shrink import halve
from train.generator.layouts import FAMILIES
from train.networks.locator import Locator
from train.tasks.views import circle_of, half_printed, moved_view, pose_on_ink

UNFRAMED = [list(FAMILIES).index(family) for family in ("text_lines", "picture", "logo")]


def _add_stray_ink(random: Random, view: np.ndarray, circle: list[float]) -> None:
    """A sliver or wedge outside the seal, as the corner of a tilted stamp leaves it."""
    x, y, radius = circle
    turn = similarity(1, random.uniform(0, 360))[:2, :2]
    length, depth = random.uniform(0.08, 0.45), random.choice([0.015, 0.04, random.uniform(0.05, 0.25)])
    corners = np.array(
        [[0, -length], [0, length * random.random()], [depth, random.uniform(-length, length)]]
    )
    points = (corners + [random.uniform(1, 1.6), 0]) @ turn * radius + [x, y]  # noqa: RUF005
    colour = view.max(axis=(0, 1)).tolist()
    cv2.fillPoly(view, [((points + 1) * len(view) * 8).astype(np.int32)], colour, cv2.LINE_AA, 4)


def locating(random: Random, locator: Locator, seals: np.ndarray, batch: int = 64) -> dict[str, Tensor]:
    views, circles = [], []
    for _ in range(batch):
        record, index = seals[random.randrange(len(seals))], random.randrange(4)
        small, pose = halve(record["ink"][index]), pose_on_ink(record, index)
        # Only a rim or frame tells how far a half-printed seal reaches.
        if record["family"] not in UNFRAMED and random.random() < 0.3:
            small, pose = half_printed(random, small, pose)
        view, move = moved_view(random, small, random.random() < 0.5)
        views.append(np.ascontiguousarray(view))
        circles.append(circle_of(move @ pose))
        if circles[-1][2] < 0.85 and random.random() < 0.25:
            for _ in range(random.randint(1, 3)):
                _add_stray_ink(random, views[-1], circles[-1])
    device = locator.votes.weight.device
    found = locator(torch.from_numpy(np.stack(views)).to(device))
    truth = torch.tensor(circles, dtype=torch.float32, device=device)
    error = (found[:, :3] - truth).norm(dim=1) / truth[:, 2]
    uncertainty = found[:, 3]
    # The logarithm keeps hopeless crops from drowning out the last half percent on good ones.
    loss = (error + 0.02).log().mean() + 0.1 * (error.detach() / uncertainty + uncertainty.log()).mean()
    return {"loss": loss, "median_error": error.median(), "over_10%": (error > 0.1).float().mean()}
