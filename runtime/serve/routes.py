"""The HTTP routes. Each parses, calls the Recognizer, and answers. The guard has checked keys."""

import base64
from dataclasses import replace as changed
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from runtime.cli.arguments import box as parse_box
from runtime.detect.crops import Mode
from runtime.errors import InputError, NotEnrolledError, SealmatchError
from runtime.gallery.store import normalized
from runtime.pipeline import Options
from runtime.recognizer import Recognizer
from runtime.reporting.report import data_url
from runtime.results import Enrollment, Result
from runtime.serve import schemas
from runtime.serve.batcher import Batcher
from runtime.serve.guard import needs_key, refusal
from runtime.serve.metrics import Metrics

WEB = Path(__file__).with_name("web")
PAGE_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
KEYED: dict[str, Any] = {"security": [{"key": []}]}
SCANNING: dict[str, Any] = {
    "response_model": schemas.Result,
    "openapi_extra": schemas.UPLOAD | {"security": [{}, {"key": []}]},
}


def create_app(recognizer: Recognizer, batcher: Batcher, metrics: Metrics) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="sealmatch",
        version=version("sealmatch"),
        redoc_url=None,
        redirect_slashes=False,
        responses=schemas.PROBLEMS,
        exception_handlers=dict.fromkeys(
            (SealmatchError, HTTPException, RequestValidationError, ClientDisconnect), _problem
        ),
    )

    async def scan(request: Request, options: Options) -> Response:
        if options.evidence and not request.scope["admin"]:
            raise needs_key("the admin key")
        data, file = await _upload(request)
        result = changed(await batcher.submit(data, options), file=file)
        for seal in result.seals:
            metrics.decisions.labels(seal.decision).inc()
        body = await run_in_threadpool(_with_pictures, result) if options.evidence else result.to_dict()
        return JSONResponse(body, 422 if result.error else 200)

    @app.post("/v1/identify", **SCANNING)
    async def identify(request: Request, mode: Mode = "auto", evidence: bool = False) -> Response:
        """Name the seals on a scan. `evidence` needs the admin key."""
        return await scan(request, Options(mode, evidence))

    @app.post("/v1/verify/{name:path}", **SCANNING)
    async def verify(request: Request, name: str, mode: Mode = "auto", evidence: bool = False) -> Response:
        """`verified` says whether the scan carries this seal, and no failed look-alike of it."""
        return await scan(request, Options(mode, evidence, name))

    @app.get("/v1/seals", openapi_extra=KEYED)
    def list_seals(search: str = "", limit: Annotated[int | None, Query(ge=0)] = None) -> schemas.Listing:
        names = recognizer.names() if recognizer.exists() else {}
        wanted = normalized(search).casefold()
        found = [name for name in names if wanted in name.casefold()]
        return schemas.Listing(
            seals=[schemas.Listed(name=n, impressions=names[n]) for n in found[:limit]], total=len(found)
        )

    @app.get("/v1/seals/{name:path}", openapi_extra=KEYED)
    def get_seal(name: str) -> schemas.Enrolled:
        images = [
            "data:image/png;base64," + base64.b64encode(png).decode() for png in recognizer.impressions(name)
        ]
        return schemas.Enrolled(name=normalized(name), impressions=len(images), images=images)

    @app.put("/v1/seals/{name:path}", openapi_extra=schemas.UPLOAD | KEYED)
    async def enroll(
        request: Request,
        name: str,
        add: bool = False,
        replace: bool = False,
        mode: Mode = "auto",
        page: Annotated[int | None, Query(ge=1)] = None,
        box: Annotated[
            str | None, Query(pattern=r"^[0-9]{1,5}(,[0-9]{1,5}){3}$", description="x0,y0,x1,y1")
        ] = None,
    ) -> Enrollment:
        """Enroll an impression. The answer comes once it is on disk."""
        data, _ = await _upload(request)
        chosen = parse_box(box) if box else None
        return await run_in_threadpool(
            recognizer.enroll, name, data, add=add, replace=replace, mode=mode, page=page, box=chosen
        )

    @app.patch("/v1/seals/{name:path}", status_code=204, openapi_extra=KEYED)
    def rename(name: str, renaming: schemas.Renaming) -> None:
        recognizer.rename(name, renaming.name)

    @app.delete("/v1/seals/{name:path}", status_code=204, openapi_extra=KEYED)
    def remove(name: str) -> None:
        recognizer.remove(name)

    @app.get("/health/live")
    async def live() -> dict[str, str]:
        return {"status": "live"}

    @app.get("/health/ready")
    async def ready() -> dict[str, str]:
        return {"status": "ready", "device": recognizer.device, "model": recognizer.fingerprint}

    @app.get("/metrics", response_class=Response, openapi_extra=KEYED)
    def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def review_page() -> Response:
        return FileResponse(WEB / "index.html", headers={"Content-Security-Policy": PAGE_POLICY})

    app.mount("/web", StaticFiles(directory=WEB))
    app.openapi()["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return app


async def _upload(request: Request) -> tuple[bytes, str | None]:
    """The file, and its name if it came in a form. It is only ever data: never a path or a URL."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await request.body(), None
    async with request.form(max_files=1, max_fields=16) as form:
        for _, part in form.multi_items():
            if isinstance(part, UploadFile):
                return await part.read(), part.filename
    raise InputError("the form holds no file")


def _with_pictures(result: Result) -> dict[str, Any]:
    body = result.to_dict()
    body["previews"] = [
        {"page": one.page, "size": one.size, "image": data_url(one.image)} for one in result.previews
    ]
    for fields, seal in zip(body["seals"], result.seals, strict=True):
        if seal.evidence:
            fields["evidence"] = {"regions": seal.evidence.regions} | {
                kind: data_url(getattr(seal.evidence, kind)) for kind in ("impression", "template", "overlay")
            }
    return body


async def _problem(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        causes = (f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
        error = HTTPException(422, "; ".join(causes))
    elif isinstance(error, SealmatchError):
        status = 422 if isinstance(error, InputError) else 404 if isinstance(error, NotEnrolledError) else 409
        error = HTTPException(status, str(error))
    elif not isinstance(error, HTTPException):
        error = HTTPException(400, "the upload was broken off")
    elif error.status_code == 405 and request.scope["path"].startswith("/v1/seals/"):
        error.headers = {"Allow": "DELETE, GET, HEAD, PATCH, PUT"}  # Starlette lists only its first route's.
    return refusal(error)
