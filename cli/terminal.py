"""`palm-edge run`, from its flags to its end."""

import logging
import os
import sys
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from ..runtime.door import Door
from ..runtime.gallery import Gallery
from ..runtime.gallery.database import open_database
from ..runtime.gallery.witness import Witness
from ..runtime.matcher import Matcher
from ..runtime.pair_reader import PairReader
from ..runtime.pipeline import Pipeline
from ..runtime.sinks import Sink
from ..runtime.sinks.base import Audit
from ..runtime.sinks.recording import Recording
from ..runtime.sinks.watchdog import Watchdog
from ..runtime.sources import Source
from ..runtime.sources.addresses import Kind, kind_of
from .options.terminal import open_cameras
from .outputs import add_page, door_sinks, open_access, terminal_of
from .terminal_setup import open_matcher, standard_output

log = logging.getLogger(__name__)


def run_terminal(flags: Mapping[str, Any]) -> None:
    with ExitStack() as resources, ExitStack() as unstarted:
        sinks: list[Sink] = [unstarted.enter_context(closing(sink)) for sink in door_sinks(flags)]
        access = open_access(flags, resources) if flags["web"] else None
        source = resources.enter_context(open_source(flags))
        matcher = resources.enter_context(open_matcher(flags, create=flags["web"] and is_first_use(flags)))
        sinks += [standard_output(flags["json"] or not sys.stdout.isatty()), Audit(matcher.gallery)]
        if flags["record"]:
            sinks.append(Recording(Path(flags["record"]), source.has_ir, source.origin == "simulated"))
        reader = PairReader(matcher.recognizer, source.has_ir, matcher.allow_print_only)
        door, terminal = Door(matcher.recognizer, matcher), terminal_of(flags)
        pipeline = Pipeline(source, reader, door, sinks, flags["budget_ms"], terminal)
        warn_of_removed_people(matcher.gallery)
        if source.origin == "live":
            report_readiness(matcher, source)
        if manager := os.environ.get("NOTIFY_SOCKET"):
            pipeline.sinks.append(Watchdog(pipeline, manager))
        if access:
            add_page(pipeline, access, matcher, source, terminal)
        unstarted.pop_all()  # From here on, the pipeline closes them.
        with suppress(KeyboardInterrupt):
            pipeline.run()
        log.info("%s", pipeline.latency.report())


def open_source(flags: Mapping[str, Any]) -> Source:
    kinds = {kind_of(source) for source in (flags["camera"] or "", flags["ir"] or flags["camera"] or "")}
    if not (flags["web"] and kinds == {Kind.SIMULATED}):
        return open_cameras(flags)
    from ..runtime.sources.simulation import hands_in
    from ..runtime.web.stage import Stage

    return Stage(hands_in(flags["camera"]), bool(flags["ir"]))


def is_first_use(flags: Mapping[str, Any]) -> bool:
    """A gallery that has gone missing is not made afresh: an empty one would hide the loss."""
    with closing(open_database(flags["gallery"])) as database:
        return Witness(database).last() is None


def warn_of_removed_people(gallery: Gallery) -> None:
    """Not a refusal, since trying a removal on a copy would then stop the real door."""
    if names := gallery.removed_elsewhere():
        log.warning(
            "%s admits people who were removed from another copy of it: %s. If it is a backup, "
            "use `palm-edge gallery restore` instead",
            gallery.location,
            ", ".join(names),
        )


def report_readiness(matcher: Matcher, source: Source) -> None:
    has_veins = any(palm.has_veins for palm in matcher.gallery.index())
    if has_veins and not (source.has_ir or matcher.allow_print_only):
        log.warning("without --ir, people enrolled with infrared will be refused")
    log.info("ready, on %s in %s", matcher.recognizer.backend, matcher.recognizer.precision)
