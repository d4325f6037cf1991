"""Tell look-alikes apart just where their templates differ.

Against one template the verifier expects no change, so a worn (3) may pass as (8). Between the two the odds
are even, and far less evidence decides.
"""

from dataclasses import replace

import cv2
import numpy as np

from runtime.config import Config
from runtime.imaging.warp import view
from runtime.verify.case import Case
from runtime.verify.compare import Comparer
from runtime.verify.decide import rivals
from runtime.verify.pair import Pair
from runtime.verify.patches import suspects
from runtime.verify.score import Verdict, judge


def settle(case: Case, comparer: Comparer, config: Config) -> None:
    """The name that passes best meets each that might be the seal instead. A loser no longer passes."""
    met = set[tuple[str, str]]()
    while len(met) < config.matching.challenges and (pair := _next_pair(case, met, config)):
        holder, other = pair
        met.add((holder.name, other.name))
        places, leads = _leads(case, holder, other, comparer, config)
        if len(leads) and leads.min() > config.duel.decisive:
            case.overrule(other, _refuted(other, holder, places, config))
        elif len(leads) and leads.max() < -config.duel.decisive:
            case.overrule(holder, _refuted(holder, holder, places, config))
        elif leads.max(initial=0) < config.duel.tie:  # also if the templates themselves show no difference
            case.overrule(other, other._replace(tied=True))


def _next_pair(case: Case, met: set[tuple[str, str]], config: Config) -> tuple[Verdict, Verdict] | None:
    holder, *others = case.by_name().values()
    for other in others if holder.passes else ():
        rival = rivals(holder, other, config.thresholds)
        # A template's own wear can fail it in some other place.
        in_doubt = holder.score < config.matching.sure or other.score > config.thresholds.rival
        if (holder.name, other.name) in met:
            if rival:  # It is ambiguous, whatever the rest would show.
                return None
        elif rival or (other.resembles and in_doubt):
            return holder, other
    return None


def _leads(
    case: Case, holder: Verdict, other: Verdict, comparer: Comparer, config: Config
) -> tuple[np.ndarray, np.ndarray]:
    """The patches where the two templates differ, and in each the log odds for the holder."""
    fit, duel = holder.comparison.fit, config.duel
    (dispute,) = comparer.compare_templates(fit, [other.comparison.fit])
    places = suspects(dispute.suspicion, fit.template.full, duel.places, 0.0)
    if not len(places):
        return places, np.empty(0)
    places = places[places[:, 3] > places[0, 3] - duel.spread]
    theirs = view(other.comparison.fit.template.ink, dispute.fit.transform, len(fit.template.ink))
    own, others = comparer.at(Pair.of(case.query, fit), [fit.template.ink, theirs], places)
    # The patch verifier knows replaced strokes alone. The verdicts also know added ones.
    own_marks, other_marks = (_marks(one, holder, places) for one in (holder, other))
    return places, (others - own + other_marks - own_marks) / 2


def _marks(verdict: Verdict, holder: Verdict, places: np.ndarray) -> np.ndarray:
    """A verdict's highest logit around each of these places."""
    spread = cv2.dilate(verdict.comparison.suspicion, np.ones((3, 3)))
    return np.array([spread[cell] for cell in _cells(verdict, holder, places)])


def _cells(verdict: Verdict, holder: Verdict, places: np.ndarray) -> list[tuple[int, int]]:
    """The rows and columns of a verdict's map at these places of the holder's template."""
    comparison = verdict.comparison
    count, side = len(comparison.suspicion), len(comparison.fit.template.ink)
    to_own = np.linalg.solve(comparison.fit.transform, holder.comparison.fit.transform)
    points = cv2.perspectiveTransform((places[None, :, :2] + 0.5) * 2 / side - 1, to_own)[0]
    return [(int(y), int(x)) for x, y in ((points + 1) * count / 2).clip(0, count - 1)]


def _refuted(loser: Verdict, holder: Verdict, places: np.ndarray, config: Config) -> Verdict:
    """With a plain difference in those places of the holder's template, which its evidence then shows."""
    cells = loser.comparison.suspicion.copy()
    for cell in _cells(loser, holder, places):
        cells[cell] = max(cells.max(), config.duel.suspicion)
    return judge(replace(loser.comparison, suspicion=cells), config)
