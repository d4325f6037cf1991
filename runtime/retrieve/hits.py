"""The templates that the encoder finds similar to a crop."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from runtime.gallery.table import RANKED, SHORTLIST, Entry, Ranking, Table
from runtime.retrieve.align import Aligned, pose_of
from runtime.retrieve.model import Model

PER_NAME = 8  # A name's further impressions leave their places in a ranking to other names.


class Hit(NamedTuple):
    """One template, seen from one guess at the query's circle."""

    entry: Entry
    similarity: float
    angle: float
    pose: np.ndarray


def _hits(ranking: Ranking, circles: Sequence[np.ndarray], table: Table) -> list[list[Hit]]:
    return [
        [
            Hit(entry, score, angle, pose)
            for row, score, angle in zip(*ranked, strict=True)
            if (entry := table.entries[row])
        ]
        for pose, *ranked in zip(map(pose_of, circles), *(column.tolist() for column in ranking), strict=True)
    ]


def merged(hits: Iterable[Hit]) -> list[Hit]:
    """Best first. Each template keeps the circle from which it looks most similar."""
    best, counts = dict[int, Hit](), Counter[str]()
    for hit in sorted(hits, key=lambda hit: -hit.similarity):
        if hit.entry.impression not in best and counts[hit.entry.name] < PER_NAME:
            best[hit.entry.impression] = hit
            counts[hit.entry.name] += 1
    return list(best.values())


def rank(
    model: Model, queries: Sequence[Aligned], circles: Sequence[np.ndarray], table: Table
) -> list[list[Hit]]:
    rankings = _hits(model.rank(queries, circles, table, RANKED), circles, table)
    for place, hits in enumerate(rankings):
        if len({hit.entry.name for hit in hits}) <= RANKED - PER_NAME and len(table) > RANKED:
            query, circle = queries[place : place + 1], circles[place : place + 1]
            rankings[place] = merged(_hits(model.rank(query, circle, table, SHORTLIST), circle, table)[0])
    return rankings


def rank_name(
    model: Model, query: Aligned, circles: Sequence[np.ndarray], table: Table, name: str
) -> list[Hit]:
    """One name's templates, however they would rank among the others."""
    ranking = model.rank_rows(
        [query] * len(circles), circles, table, np.array(table.rows_of([name]), np.int64)
    )
    return merged(hit for hits in _hits(ranking, circles, table) for hit in hits)
