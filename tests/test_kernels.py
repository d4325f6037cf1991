"""Properties of the Numba kernels, against plain NumPy and OpenCV."""

import cv2
import numpy as np
import pytest
import torch
from support import NAMES, scan, template

from runtime.detect.boxes import merge_votes
from runtime.gallery.table import Entry, Table, summary_type
from runtime.imaging.geometry import scale_of, similarity
from runtime.imaging.ink import make_ink_image
from runtime.imaging.shrink import shrink
from runtime.imaging.warp import warp
from runtime.register.search import SIZES, Search
from runtime.register.template import Template, pack
from runtime.retrieve.align import TEMPLATE_REACH, Aligned, circle_of, pose_of
from runtime.retrieve.shortlist import shortlist
from runtime.retrieve.unwrap import unwrap
from train.networks.encoder import Encoder


@pytest.mark.parametrize("seed", range(8))
def test_a_warp_is_opencvs(seed):
    draw = np.random.default_rng(seed)
    ink = np.pad(draw.integers(0, 256, (*draw.integers(20, 90, 2), 2), np.uint8), ((2, 2), (2, 2), (0, 0)))
    ink, side = cv2.blur(ink, (3, 3)), int(draw.integers(9, 100))
    to_ink = np.eye(3) + draw.normal(0, [[0.4, 0.4, 10], [0.4, 0.4, 10], [1e-3, 1e-3, 0]])
    expected = cv2.warpPerspective(ink, to_ink, (side, side), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    assert warp(ink, to_ink, side, 2).reshape(side, side, 2) == pytest.approx(expected.astype(int), abs=3)
    assert warp(ink, to_ink, side, 1) == pytest.approx(expected[..., 0].astype(int), abs=3)


@pytest.mark.parametrize("seed", range(4))
def test_a_seal_is_unwrapped_as_in_training(seed):
    draw = np.random.default_rng(seed)
    small = np.pad(draw.integers(0, 256, (126, 126, 2), np.uint8), ((1, 1), (1, 1), (0, 0)))
    circle = np.float32(draw.uniform([-0.3, -0.3, 0.4], [0.3, 0.3, 1.3]))
    trained = Encoder().unwrap(torch.from_numpy(small[None]), torch.from_numpy(circle[None]))[0].numpy()
    assert np.abs(unwrap(small, circle) - trained).max() < 4


@pytest.mark.parametrize("value", [0, np.nan, np.inf, -1e30, 1e30])
def test_a_wild_transform_reads_nothing_outside_the_ink(value):
    ink = np.zeros((3, 40, 40, 2), np.uint8)
    ink[[0, 2]] = 255
    for place in range(9):
        to_ink = np.eye(3)
        to_ink.flat[place] = value
        assert not warp(ink[1], to_ink, 50, 2).any()


@pytest.mark.parametrize("seed", range(5))
def test_a_shrunk_view_is_close_to_opencvs_area_average(seed):
    draw = np.random.default_rng(seed)
    image = cv2.resize(scan(NAMES[seed]), (1500, 1200))[7:, 31:]
    size = draw.integers(100, 500, 2).tolist()
    assert (
        np.abs(
            shrink(image, *size) - cv2.resize(image, size, interpolation=cv2.INTER_AREA).astype(int)
        ).mean()
        < 1
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_search_finds_a_template_from_a_wrong_circle(seed):
    draw, canvas = np.random.default_rng(seed), make_ink_image(template(NAMES[seed % 5]))
    aligned = Template(
        pack(Aligned(template(NAMES[0]), canvas, np.float32([0, 0, 1 / TEMPLATE_REACH]), 0), 192)
    )
    start = similarity(*draw.uniform([0.88, -5, -0.15, -0.15], [1.15, 5, 0.15, 0.15]))
    found = Search(canvas.small, aligned, start).best(SIZES)
    assert abs(scale_of(found) - 1) < 0.04 and np.abs(found[:2, 2]).max() < 0.03


def test_a_turned_pose_keeps_its_circle():
    circle = np.float32([0.1, -0.2, 0.8])
    assert circle_of(2 * pose_of(circle) @ similarity(1, 70)) == pytest.approx(circle)


def test_votes_for_one_seal_merge_and_a_box_inside_it_is_dropped():
    votes = [
        [0.8, 0, 0, 100, 100],
        [0.8, 10, 0, 110, 100],
        [0.6, 20, 20, 50, 50],
        [0.5, 200, 0, 260, 40],
        [0.1, 0, 300, 9, 309],
        [0] * 5,
    ]
    merged = merge_votes(np.float32(votes).T.reshape(5, 2, 3).copy(), 0.15)
    assert merged == pytest.approx(np.array([[5, 0, 105, 100, 0.8], [200, 0, 260, 40, 0.5]]))


@pytest.mark.parametrize("count", [1, 40, 5000, 60_000])
def test_the_shortlist_keeps_a_noisy_querys_template_until_it_is_erased(count):
    draw, summaries = np.random.default_rng(count), np.zeros(count, summary_type(128))
    summaries["vector"] = draw.normal(0, 30, (count, 128)).clip(-127, 127)
    summaries["scales"] = 1 / np.linalg.norm(summaries["vector"], axis=1, keepdims=True)
    table = Table(128, np.dtype("u1"), count, lambda keys: bytearray(len(keys)))
    table.append([Entry(n, str(n), None) for n in range(count)], summaries)
    for row in draw.choice(count, min(count, 30), replace=False).tolist():
        query = table.vectors[row] + draw.normal(0, 35, 128)  # a cosine of about 0.65
        arguments = (
            np.float32(query / np.linalg.norm(query)),
            table.vectors[:count],
            table.vector_scales,
            table.signs,
            32,
        )
        assert row in shortlist(*arguments) and table.rows_of([str(row)]) == [row]
        table.erase(row)
        assert not table.rows_of([str(row)]) and (count < 100 or row not in shortlist(*arguments))
