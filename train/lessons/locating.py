"""The locator learns each seal's circle, and how far off its own answer is likely to be."""

from random import Random

import numpy as np
import torch
from torch import Tensor

from train.lessons.views import circle_of, pose_on_canvas, small_view
from train.networks.locator import Locator


def locating(random: Random, locator: Locator, seals: np.ndarray, batch: int = 64) -> dict[str, Tensor]:
    views, circles = [], []
    for _ in range(batch):
        record, index = seals[random.randrange(len(seals))], random.randrange(4)
        view, move = small_view(random, record["ink"][index], random.random() < 0.5)
        views.append(view)
        circles.append(circle_of(move @ pose_on_canvas(record, index)))
    device = locator.votes.weight.device
    found = locator(torch.from_numpy(np.stack(views)).to(device))
    truth = torch.tensor(circles, dtype=torch.float32, device=device)
    error = (found[:, :3] - truth).norm(dim=1) / truth[:, 2]
    doubt = found[:, 3]
    # The logarithm keeps hopeless crops from drowning out the last half percent on good ones.
    loss = (error + 0.02).log().mean() + 0.1 * (error.detach() / doubt + doubt.log()).mean()
    return {"loss": loss, "median_error": error.median(), "over_10%": (error > 0.1).float().mean()}
