"""How much of a pair can be read at all.

The verifier looks for strokes that differ, and flooded ink differs from nothing: a plain bar would
pass for a line of text. So the gaps between strokes must be open in both impressions.
"""

import numpy as np

from runtime.imaging.jit import kernel

INKED, CLEAR, FILLED = 90, 70, 22  # levels: of ink, of a plain gap's depth, and of a lost one's


@kernel
def spread(levels: np.ndarray, step: int, flip: int) -> np.ndarray:
    """The highest of each level and its neighbours `step` away, with the bits of `flip` inverted."""
    highest, mask = np.empty_like(levels), np.uint8(flip)
    middle, after, inner, ends, spread_ends = (
        levels[step:],
        levels[2 * step :],
        highest[step:],
        levels[-step:],
        highest[-step:],
    )
    for place in range(len(after)):
        inner[place] = max(levels[place], middle[place], after[place]) ^ mask
    for place in range(len(ends)):
        highest[place], spread_ends[place] = levels[place] ^ mask, ends[place] ^ mask
    return highest


@kernel
def _closed(ink: np.ndarray) -> np.ndarray:
    """Flat, with gaps of up to 8 pixels filled: the ink spreads by a 9 x 9 square, and then the paper does."""
    levels, side = ink.reshape(-1), len(ink)
    for _ in range(2):
        levels = spread(spread(spread(spread(levels, 1, 0), 3, 0), side, 0), 3 * side, 255)
    return levels


@kernel
def legibility(query: np.ndarray, template: np.ndarray) -> float:
    """Of either one's gaps, the least share that the other has not filled. Each has one channel."""
    return _open_share(query.reshape(-1), template.reshape(-1), _closed(query), _closed(template))


@kernel
def _open_share(
    query: np.ndarray, template: np.ndarray, query_closed: np.ndarray, template_closed: np.ndarray
) -> float:
    shared = our_gaps = their_gaps = ours_filled = theirs_filled = np.int32(
        0
    )  # 64 bits would halve the lanes
    for place in range(len(query)):
        both = (query_closed[place] > INKED) & (template_closed[place] > INKED)
        ours, theirs = (
            np.uint8(query_closed[place] - query[place]),
            np.uint8(template_closed[place] - template[place]),
        )
        shared = np.int32(shared + both)
        our_gaps = np.int32(our_gaps + (both & (ours > CLEAR)))
        their_gaps = np.int32(their_gaps + (both & (theirs > CLEAR)))
        ours_filled = np.int32(ours_filled + (both & (ours > CLEAR) & (theirs < FILLED)))
        theirs_filled = np.int32(theirs_filled + (both & (theirs > CLEAR) & (ours < FILLED)))
    allowance = 0.1 * shared + 1  # A solid logo has no gaps but its speckle, and needs none.
    return 1 - max(ours_filled / (our_gaps + allowance), theirs_filled / (their_gaps + allowance))
