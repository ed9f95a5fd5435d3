"""`Device` on pycuda, which has no CUDA graphs."""

import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from pycuda import driver

from ..engine import one_line
from ..errors import PalmEdgeError
from .device import Action, Bytes, Timer


class CudaStream:
    def __init__(self, cleanup: ExitStack) -> None:
        self._stream = driver.Stream(flags=1)  # CU_STREAM_NON_BLOCKING
        # pycuda destroys a stream with its last reference.
        cleanup.callback(delattr, self, "_stream")
        self.handle = int(self._stream.handle)

    def upload(self, address: int, pinned: Bytes) -> None:
        driver.memcpy_htod_async(address, pinned, self._stream)

    def download(self, pinned: Bytes, address: int) -> None:
        driver.memcpy_dtoh_async(pinned, address, self._stream)

    def wait(self) -> None:
        self._stream.synchronize()

    def capture(self, enqueue: Action, cleanup: ExitStack) -> Action | None:
        return None

    def timer(self, cleanup: ExitStack) -> Timer:
        events = [driver.Event(), driver.Event()]
        cleanup.callback(events.clear)

        def elapsed_ms(enqueue: Action) -> float:
            try:
                events[0].record(self._stream)
                enqueue()
                events[1].record(self._stream)
            finally:
                self.wait()
            return float(events[0].time_till(events[1]))

        return elapsed_ms


class CudaDevice:
    name = "pycuda"
    stream = CudaStream

    def __init__(self) -> None:
        driver.init()
        self._context = driver.Device(0).retain_primary_context()
        # At exit, after the engines. pycuda's own destructor would detach as if it had made the context.
        weakref.finalize(self, self._context.detach)

    @contextmanager
    def current(self) -> Iterator[None]:
        try:
            self._context.push()
            try:
                yield
            finally:
                # pycuda aborts the process if a context is still pushed when its thread ends.
                driver.Context.pop()
        except driver.Error as error:
            raise PalmEdgeError(f"{one_line(error)}; run `palm-edge doctor --gpu`") from error

    def allocate(self, size: int, cleanup: ExitStack) -> int:
        memory = driver.mem_alloc(size)
        cleanup.callback(memory.free)
        return int(memory)

    def allocate_pinned(self, size: int, cleanup: ExitStack) -> Bytes:
        pinned: Bytes = driver.pagelocked_empty(size, np.uint8)
        cleanup.callback(pinned.base.free)  # type: ignore[union-attr]
        return pinned
