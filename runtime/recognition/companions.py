"""Reading each palm with a second model, while a gallery moves from one model to another."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol
from weakref import WeakSet

from ..geometry import Box, wrap_degrees
from .reading import Reading

if TYPE_CHECKING:
    from .recognizer import Recognizer

# Two models whose boxes differ by more than this may have chosen different hands.
MIN_OVERLAP, MAX_TURN_DEGREES = 0.6, 20

log = logging.getLogger(__name__)


class ModelSource(Protocol):
    """A gallery, as a recogniser sees it."""

    def models_in_use(self) -> Mapping[str, bool]:
        """By model id: True if somebody can be recognised by that model only."""

    def model(self, model_id: str) -> str | Path: ...


class ModelInTransition(str):
    """A model's name or folder, which also leads `Recognizer` to the gallery's other models."""

    source: ModelSource


class Companions:
    """The recognisers of a gallery's other models. Each loads in a thread of its own, on first need."""

    def __init__(self, model_id: str, open_model: Callable[[str | Path], "Recognizer"]) -> None:
        self._own_id, self._open_model = model_id, open_model
        self._sources: WeakSet[ModelSource] = WeakSet()
        self._loads: dict[str, Future[Recognizer]] = {}
        self._lock = threading.Lock()

    def follow(self, source: ModelSource) -> None:
        """From now on, read each palm with every model that `source` uses."""
        with self._lock:
            self._sources.add(source)
        wait([load for load, _ in self._wanted()])

    def get(self, source: ModelSource, model_id: str) -> "Recognizer":
        return self._load(source, model_id).result()

    def extend(self, reading: Reading, read: Callable[["Recognizer"], Reading]) -> Reading:
        """Add the other models' templates of the same hand. `read` puts the same frames to one of them."""
        if reading.template is None or not self._sources:
            return reading
        others = []
        for load, is_needed in self._wanted():
            # A model that is only being moved to holds up no decision, and fails none.
            if is_needed or (load.done() and not load.exception()):
                other = read(load.result())
                if other.template and shows_same_hand(reading, other):
                    others.append(other.template)
        return replace(reading, template=replace(reading.template, companions=tuple(others)))

    def close(self) -> None:
        with self._lock:
            self._sources.clear()
            loads, self._loads = self._loads, {}
        for load in loads.values():
            load.add_done_callback(_close)

    def _wanted(self) -> Iterator[tuple["Future[Recognizer]", bool]]:
        with self._lock:
            sources = list(self._sources)
        wanted: dict[Future[Recognizer], bool] = {}
        for source in sources:
            for model_id, is_needed in source.models_in_use().items():
                if model_id != self._own_id:
                    load = self._load(source, model_id)
                    wanted[load] = is_needed or wanted.get(load, False)
        return iter(wanted.items())

    def _load(self, source: ModelSource, model_id: str) -> "Future[Recognizer]":
        def run(load: "Future[Recognizer]") -> None:
            try:
                load.set_result(self._open_model(source.model(model_id)))
            except Exception as error:
                log.error("the gallery's model %s cannot be loaded: %s", model_id, error)
                load.set_exception(error)

        with self._lock:
            if model_id not in self._loads:
                self._loads[model_id] = Future()
                threading.Thread(target=run, args=[self._loads[model_id]], name="model", daemon=True).start()
            return self._loads[model_id]


def shows_same_hand(first: Reading, second: Reading) -> bool:
    return _coincide(first.box, second.box) and _coincide(first.ir_box, second.ir_box)


def _close(load: "Future[Recognizer]") -> None:
    if not load.exception():
        load.result().close()


def _coincide(first: Box | None, second: Box | None) -> bool:
    if first is None or second is None:
        return first is second
    turn = abs(wrap_degrees(first.angle - second.angle))
    return turn <= MAX_TURN_DEGREES and first.overlap(second) >= MIN_OVERLAP
