"""ONNX Runtime for the networks, and Numba for the scoring."""

import numpy as np
import onnxruntime

from runtime import score
from runtime.bundle import Bundle
from runtime.table import RANKED, SHORTLIST, Ranking, Table


class CpuBackend:
    name = "cpu"
    batch = 4  # Larger batches overflow a core's cache.

    def __init__(self, bundle: Bundle) -> None:
        options = onnxruntime.SessionOptions()
        # These networks are too small to split. Threads each take whole crops instead.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._networks = bundle.networks
        self._sessions = {
            name: onnxruntime.InferenceSession(network.path, options, ["CPUExecutionProvider"])
            for name, network in bundle.networks.items()
        }
        self._turns = score.turn_table(bundle.networks["tower"].outputs[0].shape[0])

    def run(self, network: str, *inputs: np.ndarray) -> list[np.ndarray]:
        feed = {
            tensor.name: array for tensor, array in zip(self._networks[network].inputs, inputs, strict=True)
        }
        return list(self._sessions[network].run(None, feed))

    def rank(self, small: np.ndarray, circles: np.ndarray, table: Table) -> Ranking:
        spectra, vectors = self.run("tower", small, circles)
        count = len(table)
        likeness = score.vector_scores(vectors, table.vectors[:count], table.vector_scales)
        rows = np.argpartition(likeness, -min(count, SHORTLIST))[:, -SHORTLIST:].copy()
        scores, angles = score.pair_scores(spectra, table.spectra, table.spectrum_scales, rows, self._turns)
        best = np.arange(len(rows))[:, None], np.argsort(-scores, kind="stable")[:, :RANKED]
        return Ranking(rows[best], scores[best], angles[best])

    def close(self) -> None:
        self._sessions.clear()
