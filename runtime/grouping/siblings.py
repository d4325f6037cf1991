"""Part the seals that one design has taken in, such as a firm's (1) and (2).

On a worn impression one small digit can pass as another. Laid over each other, the impressions of a die
outvote their wear. So the verifier compares those overlays, and each stamp goes to the one that it fits
best just where they differ.
"""

import math
from collections import defaultdict
from contextlib import closing
from functools import lru_cache

import numpy as np

from runtime.grouping.config import GroupingConfig
from runtime.grouping.designs import Die, stands_alone
from runtime.grouping.stamps import Panel, Stamps
from runtime.imaging.shrink import halve
from runtime.imaging.warp import view
from runtime.register.fit import Fit
from runtime.register.template import Template
from runtime.verify.compare import Comparer
from runtime.verify.pair import Pair
from runtime.verify.patches import suspects


def parted(stamps: Stamps, dies: list[Die]) -> list[list[Die]]:
    """The design, and any others that it turns out to hold."""
    config = stamps.model.bundle.config.grouping
    seeds = [die.stamps[: config.overlaid] for die in dies[: config.most_siblings] if len(die.stamps) > 1]
    if (
        len(seeds) < 2
        or dies[0].known
        or not stands_alone(sum(len(die.stamps) for die in dies[1:]), len(dies[0].stamps), config)
    ):
        return [dies]
    with closing(Panel(stamps)) as panel:
        panel.add(dies[0].stamps[0], dies[0].stamps[:1])
        parts = _sorted_out(stamps, panel, seeds, [key for die in dies for key in die.stamps])
    main, *others = sorted(parts, key=len, reverse=True)
    own = [part for part in others if stands_alone(len(part), len(main), config)]
    if not own:
        return [dies]
    main = main + [key for part in others if part not in own for key in part]
    designs = [_dies_within(dies, set(part)) for part in (main, *own)]
    for design in designs[1:]:
        design[0].resembles = designs[0][0]
    return designs


def _dies_within(dies: list[Die], keys: set[int]) -> list[Die]:
    kept = (Die([key for key in die.stamps if key in keys]) for die in dies)
    return sorted((die for die in kept if die.stamps), key=lambda die: -len(die.stamps))


def _sorted_out(stamps: Stamps, panel: Panel, parts: list[list[int]], keys: list[int]) -> list[list[int]]:
    config, comparer = (
        stamps.model.bundle.config.grouping,
        Comparer(stamps.model.backend, stamps.model.bundle),
    )

    @lru_cache(2 * config.overlaid * config.most_siblings)
    def laid(key: int) -> Pair | None:
        query, fit = panel.register(key)
        return fit and Pair.of(query, fit)

    for _ in range(config.rounds):
        samples = ([pair for key in part[: config.overlaid] if (pair := laid(key))] for part in parts)
        overlays, places = _distinct(comparer, [_overlay(one) for one in samples if len(one) > 1], config)
        if len(overlays) < 2:
            return [keys]
        homes = defaultdict(list)
        for key in keys:
            if pair := laid(key):
                logits = comparer.at(pair, overlays, places).mean(axis=1)
                home, second = np.argsort(logits)[:2]
                homes[home].append((logits[home] - logits[second], key))
            else:
                homes[0].append((0, key))
        # The plainest cases make the next overlays.
        before, parts = (
            parts,
            sorted(([key for _, key in sorted(one)] for one in homes.values()), key=len)[::-1],
        )
        if list(map(set, parts)) == list(map(set, before)):
            break
    return parts


def _overlay(pairs: list[Pair]) -> Fit:
    """The lower median, since print and pen only add ink."""
    inks = [view(full, fit.transform, len(fit.template.ink)) for full, _, fit, _ in pairs]
    median = np.sort(inks, axis=0)[(len(inks) - 1) // 2]
    return pairs[0].fit._replace(template=Template.of(median), transform=np.eye(3))


def _distinct(
    comparer: Comparer, overlays: list[Fit], config: GroupingConfig
) -> tuple[list[np.ndarray], np.ndarray]:
    """Those that differ from all before them, and the patches where they do most."""
    kept, places = list[Fit](), [np.empty((0, 4))]
    for overlay in overlays:
        ink = overlay.template.ink
        comparisons = comparer.compare([Pair(ink, halve(ink), fit) for fit in kept])
        if all(one.worst > config.differs for one in comparisons):
            kept.append(overlay)
            places += [suspects(one.suspicion, one.fit.template.full, 1, -math.inf) for one in comparisons]
    return [fit.template.ink for fit in kept], np.concatenate(places)
