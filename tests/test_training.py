"""Generate, train, resume, fine-tune and export, on a tiny scale."""

import shutil

import numpy as np
import pytest
import torch
from support import NAMES, needs_fonts, run, scan_file, template_file

from runtime import ModelError, Recognizer
from runtime.bundle import load_bundle
from train.generator import fonts
from train.generator.designs import design
from train.generator.impression import HARSH, press
from train.generator.layouts import FAMILIES
from train.loop import Schedule, fit
from train.runs import SHIPPED, load_network

ROOT = SHIPPED.parents[1]


@pytest.fixture(autouse=True)
def every_script_has_a_font():
    needs_fonts()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_seed_gives_one_impression_and_evaluation_another_design(family):
    first, again, held_out = (design(7, held_out=flag, families=(family,)) for flag in (False, False, True))
    assert np.array_equal(*(press(one.random, one.die, HARSH).image for one in (first, again)))
    assert not np.array_equal(first.die.face, held_out.die.face)


def test_no_picture_is_both_trained_and_evaluated_on():
    assert not set(fonts.picture_glyphs(True)) & set(fonts.picture_glyphs(False))


def test_one_command_goes_from_nothing_to_a_bundle_and_training_resumes(tmp_path):
    """In a copy of the packages that has no shipped weights."""
    for package in ("runtime", "train", "export"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("*.onnx", "*.pt"))

    def train(*arguments):
        process = run(*arguments, "--threads", 1, module="train", cwd=tmp_path)
        assert process.returncode == 0, process.stderr

    train("all", "--run", "run", "--output", "bundle", "--scale", 0.00003)
    bundle = load_bundle(tmp_path / "bundle")
    assert bundle.config.calibration != load_bundle().config.calibration
    for name in bundle.networks:
        record = bundle.settings["training"][name]
        assert (
            record["training"]["start"] == ("the patch verifier" if name == "arbiter" else "random weights")
            and record["best"]["step"] == record["training"]["steps"]
        )
    with Recognizer(None, model=tmp_path / "bundle") as recognizer:
        assert recognizer.identify(scan_file("forged"), mode="crop")[0].decision == "unknown"

    for folder in ("run", "straight"):
        train("fit", "run/sets", "--run", folder, "--steps", 4, "--networks", "locator")
    resumed, straight = (
        torch.load(tmp_path / folder / "locator.pt")["history"] for folder in ("run", "straight")
    )
    assert len(resumed) == 4 and resumed == pytest.approx(straight)


def test_a_checkpoint_keeps_the_weights_that_did_best_on_held_out_data(tmp_path, monkeypatch):
    monkeypatch.setattr("train.loop.VALIDATION_STEPS", 10)
    network = torch.nn.Linear(1, 1)
    torch.nn.init.zeros_(network.bias)

    def towards(target):
        return lambda random: {"loss": (network.bias[0] - target) ** 2}

    fit(network, towards(5), Schedule(60, 0.05, plain_adam=True), tmp_path / "line.pt", towards(1))
    checkpoint = torch.load(tmp_path / "line.pt")
    assert (
        checkpoint["weights"]["bias"].item() == pytest.approx(1, abs=0.25)
        and checkpoint["latest"]["bias"] > 2
    )


def test_a_blend_lies_between_its_runs_and_overwrites_neither(tmp_path):
    tuned = load_network("locator").state_dict()
    torch.save({"weights": tuned}, tmp_path / "locator.pt")
    for output, status in ((tmp_path / "blend", 0), (tmp_path, 1)):
        assert (
            run("blend", "locator", tmp_path, "--share", 0.25, "--run", output, module="train").returncode
            == status
        )
    start, blended = (load_network("locator", one).votes.weight for one in (SHIPPED, tmp_path / "blend"))
    assert torch.allclose(blended, 0.75 * start + 0.25 * tuned["votes.weight"], atol=1e-6)


def test_no_run_overwrites_the_shipped_weights():
    process = run("finetune", "seals", "--run", SHIPPED, module="train")
    assert process.returncode == 1 and "shipped weights" in process.stderr


def test_a_checkpoint_with_other_layers_names_the_cause(tmp_path):
    torch.save({"weights": load_network("patch_verifier").state_dict()}, tmp_path / "verifier.pt")
    with pytest.raises(ModelError, match="another release"):
        load_network("verifier", tmp_path)


def test_a_fine_tuned_bundle_serves_an_existing_gallery(gallery, recognizer, tmp_path):
    for name in NAMES:
        (tmp_path / "mine" / name).mkdir(parents=True)
        for file in (template_file(name), scan_file(name)):
            shutil.copy(file, tmp_path / "mine" / name)
    assert (
        run("finetune", "mine", "--run", "run", "--steps", 20, module="train", cwd=tmp_path).returncode == 0
    )
    exported = run("bundle", "run", "--output", "bundle", "--designs", 40, module="export", cwd=tmp_path)
    assert exported.returncode == 0, exported.stderr
    with Recognizer(gallery, model=tmp_path / "bundle") as tuned:
        assert tuned.fingerprint != recognizer.fingerprint
        assert [tuned.identify(scan_file(name))[0].candidates[0].name for name in NAMES] == NAMES
