"""The product as its own process."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.figures import Bench

# A child's peak counts the memory of the process that forked it, so a small one does the forking.
MEASURE = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def settings(bench: Bench, threads: int) -> list[str]:
    return [
        "--device",
        bench.device,
        "--threads",
        str(threads),
        *(["--model", str(bench.model)] if bench.model else []),
    ]


def sealmatch(bench: Bench, *arguments: object, threads: int = 1) -> list[str]:
    return [sys.executable, "-m", "runtime", *map(str, arguments), *settings(bench, threads)]


def measured(command: list[str]) -> tuple[float, float]:
    """Its milliseconds, and its peak resident megabytes."""
    seconds, peak = map(float, subprocess.check_output([sys.executable, "-c", MEASURE, *command]).split())
    return 1000 * seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


@contextmanager
def server(gallery: Path, *arguments: object) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """A server on a free loopback port, and its URL."""
    command = [sys.executable, "-m", "runtime.serve", "--gallery", gallery, "--port", 0, *arguments]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            yield process, next(line for line in process.stderr if "is serving" in line).split()[-1]
        finally:
            process.terminate()


@contextmanager
def serving(bench: Bench, gallery: Path, threads: int) -> Iterator[int]:
    """The server's port."""
    with server(gallery, *settings(bench, threads)) as (_, url):
        yield urlsplit(url).port or 0
