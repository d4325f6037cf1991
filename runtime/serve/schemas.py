"""The shapes of requests and answers, for the OpenAPI document."""

from typing import Any

from pydantic import BaseModel, Field

from runtime.results import Box, Candidate, Decision


class Problem(BaseModel):
    error: str


class Pictures(BaseModel):
    """Images as data URLs, in the template's pose."""

    impression: str
    template: str
    overlay: str
    regions: list[Box] = Field(description="Where strokes differ, in pixels of these images")


class Preview(BaseModel):
    page: int
    size: tuple[int, int]
    image: str


class Seal(BaseModel):
    page: int
    box: Box
    angle: float | None = Field(description="Degrees counter-clockwise from the first candidate's template")
    decision: Decision
    name: str | None = Field(description="Null unless the decision is a match")
    score: float
    reason: str
    candidates: list[Candidate]
    code: str
    impression: int | None
    unchecked: list[str]
    evidence: Pictures | None = None


class Result(BaseModel):
    file: str | None
    error: str | None
    seals: list[Seal]
    pages: int
    model: str
    verified: bool | None = Field(None, description="Only from /v1/verify")
    previews: list[Preview] | None = None


class Listed(BaseModel):
    name: str
    impressions: int


class Listing(BaseModel):
    seals: list[Listed]
    total: int


class Enrolled(Listed):
    images: list[str] = Field(description="The enrolled crops, as data URLs")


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
PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": description}
    for status, description in {
        400: "The request is malformed",
        401: "The key is missing or wrong",
        403: "A foreign Host or origin",
        404: "No such seal",
        408: "The upload stalled",
        409: "The name is taken, or the gallery cannot be used",
        413: "The body is past the limit",
        422: "The file, a page of it or a parameter cannot be used",
        503: "Overloaded: retry after the time in Retry-After",
    }.items()
}
