"""ONNX Runtime for the networks, and Numba for the scoring."""

import numpy as np
import onnxruntime

from runtime import score
from runtime.bundle import Bundle
from runtime.table import RANKED, SHORTLIST, Ranking, Table

PIECE = 2  # Larger batches overflow a core's cache.


class CpuBackend:
    name = "cpu"
    batch = 4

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
        names, session = [tensor.name for tensor in self._networks[network].inputs], self._sessions[network]
        # In pieces, because ONNX Runtime keeps the memory of the largest batch that it has seen.
        pieces = [
            session.run(
                None, {name: array[start : start + PIECE] for name, array in zip(names, inputs, strict=True)}
            )
            for start in range(0, len(inputs[0]), PIECE)
        ]
        return (
            list(pieces[0])
            if len(pieces) == 1
            else [np.concatenate(parts) for parts in zip(*pieces, strict=True)]
        )

    def rank(self, small: np.ndarray, circles: np.ndarray, table: Table) -> Ranking:
        spectra, vectors = self.run("tower", small, circles)
        count = len(table)
        likeness = score.vector_scores(vectors, table.vectors[:count], table.vector_scales)
        ranked = score.rank(
            likeness, spectra, table.spectra, table.spectrum_scales, self._turns, SHORTLIST, RANKED
        )
        return Ranking(*ranked)

    def close(self) -> None:
        self._sessions.clear()
