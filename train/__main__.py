"""`python -m train`: generate seals, train the networks, or fine-tune on your own impressions."""

import argparse
import os
import sys
from functools import partial
from pathlib import Path

import cv2
import torch

from train import pool
from train.lessons.embedding import embedding
from train.lessons.locating import locating
from train.lessons.verifying import verifying
from train.loop import Lesson, Schedule, fit
from train.runs import load_network

STEPS = {"locator": 7000, "tower": 5000, "verifier": 24000}


def _generate(options: argparse.Namespace) -> None:
    pool.generate(options.pool, options.designs, options.seed, options.icons, options.threads)


def _fit(options: argparse.Namespace) -> None:
    options.run.mkdir(parents=True, exist_ok=True)
    start = [options.start] if options.start else []
    for name in options.networks:
        network = load_network(name, *start, device=options.device)
        seals = pool.Pool(options.pool)
        lesson: Lesson
        if name == "tower":
            locator = load_network("locator", options.run, *start, device=options.device).eval()
            lesson = partial(embedding, tower=network, locator=locator, pool=seals)
        elif name == "locator":
            lesson = partial(locating, locator=network, pool=seals)
        else:
            lesson = partial(verifying, verifier=network, pool=seals)
        schedule = Schedule(options.steps or STEPS[name], options.rate, options.seed)
        fit(network, lesson, schedule, options.run / f"{name}.pt")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m train", description=__doc__)
    parser.add_argument("command")
    parser.add_argument("--networks", nargs="+")
    for n in ("run", "pool", "start", "icons"):
        parser.add_argument("--" + n, type=Path)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rate", type=float, default=0.02)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    _fit(options)


main()
