"""What the page and the sinks cost a decision, with the terminal on one core and the browser on another."""

import os
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from output_support import Broker, StandInLine, needs_mosquitto, webhook_receiver
from page_support import chromium, needs_chromium
from terminal_stand_ins import door_pipeline, live, running

from palm_edge.runtime.sinks import Sink
from palm_edge.runtime.sinks.base import Audit, JsonLines
from palm_edge.runtime.sinks.mqtt import Mqtt
from palm_edge.runtime.sinks.relay import Relay
from palm_edge.runtime.sinks.webhook import Webhook
from palm_edge.runtime.terminal.outputs import add_page
from palm_edge.runtime.web.access import Access, new_token

from .test_pipeline import BUDGET_MS, cameras, matcher, report_all, shots  # noqa: F401

ROUNDS, SECONDS = 6, 15
CORES = os.sched_getaffinity(0)
VIEWS_FETCHED = "return performance.getEntriesByType('resource').filter(r => r.name.endsWith('view')).length"


class EventTimer(Sink):
    """From capture to the event's arrival at the first sink, and to the result of every frame with a palm."""

    wants_views = True

    def __init__(self):
        self.decisions, self.frames = [], []

    def emit(self, event):
        if event.score is not None and event.stage_ms:
            self.decisions.append(event.stage_ms["total"] + 1000 * event.age_s)

    def show(self, view):
        if view.pair and view.reading.template:
            self.frames.append(1000 * (time.monotonic() - view.pair.time))


@needs_chromium
@needs_mosquitto
def test_page_and_every_sink(benchmark, report, matcher, shots, private_home, tmp_path, monkeypatch):  # noqa: F811
    """Plain and full rounds alternate, so that the machine's drift falls on both."""
    plain, full, line = EventTimer(), EventTimer(), StandInLine(monkeypatch)

    def one_round(clock):
        with live(*cameras(shots)) as source, ExitStack() as page:
            sinks = [clock, JsonLines(nowhere), Audit(matcher.gallery)]
            if clock is full:
                sinks += Relay("0:1"), Mqtt(broker.url, "door"), Webhook(receiver.url, tmp_path / "secret")
            pipeline = door_pipeline(source, matcher, sinks, budget_ms=BUDGET_MS)
            if clock is full:
                access = page.enter_context(closing(Access("0", new_token())))
                add_page(pipeline, access, matcher, source, "door")
                browser.get(f"{access.url}#token={access.token}")
            with running(pipeline) as errors:
                time.sleep(SECONDS)
            assert not errors and (clock is plain or browser.execute_script(VIEWS_FETCHED) > 2 * SECONDS)
            browser.get("about:blank")

    own_core = os.sched_getaffinity(0)
    os.sched_setaffinity(0, CORES - own_core or CORES)
    with (
        chromium() as browser,
        closing(Broker(tmp_path)) as broker,
        webhook_receiver() as receiver,
        Path(os.devnull).open("wb", buffering=0) as nowhere,
    ):
        os.sched_setaffinity(0, own_core)
        benchmark.pedantic(lambda: (one_round(plain), one_round(full)), rounds=ROUNDS)
    rises = {}
    for kind in ("decisions", "frames"):
        before, after = (np.median(getattr(clock, kind)) for clock in (plain, full))
        rises[kind] = 100 * (after / before - 1)
        report_all(
            report,
            **{f"{kind}_plain_ms": before, f"{kind}_full_ms": after, f"{kind}_rise_percent": rises[kind]},
        )
    assert receiver.posts and 1 in line.levels
    assert all(rise < 10 for rise in rises.values())
