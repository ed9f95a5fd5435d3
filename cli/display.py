"""Events and guidance for people to read."""

import re
from datetime import datetime

from rich.console import Console
from rich.live import Live
from rich.text import Text

from ..runtime.events import Event, Preview
from ..runtime.sinks import Sink

LOOKS = {"match": ("match", "bold green"), "no_match": ("refused", "bold red"), "retry": ("retry", "yellow")}


def printable(text: object) -> str:
    """File names may hold escape sequences, or bytes that are no text."""
    return re.sub("[\0-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", str(text))


def describe(event: Event) -> Text:
    word, style = LOOKS[event.event]
    details = [f"score {event.score:.2f}"] if event.score is not None else []
    if "total" in event.stage_ms:
        details.append(f"{event.stage_ms['total']:.1f} ms")
    if event.file or event.source == "simulated":
        details.append(event.file or "simulated")
    return Text.assemble(
        (f"{datetime.fromisoformat(event.time).astimezone():%H:%M:%S}  ", "dim"),
        (f"{word:<9}", style),
        printable(event.name or event.advice or (event.reason or "").replace("_", " ")),
        (printable("".join(f"  {detail}" for detail in details)), "dim"),
    )


class Display(Sink):
    """A line per event, and under them the guidance of the moment. Off a terminal, `narrate` logs it."""

    def __init__(self, stderr: bool = False, narrate: bool = False) -> None:
        self._console = Console(stderr=stderr, soft_wrap=True, highlight=False)
        self._status = Live(console=self._console, auto_refresh=False, transient=True)
        self._guidance = ""
        self.wants_views = narrate or self._console.is_terminal

    def emit(self, event: Event) -> None:
        self._console.print(describe(event))

    def show(self, view: Preview) -> None:
        if view.guidance == self._guidance or (view.pair and view.pair.file):
            return
        self._guidance = view.guidance
        if self._console.is_terminal:
            self._status.start()
            self._status.update(Text(view.guidance, "cyan"), refresh=True)
        else:
            self._console.print(Text(view.guidance))

    def close(self) -> None:
        self._status.stop()
