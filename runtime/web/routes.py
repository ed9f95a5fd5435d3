"""The HTTP interface.

The token travels in a header and never in a cookie, so a browser lends it to no other site.
"""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ...engines.errors import PalmEdgeError
from .access import Access
from .actions import actions
from .api.photos import RECOGNIZING
from .metrics import Metrics
from .records.conflict import ConflictError
from .simulated_source import SimulatedSource
from .status import Status
from .wording import plain

MAX_BODY_BYTES = 65536
PAGE = Path(__file__).with_name("page")
CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
# The same bytes for everyone, with nothing of the terminal in them: all that needs no token.
SHELL = {"/": PAGE / "index.html"} | {
    f"/{file.relative_to(PAGE).as_posix()}": file
    for file in PAGE.rglob("*")
    if file.suffix in (".css", ".js")
}
MONITORING = ("/health", "/metrics")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Server": "palm-edge",
}

log = logging.getLogger(__name__)


def refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)


class Routes:
    def __init__(
        self,
        access: Access,
        status: Status,
        simulated: SimulatedSource | None,
        next_view: Callable[[], Awaitable[str]],
    ) -> None:
        self._access, self._status, self._simulated, self._next_view = access, status, simulated, next_view
        self._actions = actions(status, simulated)

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=MAX_BODY_BYTES)
        app.add_routes(web.get(path, self._shell) for path in SHELL)
        app.router.add_get("/health", self._health)
        app.router.add_get("/metrics", self._metrics)
        app.router.add_get("/api/state", self._state)
        app.router.add_get("/api/view", self._view)
        app.router.add_post(f"/api/{{action:{'|'.join(self._actions)}}}", self._act)
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        response = self._turn_away(request) if request.path not in SHELL else None
        try:
            response = await handler(request) if response is None else response
        except ConflictError as error:
            response = web.json_response({"error": plain(str(error)), "conflict": error.stored}, status=409)
        except PalmEdgeError as error:
            response = refusal(400, plain(str(error)))
        except web.HTTPException as error:
            response = refusal(error.status, error.reason)
        except ConnectionError:
            response = refusal(400, "the request was cut short")
        except Exception:
            log.exception("the page failed unexpectedly. Please report this:")
            response = refusal(500, "the terminal failed at this; see its log")
        response.headers.update(HEADERS)
        return response

    def _turn_away(self, request: web.Request) -> web.StreamResponse | None:
        origin = request.headers.get("Origin")
        if origin and origin.partition("://")[2] != request.headers.get("Host"):
            return refusal(403, "requests from other sites are refused")
        authorization, path = request.headers.get("Authorization", ""), request.path
        if self._access.admits(authorization, path in MONITORING, path in RECOGNIZING):
            return None
        response = refusal(401, "the token is missing or wrong; send it as `Authorization: Bearer TOKEN`")
        response.headers["WWW-Authenticate"] = "Bearer"
        return response

    async def _shell(self, request: web.Request) -> web.Response:
        file = SHELL[request.path]
        return web.Response(body=file.read_bytes(), content_type=CONTENT_TYPES[file.suffix], charset="utf-8")

    async def _health(self, request: web.Request) -> web.Response:
        health = await asyncio.to_thread(self._status.health)
        return web.json_response(health, status=200 if health["healthy"] else 503)

    async def _metrics(self, request: web.Request) -> web.Response:
        text = await asyncio.to_thread(generate_latest, Metrics(self._status))
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def _state(self, request: web.Request) -> web.Response:
        state = await asyncio.to_thread(self._status.state)
        if simulated := self._simulated:
            state["simulated"] = {"hands": simulated.hands, "showing": simulated.showing}
        return web.json_response(state)

    async def _view(self, request: web.Request) -> web.Response:
        return web.json_response(text=await self._next_view())

    async def _act(self, request: web.Request) -> web.Response:
        try:
            body = json.loads(await request.read() or "{}")
        except (ValueError, RecursionError, web.RequestPayloadError):
            body = None
        if not isinstance(body, dict):
            raise PalmEdgeError("the request's body must be a JSON object")
        result = await asyncio.to_thread(self._actions[request.match_info["action"]], body)
        if isinstance(result, bytes):
            return web.Response(body=result, content_type="text/csv", charset="utf-8")
        return web.json_response(result or {})
