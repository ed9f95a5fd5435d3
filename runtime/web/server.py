"""The web server as a sink: it has a thread of its own, and costs nothing per frame while nobody looks."""

import asyncio
import json
import logging
import threading
import time
from contextlib import suppress

from aiohttp import web

from ..events import Event, Preview
from ..sinks import Sink
from .access import Access
from .api.photos import PhotoRoutes
from .pictures import pictures
from .routes import Routes
from .simulated_source import SimulatedSource
from .status import Status

VIEW_EVERY_S = 0.1
VIEW_WAIT_S = 1.0
SHUTDOWN_S = 0.5

# aiohttp logs a traceback for each malformed request, which would let anyone fill the journal.
muted = logging.Logger(__name__, logging.CRITICAL)


class WebServer(Sink):
    """A picture is made only when asked for, once for all viewers, and in the lull after a frame's result."""

    wants_late_matches = True

    def __init__(
        self,
        access: Access,
        status: Status,
        simulated: SimulatedSource | None = None,
        photos: PhotoRoutes | None = None,
    ) -> None:
        self._status = status
        self._viewers: set[asyncio.Future[str]] = set()
        self._shown_at = -VIEW_EVERY_S
        self._loop = asyncio.new_event_loop()
        app = Routes(access, status, simulated, self._next_view).application()
        if photos:
            photos.add_to(app)
        self._runner = web.AppRunner(app, access_log=None, logger=muted, shutdown_timeout=SHUTDOWN_S)
        self._thread = threading.Thread(target=self._loop.run_forever, name="web", daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(access), self._loop).result()

    @property
    def wants_views(self) -> bool:  # type: ignore[override]
        return bool(self._viewers) and time.monotonic() - self._shown_at > 0.9 * VIEW_EVERY_S

    def emit(self, event: Event) -> None:
        self._status.note(event)

    def show(self, view: Preview) -> None:
        self._shown_at = time.monotonic()
        shown = pictures(view, self._status.latest_event)
        self._loop.call_soon_threadsafe(self._hand_out, json.dumps(shown))

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self, access: Access) -> None:
        await self._runner.setup()
        await web.SockSite(self._runner, access.socket, ssl_context=access.tls).start()

    async def _next_view(self) -> str:
        viewer: asyncio.Future[str] = self._loop.create_future()
        self._viewers.add(viewer)
        try:
            with suppress(asyncio.TimeoutError):
                return await asyncio.wait_for(viewer, VIEW_WAIT_S)
            return "{}"
        finally:
            self._viewers.discard(viewer)

    def _hand_out(self, view: str) -> None:
        for viewer in self._viewers:
            if not viewer.done():
                viewer.set_result(view)
