"""`python -m train`: generate seals, train the networks, or fine-tune on your own impressions."""

import argparse
import sys
from dataclasses import fields
from functools import partial
from pathlib import Path

import cv2
import torch

from runtime.cli.arguments import cores
from runtime.cli.output import complain
from runtime.errors import SealmatchError
from train import papers, recipe, samples
from train.datasets import seal48
from train.datasets.folders import read_crops
from train.generator.fonts import MissingFontError
from train.loop import Schedule, fit
from train.runs import SHIPPED, blend, load_network
from train.tasks.finetune import finetuning, read_impressions


def _generate(options: argparse.Namespace) -> None:
    sets = recipe.Sets(options.pool, options.seed, options.icons, options.model)
    sets.write({name: getattr(options, name) for name in recipe.RECORDS}, options.threads)


def _fit(options: argparse.Namespace) -> None:
    for name in options.networks:
        schedule = Schedule(options.steps or recipe.STEPS[name], options.rate, options.seed)
        recipe.fit_network(name, options.pool, options.run, schedule, options.device, options.start)


def _blend(options: argparse.Namespace) -> None:
    blend(options.network, options.tuned, options.start, options.share, options.run)


def _all(options: argparse.Namespace) -> None:
    sets = recipe.Sets(options.run / "sets", options.seed, options.icons)
    recipe.from_nothing(options.run, options.output, options.scale, sets, options.threads, options.device)


def _finetune(options: argparse.Namespace) -> None:
    seals = read_impressions(options.folder)
    # In evaluation mode the batch statistics stay those of the whole generated world.
    encoder, locator = (
        load_network(name, options.start, device=options.device).eval() for name in ("encoder", "locator")
    )
    task = partial(finetuning, encoder=encoder, locator=locator, seals=seals)
    fit(encoder, task, Schedule(options.steps, options.rate, options.seed), options.run / "encoder.pt")


def _ss_net(options: argparse.Namespace) -> None:
    seals = list(read_crops(options.folder).values()) if options.folder else seal48.originals(seen=True)
    settings = papers.SsNetRecipe(*(getattr(options, field.name) for field in fields(papers.SsNetRecipe)))
    papers.train_ss_net(seals, settings, options.run, options.device, options.seed)


def _trademark(options: argparse.Namespace) -> None:
    papers.train_trademarks(
        read_crops(options.folder), options.features, options.run, options.steps, options.seed
    )


def _parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--seed", type=int, default=0)
    common.add_argument("--threads", type=int, default=cores())
    icons = argparse.ArgumentParser(add_help=False)
    icons.add_argument(
        "--icons", type=Path, metavar="FOLDER", help="the `icons` folder of npm's simple-icons"
    )
    training = argparse.ArgumentParser(add_help=False)
    training.add_argument(
        "--run", required=True, type=Path, metavar="FOLDER", help="for checkpoints; resumes from them"
    )
    training.add_argument(
        "--device", choices=("cpu", "cuda"), default="cuda" if torch.cuda.is_available() else "cpu"
    )
    parser = argparse.ArgumentParser("python -m train", description=__doc__)
    commands = parser.add_subparsers(required=True)

    whole = commands.add_parser(
        "all", parents=[common, icons, training], help="from nothing to a calibrated bundle"
    )
    whole.add_argument("--output", required=True, type=Path, metavar="BUNDLE")
    whole.add_argument("--scale", type=float, default=1, help="shrink every set and schedule")
    whole.set_defaults(command=_all)

    generate = commands.add_parser("generate", parents=[common, icons], help="write the training sets")
    generate.add_argument("pool", type=Path, metavar="POOL")
    for name, count in recipe.RECORDS.items():
        generate.add_argument(f"--{name}", type=int, default=count, metavar="N", help=f"default: {count}")
    generate.add_argument(
        "--model",
        type=Path,
        metavar="BUNDLE",
        help="whose networks pick the hard cases; default: the shipped one",
    )
    generate.set_defaults(command=_generate)

    fitting = commands.add_parser("fit", parents=[common, training], help="train networks on a pool")
    fitting.add_argument("pool", type=Path, metavar="POOL")
    fitting.add_argument("--networks", nargs="+", choices=recipe.STEPS, default=list(recipe.STEPS))
    fitting.add_argument(
        "--start", type=Path, metavar="FOLDER", help="a run, such as train/weights; default: random weights"
    )
    fitting.add_argument("--steps", type=int, help=f"default: {recipe.STEPS}")
    fitting.add_argument("--rate", type=float, default=recipe.RATE)
    fitting.set_defaults(command=_fit)

    blending = commands.add_parser("blend", parents=[common], help="keep only a share of further training")
    blending.add_argument("network", choices=recipe.STEPS)
    blending.add_argument("tuned", type=Path, metavar="RUN")
    blending.add_argument(
        "--share", type=float, default=0.5, help="0 keeps the start, and 1 the tuned weights"
    )
    blending.add_argument(
        "--start", type=Path, default=SHIPPED, metavar="FOLDER", help="default: the shipped run"
    )
    blending.add_argument("--run", required=True, type=Path, metavar="FOLDER", help="for the result")
    blending.set_defaults(command=_blend)

    tuning = commands.add_parser(
        "finetune", parents=[common, training], help="tune the encoder to your own crops"
    )
    tuning.add_argument("folder", metavar="FOLDER", help="one subfolder of crops per seal")
    tuning.add_argument(
        "--start", type=Path, default=SHIPPED, metavar="FOLDER", help="a run; default: the shipped one"
    )
    tuning.add_argument("--steps", type=int, default=200)
    tuning.add_argument("--rate", type=float, default=0.0005)
    tuning.set_defaults(command=_finetune)

    ss_net = commands.add_parser("ss-net", parents=[common, training], help="train the seal paper's network")
    ss_net.add_argument("folder", nargs="?", metavar="FOLDER", help="your crops; default: 48 generated seals")
    ss_net.add_argument("--turn", type=int, choices=(45, 90), help="the largest rotation, in degrees")
    ss_net.add_argument("--no-rotation-correction", dest="rotation_correction", action="store_false")
    ss_net.add_argument("--no-transformer", dest="transformer", action="store_false")
    ss_net.add_argument("--steps", type=int)
    ss_net.add_argument("--rate", type=float)
    ss_net.add_argument("--images", type=int, help="in a batch, every pair of which is scored")
    ss_net.set_defaults(command=_ss_net, **vars(papers.SsNetRecipe()))

    marks = commands.add_parser(
        "trademark", parents=[common, training], help="train the trademark paper's network"
    )
    marks.add_argument("folder", metavar="FOLDER", help="a crop, or a subfolder of crops, per mark")
    marks.add_argument("--features", type=int, choices=(9, 7), default=9)
    marks.add_argument("--steps", type=int, default=10_000, help="at most")
    marks.set_defaults(command=_trademark)

    sheet = commands.add_parser(
        "sheet", parents=[common, icons], help="draw a contact sheet of training seals"
    )
    sheet.add_argument("path", type=Path, metavar="FILE.png")
    sheet.set_defaults(
        command=lambda options: samples.write_contact_sheet(options.path, options.seed, options.icons)
    )

    bundled = commands.add_parser("samples", parents=[common], help="draw the samples that the demo uses")
    bundled.add_argument("folder", type=Path, metavar="FOLDER")
    bundled.set_defaults(command=lambda options: samples.write_samples(options.folder))
    return parser


def main() -> int:
    options = _parser().parse_args()
    torch.manual_seed(options.seed)
    torch.set_num_threads(options.threads)
    cv2.setNumThreads(1)
    try:
        if "run" in options and options.run.resolve() == SHIPPED.resolve():
            return complain(
                f"{options.run}: holds the shipped weights; name another run, and --start from these"
            )
        options.command(options)
    except (SealmatchError, MissingFontError, OSError) as error:
        return complain(str(error))
    return 0


if __name__ == "__main__":
    sys.exit(main())
