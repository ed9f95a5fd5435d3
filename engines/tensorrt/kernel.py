"""Compiles the ROIAlign kernel with NVRTC and launches it.

This needs cuda-bindings: pycuda has no NVRTC, and cannot launch on a stream that TensorRT made.
"""

import ctypes
import struct
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ..engine import one_line
from ..errors import PalmEdgeError

SOURCE = Path(__file__).with_name("roi_align.cu")
BLOCK = 128


@cache
def compile_kernel(architecture: str) -> bytes:
    """Machine code for `sm87` or the like. PTX would need a driver at least as new as NVRTC."""
    cure = "install the cuda12 or cuda13 extra, whichever matches the driver"
    try:
        from cuda.bindings import nvrtc

        status, program = nvrtc.nvrtcCreateProgram(SOURCE.read_bytes(), SOURCE.name.encode(), 0, [], [])
    except (ImportError, RuntimeError) as error:
        raise PalmEdgeError(
            f"the plugin needs cuda-bindings and NVRTC ({one_line(error)}); {cure}"
        ) from error
    option = f"--gpu-architecture=sm_{architecture.removeprefix('sm')}"
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, 1, [option.encode()])
        if status:
            log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            reason = one_line(log.rstrip(b"\0").decode(errors="replace")) or status.name
            raise PalmEdgeError(f"NVRTC cannot compile for {architecture} ({reason}); {cure}")
        cubin = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, cubin)
        return bytes(cubin)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


class Kernel:
    """The kernel, loaded into the current context for the rest of the process."""

    def __init__(self, architecture: str) -> None:
        cubin = compile_kernel(architecture)
        from ..cuda.bindings_device import call, driver

        module = call(driver.cuModuleLoadData, cubin)
        self._functions = {
            half: call(driver.cuModuleGetFunction, module, name)
            for half, name in ((False, b"roi_align_fp32"), (True, b"roi_align_fp16"))
        }

    def launch(
        self,
        half: bool,
        addresses: Sequence[int],
        shape: Sequence[int],
        settings: Sequence[float],
        stream: int,
    ) -> None:
        """`addresses`: features, boxes, output. `settings`: output size, samples, spatial scale."""
        from ..cuda.bindings_device import call, driver

        side, samples = int(settings[0]), int(settings[1])
        packed = ctypes.create_string_buffer(
            struct.pack("3Q6if", *addresses, *shape, side, samples, settings[2])
        )
        arguments = (ctypes.c_void_p * 4)(*(ctypes.addressof(packed) + 8 * index for index in range(4)))
        blocks = -(-shape[0] * shape[1] * side * side // BLOCK)
        grid = (blocks, 1, 1, BLOCK, 1, 1)
        call(driver.cuLaunchKernel, self._functions[half], *grid, 0, stream, ctypes.addressof(arguments), 0)
