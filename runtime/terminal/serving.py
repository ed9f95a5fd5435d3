"""Builds a server from its settings: the operator's page and uploaded photos, with no camera and no door."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

from ..library.palms import Palms
from ..library.result import Result
from ..pair_reader import PairReader
from ..pipeline import Pipeline
from ..pipeline.no_camera import CameralessPipeline
from ..settings import Settings
from .outputs import open_access

log = logging.getLogger(__name__)


@contextmanager
def open_server(settings: Settings) -> Iterator[Pipeline]:
    """It answers requests from now on. `run` what it yields to wait, and `stop` it from any thread."""
    with closing(open_access(settings)) as access, Palms(settings=settings) as palms:
        from ..web.api.photos import PhotoRoutes  # `open_access` has checked for the extra.
        from ..web.enrolment import WebEnrolment
        from ..web.server import WebServer
        from ..web.status import Status

        def note(result: Result) -> None:
            status.note(result.to_event())
            pipeline.latency.add(result.stage_ms)

        for warning in palms.gallery.warnings():
            log.warning("%s", warning)
        enrolment = WebEnrolment(palms.matcher, has_ir=False)
        reader = PairReader(palms.matcher.recognizer, expects_ir=False)
        with closing(CameralessPipeline(reader, enrolment, settings.budget_ms)) as pipeline:
            status = Status(pipeline, enrolment, settings.terminal_id, "upload")
            photos = PhotoRoutes(access, lambda: palms, settings.web_uploads_per_minute, note)
            pipeline.sinks.append(WebServer(access, status, photos=photos))
            yield pipeline
