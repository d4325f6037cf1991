"""The typefaces installed on this machine, sorted by what they can write."""

from functools import cache, lru_cache
from pathlib import Path

import matplotlib
import numpy as np
from fontTools.ttLib import TTFont
from matplotlib.font_manager import findSystemFonts
from PIL import Image, ImageDraw, ImageFont

PROBES = {"latin": "AZaz09", "cyrillic": "ЖЯжя09", "han": "公司章印银发", "kana": "株式会社あア"}
NOT_TEXT = ("D050000L", "StandardSymbols", "Math", "Symbola", "Icons", "wesome", "OCRB", "Emoji")
OFFICE_CLASSICS = ("Liberation", "Nimbus", "Carlito", "Caladea", "P052", "C059")
TOO_THIN = ("Thin", "ExtraLight")
PICTURE_RANGES = {
    "Symbola": [(0x2600, 0x27BF), (0x1F300, 0x1F6FF), (0x1F900, 0x1F9FF)],
    "FontAwesome": [(0xF000, 0xF2E0)],
    "MaterialIcons": [(0xE000, 0xEB00)],
    "DejaVuSans.": [(0x2600, 0x27BF)],
}


class MissingFontError(RuntimeError):
    pass


@cache
def _installed() -> dict[str, frozenset[int]]:
    bundled = Path(matplotlib.get_data_path(), "fonts", "ttf").glob("DejaVuS*.ttf")
    paths = {Path(path).name: path for path in [*findSystemFonts(), *map(str, bundled)]}
    return {
        path: frozenset(TTFont(path, fontNumber=0, lazy=True).getBestCmap() or ())
        for _, path in sorted(paths.items())
    }


@cache
def typefaces(script: str) -> list[str]:
    found = [
        path
        for path, codes in _installed().items()
        if not any(word in Path(path).name for word in NOT_TEXT + TOO_THIN)
        and codes.issuperset(map(ord, PROBES[script]))
    ]
    if not found:
        raise MissingFontError(f"no installed font writes {script}: see docs/training.md")
    # Most stamps are set upright, but half of a font family is italic.
    upright = [path for path in found if "Italic" not in path and "Oblique" not in path]
    return found + upright * 2


def family(font: str) -> str:
    return Path(font).stem.partition("-")[0]


@cache
def text_families(script: str) -> list[tuple[str, str]]:
    """The regular and bold face of families that documents are set in, the office classics most often."""
    by_name = {Path(path).stem: path for path in typefaces(script)}
    families = [
        (regular, path)
        for name, path in by_name.items()
        for ending in ("-Regular", "", "-Roman", "-Book", "-Medium")
        if name.endswith("-Bold") and (regular := by_name.get(name.removesuffix("-Bold") + ending))
    ]
    classics = [pair for pair in families if any(word in Path(pair[0]).name for word in OFFICE_CLASSICS)]
    return families + classics * 3 or [(path, path) for path in by_name.values()]


@cache
def picture_glyphs(held_out: bool) -> list[tuple[str, str]]:
    """Pictograms as (font, character). One in five is kept for evaluation."""
    return [
        (path, chr(code))
        for path, codes in _installed().items()
        for name, ranges in PICTURE_RANGES.items()
        if name in Path(path).name
        for first, last in ranges
        for code in range(first, last)
        if code in codes and (code % 5 == 0) == held_out
    ]


@cache
def _face(font: str, pixels: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(font, pixels, layout_engine=ImageFont.Layout.BASIC)


@lru_cache(100_000)
def advance(font: str, character: str) -> float:
    """The width of a character, in ems."""
    return max(0.1, _face(font, 64).getlength(character) / 64)


@lru_cache(40_000)
def bitmap(font: str, character: str, pixels: int, bold: int) -> tuple[np.ndarray, float, float]:
    """A character at `pixels` to the em, and the position of its middle in that image."""
    face = _face(font, pixels)
    box = face.getbbox(character, anchor="ms", stroke_width=bold)
    left, top, right, bottom = (int(edge) for edge in box)
    image = Image.new("L", (right - left + 2, bottom - top + 2))
    ImageDraw.Draw(image).text((1 - left, 1 - top), character, 255, face, "ms", stroke_width=bold)
    return np.asarray(image), 0.5 - left, 0.5 - top - 0.36 * pixels
