"""The GPU back end against the CPU's: on each real device that is usable, and on an emulated one."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from emulator import EmulatedGpu, EmulatedRunner
from support import NAMES, scan, template

from runtime import DeviceError, Recognizer
from runtime.align import align
from runtime.backends import open_backend
from runtime.backends.gpu import kernels
from runtime.backends.gpu.backend import GpuBackend
from runtime.backends.gpu.driver import Gpu
from runtime.bundle import load_bundle
from runtime.cli.doctor import disagreement, sample_seals
from runtime.table import Entry, Table
from runtime.templates import describe, summary_type

BUNDLE = load_bundle()
REAL = [pytest.param(device, marks=pytest.mark.gpu) for device in ("cuda", "tensorrt")]


def or_skip(opener, *arguments):
    try:
        return opener(*arguments)
    except DeviceError as error:
        pytest.skip(f"needs a GPU: {error}")


def emulated_gpu(folder):
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("the emulator needs g++ on Linux")
    return EmulatedGpu(folder)


@pytest.fixture(scope="module", params=["emulated", *REAL])
def backend(request, tmp_path_factory):
    if request.param == "emulated":
        backend = GpuBackend(BUNDLE, emulated_gpu(tmp_path_factory.mktemp("gpu")), EmulatedRunner())
    else:
        backend = or_skip(open_backend, request.param, BUNDLE)
    with closing(backend):
        yield backend


def test_same_decisions_and_scores_from_any_thread_as_the_gallery_changes(
    backend, gallery, recognizer, monkeypatch
):
    monkeypatch.setattr("runtime.recognizer.open_backend", lambda *_: backend)
    on_device = Recognizer(gallery)
    with ThreadPoolExecutor(2) as pool:
        for seals in pool.map(sample_seals, [on_device] * 2):
            assert disagreement(seals, sample_seals(recognizer)) is None
    on_device.remove("oval-chop")
    assert "oval-chop" not in [one.name for one in on_device.identify(scan("oval-chop"))[0].candidates]
    on_device.enroll("again", template("oval-chop"))
    assert on_device.identify(scan("oval-chop"))[0].name == "again"


@pytest.mark.parametrize(("rows", "queries"), [(5, 1), (300, 5), (3000, 70)])
def test_ranking_agrees_with_the_cpu(backend, rows, queries):
    cpu = open_backend("cpu", BUNDLE)
    real = describe(cpu, BUNDLE, align(cpu, [template(name) for name in NAMES]))[0]
    random, summaries = np.random.default_rng(rows), np.resize(real, rows)
    for field in ("vector", "spectrum"):
        summaries[field] = random.permuted(summaries[field], axis=-1)
    places = random.choice(rows, len(real), replace=False)
    summaries[places] = real
    table = Table(summary_type(BUNDLE), 0).update(
        set(), [Entry(n, str(n), None) for n in range(rows)], summaries
    )
    aligned = (align(cpu, [scan(name) for name in NAMES]) * queries)[:queries]
    inputs = np.stack([one.canvas.small for one in aligned]), np.stack([one.circle for one in aligned]), table
    ours, theirs = backend.rank(*inputs), cpu.rank(*inputs)
    assert ours.rows.shape == theirs.rows.shape
    assert ours.rows[:, 0].tolist() == theirs.rows[:, 0].tolist() == np.resize(places, queries).tolist()
    assert ours.angles[:, 0] == pytest.approx(theirs.angles[:, 0], abs=4)
    assert ours.scores[:, 0] == pytest.approx(theirs.scores[:, 0], abs=0.01)
    assert (np.diff(ours.scores) <= 0).all() and all(len(set(row)) == len(row) for row in ours.rows.tolist())


@pytest.mark.parametrize("device", ["emulated", pytest.param("real", marks=pytest.mark.gpu)])
def test_the_weighted_l1_kernel(device, tmp_path):
    gpu = emulated_gpu(tmp_path) if device == "emulated" else or_skip(Gpu)
    random = np.random.default_rng(0)
    queries, templates = random.random((2, 4096), np.float32), random.random((7, 4096), np.float32)
    weights, scores = random.standard_normal(4096, np.float32) / 50, np.zeros((2, 7), np.float32)
    with gpu.current():
        gpu.load(kernels.source(BUNDLE))
        memory = [gpu.allocate(array.nbytes) for array in (queries, templates, weights, scores)]
        *inputs, output = (np.uint64(int(block)) for block in memory)
        for address, array in zip(inputs, (queries, templates, weights), strict=True):
            gpu.upload(int(address), array)
        gpu.launch("weighted_l1", (7, 2), kernels.THREADS, *inputs, np.float32(0.3), np.int32(4096), output)
        gpu.download(scores, int(output))
        gpu.wait()
        memory.clear()
    gpu.close()
    assert scores == pytest.approx(
        1 / (1 + np.exp(-np.abs(queries[:, None] - templates) @ weights - 0.3)), abs=1e-4
    )


BESIDE_A_HOST = """
import sys, threading
import pycuda.driver as cuda
from runtime import Recognizer
cuda.init()
own = cuda.Device(0).make_context()
recognizer = Recognizer(None, sys.argv[1])
worker = threading.Thread(target=recognizer.warm_up)
worker.start(), worker.join()
assert cuda.Context.get_current() == own
own.pop()
"""


@pytest.mark.parametrize("device", REAL)
def test_it_leaves_a_hosts_context_alone_and_exits_cleanly_unclosed(device):
    or_skip(Recognizer, None, device).close()
    process = subprocess.run([sys.executable, "-c", BESIDE_A_HOST, device], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
