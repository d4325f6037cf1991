"""The product as its own process."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.figures import Bench

# A child's peak counts the memory of the process that forked it, so a small one does the forking.
MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def _settings(bench: Bench, threads: int) -> list[str]:
    return [
        "--device",
        bench.device,
        "--threads",
        str(threads),
        *(["--model", str(bench.model)] if bench.model else []),
    ]


def sealmatch(bench: Bench, *arguments: object, threads: int = 1) -> list[str]:
    return [sys.executable, "-m", "runtime", *map(str, arguments), *_settings(bench, threads)]


def peak_megabytes(command: list[str]) -> float:
    peak = int(subprocess.check_output([sys.executable, "-c", MEASURE, *command]))
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


@contextmanager
def serving(bench: Bench, gallery: Path, threads: int) -> Iterator[tuple[subprocess.Popen[str], int]]:
    """A server on loopback, and its port."""
    command = [
        sys.executable,
        "-m",
        "runtime.serve",
        "--gallery",
        str(gallery),
        "--port",
        "0",
        *_settings(bench, threads),
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            line = next(line for line in server.stderr if "is serving" in line)
            yield server, int(line.rstrip("/\n").rpartition(":")[2])
        finally:
            server.terminate()
