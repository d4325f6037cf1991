"""The tuned numbers of detection, and a switch for each of its stages. See docs/input.md."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DetectionConfig:
    # The locator's circle around an image's ink. Its uncertainty is in radii.
    outline_shortcut: bool = True
    rim: float = 0.025  # the most uncertainty of one rim or frame; the circle around two seals has more
    rim_shape: float = 1.5  # the most length over breadth of such an image
    least_seal: int = 120  # pixels; an image with no room for two needs only a good outline
    good_outline: float = 0.1
    likely_outline: float = 0.2  # the most that bears out the detector
    outline_doubt: float = 1.5  # Times the uncertainty, this counts against a mark that fills the image.
    outline_fill: float = 0.72  # the least share of the image's length
    large_letter: int = 6  # the least breadth of a close-up's letters, on its ink image
    stray_ink: float = 0.3  # the most of all ink outside it...
    stray_colour: float = 0.08  # ...and of ink in the seal's own colour

    match_first: bool = True
    unexplained: float = 0.03  # the most of an image's ink off the strokes of a template that is all of it
    second_seals: bool = True
    second_ink: float = 0.3  # the least of a crop's ink beside a seal that passes, in which another is sought
    cutting: int = 1300  # pixels; the longest image that is tried whole if the detector sees nothing

    # Sheets. Lengths are their pixels.
    flatten_light: bool = True
    widest_ink: int = 72  # Anything dark and wider is a shadow or the desk.
    flatten_crops: bool = True
    most_shading: float = 0.12  # between a crop's corners, as a share of the brightest
    thumbnail: bool = True
    least_on_thumbnail: int = 52
    thumbnail_doubt: float = 2  # the power of its confidences: a page can look like a framed stamp there
    finer_scales: bool = True
    most_reduction: float = 8  # at the finest scale, so that a seal of 100 pixels is still 12 across
    enough_dpi: float = 45  # in its place, where the scan's resolution is known
    photo_zoom: float = 1.65  # over the overview, where the page lies on a desk or in a window
    scale_step: float = 3  # the most from one scale to the next
    least_step: float = 1.5  # A smaller gain is not worth another scale.
    overlap: int = 128  # of neighbouring sheets

    # A box's confidence.
    faintest: float = 0.15  # the least that gets any further look
    tentative: float = 0.2  # the least that is tried on the gallery: a text stamp can pass for print
    most_tentative: int = 3  # for each sheet
    likely: float = 0.35  # the least at which an outline around the image can bear it out
    confidence: float = 0.55  # the least that is reported, whatever is enrolled
    certain: float = 0.9  # the least that needs no closer look

    box_classifier: bool = True
    tile_zoom: float = 2.75  # from a sheet to its tile: 150 dpi on A4
    most_classified: int = 24  # for each sheet
    thick: float = 0.7  # of a tile's height
    # A doubtful box's logit weighs three others. A heading passes for a mark, but less well for a stamped one.
    detector_weight: float = 0.75
    classifier_weight: float = 0.45
    hand_weight: float = 0.25  # of the logit that it is stamped and not printed...
    usually_stamped: float = 4  # ...less this...
    surely_stamped: float = 7  # ...and up to this

    under_print: bool = True
    overprinted: int = 3  # the least cells outside distinct marks in which colour and black meet
    crossed: float = 0.3  # the least share of them in a mark that only its colour shows

    tell_print: bool = True
    printed: float = 1.8  # the least logit of a printed mark

    filling: float = 0.6  # the least share of an image's length that makes it a close-up of one mark
    large: float = 0.3  # the least that may be a part of one
    small: float = 0.2  # the most that is a speck beside one, or a seal on a page
    part_ink: float = 0.4  # the least share of all ink in marks that are parts of one
    lone_ink: float = 0.88  # the least in a mark that has the image to itself...
    all_ink: float = 0.985  # ...and in one whose box has left out no faint part
    strip: float = 1.7  # the least length over breadth of an image that is no page
    distinct: float = 0.95  # the least confidence of marks that are no parts of one
    most_parts: int = 6  # the most sure marks within one that can be its parts
    margin: float = 0.07  # around a box, as a share of its longer side
    least_on_draft: int = 232  # pixels long; a smaller crop would leave its ink image blurred
    least_margin: float = 3  # pixels of its sheet, by which a small box may be off
