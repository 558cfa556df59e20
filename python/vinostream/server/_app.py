"""The application, and the routes that run no model."""

from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response, WebSocket
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from . import _live, _retrieval, _speech, _text, _voice
from ._access import REALTIME_PATH
from ._errors import ApiError
from ._events import Json
from ._gate import Gate
from ._models import OPTIONS, Model
from ._realtime import client_secrets
from ._realtime import route as realtime
from ._responses import routes as responses
from ._service import Service, TheService

_PAGE = Path(__file__).with_name("page")

router = APIRouter()


def create_app(service: Service) -> FastAPI:
    app = FastAPI(openapi_url=None)  # FastAPI's own pages load scripts from elsewhere
    app.state.service = service
    for routes in (
        router,
        _text.router,
        responses.router,
        _speech.router,
        _voice.router,
        _retrieval.router,
        _live.router,
        realtime.router,
        client_secrets.router,
    ):
        app.include_router(routes)
    app.add_api_websocket_route("/{path:path}", _no_such_socket)
    app.mount("/page", StaticFiles(directory=_PAGE))
    app.add_exception_handler(HTTPException, _in_envelope)
    app.add_middleware(Gate, service=service)
    if origins := sorted(service.access.origins):  # outside the gate: a preflight has no key, and errors need it too
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=["Retry-After"],
        )
    return app


async def _in_envelope(request: Request, error: Exception) -> Response:
    failure, path = ApiError.of(error), request.scope["path"]
    if failure.status == 404:
        cause = (
            "is a WebSocket: a proxy must pass Upgrade on"
            if path in (_live.PATH, REALTIME_PATH)
            else "is no route of this server"
        )
        failure = ApiError(404, f"{request.method} {path} {cause}", code="unknown_url")
    elif failure.status == 405:
        failure.args = (f"{path} takes {failure.headers.get('Allow', 'GET')}, not {request.method}",)
    return failure.response()


async def _no_such_socket(socket: WebSocket) -> None:
    message = (
        f"there is no WebSocket at {socket.scope['path']}: "
        f"live captions are at {_live.PATH}, and conversations at {REALTIME_PATH}"
    )
    await socket.send_denial_response(ApiError(404, message, code="unknown_url").response())


@router.get("/")
async def page() -> Response:
    return FileResponse(_PAGE / "index.html")


@router.get("/health")
async def health() -> Json:
    return {"status": "ok"}


@router.get("/metrics")
async def metrics(service: TheService) -> Response:
    return Response(service.metrics.render(), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/models")
async def models(service: TheService) -> Json:
    return {"object": "list", "data": [_describe(model.name, model, service) for model in service.models]}


@router.get("/v1/models/{name:path}")
async def model(name: str, service: TheService) -> Json:
    found = next(filter(None, (service.models.named(kind, name) for kind in OPTIONS)), None)
    if found is None:
        raise ApiError(404, f"the model {name!r} is not loaded", param="model", code="model_not_found")
    return _describe(name, found, service)


def _describe(name: str, model: Model, service: Service) -> Json:
    own = {"kind": model.kind, "loaded": model.loaded is not None}
    return {"id": name, "object": "model", "created": service.started, "owned_by": "vinostream"} | own
