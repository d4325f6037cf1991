"""The two papers' systems: their arithmetic, and their bundles behind the usual commands."""

import json
import random

import cv2
import numpy as np
import pytest
import torch
from support import NAMES, run, scan_file, template, template_file

from runtime import InputError, Recognizer
from runtime.bundle import load_bundle
from runtime.retrieve.correlate import weighted_l1
from runtime.retrieve.papers.ss_net import main_direction, network_input
from runtime.retrieve.papers.trademark import feature_vector, iterative_threshold
from train.generator.attacks import turned
from train.networks.ss_net import SsNet


def test_ss_net_has_the_weights_of_the_papers_tables():
    with torch.device("meta"):
        network = SsNet()
    layers = [layer for layer in network.modules() if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear)]
    counts = [layer.weight.numel() + layer.bias.numel() for layer in layers]
    assert counts == [808, 3930, 141_152, 198, 6464, 401_536, 262_272, 524_544, 37_752_832, 4097]
    assert sum(counts) == 39_097_833


def test_the_batched_head_is_the_networks():
    torch.manual_seed(0)
    network, queries, templates = SsNet(), torch.rand(2, 4096), torch.rand(5, 4096)
    head = np.float32(network.head_weights())
    expected = [network.logits(query[None], templates).sigmoid().tolist() for query in queries]
    assert weighted_l1(queries.numpy(), templates.numpy(), head) == pytest.approx(
        np.array(expected), abs=1e-5
    )


@pytest.mark.parametrize("degrees", [0, 18, 96, 204, 300])
def test_algorithm_1_turns_a_mark_with_one_main_direction_upright(degrees):
    wedge = np.full((300, 300), 255, np.uint8)
    cv2.fillPoly(
        wedge, [np.array([[190, 50], [190, 250], [110, 150]])], 0, cv2.LINE_AA
    )  # long side to the right
    image = cv2.warpAffine(
        wedge, cv2.getRotationMatrix2D((149.5, 149.5), degrees, 1), (300, 300), borderValue=255
    )
    assert main_direction(cv2.GaussianBlur(image, (9, 9), 0)) == degrees
    assert cv2.absdiff(network_input(image, True), network_input(wedge, False)).mean() < 1


def boxes(*sides, size=200, step=50):
    image = np.full((size, size), 230, np.uint8)
    for place, side in enumerate(sides):
        top, left = (10 + step * n for n in divmod(place, 3))
        image[top : top + side, left : left + side] = 30
    return image


def test_the_nine_features_by_hand():
    total, paper = 1600 + 900 + 400 + 100, 37_000
    shares = np.array([1600, 900, 400, 100]) / total
    expected = [np.linalg.norm(shares), np.linalg.norm(shares[:3]), 1 / 3, 3004 / 1600, *shares[:3]]
    assert feature_vector(boxes(10, 40, 20, 30)) == pytest.approx(
        [*expected, paper / total, (paper - total) / 40_000]
    )
    assert iterative_threshold(boxes(40)) == 130


def test_marks_of_one_and_two_segments_have_all_features():
    assert feature_vector(boxes(40))[:7] == pytest.approx([1, 1, 2, 1601 / 1600, 1, 0, 0])
    assert feature_vector(boxes(40, 20))[2:7] == pytest.approx([1, 2002 / 1600, 0.8, 0.2, 0])
    assert np.isfinite(feature_vector(boxes())).all()


@pytest.mark.parametrize("seed", range(10))
def test_the_features_ignore_turn_place_size_and_exposure_and_seven_ignore_scale(seed):
    draw = random.Random(seed)
    mark = boxes(*(draw.randint(14, 40) for _ in range(draw.randint(1, 9))))
    features = feature_vector(mark)
    for same in (
        np.rot90(mark, draw.randint(1, 3)),
        np.roll(mark, draw.randint(1, 40), (0, 1)),
        mark // 2 + 60,
    ):
        assert feature_vector(np.ascontiguousarray(same)) == pytest.approx(features)
    assert feature_vector(cv2.resize(mark, None, fx=3, fy=3)) == pytest.approx(features, rel=0.01, abs=0.01)
    askew = turned(cv2.cvtColor(mark + 25, cv2.COLOR_GRAY2BGR), draw.uniform(0, 360))  # on a larger sheet
    assert feature_vector(askew)[:7] == pytest.approx(features[:7], rel=0.03, abs=0.01)
    assert feature_vector(np.pad(mark, 50, constant_values=230))[7] > 2 * features[7]


@pytest.mark.parametrize("paper", ["ss_net_bundle", "trademark_bundle"])
def test_a_papers_model_serves_the_same_gallery_and_says_review_at_best(paper, request, gallery, page):
    bundle = request.getfixturevalue(paper)
    process = run("identify", gallery, *map(template_file, NAMES), "--json", "--model", bundle)
    seals = [json.loads(line)["seals"][0] for line in process.stdout.splitlines()]
    assert [seal["candidates"][0]["name"] for seal in seals] == NAMES
    assert {seal["decision"] for seal in seals} <= {"review", "unknown"} and not any(
        seal["name"] for seal in seals
    )
    with Recognizer(gallery, model=bundle) as recognizer:
        assert not recognizer.verify("oval-chop", template("oval-chop"), evidence=True)
        assert [seal.name for seal in recognizer.identify(page)] == [None]
        recognizer.remove("oval-chop")
        assert "oval-chop" not in [
            one.name for one in recognizer.identify(template("oval-chop"))[0].candidates
        ]
        recognizer.warm_up()


def test_the_trademark_model_refuses_a_mark_it_was_not_trained_on(trademark_bundle, gallery):
    assert load_bundle(trademark_bundle).settings["marks"] == NAMES
    with Recognizer(gallery, model=trademark_bundle) as recognizer:
        with pytest.raises(InputError, match="not trained on 'new'"):
            recognizer.enroll("new", scan_file("stranger"))
        with pytest.raises(InputError, match="not trained on 'new'"):
            recognizer.rename("received", "new")
        assert list(recognizer.names()) == NAMES
