"""Opening the page and the sinks that the flags ask for. Each library is imported only if it is."""

import logging
import platform
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from platformdirs import user_config_path

from .extras import extra

if TYPE_CHECKING:
    from ..runtime.matcher import Matcher
    from ..runtime.pipeline import Pipeline
    from ..runtime.sinks import Sink
    from ..runtime.sources import Source
    from ..runtime.web.access import Access

DOOR_SINKS = ("relay", "mqtt", "webhook")

log = logging.getLogger(__name__)


def path_of(flags: Mapping[str, Any], name: str) -> Path | None:
    return Path(flags[name]).expanduser() if flags[name] else None


def terminal_of(flags: Mapping[str, Any]) -> str:
    return flags["terminal"] or platform.node()


def open_relay(line: str, active_low: bool, pulse_ms: int = 1) -> "Sink":
    with extra("relay"):
        from ..runtime.sinks.relay import Relay
    return Relay(line, pulse_ms, active_low)


def shows_people(flags: Mapping[str, Any]) -> bool:
    from ..runtime.sources.addresses import Kind, kind_of

    return kind_of(flags["camera"] or "") not in (Kind.FILE, Kind.SIMULATED)


def door_sinks(flags: Mapping[str, Any]) -> Iterator["Sink"]:
    """The relay comes first: it is off before anything else can fail, and it hears of a match first."""
    wanted = [f"--{name}" for name in DOOR_SINKS if flags[name]]
    if wanted and not (flags["fire_sinks"] or shows_people(flags)):
        log.warning("left off, as the source is no camera: %s. --fire-sinks turns them on", ", ".join(wanted))
        return
    if flags["relay"]:
        yield open_relay(flags["relay"], flags["relay_active_low"], flags["relay_ms"])
    if flags["mqtt"]:
        with extra("mqtt"):
            from ..runtime.sinks.mqtt import Mqtt, default_topic
        files = (path_of(flags, f"mqtt_{name}") for name in ("password_file", "ca", "cert"))
        yield Mqtt(flags["mqtt"], flags["mqtt_topic"] or default_topic(terminal_of(flags)), *files)
    if flags["webhook"]:
        from ..runtime.sinks.webhook import Webhook

        secret_file = (
            path_of(flags, "webhook_secret_file") or user_config_path("palm-edge") / "webhook.secret"
        )
        yield Webhook(flags["webhook"], secret_file, path_of(flags, "webhook_ca"))


def open_access(flags: Mapping[str, Any], resources: ExitStack) -> "Access":
    """Before the model loads, so that a taken port or a missing library is reported at once."""
    with extra("web"):
        from ..runtime.web import server  # noqa: F401
    from ..runtime.web.access import Access, default_token_path, new_token, read_token

    # The demo's gallery is gone when it ends, and so is its token.
    file = (path_of(flags, "web_token_file") or default_token_path()) if "web_token_file" in flags else None
    monitor_file = path_of(flags, "web_monitor_token_file") if file else None
    tokens = read_token(file) if file else new_token(), read_token(monitor_file) if monitor_file else None
    access = Access(flags["web_address"], *tokens, path_of(flags, "web_cert"), path_of(flags, "web_key"))
    resources.enter_context(closing(access))
    if sys.stderr.isatty() or not file:  # A lasting token must stay out of the journal.
        log.info("the page is at %s#token=%s", access.url, access.token)
    else:
        log.info("the page is at %s and its token is in %s", access.url, file)
    return access


def add_page(
    pipeline: "Pipeline", access: "Access", matcher: "Matcher", source: "Source", terminal: str
) -> None:
    from ..runtime.web.board import Board
    from ..runtime.web.desk import Desk
    from ..runtime.web.server import Server
    from ..runtime.web.stage import Stage

    pipeline.attendant = desk = Desk(matcher, source.has_ir)
    stage = source if isinstance(source, Stage) else None
    pipeline.sinks.append(Server(access, Board(pipeline, desk, terminal), stage))
