"""What can be proved without a GPU: everything compiles, and nothing falls back in silence."""

import os
import weakref
from importlib.util import find_spec

import numpy as np
import onnx
import pytest
import torch
from support import run, scan_file

from export.examples import examples
from runtime import DeviceError
from runtime.backends import PRECISIONS, open_backend
from runtime.backends.gpu import engines, kernels, torch_graph
from runtime.backends.gpu.precision import load_onnx
from runtime.backends.gpu.torch_graph import TorchGraph
from runtime.backends.gpu.torch_runner import without_tf32
from runtime.bundle import Network, load_bundle

BUNDLE = load_bundle()
needs_tensorrt = pytest.mark.skipif(
    not any(map(find_spec, engines.MODULES)), reason="TensorRT is not installed"
)


@pytest.mark.parametrize("architecture", ["sm_75", "sm_87", "sm_90", "sm_120"])
def test_the_kernels_compile_and_spill_no_registers(architecture):
    pytest.importorskip("cuda.bindings")
    strict = "--ptxas-options=--warn-on-spills", "--ptxas-options=--warning-as-error"
    cubin = kernels.compile_cubin(kernels.source(128, (24, 2, 64)), architecture, *strict)
    assert all(name in cubin for name in (b"scan_1", b"scan_8", b"rank", b"weighted_l1"))


@needs_tensorrt
def test_every_network_compiles_and_only_a_damaged_engine_is_rebuilt(tmp_path):
    assert run("engines", "--cache", tmp_path, module="export").returncode == 0
    built = {path: path.stat().st_ino for path in tmp_path.iterdir()}
    assert len(built) == len(BUNDLE.networks) * len(PRECISIONS)
    damaged = min(built)
    os.truncate(damaged, 1000)
    assert run("engines", "--cache", tmp_path, module="export").returncode == 0
    assert [path for path in tmp_path.iterdir() if path.stat().st_ino != built[path]] == [damaged]
    assert damaged.stat().st_size > 10_000


@needs_tensorrt
def test_engines_are_cached_per_gpu_and_an_empty_network_is_refused(tmp_path):
    encoder = BUNDLE.networks["encoder"]
    assert engines.Engines("one").path(encoder, "fp32") != engines.Engines("another").path(encoder, "fp32")
    onnx.save(onnx.ModelProto(), tmp_path / "empty.onnx")
    with pytest.raises(DeviceError, match="parse"):
        engines.build(Network(tmp_path / "empty.onnx", [], []), "fp32")


@needs_tensorrt
def test_the_papers_networks_compile(ss_net_bundle, trademark_bundle):
    for folder, name in ((ss_net_bundle, "ss_net"), (trademark_bundle, "classifier")):
        network = load_bundle(folder).networks[name]
        assert len(engines.build(network, "fp32")) > network.path.stat().st_size / 2


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.03), ("fp16", 0.1)])
@pytest.mark.parametrize("name", BUNDLE.networks)
def test_the_gpu_form_of_each_network_computes_what_the_cpu_does(name, precision, tolerance):
    inputs = [array[:2] for array in examples()[name].values()]
    model = load_onnx(str(BUNDLE.networks[name].path), precision)
    onnx.checker.check_model(model, full_check=True)
    answers = TorchGraph(model, "cpu")(*map(torch.from_numpy, inputs))
    for ours, theirs in zip(answers, open_backend("cpu", BUNDLE).run(name, *inputs), strict=True):
        assert np.linalg.norm(ours.numpy() - theirs) <= tolerance * np.linalg.norm(theirs)


def test_a_graph_frees_each_layer_after_its_last_use(monkeypatch):
    outputs, alive, convolve = [], [], torch_graph.OPERATORS["Conv"]

    def watched(*inputs, **attributes):
        alive.append(sum(output() is not None for output in outputs))
        outputs.append(weakref.ref(output := convolve(*inputs, **attributes)))
        return output

    monkeypatch.setitem(torch_graph.OPERATORS, "Conv", watched)
    graph = TorchGraph(load_onnx(str(BUNDLE.networks["encoder"].path), "fp32"), "cpu")
    graph(*(torch.from_numpy(array[:1]) for array in examples()["encoder"].values()))
    assert max(alive) <= 2 < len(alive)


def test_a_hosts_choice_of_tf32_is_set_aside_and_put_back():
    cudnn = torch.backends.cudnn
    before, cudnn.rnn.fp32_precision = cudnn.rnn.fp32_precision, "ieee"
    try:
        with without_tf32():
            assert cudnn.conv.fp32_precision == "ieee"
        assert cudnn.conv.fp32_precision == "tf32"
    finally:
        cudnn.rnn.fp32_precision = before


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_a_gpu_that_is_not_usable_is_an_error(sample_gallery, device):
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    process = run("identify", sample_gallery, scan_file("received"), "--device", device, env=hidden)
    assert (process.returncode, process.stdout, process.stderr.count("\n")) == (1, "", 1)
    assert "PyCUDA" in process.stderr or "no usable GPU" in process.stderr
