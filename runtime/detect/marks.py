"""An image to its stamps and printed marks: the detector sees every sheet, the box classifier doubtful boxes."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from runtime.backends import Backend
from runtime.detect.boxes import Mark, marks_on
from runtime.detect.config import DetectionConfig
from runtime.detect.overprint import hidden_marks, with_hidden
from runtime.detect.sheets import Sheet, sheets_of
from runtime.detect.tiles import TILE, tile_of
from runtime.io.page import DRAFT, Page

SAME = 0.5  # the least intersection over union of two boxes of one mark
INSIDE = 0.6  # the least share of a box that lies in another, of which it is then a part


def find_marks(backend: Backend, page: Page, config: DetectionConfig) -> list[Mark]:
    """Best first. Of those below `config.confidence`, only the best few."""
    if page.original:  # A draft has taken up a part of the reduction.
        config = replace(config, most_reduction=config.most_reduction / DRAFT)
    marks, hidden, sheets = list[Mark](), list[Mark](), 0

    def detect(sheet: Sheet) -> list[Mark]:
        (maps,) = backend.run("detector", sheet.ink[None])[0]
        return marks_on(sheet, maps, page.pixels.shape, config.faintest, config)

    for sheet in sheets_of(page.pixels, page.dpi, config):
        seen = detect(sheet)
        marks, sheets = marks + seen, sheets + 1
        if config.under_print and page.pixels.ndim == 3:
            hidden += hidden_marks(sheet, seen, detect, config)
    marks = _best_first(marks)
    marks = _without(marks, _repeats(marks))
    marks = _without(marks, _specks(marks, config))
    if config.box_classifier:
        marks = _best_first(_classified(backend, page, marks, sheets * config.most_classified, config))
    marks = [mark for mark in marks if mark.confidence >= config.tentative]
    marks = _without(marks, _parts(marks, config))
    sure = sum(mark.confidence >= config.confidence for mark in marks)
    return _best_first(with_hidden(marks[: sure + sheets * config.most_tentative], hidden, config))


def _best_first(marks: list[Mark]) -> list[Mark]:
    return sorted(marks, key=lambda mark: -mark.confidence)


def _without(marks: list[Mark], dropped: set[int]) -> list[Mark]:
    return [mark for place, mark in enumerate(marks) if place not in dropped]


def _overlapping(marks: list[Mark]) -> list[tuple[int, int, int]]:
    """The places of each two marks that overlap, the better first, and the area that they share."""
    pairs, reaching = [], list[int]()
    for place in sorted(range(len(marks)), key=lambda place: marks[place].box[1]):
        reaching = [other for other in reaching if marks[other].box[3] > marks[place].box[1]]
        for other in reaching:
            if shared := marks[place].shares(marks[other]):
                pairs.append((min(place, other), max(place, other), shared))
        reaching.append(place)
    return sorted(pairs)


def _repeats(marks: list[Mark]) -> set[int]:
    """The worse sightings of marks that several scales or sheets show."""
    return {
        worse
        for better, worse, shared in _overlapping(marks)
        if shared >= SAME * (marks[better].area + marks[worse].area - shared)
    }


def _specks(marks: list[Mark], config: DetectionConfig) -> set[int]:
    """Doubtful boxes within a certain one. They are its words and figures, and not worth a closer look."""
    return {
        worse
        for better, worse, shared in _overlapping(marks)
        if marks[better].confidence >= config.certain
        and marks[worse].confidence < config.confidence
        and shared >= INSIDE * marks[worse].area
    }


def _parts(marks: list[Mark], config: DetectionConfig) -> set[int]:
    """Of two marks, one in the other, the false one.

    A sure outer one wins, or APPROVED could be read out of NOT APPROVED. It loses to two large and distinct
    ones or to a crowd, which are neighbours taken for one. Unless it is certain it loses to a small and better
    one too, being the page around a seal.
    """
    dropped, parts = set(), defaultdict(list)
    for better, worse, shared in _overlapping(marks):
        inner, outer = sorted((better, worse), key=lambda place: marks[place].area)
        if shared >= INSIDE * marks[inner].area:
            if marks[outer].confidence < config.confidence:
                dropped.add(worse)
            else:
                parts[outer].append(inner)
    for outer, inners in parts.items():
        ahead = [inner for inner in inners if inner < outer]
        large = [inner for inner in ahead if marks[inner].length > config.large * marks[outer].length]
        neighbours = sum(marks[inner].confidence >= config.distinct for inner in large) > 1
        is_page = len(large) < len(ahead) and marks[outer].confidence < config.certain
        crowded = sum(marks[inner].confidence >= config.confidence for inner in inners) > config.most_parts
        dropped |= {outer} if neighbours or is_page or crowded else set(inners)
    return dropped


def _classified(
    backend: Backend, page: Page, marks: list[Mark], most: int, config: DetectionConfig
) -> list[Mark]:
    """The same marks, with the box classifier's say in those that are doubtful."""

    doubtful = [place for place, mark in enumerate(marks) if mark.confidence < config.certain][:most]
    if not doubtful:
        return marks
    tiles = [
        tile_of(page.pixels, np.array(marks[place].box), marks[place].scale, config) for place in doubtful
    ]
    marks = marks.copy()
    (logits,) = backend.run("box_classifier", np.array(tiles))
    for place, second in zip(doubtful, logits[:, 0].tolist(), strict=True):
        mark = marks[place]
        first = math.log(mark.confidence / (1 - mark.confidence))
        by_hand = min(max(-mark.printed, 0), config.surely_stamped) - config.usually_stamped
        by_hand *= mark.printed <= config.printed  # A logo is a mark too.
        logit = (
            config.detector_weight * first + config.classifier_weight * second + config.hand_weight * by_hand
        )
        # It cannot tell a stamp from a part of one, so it makes none distinct.
        confidence = min(config.certain, 0.5 + 0.5 * math.tanh(logit / 2))
        # A thick box gets no closer a look than the detector's, so that cannot count against it.
        thick = mark.area / mark.length * mark.scale > config.thick * TILE[0]
        marks[place] = replace(mark, confidence=max(confidence, mark.confidence * thick))
    return marks
