"""The few CUDA calls that the runner needs, from cuda-bindings or pycuda."""

import importlib
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ..engine import one_line
from ..errors import PalmEdgeError

Bytes = NDArray[np.uint8]
Action = Callable[[], object]
Timer = Callable[[Action], float]

CHOICE = "PALM_EDGE_CUDA"
LAYERS = {"cuda-bindings": ".bindings_device", "pycuda": ".pycuda_device"}


class Stream(Protocol):
    handle: int

    def upload(self, address: int, pinned: Bytes) -> None: ...

    def download(self, pinned: Bytes, address: int) -> None: ...

    def wait(self) -> None: ...

    def capture(self, enqueue: Action, cleanup: ExitStack) -> Action | None:
        """Record what `enqueue` does as a CUDA graph and return its launcher; None if the library cannot."""

    def timer(self, cleanup: ExitStack) -> Timer:
        """It puts an action between two CUDA events, waits, and gives the milliseconds between them."""


class Device(Protocol):
    """GPU 0 through its primary context, which TensorRT shares. All else is called inside `current`.

    Whatever is made registers its own release with `cleanup`, so it is freed in reverse order.
    """

    name: str

    def current(self) -> AbstractContextManager[None]:
        """Make the context current in this thread, and turn CUDA's errors into PalmEdgeError."""

    def allocate(self, size: int, cleanup: ExitStack) -> int: ...

    def allocate_pinned(self, size: int, cleanup: ExitStack) -> Bytes: ...

    def stream(self, cleanup: ExitStack) -> Stream: ...


@cache
def open_device() -> Device:
    """One for the whole process: releasing the context would pull it from under TensorRT's own state."""
    chosen = os.environ.get(CHOICE)
    if chosen and chosen not in LAYERS:
        raise PalmEdgeError(f"{CHOICE} is {chosen!r}; set it to {' or '.join(LAYERS)}")
    faults = []
    for name in [chosen] if chosen else LAYERS:
        try:
            device: Device = importlib.import_module(LAYERS[name], __package__).CudaDevice()
            return device
        except Exception as error:  # pycuda can even raise UnicodeDecodeError here.
            faults.append(f"{name}: {one_line(error)}")
    raise PalmEdgeError(
        f"cannot reach CUDA ({'; '.join(faults)}); install the cuda12, cuda13 or pycuda extra"
    )
