"""Weigh several impressions of one name together, place by place.

A forged stroke differs from all of them. A signature or a dry patch on one of them differs from
the query too, but the others outvote it. Taking the best score would let more forgeries through
with each impression.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from runtime.verify.pair import NO_SUSPICION, Comparison, moved_cells


def consensus(
    lead: Comparison, others: Sequence[Comparison], disputes: Sequence[Comparison] = ()
) -> Comparison:
    """In the lead's pose. `disputes` compare each other template with the lead's.

    Where those differ, as two dates of one stamp do, that template has no vote.
    """
    own = moved_cells(lead.suspicion, np.eye(3), NO_SUSPICION)
    votes = [own]
    for place, other in enumerate(others):
        vote = moved_cells(other.suspicion, np.linalg.inv(other.fit.transform) @ lead.fit.transform, np.nan)
        silent = np.isnan(vote)
        if disputes:
            silent |= moved_cells(disputes[place].suspicion, np.eye(3), NO_SUSPICION) > 0
        votes.append(np.where(silent, own, vote))
    every = [lead, *others]
    besides = [one.beside.max() if one.beside is not None else NO_SUSPICION for one in every]
    return replace(
        lead,
        suspicion=np.median(votes, axis=0),
        beside=None if lead.beside is None else np.minimum(lead.beside, np.float32(np.median(besides))),
        visible=max(one.visible for one in every),
        legible=median(one.legible for one in every),
    )
