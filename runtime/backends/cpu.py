"""ONNX Runtime for the networks, and Numba for the scoring."""

import numpy as np

from runtime.backends.offline import onnxruntime
from runtime.bundle import Bundle
from runtime.gallery.table import Ranking, Table
from runtime.retrieve import correlate
from runtime.retrieve.shortlist import shortlist

# Larger batches overflow a core's cache, and ONNX Runtime keeps the memory of the largest.
PIECE, PIECE_BYTES = 5, 1 << 15


class CpuBackend:
    name = "cpu"
    batch = 4
    drift = 0.0

    def __init__(self, bundle: Bundle) -> None:
        options = onnxruntime.SessionOptions()
        # These networks are too small to split. Threads each take whole crops instead.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._inputs = {name: [tensor.name for tensor in one.inputs] for name, one in bundle.networks.items()}
        self._sessions = {
            name: onnxruntime.InferenceSession(network.path, options, ["CPUExecutionProvider"])
            for name, network in bundle.networks.items()
        }

    def run(self, network: str, *inputs: np.ndarray) -> list[np.ndarray]:
        session, piece = self._sessions[network], max(1, min(PIECE, PIECE_BYTES // inputs[0][0].nbytes))
        if len(inputs[0]) <= piece:
            return list(session.run(None, dict(zip(self._inputs[network], inputs, strict=True))))
        starts = range(0, len(inputs[0]), piece)
        pieces = [self.run(network, *(array[start : start + piece] for array in inputs)) for start in starts]
        return [np.concatenate(parts) for parts in zip(*pieces, strict=True)]

    def correlate(self, spectra: np.ndarray, vectors: np.ndarray, table: Table, count: int) -> Ranking:
        size, ranked = len(table), []
        for spectrum, vector in zip(spectra, vectors, strict=True):
            rows = shortlist(vector, table.vectors[:size], table.vector_scales, table.signs, count)
            details = table.details_of(rows)
            ranked.append(correlate.rank(spectrum, rows, details, table.detail_scales, min(count, size)))
        return Ranking(*map(np.array, zip(*ranked, strict=True)))

    def weighted_l1(self, features: np.ndarray, head: np.ndarray, table: Table) -> np.ndarray:
        spans = table.spans(0, len(table))
        return np.hstack([correlate.weighted_l1(features, table.details_of(span), head) for span in spans])

    def close(self) -> None:
        self._sessions.clear()
