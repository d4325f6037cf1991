"""The GPU back end against the CPU's: on each real device that is usable, and on an emulated one."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from emulator import EmulatedGpu, EmulatedRunner
from support import NAMES, scan, template

from runtime import DeviceError, Recognizer
from runtime.backends import open_backend
from runtime.backends.cpu import CpuBackend
from runtime.backends.gpu.backend import GpuBackend
from runtime.backends.proof import disagreement, sample_seals
from runtime.bundle import load_bundle
from runtime.gallery.table import Entry, Table, summary_type
from runtime.retrieve.align import align
from runtime.retrieve.model import open_model
from runtime.retrieve.unwrap import unwrap

BUNDLE = load_bundle()
REAL = [pytest.param(device, marks=pytest.mark.gpu) for device in ("cuda", "tensorrt")]


def or_skip(opener, *arguments):
    try:
        return opener(*arguments)
    except DeviceError as error:
        pytest.skip(f"needs a GPU: {error}")


def open_device(device, bundle, folder):
    if device != "emulated":
        return or_skip(open_backend, device, bundle)
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("the emulator needs g++ on Linux")
    backend = GpuBackend(bundle, EmulatedGpu(folder), EmulatedRunner())
    model = open_model(bundle, backend)
    backend.load_kernels(model.vector_length, model.detail.shape)
    return backend


@pytest.fixture(scope="module", params=["emulated", *REAL])
def backend(request, tmp_path_factory):
    with closing(open_device(request.param, BUNDLE, tmp_path_factory.mktemp("gpu"))) as backend:
        yield backend


def test_same_decisions_and_scores_from_any_thread_as_the_gallery_changes(backend, gallery, recognizer):
    on_device = Recognizer(gallery, backend)
    with ThreadPoolExecutor(2) as pool:
        for seals in pool.map(sample_seals, [on_device] * 2):
            assert disagreement(seals, sample_seals(recognizer), backend.drift) is None
    on_device.remove("oval-chop")
    assert "oval-chop" not in [one.name for one in on_device.identify(scan("oval-chop"))[0].candidates]
    on_device.enroll("again", template("oval-chop"))
    assert on_device.identify(scan("oval-chop"))[0].name == "again"


def test_the_cpu_decides_a_seal_that_a_gpu_scores_near_the_threshold(sample_gallery):
    class Drifting(CpuBackend):
        def run(self, network, *inputs):
            return [output * np.float32(0.98) for output in super().run(network, *inputs)]

    backend = Drifting(BUNDLE)
    on_cpu, on_device = (Recognizer(sample_gallery, device, threshold=0.97) for device in ("cpu", backend))
    for backend.drift, rechecked in ((0.001, False), (0.15, True)):
        same = [on_device.identify(scan(name)) == on_cpu.identify(scan(name)) for name in NAMES]
        assert all(same) == rechecked


def test_the_cpus_recheck_does_not_depend_on_the_devices_locator(sample_gallery, recognizer):
    class Drifting(CpuBackend):
        def run(self, network, *inputs):
            shift = np.float32(0.01 if network == "locator" else 0)
            return [output + shift for output in super().run(network, *inputs)]

    backend, scans = (
        Drifting(BUNDLE),
        [scan(name) for name in NAMES] + [Path(__file__).parent / "data" / "phone.heic"],
    )
    backend.drift = 1
    with Recognizer(sample_gallery, backend) as on_device:
        for one in scans:
            ours, theirs = ([seal.score for seal in each.identify(one)] for each in (on_device, recognizer))
            assert ours == pytest.approx(theirs, abs=1e-3)


@pytest.mark.parametrize(("rows", "queries"), [(5, 1), (300, 5), (3000, 70)])
def test_ranking_agrees_with_the_cpu(backend, rows, queries):
    cpu = open_backend("cpu", BUNDLE)
    model, random = open_model(BUNDLE, cpu), np.random.default_rng(rows)
    real = model.describe(align(cpu, [template(name) for name in NAMES]))
    real_summaries, real_details = (
        np.frombuffer(b"".join(one[part] for one in real), kind)
        for part, kind in enumerate((summary_type(model.vector_length), model.detail))
    )
    summaries = np.resize(real_summaries, rows)
    details = random.permuted(real_details[np.arange(rows) % len(real)], axis=-1)
    summaries["vector"] = random.permuted(summaries["vector"], axis=-1)
    places = random.choice(rows, len(real), replace=False)
    summaries[places], details[places] = real_summaries, real_details
    table = Table(model.vector_length, model.detail, rows, lambda keys: bytearray(details[keys].tobytes()))
    table.append([Entry(n, str(n), None) for n in range(rows)], summaries)
    aligned = (align(cpu, [scan(name) for name in NAMES]) * queries)[:queries]
    inputs = *cpu.run("encoder", np.array([unwrap(one.ink.small, one.circle) for one in aligned])), table, 32
    ours, theirs = backend.correlate(*inputs), cpu.correlate(*inputs)
    assert ours.rows.shape == theirs.rows.shape
    assert ours.rows[:, 0].tolist() == theirs.rows[:, 0].tolist() == np.resize(places, queries).tolist()
    assert ours.angles[:, 0] == pytest.approx(theirs.angles[:, 0], abs=4)
    assert ours.scores[:, 0] == pytest.approx(theirs.scores[:, 0], abs=0.01)
    assert (np.diff(ours.scores) <= 0).all() and all(len(set(row)) == len(row) for row in ours.rows.tolist())


@pytest.mark.parametrize("device", ["emulated", *REAL])
@pytest.mark.parametrize("paper", ["ss_net_bundle", "trademark_bundle"])
def test_the_papers_models_score_as_on_the_cpu(device, paper, request, gallery, tmp_path):
    folder = request.getfixturevalue(paper)
    with Recognizer(gallery, "cpu", model=folder) as on_cpu:
        on_cpu.remove("received")
        expected = [on_cpu.identify(scan(name))[0].candidates for name in NAMES[:2]]
    backend = open_device(device, load_bundle(folder), tmp_path)
    with Recognizer(gallery, backend, model=folder) as on_device:
        for result, candidates in zip(on_device.identify_many(map(scan, NAMES[:2])), expected, strict=True):
            assert [one.score for one in result.seals[0].candidates] == pytest.approx(
                [one.score for one in candidates], abs=2e-3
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
