"""Finds the GPU through the driver alone. TensorRT crashes when there is none, so this comes first."""

import ctypes
import sys
from dataclasses import dataclass
from pathlib import Path

from ..errors import PalmEdgeError

DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
JETSON_RELEASE = Path("/etc/nv_tegra_release")
PCI_DEVICES = Path("/sys/bus/pci/devices")
NVIDIA, DISPLAY_CLASS = "0x10de", "0x03"
MAJOR, MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*
STUB_LIBRARY, NO_DEVICE, NOT_SUPPORTED, UNKNOWN = 34, 100, 801, 999
JOIN_GROUPS = "add this user to the groups video and render, and log in again"
CURES = {
    STUB_LIBRARY: "take CUDA's `stubs` folder out of LD_LIBRARY_PATH",
    NO_DEVICE: "check CUDA_VISIBLE_DEVICES, and that this user is in the video and render groups",
}


@dataclass(frozen=True)
class Gpu:
    """The first CUDA device. `cuda` is the newest CUDA release that its driver serves."""

    name: str
    architecture: str
    cuda: str

    def __str__(self) -> str:
        return f"{self.name} ({self.architecture}, CUDA {self.cuda})"


def find_gpu() -> Gpu | None:
    """None if the machine has no NVIDIA GPU. Raises if it has one that cannot be used."""
    try:
        driver = ctypes.CDLL(DRIVER)
    except OSError as error:
        if not has_nvidia_hardware():
            return None
        raise PalmEdgeError(
            f"the NVIDIA driver does not load ({error}); install it, or start this container with the GPU"
        ) from error
    device, major, minor, version = (ctypes.c_int() for _ in range(4))
    name = ctypes.create_string_buffer(256)
    status = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetName(name, len(name), device)
        or driver.cuDeviceGetAttribute(ctypes.byref(major), MAJOR, device)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), MINOR, device)
        or driver.cuDriverGetVersion(ctypes.byref(version))
    )
    if status in CURES and not has_nvidia_hardware():
        return None
    if status:
        cure = CURES.get(status, "reboot if the driver was just updated, or else reinstall it")
        # That is how a Jetson's driver says that it may not open its device nodes.
        if status in (NOT_SUPPORTED, UNKNOWN) and JETSON_RELEASE.exists():
            cure = JOIN_GROUPS
        raise PalmEdgeError(f"the NVIDIA driver does not start (CUDA error {status}); {cure}")
    cuda = f"{version.value // 1000}.{version.value % 1000 // 10}"
    return Gpu(name.value.decode(errors="replace"), f"sm{major.value}{minor.value}", cuda)


def has_nvidia_hardware() -> bool:
    return JETSON_RELEASE.exists() or any(
        vendor.read_text().strip() == NVIDIA
        and vendor.with_name("class").read_text().startswith(DISPLAY_CLASS)
        for vendor in PCI_DEVICES.glob("*/vendor")
    )
