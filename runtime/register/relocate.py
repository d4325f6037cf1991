"""Find a seal whose circle the locator got wrong, as it does when a part is missing or there is stray ink."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from runtime.config import Relocation
from runtime.register.fit import Fit, Registration
from runtime.register.search import TILTS
from runtime.retrieve.align import INKED, Aligned, circle_of
from runtime.retrieve.hits import Hit, merged

Rank = Callable[[Sequence[np.ndarray]], list[Hit]]  # the crop's hits, as seen from each of these circles


def _ring(count: int, offset: float, radius: float) -> list[tuple[float, float, float]]:
    turns = np.arange(count) * (2 * np.pi / count)
    return [(offset * np.cos(turn), offset * np.sin(turn), radius) for turn in turns]


# Other guesses at the circle: changes of x, y and radius, in radii.
NEAR_GUESSES = np.array([*_ring(6, 0.09, 0), (0, 0, 0.1), (0, 0, -0.1)], np.float32)
FAR_GUESSES = np.array([*NEAR_GUESSES * 1.4, *_ring(8, 0.27, -0.22)], np.float32)


def _around_ink(query: Aligned) -> list[np.ndarray]:
    """The locator draws too small a circle around a few lines of text."""
    points = cv2.findNonZero((query.ink.small[..., 0] > INKED).view(np.uint8))
    if points is None:
        return []
    (x, y), radius = cv2.minEnclosingCircle(points)
    half = len(query.ink.small) / 2
    x, y = (x + 0.5) / half - 1, (y + 0.5) / half - 1
    return [np.array([x, y, share * radius / half], np.float32) for share in (1, 0.88)]


def _lies_right(hit: Hit, registration: Registration, least: float, config: Relocation) -> bool:
    """Where only the rims agree, the exact fit falls well below the rough one."""
    rough = registration.correlation(hit)
    exact = registration.exact(hit) if rough >= least else None
    return exact is not None and exact.correlation >= min(config.good_fit, rough - config.slipped)


def _found(hit: Hit, registration: Registration, config: Relocation) -> Fit | None:
    """Fine lettering shows only in the exact fit."""
    rough = registration.correlation(hit)
    exact = registration.exact(hit) if rough >= config.poor_fit else None
    return exact if exact and (rough >= config.good_fit or exact.correlation >= config.fine_fit) else None


def relocate(
    query: Aligned, hits: list[Hit], registration: Registration, rank: Rank, config: Relocation, guess: bool
) -> list[Hit]:
    """The hits again, from the best circle that can be found. The first is the one to verify.

    Without `guess`, only the leader is searched for, and only lying flat.
    """
    x, y, radius = query.circle.tolist()
    cut_off = max(abs(x), abs(y)) + radius > config.cut_off
    leader, sure = hits[0], query.uncertainty <= config.sure_circle and not cut_off
    # With a sure circle on the query, it can still be the template's that is off.
    lead = leader.similarity - (hits[1].similarity if hits[1:] else 0)
    promising = not sure or leader.similarity >= config.promising or lead >= config.clear_lead
    enough = config.good_fit if sure else config.snug_fit
    if promising and not _lies_right(leader, registration, enough, config):
        registration.search(leader)
        glimpsed = guess and registration.correlation(leader) > config.faint_fit
        if glimpsed and not _found(leader, registration, config):
            registration.search(leader, TILTS)
    if fit := _found(leader, registration, config):
        # Any template of the seal's layout shows where the seal lies.
        circle = circle_of(fit.transform)
        if np.abs(circle - circle_of(leader.pose)).max() > config.moved * radius:
            hits = merged(hits + rank([circle]))
            # From afar, a search can settle on a form's rules alone.
            loose = config.good_fit <= registration.correlation(hits[0]) < config.snug_fit
            if loose or hits[0].entry != leader.entry:
                registration.search(hits[0])
        return hits
    if not guess:
        return hits
    if not sure:
        guesses = FAR_GUESSES if query.uncertainty > config.lost_circle else NEAR_GUESSES
        hits = merged(hits + rank([*(query.circle + query.circle[2] * guesses), *_around_ink(query)]))
    least = hits[0].similarity - config.margin
    tried = [
        hit
        for hit in hits[: config.tried]
        if hit.similarity >= (least if not sure else max(least, config.promising))
    ]
    for hit in tried if not sure else ():
        registration.search(hit)
        if registration.correlation(hit) >= config.good_fit:
            break
    best = max([hits[0], *tried], key=registration.correlation)
    return [best, *(hit for hit in hits if hit is not best)]
