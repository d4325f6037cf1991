"""RapidOCR's text detector and recogniser, run from the files in its wheel.

Its own pipeline is for upright pages, and may download models. A seal needs the detector's map itself,
since a rim has no ends.
"""

from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from runtime.backends.offline import onnxruntime
from runtime.errors import InputError, ModelError

LINE_HEIGHT, STEP = 48, 8  # The recogniser gives a character or a blank for each step.
GUESS = 0.35
ENCLOSING = "()\uff08\uff09:."
STRIDE = 32  # The detector's sides are multiples of this.


class Reading(NamedTuple):
    text: str
    places: np.ndarray  # of each character but spaces, in the line's columns as it was read
    chances: np.ndarray
    upside_down: bool

    @property
    def confidence(self) -> float:
        return float(self.chances.mean()) if len(self.chances) else 0.0

    @property
    def worth(self) -> float:
        """Rises with each sure character, and falls with each guess."""
        return float((self.chances - 0.6).sum())


class Networks:
    """Both take ink: 0 for paper, up to 255."""

    def __init__(self) -> None:
        package = find_spec("rapidocr")
        if package is None or package.origin is None:
            raise InputError("reading needs the `ocr` extra")
        models = Path(package.origin).with_name("models")
        self._detector, self._recognizer = _session(models, "det"), _session(models, "rec")
        self._alphabet = [
            "",
            *self._recognizer.get_modelmeta().custom_metadata_map["character"].splitlines(),
            " ",
        ]

    def text_map(self, ink: np.ndarray) -> np.ndarray:
        """For each pixel, the chance that it is on the spine of a line."""
        height, width = ink.shape
        padded = np.pad(ink, ((0, -height % STRIDE), (0, -width % STRIDE)))
        return _run(self._detector, padded)[0, :height, :width]

    def read(self, line: np.ndarray, stretch: float = 1, upside_down: bool = False) -> Reading:
        width = max(16, round(stretch * line.shape[1] * LINE_HEIGHT / len(line)))
        filtering = cv2.INTER_AREA if len(line) > LINE_HEIGHT else cv2.INTER_CUBIC
        scaled = cv2.resize(
            line[::-1, ::-1] if upside_down else line, (width, LINE_HEIGHT), interpolation=filtering
        )
        chances = _run(self._recognizer, np.pad(scaled, ((0, 0), (STEP, STEP))))
        best = chances.argmax(1)
        steps = np.flatnonzero((best > 0) & (np.diff(best, prepend=0) != 0))  # CTC: no blanks or repeats
        letters = [self._alphabet[letter] for letter in best[steps]]
        # Ornaments and stray ink at the ends read as punctuation, or as guesses.
        solid = [
            place
            for place, letter in enumerate(letters)
            if (letter.isalnum() or letter in ENCLOSING) and chances[steps[place]].max() > GUESS
        ]
        kept = slice(solid[0], solid[-1] + 1) if solid else slice(0)
        text, steps = " ".join("".join(letters[kept]).split()), steps[kept]
        steps = steps[best[steps] < len(self._alphabet) - 1]
        places = (steps - 0.5) * STEP * line.shape[1] / width
        return Reading(text, places, chances[steps, best[steps]], upside_down)


def _session(models: Path, task: str) -> onnxruntime.InferenceSession:
    file = max(models.glob(f"PP-OCRv*_{task}_small.onnx"), default=None)
    if file is None:
        raise ModelError(
            f"{models}: this RapidOCR has no small `{task}` model; install the `ocr` extra again"
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])


def _run(session: onnxruntime.InferenceSession, ink: np.ndarray) -> np.ndarray:
    gray = 1 - ink.astype(np.float32) / 127.5
    (output,) = session.run(None, {session.get_inputs()[0].name: np.repeat(gray[None, None], 3, 1)})
    return np.asarray(output[0])
