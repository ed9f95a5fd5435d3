"""Opens the page and the sinks that the settings ask for. Each library is imported only if it is."""

import logging
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from platformdirs import user_config_path

from ...engines.errors import PalmEdgeError
from ..extras import extra
from ..settings import Settings
from ..sinks.indicator import Indicator

if TYPE_CHECKING:
    from ..matcher import Matcher
    from ..pipeline import Pipeline
    from ..sinks import Sink
    from ..sinks.network import NetworkSink
    from ..sinks.osdp.reader import OsdpReader
    from ..sinks.relay import Relay
    from ..sources import Source
    from ..web.access import Access
    from ..web.api.photos import PhotoRoutes

log = logging.getLogger(__name__)


def open_relay(settings: Settings) -> "Relay":
    assert settings.relay
    with extra("relay"):
        from ..sinks.relay import Relay
    return Relay(settings.relay, settings.relay_ms, settings.relay_active_low, settings.allow_print_only)


def relay_guard(settings: Settings) -> AbstractContextManager[None]:
    """A process that outlives this one, and turns the relay off if this one is killed during a pulse."""
    relay = f"Relay({settings.relay!r}, active_low={settings.relay_active_low})"
    return run_if_killed(
        [sys.executable, "-c", f"from palm_edge.runtime.sinks.relay import Relay; {relay}.close()"]
    )


@contextmanager
def run_if_killed(command: list[str]) -> Iterator[None]:
    waiting = ["/bin/sh", "-c", 'read -r _ || exec "$@"', "palm-edge-guard", *command]
    with subprocess.Popen(
        waiting, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
    ) as guard:
        try:
            yield
        finally:
            with suppress(OSError):
                guard.communicate(b"\n")


def open_network_sinks(settings: Settings) -> Iterator["NetworkSink"]:
    if settings.mqtt:
        with extra("mqtt"):
            from ..sinks.mqtt import Mqtt, default_topic
        topic = settings.mqtt_topic or default_topic(settings.terminal_id)
        yield Mqtt(settings.mqtt, topic, settings.mqtt_password_file, settings.mqtt_ca, settings.mqtt_cert)
    if settings.webhook:
        from ..sinks.webhook import Webhook

        secret_file = settings.webhook_secret_file or user_config_path("palm-edge") / "webhook.secret"
        yield Webhook(settings.webhook, secret_file, settings.webhook_ca)


def open_indicator(settings: Settings) -> Indicator:
    wanted = {name: line for name in ("led_red", "led_green", "buzzer") if (line := getattr(settings, name))}
    lines = {}
    with ExitStack() as opened:
        for name, line in wanted.items():
            with extra("relay"):
                from ..sinks.gpio import OutputLine
            output = OutputLine(name.replace("_", "-"), line, settings.indicator_active_low)
            lines[name] = opened.enter_context(closing(output))
        opened.pop_all()
    return Indicator(lines, has_panel=bool(settings.osdp))


def open_osdp(settings: Settings, indicator: Indicator) -> "OsdpReader":
    if sys.version_info < (3, 11):
        raise PalmEdgeError("OSDP needs Python 3.11 or later, as libosdp does; install palm-edge under one")
    with extra("osdp"):
        from ..sinks.osdp.reader import OsdpReader
    return OsdpReader(settings, indicator)


def open_door_sinks(settings: Settings) -> Iterator["Sink"]:
    """The relay comes first: it is off before anything else can fail, and it hears of a match first."""
    if settings.relay:
        yield (relay := open_relay(settings))
        if relay.doubt:
            log.warning("%s", relay.doubt)
    if settings.osdp or settings.led_red or settings.led_green or settings.buzzer:
        yield (indicator := open_indicator(settings))
        if settings.osdp:
            yield open_osdp(settings, indicator)
    yield from open_network_sinks(settings)


def open_access(settings: Settings, temporary_token: bool = False) -> "Access":
    """Bind the page's port and read its tokens."""
    with extra("web"):
        from ..web import server  # noqa: F401
    from ..web.access import Access, default_token_path, new_token, read_token

    file = None if temporary_token else settings.web_token_file or default_token_path()
    monitor_token, recognize_token = (
        read_token(path) if path else None
        for path in (settings.web_monitor_token_file, settings.web_recognize_token_file)
    )
    token = read_token(file) if file else new_token()
    access = Access(
        settings.web_address, token, monitor_token, settings.web_cert, settings.web_key, recognize_token
    )
    if sys.stderr.isatty() or not file:  # A lasting token must stay out of the journal.
        log.info("the page is at %s#token=%s", access.url, access.token)
    else:
        log.info("the page is at %s and its token is in %s", access.url, file)
    return access


def door_photo_routes(settings: Settings, access: "Access", matcher: "Matcher") -> "PhotoRoutes":
    """With a recogniser of their own, so that the door's frames never queue behind a photo."""
    from ..library.palms import Palms
    from ..web.api.photos import PhotoRoutes

    settings = replace(
        settings, group=sorted(matcher.groups) or None, allow_print_only=matcher.allow_print_only
    )
    open_palms = partial(Palms, matcher.gallery, settings=settings)
    return PhotoRoutes(access, open_palms, settings.web_uploads_per_minute)


def add_page(
    pipeline: "Pipeline",
    access: "Access",
    matcher: "Matcher",
    source: "Source",
    terminal: str,
    photos: "PhotoRoutes | None" = None,
) -> None:
    from ..web.enrolment import WebEnrolment
    from ..web.server import WebServer
    from ..web.simulated_source import SimulatedSource
    from ..web.status import Status

    pipeline.handler = enrolment = WebEnrolment(matcher, source.has_ir)
    simulated = source if isinstance(source, SimulatedSource) else None
    pipeline.sinks.append(
        WebServer(access, Status(pipeline, enrolment, terminal, source.origin), simulated, photos)
    )
