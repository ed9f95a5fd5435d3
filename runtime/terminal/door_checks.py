"""Checks one door's settings against the real gallery, cameras and receivers. Nothing opens the door."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

from ..settings import Settings
from .doctor import NOTE, OK, PROBLEM, Lines
from .opening import require_veins_for_door, shut_out
from .outputs import open_access, open_indicator, open_network_sinks, open_osdp, open_relay
from .parts import load_rig, open_cameras, open_matcher

PAIRING_S = 3.0
PANEL_S = 10.0


def door_topics(settings: Settings) -> dict[str, Callable[[], Lines]]:
    topics = {
        "Gallery": partial(_gallery, settings),
        "Rig": partial(_rig, settings),
        "Sources": partial(_sources, settings),
        "Relay": settings.relay and partial(_relay, settings),
        "OSDP": settings.osdp and partial(_panel, settings),
        "MQTT": settings.mqtt and partial(_receiver, replace(settings, webhook=None)),
        "Webhook": settings.webhook and partial(_receiver, replace(settings, mqtt=None)),
        "Page": settings.web and partial(_page, settings),
    }
    return {topic: look for topic, look in topics.items() if callable(look)}


def _gallery(settings: Settings) -> Lines:
    # On the CPU, as a GPU's first build takes minutes.
    with open_matcher(replace(settings, backend="cpu", precision="fp32")) as matcher:
        gallery = matcher.gallery
        yield OK, f"{gallery.location} opens with its key and its model: {len(gallery.people())} enrolled"
        for notice in (*gallery.warnings(), *shut_out(matcher, bool(settings.ir))):
            yield PROBLEM, notice
    if settings.allow_print_only:
        yield NOTE, "allow-print-only is set, so a photo of a palm may be admitted"


def _rig(settings: Settings) -> Lines:
    if rig := load_rig(settings):
        yield OK, f"calibrated, with a residual of {rig.residual:.1%}"
    elif settings.ir:
        yield NOTE, "not calibrated: the palm is searched for in each infrared frame"


def _sources(settings: Settings) -> Lines:
    with open_cameras(settings) as source:
        deadline, pair = time.monotonic() + PAIRING_S, None
        with suppress(StopIteration):
            while (not pair or (source.has_ir and pair.ir is None)) and time.monotonic() < deadline:
                pair = source.take() or pair
    if pair is None:
        yield PROBLEM, "no frames arrive; check the cameras' connections"
        return
    sizes = " and ".join("{1}x{0}".format(*image.shape) for image in (pair.rgb, pair.ir) if image is not None)
    yield OK, f"{source.origin}, {sizes}"
    if source.has_ir and pair.ir is None:
        yield PROBLEM, "no infrared frame pairs with a colour one; check that camera, or raise skew-ms"
    elif pair.ir is not None and (rig := load_rig(settings)):
        rig.check_sizes(pair.rgb.shape, pair.ir.shape)


def _relay(settings: Settings) -> Lines:
    require_veins_for_door(settings)
    with closing(open_relay(settings)) as relay:
        yield OK, f"{settings.relay} is free, and set to off"
        if relay.doubt:
            yield NOTE, relay.doubt


def _panel(settings: Settings) -> Lines:
    require_veins_for_door(settings)
    with closing(open_indicator(settings)) as indicator, closing(open_osdp(settings, indicator)) as reader:
        deadline = time.monotonic() + PANEL_S
        while reader.fault and time.monotonic() < deadline:
            time.sleep(max(reader.next_tick - time.monotonic(), 0))
            reader.tick()
        yield (PROBLEM, reader.fault) if reader.fault else (OK, "the panel polls; no card was sent")


def _receiver(settings: Settings) -> Lines:
    for sink in open_network_sinks(settings):
        with closing(sink):
            sink.check()
        yield OK, "accepts a connection; no event was sent"


def _page(settings: Settings) -> Lines:
    with closing(open_access(settings)) as access:
        yield OK, f"can be served at {access.url}"
