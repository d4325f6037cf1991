"""The HTTP routes. Each parses, calls the Recognizer, and answers. The guard has checked keys."""

from collections.abc import Sequence
from dataclasses import replace as changed
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match, Route
from starlette.types import Scope

from runtime.cli.arguments import box as parse_box
from runtime.detect.crops import Mode
from runtime.errors import InputError, NotEnrolledError, RefusedError, SealmatchError
from runtime.gallery.store import normalized
from runtime.io.formats import READ_SUFFIXES, SYSTEM_FILES, UNREAD_SUFFIXES
from runtime.io.read import read_pages
from runtime.pipeline import Options
from runtime.recognizer import Recognizer
from runtime.reporting import report
from runtime.reporting.evidence import preview
from runtime.results import Enrollment
from runtime.serve import schemas
from runtime.serve.batcher import Batcher
from runtime.serve.guard import refusal
from runtime.serve.keys import Role, needs_key
from runtime.serve.metrics import Metrics
from runtime.serve.schemas import KEYED, UPLOAD
from runtime.serve.turns import Caller

WEB = Path(__file__).with_name("web")
PAGE_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
SHEET_SIDE = 3600  # A4 at 300 dpi keeps its pixels.
OPEN_LOCALLY: dict[str, Any] = {"security": [{}, {"key": []}]}
SCANNING: dict[str, Any] = {"response_model": schemas.Result, "openapi_extra": UPLOAD | OPEN_LOCALLY}
# Browsers and most clients drop "." and ".." from a path, so a name may come in the query instead.
SEAL_PATHS = ("/v1/seals/{name:path}", "/v1/seal")


def create_app(recognizer: Recognizer, batcher: Batcher, metrics: Metrics, max_body: int) -> FastAPI:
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
    _add_scanning(app, batcher, metrics)
    _add_gallery(app, recognizer)
    _add_status(app, recognizer, metrics, max_body)
    _add_desk(app)
    app.openapi()["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return app


class _WithoutQuery(Route):
    """Takes only requests that have no parameters, and spares them FastAPI's parsing of each default."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return (Match.NONE, {}) if scope["query_string"] else super().matches(scope)


def _add_scanning(app: FastAPI, batcher: Batcher, metrics: Metrics) -> None:
    async def scan(request: Request, options: Options) -> Response:
        if options.evidence and request.scope["role"] < Role.REVIEWER:
            raise needs_key(Role.REVIEWER)
        data, file = await _upload(request)
        with Caller(request) as caller:
            result = changed(await batcher.submit(data, options, caller), file=file)
        for seal in result.seals:
            metrics.decisions.labels(seal.decision).inc()
        status = 422 if result.error else 200
        if options.evidence or options.previews:
            return await run_in_threadpool(lambda: JSONResponse(report.with_pictures(result), status))
        return JSONResponse(result.to_dict(), status)

    app.router.routes.insert(
        0, _WithoutQuery("/v1/identify", partial(scan, options=Options()), methods=["POST"])
    )

    @app.post("/v1/identify", **SCANNING)
    async def identify(request: Request, query: Annotated[schemas.Scanning, Query()]) -> Response:
        """Name the seals on a scan."""
        return await scan(request, Options(**vars(query)))

    @app.post("/v1/verify/{name:path}", **SCANNING)
    async def verify(request: Request, name: str, query: Annotated[schemas.Verifying, Query()]) -> Response:
        """`verified` says whether the scan carries this seal and any in `also`, and no failed look-alike."""
        return await scan(request, Options(claim=name, **query.model_dump(exclude={"name"})))

    @app.post("/v1/verify", **SCANNING)
    async def verify_by_query(request: Request, query: Annotated[schemas.VerifyingName, Query()]) -> Response:
        """The same as /v1/verify/{name}."""
        return await verify(request, query.name, query)


def _add_gallery(app: FastAPI, recognizer: Recognizer) -> None:
    @app.get("/v1/seals", openapi_extra=KEYED)
    def list_seals(
        search: str = "",
        offset: Annotated[int, Query(ge=0, lt=1 << 31)] = 0,
        limit: Annotated[int | None, Query(ge=0)] = None,
    ) -> schemas.Listing:
        if not recognizer.exists():
            return schemas.Listing(seals=[], total=0)
        names = recognizer.names(search, offset, limit and min(limit, 1 << 31))
        seals = [schemas.Listed(name=name, impressions=count) for name, count in names.items()]
        return schemas.Listing(seals=seals, total=recognizer.count(search))

    def get_seal(name: str) -> schemas.Enrolled:
        enrolled = recognizer.enrolled(name)
        return schemas.Enrolled(
            name=normalized(name),
            impressions=len(enrolled),
            images=[report.file_url(one.png, "png") for one in enrolled],
            enrolled=[schemas.Impression.model_validate(one, from_attributes=True) for one in enrolled],
        )

    async def enroll(
        request: Request,
        name: str,
        add: bool = False,
        replace: bool = False,
        force: Annotated[bool, Query(description="Store even what is plainly another seal")] = False,
        mode: Mode = "auto",
        page: Annotated[int | None, Query(ge=1)] = None,
        box: Annotated[schemas.BoxText | None, Query(description="x0,y0,x1,y1")] = None,
        ignore: Annotated[
            Sequence[schemas.BoxText], Query(description="A field that changes, as `box`")
        ] = (),
    ) -> Enrollment:
        """Enroll an impression. The answer comes once it is on disk."""
        data, _ = await _upload(request)
        with Caller(request) as caller:
            return await run_in_threadpool(
                recognizer.enroll,
                name,
                data,
                add=add,
                replace=replace,
                force=force,
                mode=mode,
                page=page,
                box=parse_box(box) if box else None,
                ignore=[parse_box(field) for field in ignore],
                checkpoint=caller.check,
            )

    def rename(name: str, renaming: schemas.Renaming) -> None:
        recognizer.rename(name, renaming.name)

    def remove(name: str, impression: Annotated[int | None, Query(ge=0, lt=1 << 53)] = None) -> None:
        """Erase a seal, or only the impression with this id."""
        recognizer.remove(name, impression)

    for path in SEAL_PATHS:
        app.get(path, openapi_extra=KEYED)(get_seal)
        app.put(path, openapi_extra=UPLOAD | KEYED)(enroll)
        app.patch(path, status_code=204, openapi_extra=KEYED)(rename)
        app.delete(path, status_code=204, openapi_extra=KEYED)(remove)

    @app.post("/v1/locate", openapi_extra=UPLOAD | KEYED)
    async def locate(
        request: Request, page: Annotated[int, Query(ge=1, lt=1 << 31)] = 1, mode: Mode = "auto"
    ) -> schemas.Sheet:
        """A picture of one page and the boxes of its seals, to choose one for enrollment."""
        data, _ = await _upload(request)
        return await run_in_threadpool(_sheet, recognizer, data, page, mode)


def _add_status(app: FastAPI, recognizer: Recognizer, metrics: Metrics, max_body: int) -> None:
    @app.get("/v1/access", openapi_extra=OPEN_LOCALLY)
    async def access(request: Request) -> schemas.Access:
        """What the caller's key allows."""
        role = request.scope["role"]
        if not role and request.headers.get("authorization"):
            raise needs_key(Role.CLIENT)
        return schemas.Access.model_validate(
            {"role": max(role, Role.CLIENT).name.lower(), "max_body": max_body}
        )

    @app.get("/health/live")
    async def live() -> dict[str, str]:
        return {"status": "live"}

    @app.get("/health/ready")
    async def ready() -> dict[str, str]:
        return {"status": "ready", "device": recognizer.device, "model": recognizer.fingerprint}

    @app.get("/metrics", response_class=Response, openapi_extra=KEYED)
    def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _add_desk(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    def desk() -> Response:
        settings = report.settings_element(
            suffixes=[*READ_SUFFIXES, *UNREAD_SUFFIXES], systemFiles=SYSTEM_FILES
        )
        page = (WEB / "index.html").read_text("utf-8").replace("<!-- settings -->", settings)
        return HTMLResponse(page, headers={"Content-Security-Policy": PAGE_POLICY})

    app.mount("/web", StaticFiles(directory=WEB))
    app.mount("/view", StaticFiles(directory=report.VIEW))


async def _upload(request: Request) -> tuple[bytes, str | None]:
    """The file, and its name if it came in a form. It is only ever data: never a path or a URL."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await request.body(), None
    async with request.form(max_files=1, max_fields=16) as form:
        for _, part in form.multi_items():
            if isinstance(part, UploadFile):
                return await part.read(), part.filename
    raise InputError("the form holds no file")


def _sheet(recognizer: Recognizer, data: bytes, number: int, mode: Mode) -> schemas.Sheet:
    pages = read_pages(data, first=number)
    page = next(pages, InputError(f"the file has no page {number}"))
    if isinstance(page, InputError):
        raise page
    picture = report.preview_fields(preview(page, side=SHEET_SIDE))
    boxes = [box or page.box for box in recognizer.locate(page, mode)]
    return schemas.Sheet(**picture, boxes=boxes, last=next(pages, None) is None)


async def _problem(request: Request, error: Exception) -> Response:
    if isinstance(error, RefusedError):
        return JSONResponse({"error": str(error), "forceable": True}, 422)
    if isinstance(error, RequestValidationError):
        causes = (f"{problem['loc'][:2][-1]}: {problem['msg']}" for problem in error.errors())
        error = HTTPException(422, "; ".join(causes))
    elif isinstance(error, SealmatchError):
        status = 422 if isinstance(error, InputError) else 404 if isinstance(error, NotEnrolledError) else 409
        error = HTTPException(status, str(error))
    elif not isinstance(error, HTTPException):
        error = HTTPException(499, "the client has gone")  # Only the metrics see this.
    elif error.status_code == 405 and getattr(request.scope.get("route"), "path", None) in SEAL_PATHS:
        error.headers = {"Allow": "DELETE, GET, HEAD, PATCH, PUT"}  # Starlette lists only its first route's.
    return refusal(error)
