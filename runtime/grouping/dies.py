"""Stamps to dies. The most typical go first; each verifies as an earlier one, or starts a die."""

from collections.abc import Iterator
from contextlib import closing

from runtime.gallery.index import Progress
from runtime.grouping.stamps import Panel, Stamps
from runtime.grouping.work import Verdict
from runtime.pipeline import in_order
from runtime.results import Seal

WAVE = 64  # stamps that are verified at once


def best_first(stamps: Stamps, threads: int, progress: Progress) -> list[int]:
    """Wear, print and pen are each impression's own, so the cleanest are most like the others."""
    ids, peers = list(stamps.by_id), stamps.model.bundle.config.grouping.peers
    table = stamps.table(ids)

    def typicality(wave: list[int]) -> list[float]:
        return [
            sum([score for entry, score in near if entry.impression != key][:peers])
            for key, near in zip(wave, stamps.nearest(wave, table), strict=True)
        ]

    waves = progress(_pieces(ids, WAVE), "ranking")
    scores = [score for wave in in_order(typicality, waves, threads) for score in wave]
    return [ids[place] for place in sorted(range(len(ids)), key=lambda place: -scores[place])]


def sort_into_dies(stamps: Stamps, order: list[int], threads: int, progress: Progress) -> dict[int, Verdict]:
    verdicts = stamps.work.verdicts()
    waiting = [key for key in order if key not in verdicts]
    with closing(Panel(stamps)) as panel:
        for key in order if waiting else ():
            if key in verdicts and verdicts[key].die == key:
                panel.add(key, [key])
        for wave in progress(_pieces(waiting, WAVE), "verifying"):
            found = dict(_verify(stamps, panel, wave, threads))
            stamps.work.add_verdicts(found)
            verdicts |= found
    return verdicts


def _verify(stamps: Stamps, panel: Panel, wave: list[int], threads: int) -> Iterator[tuple[int, Verdict]]:
    batches = in_order(panel.judge, _pieces(wave, stamps.model.backend.batch), threads)
    started: set[str] = set()
    for key, seal in zip(wave, [seal for batch in batches for seal in batch], strict=True):
        if started and next(stamps.nearest([key], panel.index.table()))[0][0].name in started:
            (seal,) = panel.judge([key])
        verdict = _verdict(key, seal)
        if verdict.die == key:
            panel.add(key, [key])
            started.add(str(key))
        yield key, verdict


def _verdict(key: int, seal: Seal | None) -> Verdict:
    if seal is None or seal.decision == "unknown":
        return Verdict(key)
    first, *rest = (int(candidate.name) for candidate in seal.candidates)
    if seal.decision == "match" or seal.code in ("ambiguous", "crowded"):
        return Verdict(first, rest[0] if seal.code == "ambiguous" else None, seal.score)
    return Verdict(key, first, seal.score)


def _pieces(ids: list[int], size: int) -> list[list[int]]:
    return [ids[start : start + size] for start in range(0, len(ids), size)]
