"""The command line's grammar."""

import argparse
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

from runtime.backends import DEVICES, PRECISIONS


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def box(text: str) -> tuple[int, int, int, int]:
    left, top, right, bottom = map(int, text.split(","))
    return left, top, right, bottom


def engine_options() -> argparse.ArgumentParser:
    """How to run a Recognizer. The server takes the same options."""
    engine = argparse.ArgumentParser(add_help=False)
    engine.add_argument(
        "--device", choices=DEVICES, default="auto", help="default: the best one that is usable"
    )
    engine.add_argument("--precision", choices=PRECISIONS, default="fp32", help="of convolutions on a GPU")
    engine.add_argument("--threads", type=int, default=cores(), metavar="N", help="default: one per core")
    engine.add_argument(
        "--model", type=Path, metavar="BUNDLE", help="a folder from `python -m export bundle`"
    )
    engine.add_argument("--threshold", type=float, metavar="SCORE", help="the least score of a match")
    return engine


def engine_settings(options: argparse.Namespace) -> dict[str, Any]:
    """Those options, but for `threads`, as a Recognizer's arguments."""
    model = options.model and options.model.absolute()
    return {
        "device": options.device,
        "precision": options.precision,
        "model": model,
        "threshold": options.threshold,
    }


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="sealmatch", description="Which enrolled seal is on this scan?")
    top.add_argument("--version", action="version", version=version("sealmatch"))
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    engine = engine_options()
    gallery = argparse.ArgumentParser(add_help=False)
    gallery.add_argument("gallery", metavar="GALLERY")
    mode = argparse.ArgumentParser(add_help=False)
    mode.add_argument(
        "--mode", choices=("auto", "crop", "page"), default="auto", help="what each image shows"
    )
    output = argparse.ArgumentParser(add_help=False)
    formats = output.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print one line of JSON per file")
    formats.add_argument("--csv", action="store_true", help="print one row per seal, for a spreadsheet")
    output.add_argument("--read", action="store_true", help="add each seal's text; needs the `ocr` extra")
    output.add_argument(
        "--all-marks", action="store_true", help="also printed marks that resemble nothing enrolled"
    )
    output.add_argument(
        "--report", type=Path, metavar="FILE.html", help="also write a page with the evidence"
    )

    def command(
        name: str, handler: str, summary: str, *parents: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, parents=parents)
        added.set_defaults(handler=handler)
        return added

    command("demo", "recognize:demo", "run the whole job on bundled samples", engine, output)

    enroll = command(
        "enroll", "enroll:enroll", "add seals to a gallery, creating it if need be", gallery, engine, mode
    )
    enroll.add_argument(
        "paths", nargs="+", metavar="PATH", help="in a folder, acme.png and acme/1.png name 'acme'"
    )
    enroll.add_argument("--name", help="enroll every file under this name")
    existing = enroll.add_mutually_exclusive_group()
    existing.add_argument("--add", action="store_true", help="keep a name's other impressions too")
    existing.add_argument("--replace", action="store_true", help="erase a name's other impressions")
    enroll.add_argument(
        "--force", action="store_true", help="even an empty frame, or another seal than the name's others"
    )
    enroll.add_argument("--page", type=int, metavar="N", help="the page that the seal is on")
    enroll.add_argument("--box", type=box, metavar="X0,Y0,X1,Y1", help="where the seal is, in pixels")
    enroll.add_argument(
        "--ignore",
        type=box,
        action="append",
        default=[],
        metavar="X0,Y0,X1,Y1",
        help="a field that changes, such as a date, in the same pixels; may be repeated",
    )

    identify = command(
        "identify", "recognize:identify", "name the seals on scans", gallery, engine, mode, output
    )
    identify.add_argument("paths", nargs="+", metavar="PATH", help="files or folders")

    verify = command(
        "verify",
        "recognize:verify",
        "exit 0 only if a scan carries a given seal",
        gallery,
        engine,
        mode,
        output,
    )
    verify.add_argument("name", metavar="NAME")
    verify.add_argument("path", metavar="PATH")
    verify.add_argument(
        "--also", action="append", default=[], metavar="NAME", help="require this seal too; may be repeated"
    )

    compare = command(
        "compare", "recognize:compare", "exit 0 only if B carries A's seal", engine, mode, output
    )
    compare.add_argument("template", metavar="A")
    compare.add_argument("path", metavar="B")

    evaluate = command(
        "evaluate", "recognize:evaluate", "measure accuracy on labelled scans", gallery, engine, mode
    )
    evaluate.add_argument(
        "folder", metavar="FOLDER", help="laid out as for enroll; names not enrolled are strangers"
    )
    evaluate.add_argument(
        "--false-match-rate", type=float, default=0.003, metavar="RATE", help="to fit a threshold to"
    )
    evaluate.add_argument(
        "--plots", type=Path, metavar="FOLDER", help="for the confusion matrix and per-seal accuracy"
    )
    evaluate.add_argument("--json", action="store_true")

    archive = command(
        "archive", "recognize:archive", "identify on a Ray cluster, resumably", gallery, engine, mode
    )
    archive.add_argument("output", type=Path, metavar="OUTPUT.jsonl", help="files already in it are skipped")
    archive.add_argument("paths", nargs="+", metavar="PATH")
    archive.add_argument("--workers", type=int, metavar="N", help="default: one per core of the cluster")

    group = command("group", "recognize:group", "find which seals occur in a pile of scans", engine, mode)
    group.add_argument("paths", nargs="+", metavar="PATH", help="files or folders")
    group.add_argument(
        "--output",
        type=Path,
        required=True,
        metavar="FOLDER",
        help="a new one, or an earlier run's to resume",
    )
    group.add_argument("--gallery", metavar="GALLERY", help="its seals keep their names")
    group.add_argument("--read", action="store_true", help="name groups by their text; needs the `ocr` extra")

    listing = command("list", "manage:list_seals", "list the enrolled seals, or one's impressions", gallery)
    listing.add_argument("name", nargs="?", metavar="NAME")
    listing.add_argument("--json", action="store_true")
    command("log", "manage:log", "list every change to a gallery", gallery).add_argument(
        "--json", action="store_true"
    )
    rename = command("rename", "manage:rename", "rename a seal", gallery)
    rename.add_argument("name", metavar="NAME")
    rename.add_argument("new_name", metavar="NEW_NAME")
    remove = command("remove", "manage:remove", "erase a seal", gallery)
    remove.add_argument("name", metavar="NAME")
    remove.add_argument("--impression", type=int, metavar="ID", help="only this one: see `list GALLERY NAME`")
    backup = command("backup", "manage:backup", "copy a gallery, even while it is in use", gallery)
    backup.add_argument("destination", metavar="NEW_FILE")
    restore = command("restore", "manage:restore", "put a backup back, even while programs run", gallery)
    restore.add_argument("backup", metavar="BACKUP")
    warmup = command(
        "warmup", "recognize:warmup", "compile and cache everything, so that later starts are quick", engine
    )
    warmup.add_argument(
        "--portable",
        action="store_true",
        help="also for other CPUs of this architecture, as in a container image",
    )
    doctor = command("doctor", "doctor:doctor", "list devices and versions, and check each back end")
    doctor.add_argument("--model", type=Path, metavar="BUNDLE")
    return top
