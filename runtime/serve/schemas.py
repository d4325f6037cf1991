"""The shapes of requests and answers, for the OpenAPI document."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints

from runtime.detect.crops import Mode
from runtime.results import Box, Candidate, Decision

BoxText = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,5}(,[0-9]{1,5}){3}$")]


class Scanning(BaseModel):
    mode: Mode = "auto"
    evidence: bool = Field(False, description="Add pictures of each comparison. Needs the reviewer key")
    previews: bool = Field(False, description="Add pictures of the scan itself, which show no template")
    all_marks: bool = Field(False, description="Also list printed marks that resemble nothing enrolled")
    read: bool = Field(False, description="Add each seal's `text`. Needs the extra `ocr`")


class Verifying(Scanning):
    also: tuple[str, ...] = Field((), description="Another seal that the scan must carry")


class VerifyingName(Verifying):
    name: str


class Problem(BaseModel):
    error: str
    forceable: bool | None = Field(None, description="An enrollment was refused, and `force` would allow it")


class Access(BaseModel):
    role: Literal["client", "reviewer", "admin"]
    max_body: int = Field(description="In bytes")


class Pictures(BaseModel):
    """Images as data URLs, in the template's pose."""

    name: str = Field(description="Of the template")
    side: int = Field(description="The width and height of each image")
    impression: str
    template: str
    overlay: str
    regions: list[Box] = Field(description="Where strokes differ, in pixels of these images")
    ignored: list[Box] = Field(description="The template's fields that change")
    runner_up: "Pictures | None" = Field(description="A second seal that cannot be told from this one")


class Preview(BaseModel):
    page: int
    size: tuple[int, int]
    image: str


class Sheet(Preview):
    boxes: list[Box] = Field(description="The seals found. One as large as the page means a close-up")
    last: bool = Field(description="Whether no page follows")


class Seal(BaseModel):
    page: int
    box: Box
    angle: float | None = Field(description="Degrees counter-clockwise from the first candidate's template")
    decision: Decision
    name: str | None = Field(description="Null unless the decision is a match")
    score: float
    reason: str
    candidates: list[Candidate]
    code: str = Field(description="The reason, in a word that does not change")
    impression: int | None = Field(
        description="The id of the enrolled impression that it matches or resembles"
    )
    unchecked: list[str] = Field(description="Checks that could not be made")
    text: list[str] | None = Field(None, description="Only with `read`")
    evidence: Pictures | None = None
    cutout: str | None = Field(None, description="With pictures, a seal of a page that has no evidence")


class Result(BaseModel):
    file: str | None
    error: str | None
    seals: list[Seal]
    pages: int
    model: str
    sha256: str | None = Field(description="Of the file")
    threshold: float
    revision: int | None = Field(description="Of the gallery")
    verified: bool | None = Field(None, description="Only from /v1/verify")
    unverified: list[str] | None = Field(None, description="The claimed names that failed")
    previews: list[Preview] | None = None


class Listed(BaseModel):
    name: str
    impressions: int


class Listing(BaseModel):
    seals: list[Listed]
    total: int


class Impression(BaseModel):
    id: int
    dpi: float | None
    size: tuple[int, int]
    ignored: list[Box] = Field(description="Fields that change, in the crop's pixels")


class Enrolled(Listed):
    images: list[str] = Field(description="The enrolled crops, as data URLs")
    enrolled: list[Impression] = Field(description="What is known of each, in the same order")


class Renaming(BaseModel):
    name: str


_FILE = {"type": "string", "format": "binary"}
UPLOAD: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "description": "An image or a PDF",
        "content": {
            "application/octet-stream": {"schema": _FILE},
            "multipart/form-data": {
                "schema": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
            },
        },
    }
}
KEYED: dict[str, Any] = {"security": [{"key": []}]}
PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": description}
    for status, description in {
        400: "The request is malformed",
        401: "The key is missing or wrong",
        403: "A foreign Host or origin",
        404: "No such seal or impression",
        408: "The upload stalled",
        409: "The name is taken, or the gallery cannot be used",
        413: "The body is past the limit",
        422: "The file, a page of it or a parameter cannot be used",
        503: "Overloaded: retry after the time in Retry-After",
    }.items()
}
