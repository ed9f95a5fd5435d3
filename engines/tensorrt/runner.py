"""Runs a TensorRT engine: one upload, one execution and one download a frame, replayed as a CUDA graph."""

import logging
import math
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from ..cuda.device import Action, Device, open_device
from ..cuda.gpu import Gpu
from ..engine import Inputs, Tensors
from ..errors import PalmEdgeError
from .libraries import import_tensorrt, shared_logger
from .plugin import register_plugin
from .spec import EngineSpec

log = logging.getLogger(__name__)

ALIGNMENT = 256


class TensorRtEngine:
    """Any thread may call it. Whatever is still open when the program ends is closed in order."""

    def __init__(self, plan: bytes, spec: EngineSpec, gpu: Gpu) -> None:
        self.backend, self.precision, self.plugin = spec.backend, spec.precision, spec.plugin
        trt = import_tensorrt(spec.backend)
        self._session = _Session(open_device(), trt)
        self._finalizer = weakref.finalize(self, self._session.close)
        try:
            with self._session.device.current():
                if spec.plugin:
                    register_plugin(trt, gpu.architecture)
                self._session.open(plan)
        except BaseException:
            self.close()
            raise

    @property
    def replays_graph(self) -> bool:
        return self._session.replay is not None

    def run(self, inputs: Inputs) -> Tensors:
        return self._session.run(inputs)

    def event_ms(self, samples: Iterable[Inputs], *, transfers: bool) -> list[float]:
        """The GPU's own time for each sample. Without `transfers`, it is uploaded before the clock starts."""
        return self._session.event_ms(samples, transfers)

    def close(self) -> None:
        self._finalizer()


class _Session:
    """The resources, apart from the engine so that its finalizer can reach them."""

    _runtime: Any
    _engine: Any
    _context: Any

    def __init__(self, device: Device, trt: Any) -> None:
        self.device = device
        self.replay: Action | None = None
        self._trt, self._logger = trt, shared_logger(trt)
        self._lock = threading.Lock()
        self._cleanup = ExitStack()
        self._closed = False
        self._inputs: Tensors = {}
        self._outputs: Tensors = {}

    def open(self, plan: bytes) -> None:
        self._stream = self.device.stream(self._cleanup)
        # Each TensorRT object is freed with its last reference, and must go before the one that made it.
        self._hold("_runtime", self._trt.Runtime(self._logger), "start")
        self._hold("_engine", self._runtime.deserialize_cuda_engine(plan), "load the engine")
        addresses = self._allocate()
        self._hold("_context", self._engine.create_execution_context(), "make an execution context")
        if not all(self._context.set_tensor_address(*item) for item in addresses.items()):
            raise self._failure("bind the buffers")
        # TensorRT sets itself up on the first execution, and that work cannot be captured.
        self._enqueue()
        self._stream.wait()
        try:
            self.replay = self._stream.capture(self._enqueue, self._cleanup)
        except PalmEdgeError as error:
            log.warning("Running without a CUDA graph, which is slower: %s", error)

    def _hold(self, name: str, value: Any, purpose: str) -> None:
        if value is None:
            raise self._failure(purpose)
        setattr(self, name, value)
        self._cleanup.callback(delattr, self, name)

    def _failure(self, purpose: str) -> PalmEdgeError:
        return PalmEdgeError(
            f"TensorRT could not {purpose} ({self._logger.reason()}); run `palm-edge doctor --gpu`"
        )

    def _allocate(self) -> dict[str, int]:
        """One pinned block and one on the device for all inputs, and the same for all outputs."""
        trt, engine = self._trt, self._engine
        dtypes = {trt.DataType.FLOAT: "float32", trt.DataType.UINT8: "uint8"}
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        blocks, addresses = [], {}
        for mode, views in ((trt.TensorIOMode.INPUT, self._inputs), (trt.TensorIOMode.OUTPUT, self._outputs)):
            layout, size = [], 0
            for name in (name for name in names if engine.get_tensor_mode(name) == mode):
                shape, dtype = tuple(engine.get_tensor_shape(name)), dtypes[engine.get_tensor_dtype(name)]
                layout.append((name, shape, dtype, size))
                size += -(-math.prod(shape) * np.dtype(dtype).itemsize // ALIGNMENT) * ALIGNMENT
            pinned = self.device.allocate_pinned(size, self._cleanup)
            pinned.fill(0)
            address = self.device.allocate(size, self._cleanup)
            blocks.append((pinned, address))
            for name, shape, dtype, offset in layout:
                views[name], addresses[name] = np.ndarray(shape, dtype, pinned, offset), address + offset
        (self._sent, self._sent_to), (self._received, self._received_from) = blocks
        return addresses

    def _upload(self) -> None:
        self._stream.upload(self._sent_to, self._sent)

    def _execute(self) -> None:
        if not self._context.execute_async_v3(self._stream.handle):
            raise self._failure("run the engine")

    def _enqueue(self) -> None:
        self._upload()
        self._execute()
        self._stream.download(self._received, self._received_from)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock, self.device.current():
            if self._closed:
                raise PalmEdgeError("this engine is closed; make a new Recognizer")
            yield

    def _stage(self, inputs: Inputs) -> None:
        for name, view in self._inputs.items():
            value = inputs.get(name)
            if value is None or value.shape != view.shape or value.dtype != view.dtype:
                given = "nothing" if value is None else f"{value.dtype}{list(value.shape)}"
                raise PalmEdgeError(f"the input {name} must be {view.dtype}{list(view.shape)}, not {given}")
            np.copyto(view, value)

    def run(self, inputs: Inputs) -> Tensors:
        with self._turn():
            self._stage(inputs)
            try:
                (self.replay or self._enqueue)()
            finally:
                # Even after a failure, so that no copy is still reading what the next frame overwrites.
                self._stream.wait()
            return {name: view.copy() for name, view in self._outputs.items()}

    def event_ms(self, samples: Iterable[Inputs], transfers: bool) -> list[float]:
        with self._turn(), ExitStack() as cleanup:
            if transfers:
                launch = self.replay or self._enqueue
            else:
                # A graph only if frames are one too, so that the two times differ by the copies alone.
                launch = (self.replay and self._stream.capture(self._execute, cleanup)) or self._execute
            elapsed_ms, times = self._stream.timer(cleanup), []
            for inputs in samples:
                self._stage(inputs)
                if not transfers:
                    self._upload()
                times.append(elapsed_ms(launch))
            return times

    def close(self) -> None:
        with self._lock:
            self._closed = True
            # A GPU that has failed fails these calls too, and there is nothing more to be done about it.
            with suppress(PalmEdgeError), self.device.current(), self._cleanup:
                if hasattr(self, "_stream"):
                    self._stream.wait()
