"""Other ways to name a seal. Each takes the templates, and then names one crop at a time on one core."""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from benchmarks.machine import one_core_session
from runtime.imaging.geometry import similarity
from runtime.retrieve.papers.ss_net import network_input
from train.networks.ss_net import SsNet
from train.papers import load_paper_run


class Guess(NamedTuple):
    name: str
    score: float


Templates = dict[str, np.ndarray]
Namer = Callable[[np.ndarray], Guess]
Ranker = Callable[[np.ndarray], list[Guess]]
SIDE, TURNS, SHORTLIST = 224, 12, 10
PRETRAINED = {"ResNet-18": "microsoft/resnet-18", "DINOv2-small": "facebook/dinov2-small"}
IMAGENET_MEAN, IMAGENET_SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255


def keypoints(templates: Templates, kind: str, shortlist: Ranker | None = None) -> Namer:
    """SIFT or ORB: 500 points at 320 pixels, Lowe's ratio test, and the most inliers of a similarity transform."""
    finder: Any = cv2.SIFT.create(500) if kind == "SIFT" else cv2.ORB.create(500)
    matcher = cv2.BFMatcher(finder.defaultNorm())

    def describe(image: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        scale = 320 / max(image.shape)
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        gray = cv2.resize(
            cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), None, fx=scale, fy=scale, interpolation=method
        )
        if kind == "ORB":  # It looks for no points near the border.
            gray = cv2.copyMakeBorder(gray, 31, 31, 31, 31, cv2.BORDER_CONSTANT, value=float(np.median(gray)))
        points, descriptors = finder.detectAndCompute(gray, None)
        return np.array([point.pt for point in points], np.float32), descriptors

    described = {name: describe(image) for name, image in templates.items()}

    def name(image: np.ndarray) -> Guess:
        points, descriptors = describe(image)

        def inliers(name: str) -> int:
            their_points, theirs = described[name]
            if descriptors is None or theirs is None or len(theirs) < 2:
                return 0
            pairs = matcher.knnMatch(descriptors, theirs, 2)
            # One match per template point, or a collapsed transform would count them all.
            good = {a.trainIdx: a.queryIdx for a, b in pairs if a.distance < 0.8 * b.distance}
            if len(good) < 3:
                return 0
            ours = points[list(good.values())]
            kept = cv2.estimateAffinePartial2D(ours, their_points[list(good)], ransacReprojThreshold=4)[1]
            return 0 if kept is None else int(kept.sum())

        names = [guess.name for guess in shortlist(image)] if shortlist else described
        return max((Guess(name, inliers(name)) for name in names), key=lambda guess: guess.score)

    return name


def _in_onnx_runtime(network: torch.nn.Module, example: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The network's last output, for one input."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(), (torch.from_numpy(example[None]),), input_names=["x"], verbose=False
        )
    assert program is not None
    session = one_core_session(program.model_proto.SerializeToString())
    return lambda image: np.ravel(session.run(None, {"x": image[None]})[-1])


def embedder(kind: str) -> Callable[[np.ndarray], np.ndarray]:
    """The pooled features of a pretrained network. It is downloaded from Hugging Face."""
    import transformers

    def pixels(rgb: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(((rgb - IMAGENET_MEAN) / IMAGENET_SPREAD).transpose(2, 0, 1))

    transformers.logging.set_verbosity_error()
    network = transformers.AutoModel.from_pretrained(PRETRAINED[kind])
    run = _in_onnx_runtime(network, pixels(np.zeros((SIDE, SIDE, 3), np.uint8)))
    return lambda image: run(pixels(image))


def embeddings(templates: Templates, embed: Callable[[np.ndarray], np.ndarray]) -> Ranker:
    """The nearest names by cosine, in FAISS, which holds each template at several turns."""
    import faiss

    faiss.omp_set_num_threads(1)
    views = (_turned(image, 360 * turn / TURNS) for image in templates.values() for turn in range(TURNS))
    vectors, names = np.array([embed(view) for view in views]), list(templates)
    faiss.normalize_L2(vectors)
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)

    def rank(image: np.ndarray) -> list[Guess]:
        vector, best = embed(_turned(image, 0)), dict[str, float]()
        cosines, rows = index.search(
            vector[None] / np.linalg.norm(vector), min(len(vectors), TURNS * SHORTLIST)
        )
        for row, cosine in zip(rows[0].tolist(), cosines[0].tolist(), strict=True):
            best.setdefault(names[row // TURNS], cosine)
        return [Guess(*one) for one in best.items()][:SHORTLIST]

    return rank


def _turned(image: np.ndarray, degrees: float) -> np.ndarray:
    """On a square of its own paper, and in gray, since one die is inked in many colours."""
    height, width = image.shape[:2]
    move = similarity(SIDE / max(height, width), degrees)
    move[:2, 2] = SIDE / 2 - move[:2, :2] @ [width / 2, height / 2]
    gray = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    gray = cv2.blur(gray, (-(-max(height, width) // (2 * SIDE)),) * 2)
    square = cv2.warpAffine(
        gray, move[:2], (SIDE, SIDE), borderValue=float(np.percentile(gray[::8, ::8], 80))
    )
    return cv2.cvtColor(cv2.normalize(square, square, 0, 255, cv2.NORM_MINMAX), cv2.COLOR_GRAY2RGB)


def algorithm_2(templates: Templates, run: Path | None) -> Namer:
    """As the seal paper prints it: both images of every pair are corrected and pass the network, in PyTorch."""
    network = load_paper_run(run)[1] if run else SsNet().eval()

    @torch.no_grad()
    def name(image: np.ndarray) -> Guess:
        query = network_input(image, True)

        def logit(name: str) -> float:
            features = network(torch.from_numpy(np.array([query, network_input(templates[name], True)])))
            return float(network.logits(features[:1], features[1:]))

        return max((Guess(name, logit(name)) for name in templates), key=lambda guess: guess.score)

    return name
