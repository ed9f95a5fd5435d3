"""`Device` on NVIDIA's cuda-bindings."""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from cuda.bindings import driver as driver

from ..errors import PalmEdgeError
from .device import Action, Bytes, Timer


def call(function: Any, *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status:
        raise PalmEdgeError(f"{function.__name__} failed with {status.name}; run `palm-edge doctor --gpu`")
    return results[0] if results else None


class CudaStream:
    def __init__(self, cleanup: ExitStack) -> None:
        self._stream = call(driver.cuStreamCreate, driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
        cleanup.callback(driver.cuStreamDestroy, self._stream)
        self.handle = int(self._stream)

    def upload(self, address: int, pinned: Bytes) -> None:
        call(driver.cuMemcpyHtoDAsync, address, pinned.ctypes.data, pinned.size, self._stream)

    def download(self, pinned: Bytes, address: int) -> None:
        call(driver.cuMemcpyDtoHAsync, pinned.ctypes.data, address, pinned.size, self._stream)

    def wait(self) -> None:
        call(driver.cuStreamSynchronize, self._stream)

    def capture(self, enqueue: Action, cleanup: ExitStack) -> Action | None:
        # Thread-local, so that other threads of the host program may go on using CUDA meanwhile.
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        call(driver.cuStreamBeginCapture, self._stream, mode)
        try:
            enqueue()
        finally:
            graph = call(driver.cuStreamEndCapture, self._stream)
            cleanup.callback(driver.cuGraphDestroy, graph)
        executable = call(driver.cuGraphInstantiate, graph, 0)
        cleanup.callback(driver.cuGraphExecDestroy, executable)
        return lambda: call(driver.cuGraphLaunch, executable, self._stream)

    def timer(self, cleanup: ExitStack) -> Timer:
        start, end = _event(cleanup), _event(cleanup)

        def elapsed_ms(enqueue: Action) -> float:
            try:
                call(driver.cuEventRecord, start, self._stream)
                enqueue()
                call(driver.cuEventRecord, end, self._stream)
            finally:
                self.wait()
            return float(call(driver.cuEventElapsedTime, start, end))

        return elapsed_ms


def _event(cleanup: ExitStack) -> Any:
    event = call(driver.cuEventCreate, driver.CUevent_flags.CU_EVENT_DEFAULT)
    cleanup.callback(driver.cuEventDestroy, event)
    return event


class CudaDevice:
    name = "cuda-bindings"
    stream = CudaStream

    def __init__(self) -> None:
        call(driver.cuInit, 0)
        self._context = call(driver.cuDevicePrimaryCtxRetain, call(driver.cuDeviceGet, 0))

    @contextmanager
    def current(self) -> Iterator[None]:
        call(driver.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            driver.cuCtxPopCurrent()

    def allocate(self, size: int, cleanup: ExitStack) -> int:
        address = call(driver.cuMemAlloc, size)
        cleanup.callback(driver.cuMemFree, address)
        return int(address)

    def allocate_pinned(self, size: int, cleanup: ExitStack) -> Bytes:
        address = call(driver.cuMemHostAlloc, size, 0)
        cleanup.callback(driver.cuMemFreeHost, address)
        return np.frombuffer(memoryview((ctypes.c_uint8 * size).from_address(int(address))), np.uint8)
