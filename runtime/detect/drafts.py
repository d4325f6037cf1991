"""A page's crops from its draft. The original is decoded only for a seal or print that is too small there."""

from dataclasses import replace
from functools import partial

import numpy as np

from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.detect.config import DetectionConfig
from runtime.detect.crops import Crop, Mode, find_crops
from runtime.detect.light import in_even_light
from runtime.io.page import DRAFT, Original, Page


def crops_of(backend: Backend, bundle: Bundle, page: Page, mode: Mode) -> list[Crop]:
    """As `find_crops`, for a page that may be a draft. Their boxes are the original's."""
    config, original = bundle.config.detection, page.original
    found = find_crops(backend, bundle, page, mode, lazily=not original)
    if not original:
        return found
    crops = [_placed(crop, original) for crop in found]
    # Most doubtful boxes are only print, which the draft shows well enough.
    if any(is_too_small(crop, config) and not crop.tentative for crop in crops):
        pixels = original.decode()
        return [_recut(crop, pixels, config) for crop in crops]
    return [replace(crop, sharper=partial(_sharper, crop, original, config)) for crop in crops]


def is_too_small(crop: Crop, config: DetectionConfig) -> bool:
    """To be judged on a draft."""
    return max(crop.pixels.shape[:2]) < config.least_on_draft


def _placed(crop: Crop, original: Original) -> Crop:
    box = crop.box and tuple(np.minimum(np.multiply(crop.box, DRAFT), original.size * 2).tolist())
    return replace(crop, box=box, origin=(DRAFT * crop.origin[0], DRAFT * crop.origin[1]), reduction=DRAFT)


def _sharper(crop: Crop, original: Original, config: DetectionConfig) -> Crop:
    return _recut(crop, original.decode(), config)


def _recut(crop: Crop, page: np.ndarray, config: DetectionConfig) -> Crop:
    (left, top), (height, width) = crop.origin, crop.pixels.shape[:2]
    pixels = page[top : top + DRAFT * height, left : left + DRAFT * width].copy()
    if config.flatten_crops and crop.box:
        pixels = in_even_light(pixels, config.most_shading)
    return replace(crop, pixels=pixels, dpi=crop.dpi and crop.dpi * DRAFT, aligned=None, reduction=1)
