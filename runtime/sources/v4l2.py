"""This machine's V4L2 cameras: which nodes capture, what each offers, and a path that outlives a reboot."""

import fcntl
import os
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...engines.errors import PalmEdgeError

DEV = Path("/dev")

# From linux/videodev2.h: struct v4l2_capability and struct v4l2_fmtdesc, with their requests.
CAPABILITY, QUERY_CAPABILITY = struct.Struct("16s32s32sIII12x"), 0x80685600
FORMAT, LIST_FORMAT = struct.Struct("III32s4s16x"), 0xC0405602
CAPTURE_BUFFERS = {0x1: 1, 0x1000: 9}  # Capability to buffer type: single-planar, multi-planar.
CAPTURES_METADATA, HAS_NODE_CAPABILITIES = 0x800000, 0x80000000

DEEP_FORMATS = ("Y16", "Y12", "Y10")
GREY_FORMATS = ("GREY", *DEEP_FORMATS)
STEREO_INFRARED_FORMATS = ("Y8I", "Y12I", "Y16I")
DEPTH_FORMATS = ("Z16", "INZI")
RAW_BAYER_FORMAT = re.compile(r"(RG|BG|GB|BA|GR)1[0246]|RGGB|GRBG|GBRG|BA81|BYR2|p[RBGg][AC]{2}")


@dataclass(frozen=True)
class VideoNode:
    """One /dev/video node. It has formats only if it captures pictures."""

    node: Path
    name: str
    bus: str
    formats: tuple[str, ...]
    is_metadata: bool = False

    @property
    def looks_infrared(self) -> bool:
        named = re.search(r"\b(n?ir|noir|infra-?red)\b", self.name, re.IGNORECASE)
        # A RealSense's infrared node offers a colour format too.
        stereo = not set(self.formats).isdisjoint(STEREO_INFRARED_FORMATS)
        return bool(named) or stereo or set(self.formats) <= set(GREY_FORMATS)

    @property
    def is_depth(self) -> bool:
        return any(name in DEPTH_FORMATS for name in self.formats) and "GREY" not in self.formats

    @property
    def is_raw(self) -> bool:
        """True for a bare sensor, whose frames only an image processor can turn into pictures."""
        return bool(self.formats) and all(map(RAW_BAYER_FORMAT.fullmatch, self.formats))

    @property
    def is_csi(self) -> bool:
        """True for a Jetson's sensor, which is read through Argus."""
        return self.is_raw and self.name.startswith("vi-output")

    @property
    def is_usable(self) -> bool:
        return bool(self.formats) and not self.is_depth and (self.is_csi or not self.is_raw)


def query(node: Path) -> VideoNode:
    """Asks the driver without starting a stream, so it works on a camera that is in use."""
    handle = os.open(node, os.O_RDWR | os.O_NONBLOCK)
    try:
        answer = fcntl.ioctl(handle, QUERY_CAPABILITY, bytes(CAPABILITY.size))
        _, name, bus, _, of_device, of_node = CAPABILITY.unpack(answer)
        able = of_node if of_device & HAS_NODE_CAPABILITIES else of_device
        formats = []
        for capability, buffer in CAPTURE_BUFFERS.items():
            with suppress(OSError):  # The driver ends its list with an error.
                for index in range(64 if able & capability else 0):
                    answer = fcntl.ioctl(handle, LIST_FORMAT, FORMAT.pack(index, buffer, 0, b"", b""))
                    formats.append(text(FORMAT.unpack(answer)[-1]))
    finally:
        os.close(handle)
    return VideoNode(node, text(name), text(bus), tuple(formats), bool(able & CAPTURES_METADATA))


def text(field: bytes) -> str:
    return field.split(b"\0")[0].decode(errors="replace").strip()


def video_nodes() -> list[Path]:
    return sorted(DEV.glob("video[0-9]*"), key=lambda node: (len(node.name), node.name))


def list_cameras() -> list[VideoNode]:
    """The nodes that give pictures and that this user may open."""
    devices = []
    for node in video_nodes():
        with suppress(OSError):
            devices.append(query(node))
    return [device for device in devices if device.is_usable]


def stable_path(device: VideoNode) -> Path:
    """By identity if that is unique, else by socket: twins, and the halves of one module, share an id."""
    others = [other for other in list_cameras() if other.node != device.node]
    has_twin = any(other.name == device.name or other.bus == device.bus for other in others)
    for kind in ("by-path",) if has_twin else ("by-id", "by-path"):
        for link in sorted((DEV / "v4l" / kind).glob("*")):
            if link.resolve() == device.node:
                return link
    return device.node


def source_of(device: VideoNode) -> str:
    """What to give as --camera or --ir. Argus counts the sensors that are present, from 0."""
    if device.is_csi:
        return f"csi:{[camera for camera in list_cameras() if camera.is_csi].index(device)}"
    return str(stable_path(device))


def find_camera(source: str) -> VideoNode:
    """`source` is an index or a device path."""
    node = (DEV / f"video{source}" if source.isdecimal() else Path(source)).resolve()
    try:
        device = query(node)
    except FileNotFoundError:
        raise PalmEdgeError(f"camera {source} does not exist; {what_to_type()}") from None
    except PermissionError:
        raise PalmEdgeError(f"camera {source} may not be opened; add this user to the group video") from None
    except OSError as error:
        raise PalmEdgeError(f"{source} is not a camera ({error.strerror}); {what_to_type()}") from None
    if device.is_csi:
        raise PalmEdgeError(f"camera {source} is a bare CSI sensor; name it {source_of(device)}")
    if not device.is_usable:
        kinds = {"the depth node": device.is_depth, "the raw sensor": device.is_raw}
        kinds |= {"the metadata node": device.is_metadata, "a node with no pictures": True}
        kind = next(kind for kind, fits in kinds.items() if fits)
        raise PalmEdgeError(f"camera {source} is {kind} of {device.name}; {what_to_type()}")
    return device


def what_to_type() -> str:
    cameras = sorted(list_cameras(), key=lambda camera: camera.looks_infrared)
    if not cameras:
        return "no camera was found: plug one in, or name a video, a folder of images or `simulated`"
    advice = f"use --camera {source_of(cameras[0])}"
    return advice if len(cameras) == 1 else f"{advice} --ir {source_of(cameras[-1])}"
