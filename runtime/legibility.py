"""How much of a pair can be read at all.

The verifier looks for strokes that differ, and flooded ink differs from nothing: a plain bar would
pass for a line of text. So the gaps between strokes must be open in both impressions.
"""

import cv2
import numpy as np

from runtime.jit import kernel

GAP = np.ones((9, 9), np.uint8)  # the widest space that counts as lying between strokes
INKED, CLEAR, FILLED = 90, 70, 22  # levels: of ink, of a plain gap's depth, and of a lost one's


def legibility(query: np.ndarray, template: np.ndarray) -> float:
    """Of either plate's gaps, the least share that the other has not filled. Each has one channel."""
    closed = (cv2.morphologyEx(plate, cv2.MORPH_CLOSE, GAP) for plate in (query, template))
    return _open_share(query.ravel(), template.ravel(), *(plate.ravel() for plate in closed))


@kernel
def _open_share(
    query: np.ndarray, template: np.ndarray, query_closed: np.ndarray, template_closed: np.ndarray
) -> float:
    shared = our_gaps = their_gaps = ours_filled = theirs_filled = 0
    for place in range(len(query)):
        both = (query_closed[place] > INKED) & (template_closed[place] > INKED)
        ours, theirs = query_closed[place] - query[place], template_closed[place] - template[place]
        shared += both
        our_gaps += both & (ours > CLEAR)
        their_gaps += both & (theirs > CLEAR)
        ours_filled += both & (ours > CLEAR) & (theirs < FILLED)
        theirs_filled += both & (theirs > CLEAR) & (ours < FILLED)
    allowance = 0.1 * shared + 1  # A solid logo has no gaps but its speckle, and needs none.
    return 1 - max(ours_filled / (our_gaps + allowance), theirs_filled / (their_gaps + allowance))
