"""A round or oval seal's border, and the band inside it laid out straight."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

RAYS, TRIALS = 120, 300
DIRECTIONS = np.exp(2j * np.pi * np.arange(RAYS) / RAYS)
INKED = 80
ON_BORDER = 0.008  # of the square's side
ROUNDNESS = 1.0  # the least sum of two shares: of the rays that end on an ellipse, and of its length in ink
DEPTH = 0.56  # of the band, in shorter radii
MARGIN = 4  # pixels outside the border
BORDER = 12  # its usual width
Ellipse = tuple[Sequence[float], Sequence[float], float]  # OpenCV's centre, axes and degrees


@dataclass(frozen=True)
class Rim:
    """Where each pixel of the band lies on the seal. The outside is up, and clockwise is to the right."""

    xs: np.ndarray
    ys: np.ndarray

    def unwrap(self, ink: np.ndarray) -> np.ndarray:
        return cv2.remap(ink, self.xs, self.ys, cv2.INTER_LINEAR)

    def inside(self, shape: tuple[int, ...]) -> np.ndarray:
        """Ones within the border."""
        border = np.c_[self.xs[MARGIN + BORDER], self.ys[MARGIN + BORDER]].round().astype(np.int32)
        return cv2.fillPoly(np.zeros(shape, np.uint8), [border], 1)

    def outline(self, top: int, bottom: int, columns: np.ndarray) -> np.ndarray:
        """A part of the band, as a polygon on the seal."""
        outer, inner = (np.c_[self.xs[row, columns], self.ys[row, columns]] for row in (top, bottom - 1))
        return np.vstack([outer, inner[::-1]]).round().astype(np.int32)


def find_rim(ink: np.ndarray) -> Rim | None:
    """None for a seal of any other shape."""
    ends, random = _ray_ends(ink), np.random.default_rng(0)
    if len(ends) < RAYS / 3:
        return None
    # Lettering shows through gaps in the border, and print lies beyond it, so most ends vote.
    trials = random.random((TRIALS, len(ends))).argsort(axis=1)[:, :6]
    fits = [cv2.fitEllipseDirect(ends[trial]) for trial in trials]
    inked = cv2.dilate(ink, np.ones((3, 3), np.uint8)) > INKED
    fit = max(fits, key=lambda fit: _inked_share(inked, fit) + _near(ends, fit, ON_BORDER * len(ink)).mean())
    for _ in range(2):
        near = _near(ends, fit, ON_BORDER * len(ink))
        if near.sum() < RAYS / 6:
            return None
        fit = cv2.fitEllipseDirect(ends[near])
    if near.sum() / RAYS + _inked_share(inked, fit) < ROUNDNESS:
        return None
    centre, (width, height), degrees = fit
    if not len(ink) / 4 < min(width, height) <= max(width, height) < 1.3 * len(ink):
        return None
    return _band(complex(*centre), width / 2, height / 2, np.exp(1j * np.radians(degrees)))


def _ray_ends(ink: np.ndarray) -> np.ndarray:
    """The last ink on each ray from the middle."""
    half = len(ink) // 2
    rays = (
        cv2.warpPolar(ink, (half, RAYS), (half, half), half, cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS)
        > INKED
    )
    ends = (half - 1 - rays[:, ::-1].argmax(axis=1)) * DIRECTIONS
    return (np.c_[ends.real, ends.imag][rays.any(axis=1)] + half).astype(np.float32)


def _inked_share(inked: np.ndarray, ellipse: Ellipse) -> float:
    centre, (width, height), degrees = ellipse
    points = (width * DIRECTIONS.real + 1j * height * DIRECTIONS.imag) / 2 * np.exp(1j * np.radians(degrees))
    points = np.nan_to_num(points + complex(*centre))
    xs, ys = (np.clip(axis, 0, len(inked) - 1).astype(int) for axis in (points.real, points.imag))
    return float(inked[ys, xs].mean())


def _near(points: np.ndarray, ellipse: Ellipse, distance: float) -> np.ndarray:
    centre, (width, height), degrees = ellipse
    if not min(width, height) > 1:
        return np.zeros(len(points), bool)
    turned = ((points - centre) @ [1, 1j]) * np.exp(-1j * np.radians(degrees))
    reach = np.hypot(2 * turned.real / width, 2 * turned.imag / height)
    return np.asarray(np.abs(reach - 1) * np.abs(turned) < distance * reach)


def _band(centre: complex, across: float, down: float, turn: complex) -> Rim:
    """Letters stand square to an oval's border, so the band follows its normals, at even steps."""
    depth, angles = DEPTH * min(across, down), np.linspace(0, 2 * np.pi, 721)

    def curve(angles: np.ndarray, depths: np.ndarray | float) -> np.ndarray:
        normals = down * np.cos(angles) + 1j * across * np.sin(angles)
        return np.asarray(
            across * np.cos(angles) + 1j * down * np.sin(angles) - depths * normals / abs(normals)
        )

    lengths = np.r_[0, np.abs(np.diff(curve(angles, depth / 2.5))).cumsum()]
    even = np.interp(np.linspace(0, lengths[-1], round(lengths[-1]), endpoint=False), lengths, angles)
    points = centre + turn * curve(even, np.arange(-MARGIN, depth)[:, None])
    return Rim(points.real.astype(np.float32), points.imag.astype(np.float32))
