"""`python -m export`: checkpoints to a model bundle, and a bundle to TensorRT engines."""

import argparse
import sys
from pathlib import Path

from runtime.backends import PRECISIONS
from runtime.bundle import load_bundle
from runtime.cli.output import complain
from runtime.errors import SealmatchError


def _bundle(options: argparse.Namespace) -> None:
    from export.bundle import export_bundle  # Only this half needs torch.

    bundle = export_bundle(options.runs, options.output, options.designs)
    print(f"{options.output}: model {bundle.fingerprint}, checked against torch")


def _engines(options: argparse.Namespace) -> None:
    from runtime.backends.gpu.engines import Engines, gpu_name

    engines = Engines(gpu_name(), options.cache)
    for name, network in load_bundle(options.model).networks.items():
        for precision in options.precision:
            engines.plan(network, precision, must_keep=True)
            print(f"{name} {precision}: {engines.path(network, precision)}")


def main() -> int:
    parser = argparse.ArgumentParser("python -m export", description=__doc__)
    commands = parser.add_subparsers(required=True)
    bundle = commands.add_parser("bundle", help="write and calibrate a bundle")
    bundle.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN", help="networks that no run has are the shipped ones"
    )
    bundle.add_argument("--output", required=True, type=Path, metavar="BUNDLE")
    bundle.add_argument(
        "--designs", type=int, default=700, help="to calibrate on; 0 keeps the shipped calibration"
    )
    bundle.set_defaults(run=_bundle)
    engines = commands.add_parser("engines", help="compile a bundle into the engine cache")
    engines.add_argument("--model", type=Path, metavar="BUNDLE")
    engines.add_argument("--precision", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    engines.add_argument(
        "--cache", type=Path, metavar="FOLDER", help="default: $SEALMATCH_CACHE or ~/.cache/sealmatch"
    )
    engines.set_defaults(run=_engines)
    options = parser.parse_args()
    try:
        options.run(options)
    except (SealmatchError, OSError) as error:
        return complain(str(error))
    return 0


sys.exit(main())
