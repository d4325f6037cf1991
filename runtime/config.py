"""The numbers that steer the stages. The export writes them into a bundle's manifest, from which the runtime reads them."""

from dataclasses import dataclass, field, is_dataclass
from typing import Any, get_type_hints

from runtime.detect.config import DetectionConfig
from runtime.grouping.config import GroupingConfig
from runtime.reading.config import ReadingConfig


@dataclass(frozen=True)
class Thresholds:
    """See docs/decisions.md."""

    match: float = 0.81  # the least score of a match
    lead: float = 0.2  # the least by which it must beat another name that fails...
    rival: float = 0.6  # ...with a higher score than this
    review: float = 0.25  # the least score of a seal that resembles a template
    imitation: float = 0.05  # the least score against a claimed name that fails a file
    lookalike: float = 0.8  # the least similarity to a claimed name that does so too, whatever the score
    tentative: float = 0.4  # the least score at which a crop that may be only print is reported
    visible: float = 0.75  # the least share of the seal that both impressions must show
    legible: float = 0.5  # the least share of the gaps between strokes that must be open
    size: float = 0.06  # the most that the physical size may differ in any direction, as a share


@dataclass(frozen=True)
class Relocation:
    """Similarities are the encoder's cosines, and fits the correlations of the rough registration."""

    sure_circle: float = 0.04  # Up to this uncertainty, the locator's circle is taken as it is.
    lost_circle: float = 0.08  # From this on, it may take in stray ink or miss half of the seal.
    cut_off: float = 1.12  # A circle that reaches so far beyond its crop is never sure.
    faint_fit: float = 0.15  # A template that fits worse is not there, even at a tilt.
    poor_fit: float = 0.3  # A template that fits worse was not found.
    good_fit: float = 0.55  # One that fits so well has the query's layout...
    fine_fit: float = 0.5  # ...as has one whose exact fit is so good...
    snug_fit: float = 0.75  # ...and no search could improve on this.
    slipped: float = 0.08  # An exact fit so far below the rough one may be a rim off.
    moved: float = 0.03  # radii; a circle that a fit corrects by more may have misled the encoder
    promising: float = 0.55  # With a sure circle, only a template so similar is searched for...
    clear_lead: float = 0.15  # ...or one so far ahead of the next.
    tried: int = 4  # With no fit yet, so many templates are tried...
    margin: float = 0.2  # ...if they are this close in similarity.


@dataclass(frozen=True)
class Matching:
    tentative: float = 0.55  # the least similarity for which a crop that may be only print is verified
    panel: int = 3  # impressions of a name that are verified together
    margin: float = 0.1  # A template this close to the leader in similarity is a runner-up...
    fit_margin: float = 0.08  # ...unless its rough fit is this much worse.
    crowd: float = 0.05  # If a full ranking ends this close to a name that passes, others may lie beyond it.
    second_looks: int = 12  # the most runners-up to a leader that fails...
    sibling: float = 0.85  # ...unless it is so similar,
    stands_out: float = 0.15  # or so far above the rest.
    stranger_margin: float = 0.05  # The margin where the leader is plainly another seal...
    legible_fit: float = 0.78  # ...and there, with a fit that shows little wear,
    stranger_looks: int = 2  # the most runners-up. No more are ever verified.
    stranger_slack: float = 0.005  # in place of `fit_margin`, for one that must fit better
    layout_fit: float = 0.3  # A template that fits worse has another layout.
    doubtful: float = 0.92  # Below this score, a name that has look-alikes...
    wary_margin: float = 0.15  # ...has runners-up within this.
    sure: float = 0.985  # A lower score leaves room for a look-alike whose template is worn.
    worn_margin: float = 0.22  # Such a one may be this much less similar...
    worn_looks: int = 4  # ...and is among so many names.
    wear: float = 0.7  # It loses at least so much fit for each loss of similarity.
    challenges: int = 31  # the most runners-up that are verified
    noise: float = 0.06  # what wear alone does to a cell's correlation
    better: float = 0.05  # the advantage that shows a runner-up to fit better
    plainly_better: float = 1  # the least where the leader is plainly another seal
    plainly_worse: float = 2.5  # the disadvantage that rules one out


@dataclass(frozen=True)
class Duel:
    """All but the count of places are logits."""

    places: int = 3  # the most at which two templates are told apart...
    spread: float = 3  # ...each within this of the plainest
    decisive: float = 2  # the least by which the winner leads at each of them
    tie: float = 1  # No place favours it by more in a tie.
    suspicion: float = 5  # what the loser gets there


@dataclass(frozen=True)
class Comparison:
    hopeless: float = 25  # differing cells, past which no closer look could bring a match
    patches: int = 5  # the most peaks that the patch verifier sees
    suspect: float = -6.0  # the least logit of such a peak
    patch_weight: float = 0.7  # its say in the peak's logit
    beside: float = 0.4  # added to the logit of a word beside the seal, where wear raises few false alarms
    clean_fit: float = 0.8  # A pair that fits better has little wear...
    clean_gain: float = 12  # ...and its logits of replaced strokes rise by this times the excess.
    added: float = 0.5  # added to the logit of an added or removed word
    refused: float = 3  # A pair that has a higher logit already is looked at in no other size.
    magnified: float = -1.8  # added to a logit of small print, whose wear is enlarged too
    worn_fit: float = 0.65  # There the logits also fall with the fit, down to this.

    def cleanness(self, fit: float) -> float:
        """A logit: the cleaner a pair, the less can wear excuse a stroke."""
        return max(0, fit - self.clean_fit) * self.clean_gain


@dataclass(frozen=True)
class Arbitration:
    least: float = -1.5  # The arbiter sees the peaks above this logit...
    most: float = 2.5  # ...if there is none above this.
    places: int = 3  # the most peaks of a map that it sees
    weight: float = 0.55  # its say in a peak's logit


@dataclass(frozen=True)
class Respacing:
    """For a seal that seems to have other lettering than a claimed one. Lengths are pixels at half size."""

    similar: float = 0.4  # the least similarity for which it is tried
    reach: int = 6  # of a shift
    turn: float = 24  # degrees
    window: int = 13  # over which a move must fit: a few letters, or one Chinese character
    gain: float = 0.1  # in correlation, below which a part stays


@dataclass(frozen=True)
class Glyphs:
    """What makes a blot a character that only one impression has. Lengths are pixels of the aligned template."""

    smallest: int = 16  # its area
    shared: float = 0.25  # the most of it that the other may have
    strength: float = 0.75  # its least darkness, over that of the shared ink
    hue: float = 0.15  # the most that its share of foreign colour differs
    reach: int = 12  # its greatest distance from shared ink
    noise: float = 0.008  # A clean pair's other differences are at most this share of the shared ink...
    noise_beside: float = 0.1  # ...plus this share of all that is not shared.
    suspicion: float = 3  # the logit that it gets


@dataclass(frozen=True)
class BoldMarks:
    """Lengths are pixels of the aligned template."""

    breadth: float = 14  # A template with broader strokes is also compared at half size...
    reduced: float = 3.3  # ...and this is added to those logits, since its wear is reduced too.
    solid: float = 11  # Where either has broader strokes, neither may have pieces that the other lacks:
    piece: int = 4  # so thick,
    tone: float = 0.15  # within this share of the shared ink's darkness and hue,
    area: float = 0.03  # and together this share of its area,
    crisp_area: float = 0.004  # or this...
    crisp: float = 0.945  # ...if their ink correlates so well.
    suspicion: float = 3  # the logit that they get


@dataclass(frozen=True)
class Lettering:
    same_words: float = 0.8  # A shared frame alone seldom lifts the encoder's similarity so far.
    fit: float = 0.25  # the least correlation of the lettering, with rules and rims left out
    sparse: float = 0.11  # A template with a smaller share of lettering is nearly all frame...
    sparse_fit: float = 0.4  # ...and needs this.


@dataclass(frozen=True)
class Calibration:
    """Weights of `verify.score.features`, which the export fits. Each chance is given the one before."""

    same_layout: dict[str, float] = field(default_factory=dict)
    same_wording: dict[str, float] = field(default_factory=dict)  # but for a character or two
    same_die: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Stages:
    """Switches for `python -m benchmarks ablation`."""

    hog: bool = True
    search: bool = True
    runners_up: bool = True
    duels: bool = True
    patch_verifier: bool = True
    arbiter: bool = True
    small_print: bool = True
    bold_marks: bool = True
    wide_view: bool = True
    lone_glyphs: bool = True
    consensus: bool = True
    respacing: bool = True


@dataclass(frozen=True)
class Config:
    detection: DetectionConfig = field(default_factory=DetectionConfig)
    relocation: Relocation = field(default_factory=Relocation)
    matching: Matching = field(default_factory=Matching)
    duel: Duel = field(default_factory=Duel)
    comparison: Comparison = field(default_factory=Comparison)
    arbitration: Arbitration = field(default_factory=Arbitration)
    respacing: Respacing = field(default_factory=Respacing)
    glyphs: Glyphs = field(default_factory=Glyphs)
    bold_marks: BoldMarks = field(default_factory=BoldMarks)
    lettering: Lettering = field(default_factory=Lettering)
    calibration: Calibration = field(default_factory=Calibration)
    stages: Stages = field(default_factory=Stages)
    thresholds: Thresholds = field(default_factory=Thresholds)
    grouping: GroupingConfig = field(default_factory=GroupingConfig)
    reading: ReadingConfig = field(default_factory=ReadingConfig)


def read_config[Section](section: type[Section], values: dict[str, Any]) -> Section:
    """From its JSON. A name that the section lacks is an error, so a typo is never swallowed."""
    kinds = get_type_hints(section)
    return section(
        **{
            name: read_config(kinds[name], value) if is_dataclass(kinds[name]) else value
            for name, value in values.items()
        }
    )
