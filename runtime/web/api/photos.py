"""The routes that take photos. They reach no sink, so an upload never opens a door."""

import asyncio
import logging
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from aiohttp import web

from ....engines.errors import PalmEdgeError
from ...enrolment.guided import NoUsablePalmError
from ...gallery.errors import BusyError, UnreachableError
from ...gallery.names import clean_name
from ...images import ImageError
from ...library.palms import Palms
from ...library.result import Result
from ..access import Access
from ..wording import plain
from .limits import MB, MemoryBudget, RateLimit, RefusedError
from .upload import Upload, declared_size, receive

OPENAPI = Path(__file__).with_name("openapi.json")
RECOGNIZING = ("/api/photos/identify", "/api/photos/verify", "/api/openapi.json")
"""What the token that can only recognise may reach."""
WORKERS = 2  # One decodes while the other recognises. More would only hold more decoded photos.

log = logging.getLogger(__name__)


class Route(NamedTuple):
    parts: tuple[str, ...]
    max_bytes: int


ROUTES = {
    "identify": Route(("photo", "ir"), 32 * MB),
    "verify": Route(("name", "photo", "ir"), 32 * MB),
    "enrol": Route(("name", "photo", "ir", "group", "both_hands", "add_palm"), 64 * MB),
}


class PhotoRoutes:
    """`open_palms` is called for the first upload. `on_result` is called in the server's thread."""

    def __init__(
        self,
        access: Access,
        open_palms: Callable[[], Palms],
        per_minute: int,
        on_result: Callable[[Result], None] = lambda result: None,
    ) -> None:
        self._access, self._open_palms, self._on_result = access, open_palms, on_result
        self._palms: Palms | None = None
        self._opening = threading.Lock()
        self._workers = ThreadPoolExecutor(WORKERS, "upload")
        self._rates = {is_operator: RateLimit(per_minute) for is_operator in (False, True)}
        self._memory = MemoryBudget()

    def add_to(self, app: web.Application) -> None:
        app.router.add_get("/api/openapi.json", self._openapi)
        app.router.add_post(f"/api/photos/{{route:{'|'.join(ROUTES)}}}", self._post)
        app.on_cleanup.append(self._close)

    async def _close(self, app: web.Application) -> None:
        self._workers.shutdown(cancel_futures=True)
        if self._palms:
            self._palms.close()

    async def _openapi(self, request: web.Request) -> web.Response:
        return web.Response(body=OPENAPI.read_bytes(), content_type="application/json")

    async def _post(self, request: web.Request) -> web.Response:
        try:
            return web.json_response(await self._answer(request))
        except Exception as error:
            release_frames(error)
            if not isinstance(error, RefusedError):
                raise
            return web.json_response({"error": plain(str(error))}, status=error.status, headers=error.headers)

    async def _answer(self, request: web.Request) -> dict[str, Any]:
        name = request.match_info["route"]
        route, run = ROUTES[name], asyncio.get_running_loop().run_in_executor
        is_operator = self._access.admits(request.headers["Authorization"])
        size = declared_size(request, route.max_bytes)
        self._rates[is_operator].take()
        with self._memory.holding(size):
            upload = await receive(request, route.parts)
            if name == "enrol":
                return await run(self._workers, self._enrol, upload)
            result = await run(self._workers, self._recognize, upload, name == "verify")
        self._on_result(result)
        return result.to_dict() if is_operator else discreet(result)

    def _opened(self) -> Palms:
        with self._opening:
            self._palms = self._palms or self._open_palms()
            return self._palms

    def _recognize(self, upload: Upload, is_claim: bool) -> Result:
        photo, ir = upload.required("photo"), upload.optional("ir")
        name = clean_name(upload.text("name")) if is_claim else None
        try:
            if name is None:
                return self._opened().identify(photo, ir, source="upload")
            return self._opened().verify(name, photo, ir, source="upload")
        except ImageError:
            raise
        except (
            PalmEdgeError
        ) as error:  # Its text may name files and servers, which are not a kiosk's to know.
            log.warning("an upload could not be decided: %s", error)
            raise RefusedError(503, "nobody can be recognised at present; see the server's log") from None

    def _enrol(self, upload: Upload) -> dict[str, Any]:
        left_out: list[str] = []
        try:
            person = self._opened().enroll(
                upload.text("name"),
                upload.files("photo"),
                upload.files("ir") or None,
                groups=upload.texts("group"),
                both_hands=upload.flag("both_hands"),
                add_palm=upload.flag("add_palm"),
                on_left_out=left_out.append,
                source="upload",
            )
        except NoUsablePalmError as error:
            raise RefusedError(422, str(error)) from None
        except (BusyError, UnreachableError) as error:
            raise RefusedError(503, str(error)) from None
        return {"person": person.summary(), "left_out": list(map(plain, left_out))}


def discreet(result: Result) -> dict[str, Any]:
    """With a refusal's score, a forged picture could be improved step by step until it passed."""
    hidden = {} if result else dict.fromkeys(("score", "threshold", "refused_id"))
    return result.to_dict() | hidden | {"stage_ms": {}}


def release_frames(error: BaseException | None) -> None:
    """A traceback's variables would keep the photos in memory until the next full collection."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
