"""Generate, train, resume, fine-tune and export, on a tiny scale."""

import shutil

import numpy as np
import pytest
import torch
from support import NAMES, run, scan_file, template_file

from runtime import ModelError, Recognizer
from train.generator import fonts
from train.generator.designs import design
from train.generator.impression import HARSH, press
from train.generator.layouts import FAMILIES
from train.runs import load_network


@pytest.fixture(autouse=True)
def every_script_has_a_font():
    try:
        [fonts.typefaces(script) for script in fonts.PROBES]
    except fonts.MissingFontError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_seed_gives_one_impression_and_evaluation_another_design(family):
    first, again, held_out = (design(7, held_out=flag, families=(family,)) for flag in (False, False, True))
    assert np.array_equal(*(press(one.random, one.die, HARSH).image for one in (first, again)))
    assert not np.array_equal(first.die.face, held_out.die.face)


def test_no_picture_is_both_trained_and_evaluated_on():
    assert not set(fonts.picture_glyphs(True)) & set(fonts.picture_glyphs(False))


def test_training_resumes_exactly_where_it_stopped(tmp_path):
    def train(*arguments):
        process = run(*arguments, "--threads", 1, module="train", cwd=tmp_path)
        assert process.returncode == 0, process.stderr

    train("generate", "pool", "--seals", 12, "--fine", 4, "--patches", 3, "--pages", 3)
    train("fit", "pool", "--run", "run", "--steps", 2)
    assert len(list((tmp_path / "run").glob("*.png"))) == 6
    train("fit", "pool", "--run", "run", "--steps", 4, "--networks", "locator")
    train("fit", "pool", "--run", "straight", "--steps", 4, "--networks", "locator")
    resumed, straight = (
        torch.load(tmp_path / folder / "locator.pt")["history"] for folder in ("run", "straight")
    )
    assert len(resumed) == 4 and resumed == pytest.approx(straight)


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
