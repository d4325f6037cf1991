"""Other ways to name a seal. Each takes the templates, and then names one crop at a time on one core."""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from benchmarks.machine import one_core_session
from runtime.retrieve.papers.ss_net import network_input
from train.networks.ss_net import SsNet
from train.papers import load_paper_run

Templates = dict[str, np.ndarray]
Namer = Callable[[np.ndarray], str | None]
PRETRAINED = {"ResNet-18": "microsoft/resnet-18", "DINOv2-small": "facebook/dinov2-small"}
IMAGENET_MEAN, IMAGENET_SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255


def keypoints(templates: Templates, kind: str) -> Namer:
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

    def name(image: np.ndarray) -> str:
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

        return max(described, key=inliers)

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
    """The pooled features of a pretrained network at 224 pixels. It is downloaded from Hugging Face."""
    import transformers

    def pixels(image: np.ndarray) -> np.ndarray:
        rgb = cv2.resize(image, (224, 224), interpolation=cv2.INTER_AREA)[..., ::-1]
        return np.ascontiguousarray(((rgb - IMAGENET_MEAN) / IMAGENET_SPREAD).transpose(2, 0, 1))

    transformers.logging.set_verbosity_error()
    network = transformers.AutoModel.from_pretrained(PRETRAINED[kind])
    run = _in_onnx_runtime(network, pixels(np.zeros((8, 8, 3), np.uint8)))
    return lambda image: run(pixels(image))


def embeddings(templates: Templates, embed: Callable[[np.ndarray], np.ndarray]) -> Namer:
    """The nearest template by cosine, in FAISS."""
    import faiss

    faiss.omp_set_num_threads(1)
    vectors, names = np.array([embed(image) for image in templates.values()]), list(templates)
    faiss.normalize_L2(vectors)
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    return lambda image: names[index.search(embed(image)[None], 1)[1][0, 0]]


def algorithm_2(templates: Templates, run: Path | None) -> Namer:
    """As the seal paper prints it: both images of every pair are corrected and pass the network, in PyTorch."""
    network = load_paper_run(run)[1] if run else SsNet().eval()

    @torch.no_grad()
    def name(image: np.ndarray) -> str:
        query = network_input(image, True)

        def logit(name: str) -> float:
            features = network(torch.from_numpy(np.array([query, network_input(templates[name], True)])))
            return float(network.logits(features[:1], features[1:]))

        return max(templates, key=logit)

    return name
