"""Results with their pictures, as the view reads them, and the report: that view in one HTML file."""

import base64
import hashlib
import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from runtime.io.private import private_file
from runtime.io.spreadsheet import CSV_COLUMNS, NOT_KEPT_AS_TEXT
from runtime.reporting.evidence import Evidence, Preview, as_jpeg
from runtime.results import Result

VIEW = Path(__file__).with_name("view")
# A file cannot import others, so the report joins these into one module. Each follows those that it imports.
MODULES = ("dom", "batch", "download", "zoom", "comparison", "detail", "review", "report")
OPENING = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>sealmatch report</title><style>{style}</style>{settings}<script type="module">{script}</script>
<header><h1>sealmatch report</h1><p class="quiet">This page shows enrolled templates: keep it private.</p></header>
<main id="review"></main><noscript><p>The pictures need JavaScript.</p></noscript>
"""


def file_url(file: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file).decode()}"


def data_url(image: np.ndarray) -> str:
    return file_url(as_jpeg(image))


def preview_fields(preview: Preview) -> dict[str, Any]:
    return {"page": preview.page, "size": preview.size, "image": file_url(preview.jpeg)}


def with_pictures(result: Result) -> dict[str, Any]:
    """A result's JSON, with its previews and evidence as data URLs."""
    body = result.to_dict() | {"previews": [preview_fields(preview) for preview in result.previews]}
    cutouts = {preview.page: preview.cutouts for preview in result.previews}
    for fields, seal in zip(body["seals"], result.seals, strict=True):
        if seal.evidence:
            fields["evidence"] = _evidence_fields(seal.evidence)
        elif cutout := cutouts.get(seal.page, {}).get(seal.box):
            fields["cutout"] = file_url(cutout)
    return body


def _evidence_fields(evidence: Evidence) -> dict[str, Any]:
    pictures = {kind: data_url(getattr(evidence, kind)) for kind in ("impression", "template", "overlay")}
    runner_up = evidence.runner_up and _evidence_fields(evidence.runner_up)
    return vars(evidence) | pictures | {"side": len(evidence.overlay), "runner_up": runner_up}


def settings_element(**more: object) -> str:
    """What the view must do as the command line does, for a page's head."""
    return _data("settings", {"columns": CSV_COLUMNS, "notKeptAsText": NOT_KEPT_AS_TEXT.pattern, **more})


def _data(kind: str, value: object) -> str:
    text = json.dumps(value, ensure_ascii=False).replace("<", "\\u003c")  # Or a name could end the element.
    return f'<script type="application/json" class="{kind}">{text}</script>'


@contextmanager
def open_report(path: Path) -> Iterator[TextIO]:
    """It shows templates, so only its owner can read it."""
    modules = "".join((VIEW / f"{name}.js").read_text("utf-8") for name in MODULES)
    script = re.sub(r"^import .*\n", "", modules, flags=re.MULTILINE)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    opening = OPENING.format(
        policy=f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'",
        style=(VIEW / "view.css").read_text("utf-8"),
        settings=settings_element(report=uuid.uuid4().hex),
        script=script,
    )
    with private_file(path) as file:
        file.write(opening)
        yield file
        file.write("</html>\n")


def render(result: Result) -> str:
    """One file's part of a report, with a line of text for viewers that run no scripts."""
    findings = [f"page {seal.page}, {seal.decision}: {seal.reason}" for seal in result.seals]
    summary = "; ".join(filter(None, [result.error, *findings])) or "no seal"
    line = escape(f"{result.file}: {summary}" if result.file else summary)
    return f"{_data('result', with_pictures(result))}<noscript><p>{line}</p></noscript>\n"
