"""One self-contained HTML page of results. It shows templates, so only its owner can read it."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import TextIO

import cv2
import numpy as np

from runtime.io.private import private_file
from runtime.reporting.evidence import Preview
from runtime.results import Result, Seal

OPENING = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>sealmatch report</title><style>{style}</style><main><h1>sealmatch report</h1>
<p class="legend">In an overlay, <b class="impression">orange</b> is ink of the impression alone,
<b class="template">blue</b> of the template alone, and <b class="mark">magenta</b> boxes mark strokes that differ.
This page shows enrolled templates: keep it private.</p>
"""


def data_url(image: np.ndarray) -> str:
    encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    return "data:image/jpeg;base64," + base64.b64encode(encoded.tobytes()).decode()


@contextmanager
def open_report(path: Path) -> Iterator[TextIO]:
    with private_file(path) as file:
        file.write(
            OPENING.format(style=Path(__file__).parents[1].joinpath("serve/web/style.css").read_text("utf-8"))
        )
        yield file
        file.write("</main></html>\n")


def render(result: Result) -> str:
    parts = [f"<section><h2>{escape(result.file or '')}</h2>"]
    if result.error:
        parts.append(f'<p class="error">{escape(result.error)}</p>')
    for preview in result.previews:
        seals = [seal for seal in result.seals if seal.page == preview.page]
        details = "".join(_seal(number, seal) for number, seal in enumerate(seals, 1)) or "<p>No seal.</p>"
        parts.append(f'<div class="page">{_page(preview, seals)}<div>{details}</div></div>')
    return "".join(parts) + "</section>\n"


def _page(preview: Preview, seals: list[Seal]) -> str:
    boxes = ""
    for number, seal in enumerate(seals, 1):
        left, top, right, bottom = np.array(seal.box) * 100 / (preview.size * 2)
        place = f"left:{left:.2f}%;top:{top:.2f}%;width:{right - left:.2f}%;height:{bottom - top:.2f}%"
        boxes += f'<span class="box {seal.decision}" style="{place}"><b>{number}</b></span>'
    return (
        f'<figure><div class="sheet"><img src="{data_url(preview.image)}" alt="page {preview.page}">{boxes}</div>'
        f"<figcaption>Page {preview.page}</figcaption></figure>"
    )


def _seal(number: int, seal: Seal) -> str:
    nearest = ", ".join(f"{escape(candidate.name)} {candidate.score:.2f}" for candidate in seal.candidates)
    figures = ""
    if seal.evidence:
        figures = "".join(
            f'<figure><img src="{data_url(getattr(seal.evidence, kind))}" alt="{kind}">'
            f"<figcaption>{kind.capitalize()}</figcaption></figure>"
            for kind in ("impression", "template", "overlay")
        )
    return (
        f'<article><h3>{number}. <span class="badge {seal.decision}">{seal.decision}</span> '
        f"{escape(seal.name or '')}</h3><p>{escape(seal.reason)}</p>"
        f'<p class="quiet">{nearest}</p><div class="evidence">{figures}</div></article>'
    )
