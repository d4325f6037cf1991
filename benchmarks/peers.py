"""What sealmatch is measured against: SIFT with RANSAC, and the unit T."""

import time

import cv2
import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


class Sift:
    """500 points at 320 pixels, Lowe's ratio test, and the most inliers of a similarity transform."""

    def __init__(self, templates: dict[str, np.ndarray]) -> None:
        self._sift, self._matcher = cv2.SIFT.create(500), cv2.BFMatcher()
        self._templates = {name: self._describe(image) for name, image in templates.items()}

    def _describe(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        scale = 320 / max(image.shape)
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        gray = cv2.resize(
            cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), None, fx=scale, fy=scale, interpolation=method
        )
        points, descriptors = self._sift.detectAndCompute(gray, None)
        return np.array([point.pt for point in points], np.float32), descriptors

    def name(self, image: np.ndarray) -> str:
        points, descriptors = self._describe(image)

        def inliers(name: str) -> int:
            their_points, theirs = self._templates[name]
            if descriptors is None or theirs is None or len(theirs) < 2:
                return 0
            pairs = self._matcher.knnMatch(descriptors, theirs, 2)
            # One match per template point, or a collapsed transform would count them all.
            good = {a.trainIdx: a.queryIdx for a, b in pairs if a.distance < 0.8 * b.distance}
            if len(good) < 3:
                return 0
            kept = cv2.estimateAffinePartial2D(
                points[list(good.values())], their_points[list(good)], ransacReprojThreshold=4
            )[1]
            return 0 if kept is None else int(kept.sum())

        return max(self._templates, key=inliers)


def unit_milliseconds() -> float:
    """T: one pass of the seal paper's tower, with random weights, in ONNX Runtime on one core."""
    random = np.random.default_rng(0)
    shapes = [(64, 1, 10, 10), (128, 64, 7, 7), (128, 128, 4, 4), (256, 128, 4, 4), (9216, 4096)]
    weights = [
        numpy_helper.from_array(random.random(shape, np.float32) / 100, f"w{n}")
        for n, shape in enumerate(shapes)
    ]
    pool: tuple[str, list[str], dict] = ("MaxPool", [], {"kernel_shape": [2, 2], "strides": [2, 2]})
    layers: list[tuple[str, list[str], dict]] = []
    for n in range(4):
        layers += [("Conv", [f"w{n}"], {}), ("Relu", [], {}), pool if n < 3 else ("Flatten", [], {})]
    layers += [("MatMul", ["w4"], {}), ("Sigmoid", [], {})]
    nodes = [
        helper.make_node(kind, [f"x{n}", *rest], [f"x{n + 1}"], **given)
        for n, (kind, rest, given) in enumerate(layers)
    ]
    ends = [("x0", [1, 1, 105, 105]), (f"x{len(nodes)}", [1, 4096])]
    first, last = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in ends)
    graph = helper.make_graph(nodes, "tower", [first], [last], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    image, times = random.random((1, 1, 105, 105), np.float32), []
    for _ in range(60):
        start = time.perf_counter()
        session.run(None, {"x0": image})
        times.append(time.perf_counter() - start)
    return float(np.median(times[10:])) * 1000
