"""Builds a terminal from its settings, for the command line, the demo and Python alike."""

import logging
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager

from ...engines.cuda.gpu import find_gpu
from ...engines.errors import PalmEdgeError
from ...engines.tensorrt.libraries import installed_backends
from ..door import Door
from ..matcher import Matcher
from ..pair_reader import PairReader
from ..pipeline import Pipeline
from ..settings import Settings
from ..sinks import Sink
from ..sinks.base import Audit
from ..sinks.recording import Recording
from ..sinks.watchdog import Watchdog
from ..sources import Source
from ..sources.addresses import Kind, kind_of
from .outputs import add_page, door_photo_routes, open_access, open_door_sinks, relay_guard
from .parts import open_cameras, open_matcher

BOOT_S = 90.0

log = logging.getLogger(__name__)


@contextmanager
def open_terminal(
    settings: Settings,
    sinks: Iterable[Sink] = (),
    *,
    matcher: Matcher | None = None,
    temporary_token: bool = False,
) -> Iterator[Pipeline]:
    """Open the cameras, gallery, model, sinks and page, and yield a pipeline that is ready to `run`.

    `sinks` are added to those that the settings name. A `matcher` takes the place of their gallery and
    model. With `temporary_token`, the page's token is logged and kept in no file.
    """
    with ExitStack() as resources, ExitStack() as door_sinks:
        outputs = []
        if settings.fire_sinks or kind_of(settings.camera or "") not in (Kind.FILE, Kind.SIMULATED):
            outputs = [door_sinks.enter_context(closing(sink)) for sink in open_door_sinks(settings)]
        # Before the model loads, so that a taken port or a missing library is reported at once.
        access = (
            resources.enter_context(closing(open_access(settings, temporary_token))) if settings.web else None
        )
        source = resources.enter_context(open_source(settings))
        if source.origin == "live" or settings.fire_sinks:
            require_veins_for_door(settings)
            if settings.relay:
                resources.enter_context(relay_guard(settings))
        else:  # Only its server's answer tells that a URL is a recording.
            door_sinks.close()
            outputs = []
            note_sinks_left_off(settings)
        if matcher is None:
            require_gpu_at_boot(settings)
            matcher = resources.enter_context(open_matcher(settings, create=settings.web))
        for notice in (*matcher.gallery.warnings(), *shut_out(matcher, source.has_ir)):
            log.warning("%s", notice)
        for sink in outputs:
            sink.use_gallery(matcher.gallery)

        outputs += [*sinks, Audit(matcher.gallery)]
        reader = PairReader(matcher.recognizer, source.has_ir, matcher.allow_print_only)
        door = Door(matcher.recognizer, matcher)
        pipeline = Pipeline(source, reader, door, outputs, settings.budget_ms, settings.terminal_id)
        door_sinks.pop_all()
        resources.callback(pipeline.close)
        if settings.record:
            pipeline.sinks.append(Recording(settings.record, source.has_ir, source.origin == "simulated"))
        if manager := os.environ.get("NOTIFY_SOCKET"):
            pipeline.sinks.append(Watchdog(pipeline, manager))
        if access:
            photos = door_photo_routes(settings, access, matcher)
            add_page(pipeline, access, matcher, source, settings.terminal_id, photos)
        if source.origin == "live":
            log.info("ready, on %s in %s", matcher.recognizer.backend, matcher.recognizer.precision)
        yield pipeline


def open_source(settings: Settings) -> Source:
    """With the page, simulated hands come at its user's bidding."""
    camera = settings.camera or ""
    if not (settings.web and kind_of(camera) is kind_of(settings.ir or camera) is Kind.SIMULATED):
        return open_cameras(settings)
    from ..sources.simulation import hands_in
    from ..web.simulated_source import SimulatedSource

    return SimulatedSource(hands_in(camera), bool(settings.ir))


def require_veins_for_door(settings: Settings) -> None:
    if (settings.relay or settings.osdp) and not (settings.ir or settings.allow_print_only):
        raise PalmEdgeError(
            f"{'the relay' if settings.relay else 'OSDP'} needs veins, since a photo can pass for a print; "
            "add --ir, or accept that risk with --allow-print-only"
        )


def require_gpu_at_boot(settings: Settings) -> None:
    """A service that starts before its GPU ends, so that systemd starts it again, and not on the CPU."""
    is_booting = "NOTIFY_SOCKET" in os.environ and time.clock_gettime(time.CLOCK_BOOTTIME) < BOOT_S
    if is_booting and not settings.backend and installed_backends():
        try:
            find_gpu()
        except PalmEdgeError as error:
            raise PalmEdgeError(f"the GPU is not ready yet, so soon after boot: {error}") from None


def note_sinks_left_off(settings: Settings) -> None:
    names = "relay", "mqtt", "webhook", "osdp", "led_red", "led_green", "buzzer"
    if flags := ", ".join(f"--{name.replace('_', '-')}" for name in names if getattr(settings, name)):
        log.warning("left off, as the source is no camera: %s. --fire-sinks turns them on", flags)


def shut_out(matcher: Matcher, has_ir: bool) -> Iterator[str]:
    """Notices of people whom this door will always refuse, which is most often a slip in the settings."""
    people = [person for person in matcher.gallery.index().people() if person.palms]
    for group in sorted(matcher.groups.difference(group for person in people for group in person.groups)):
        yield f"nobody is in the group {group!r}; check its spelling with `palm-edge gallery list`"
    if matcher.allow_print_only:
        return
    with_veins = sum(person.has_veins for person in people)
    if has_ir and (count := len(people) - with_veins):
        yield f"{count} enrolled without infrared will be refused; enrol them again with --ir and --add-palm"
    if with_veins and not has_ir:
        yield f"{with_veins} enrolled with infrared will be refused; add --ir"
