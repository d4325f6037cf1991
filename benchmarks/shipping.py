"""What an install costs before its first result, and how worker processes scale."""

import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, redirect_stdout
from multiprocessing import active_children, get_context
from pathlib import Path
from typing import Any

import cv2

from benchmarks.figures import Bench, Figure, milliseconds
from benchmarks.interfaces import make_inputs
from benchmarks.processes import measured
from runtime import Recognizer
from runtime.cli.arguments import cores
from runtime.cli.output import print_json
from runtime.cli.workers import identify_files
from runtime.samples import SAMPLES

ROOT = Path(__file__).parents[1]
PROJECTED_CORES = 16


def _megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def _own_megabytes(pid: int | None) -> float:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Private_")) * 1024 / 1e6


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _rate_alone(gallery: Path, files: list[str], settings: dict[str, Any]) -> float:
    with Recognizer(gallery, threads=1, **settings) as recognizer:
        recognizer.warm_up()
        return 1000 / float(milliseconds(recognizer.identify, files).mean())


def _ceiling(gallery: Path, files: list[str], settings: dict[str, Any]) -> float:
    """What two programs that share nothing gain over one. Virtual cores often share a real one's units."""
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        one, two = (
            sum(pool.map(_rate_alone, [gallery] * count, [files] * count, [settings] * count))
            for count in (1, 2)
        )
    return two / one


def scaling(bench: Bench) -> Iterator[Figure]:
    """`identify --json` on PNG crops, from its first result to its last. It needs idle cores."""
    inputs = make_inputs(bench, "scaling", templates=bench.count(1000), diameter=200, dpi=150, pages=1)
    files, settings = [str(inputs.crop)] * bench.count(4000), {"device": bench.device, "model": bench.model}
    rates = {}
    for count in sorted({1, 2, cores()}):
        results, before = identify_files(str(inputs.gallery), files, count, settings), _children_seconds()
        with closing(results), open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
            print_json(next(results))
            start, parent_start = time.perf_counter(), time.process_time()
            for _ in files[1:]:
                print_json(next(results))
            rates[count] = (len(files) - 1) / (time.perf_counter() - start)
            parent = time.process_time() - parent_start
            memory = max(_own_megabytes(worker.pid) for worker in active_children())
        serial = parent / (parent + _children_seconds() - before)
        yield Figure(f"Crops a second, {count} worker processes", rates[count], "/s")
    yield Figure("Two workers, over one", rates[2] / rates[1], "x", at_least=1.9)
    yield Figure(
        "Two separate programs, over one: the machine's limit", _ceiling(inputs.gallery, files, settings), "x"
    )
    yield Figure("A worker's memory that is not shared", memory, "MB")
    yield Figure("Serial share: the parent's part of the CPU time", 100 * serial, "%")
    projected = 1 / (serial + (1 - serial) / PROJECTED_CORES)
    yield Figure(
        f"{PROJECTED_CORES} cores, projected from it by Amdahl's law and not measured", projected, "x"
    )


def install(bench: Bench) -> Iterator[Figure]:
    """A fresh `pip install` of this checkout, and an SDK built from it. It takes minutes."""
    source, venv, sdk = (bench.scratch / name for name in ("source", "venv", "sdk"))
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "compiled", "build", "runs", "sdk"))
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    # No cache of an earlier run may help.
    fresh = ["env", "-u", "PYTHONPATH", "-u", "NUMBA_CACHE_DIR", f"SEALMATCH_CACHE={bench.scratch}/cache"]
    spent, _ = measured([*fresh, f"{venv}/bin/pip", "install", "--quiet", f"{source}[sdk]"])
    yield Figure("pip install, which compiles the kernels", spent / 1000, "s")
    yield Figure("The install", _megabytes(venv / "lib"), "MB")
    spent, _ = measured([*fresh, f"{venv}/bin/sealmatch", "demo"])
    yield Figure("The first `sealmatch demo`", spent / bench.unit, "T", at_most=500)

    measured([*fresh, f"{venv}/bin/python", "-I", "-m", "runtime.embed", str(sdk)])
    yield Figure("The SDK", _megabytes(sdk), "MB")
    gallery, scan, host = (str(bench.scratch / name) for name in ("sdk.db", "scan.ppm", "example"))
    measured([*fresh, f"{venv}/bin/sealmatch", "enroll", gallery, str(SAMPLES / "seals")])
    cv2.imwrite(scan, cv2.imread(str(SAMPLES / "scans" / "page.jpg")))  # type: ignore[arg-type]
    linking = [f"-L{sdk}", "-lsealmatch", f"-Wl,-rpath,{sdk}"]
    subprocess.run(["cc", f"{sdk}/example.c", *linking, "-o", host], check=True)
    yield Figure("The SDK's example, start to exit", measured([host, gallery, scan])[0], "ms", at_most=1500)
