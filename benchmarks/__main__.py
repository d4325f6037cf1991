"""Measure sealmatch on this machine."""

import argparse
import json
import platform
import tempfile
from dataclasses import asdict
from pathlib import Path

import cv2

from benchmarks import (
    ablation,
    forgeries,
    generated,
    grouping,
    headline,
    interfaces,
    look_alikes,
    pages,
    precision,
    reading,
    real,
    registries,
    respaced,
    scan,
    seal_paper,
    serving,
    shipping,
    small_print,
    speed,
    stages,
    trademark_paper,
    versus,
)
from benchmarks.figures import Bench
from runtime.backends import DEVICES
from runtime.cli.arguments import cores
from train.papers import SsNetRecipe

SUITES = {
    "headline": headline.headline,
    "registries": registries.registries,
    "look-alikes": look_alikes.look_alike_pairs,
    "speed": speed.speed,
    "stages": stages.stages,
    "peers": versus.versus,
    "interfaces": interfaces.interfaces,
    "seals": real.real_seals,
    "dies": real.real_dies,
    "pages": pages.real_pages,
    "paper": generated.paper_protocol,
    "forgeries": forgeries.forgeries,
    "small-print": small_print.small_print,
    "respaced": respaced.respaced,
    "impressions": forgeries.impressions,
    "ablation": ablation.ablation,
    "trademarks": generated.trademarks,
    "trademark-paper": trademark_paper.trademark_paper,
    "documents": pages.documents,
    "http": serving.http,
    "turns": serving.turns,
    "workers": serving.workers,
    "scaling": shipping.scaling,
    "precision": precision.precision,
    "photos": pages.photos,
    "scenes": pages.scenes,
    "overprinted": pages.overprinted,
    "large-images": pages.large_images,
    "reading": reading.reading,
    "groups": grouping.real_groups,
    "scan": scan.scan,
    "galleries": scan.galleries,
    "ss-net": seal_paper.seal_paper,
    "ss-net-ablation": seal_paper.seal_paper_ablation,
    "large": registries.large_registry,
    "large-headline": headline.large_headline,
    "soak": serving.soak,
    "registry-groups": grouping.registry_groups,
    "install": shipping.install,
}
NEEDS = dict.fromkeys(("seals", "dies", "pages", "photos", "precision", "reading", "groups"), "real")
NEEDS |= dict.fromkeys(("trademarks", "trademark-paper"), "icons")
LONG = (
    "galleries",
    "ss-net",
    "ss-net-ablation",
    "large",
    "large-headline",
    "soak",
    "registry-groups",
    "install",
    "reading",
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites",
        nargs="*",
        metavar="SUITE",
        help=f"of {', '.join(SUITES)}; default: all but {', '.join(LONG)}",
    )
    parser.add_argument("--real", type=Path, metavar="FOLDER", help="real scans: see docs/benchmarks.md")
    parser.add_argument(
        "--icons", type=Path, metavar="FOLDER", help="the `icons` folder of npm's simple-icons"
    )
    parser.add_argument("--device", choices=DEVICES, default="cpu")
    parser.add_argument("--model", type=Path, metavar="BUNDLE")
    parser.add_argument("--scale", type=float, default=1, help="shrink or grow every generated set")
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("--plots", type=Path, metavar="FOLDER", help="`docs/plots` redraws those of the docs")
    parser.add_argument(
        "--runs", type=Path, metavar="FOLDER", help="keeps galleries and SS-Net's checkpoints, to resume from"
    )
    parser.add_argument(
        "--schedule",
        type=int,
        nargs=2,
        metavar=("STEPS", "IMAGES"),
        default=(SsNetRecipe.steps, SsNetRecipe.images),
        help="SS-Net's; default: %(default)s",
    )
    options = parser.parse_args()
    lacking = {name: option for name, option in NEEDS.items() if not getattr(options, option)}
    names = options.suites or [name for name in SUITES if name not in (*lacking, *LONG)]
    for name in names:
        if name not in SUITES or name in lacking:
            parser.error(f"{name} needs --{lacking[name]}" if name in SUITES else f"there is no suite {name}")
    cv2.setNumThreads(1)  # Peers get one core too.
    print(
        f"{platform.platform()}, {cores()} cores, Python {platform.python_version()}, OpenCV {cv2.__version__}"
    )
    records = []
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(folder or scratch) for folder in (None, options.runs, options.plots)]
        folders[-1].mkdir(parents=True, exist_ok=True)
        given = options.device, options.model, options.real, options.icons, options.scale
        bench = Bench(*given, folders[0], folders[1], folders[2], tuple(options.schedule))
        for name in dict.fromkeys(names):
            print(name)
            for figure in SUITES[name](bench):
                print(figure.line(), flush=True)
                records.append({"suite": name, **asdict(figure)})
    if options.json:
        options.json.write_text(json.dumps(records, indent=1) + "\n")


main()
