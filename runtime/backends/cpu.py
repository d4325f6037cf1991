"""ONNX Runtime for the networks, and Numba for the scoring."""

import numpy as np
import onnxruntime

from runtime import score
from runtime.bundle import Bundle
from runtime.shortlist import shortlist
from runtime.table import RANKED, Ranking, Table

# Larger batches overflow a core's cache, and ONNX Runtime keeps the memory of the largest.
PIECE, PIECE_BYTES = 5, 1 << 15


class CpuBackend:
    name = "cpu"
    batch = 4

    def __init__(self, bundle: Bundle) -> None:
        options = onnxruntime.SessionOptions()
        # These networks are too small to split. Threads each take whole crops instead.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._inputs = {name: [tensor.name for tensor in one.inputs] for name, one in bundle.networks.items()}
        self._sessions = {
            name: onnxruntime.InferenceSession(network.path, options, ["CPUExecutionProvider"])
            for name, network in bundle.networks.items()
        }
        self._head = np.array(bundle.settings.get("head", ()), np.float32)

    def run(self, network: str, *inputs: np.ndarray) -> list[np.ndarray]:
        session, piece = self._sessions[network], max(1, min(PIECE, PIECE_BYTES // inputs[0][0].nbytes))
        if len(inputs[0]) <= piece:
            return list(session.run(None, dict(zip(self._inputs[network], inputs, strict=True))))
        starts = range(0, len(inputs[0]), piece)
        pieces = [self.run(network, *(array[start : start + piece] for array in inputs)) for start in starts]
        return [np.concatenate(parts) for parts in zip(*pieces, strict=True)]

    def rank(self, unwrapped: np.ndarray, table: Table) -> Ranking:
        count, ranked = len(table), []
        for spectrum, vector in zip(*self.run("tower", unwrapped), strict=True):
            rows = shortlist(vector, table.vectors[:count], table.vector_scales, table.signs)
            spectra = table.details_of(rows)
            ranked.append(score.rank(spectrum, rows, spectra, table.detail_scales, min(RANKED, count)))
        return Ranking(*map(np.array, zip(*ranked, strict=True)))

    def weigh(self, images: np.ndarray, table: Table) -> np.ndarray:
        (features,) = self.run("ss_net", images)
        spans = table.spans(0, len(table))
        return np.hstack([score.weighted_l1(features, table.details_of(span), self._head) for span in spans])

    def close(self) -> None:
        self._sessions.clear()
