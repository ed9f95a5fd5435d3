"""Checks this machine. Every problem comes with its cure."""

import grp
import importlib.metadata
import os
import platform
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import cv2

from ...engines.cache import StoredEngine, cache_folder, writable_cache
from ...engines.cpu.library import has_offline_cores
from ...engines.cuda.device import open_device
from ...engines.cuda.gpu import JETSON_RELEASE, JOIN_GROUPS, find_gpu
from ...engines.engine import one_line
from ...engines.errors import PalmEdgeError
from ...engines.graph.ranges import Ranges
from ...engines.load import load_engine, usable_gpu
from ...engines.parity import load_probes
from ...engines.tensorrt.kernel import compile_kernel
from ...engines.tensorrt.libraries import RTX, TENSORRT, import_tensorrt, installed_backends
from ..model.files import ModelFiles
from ..sources import v4l2
from ..sources.streams import OLDEST_OPENCV, OPENCV_VERSION

OK, NOTE, PROBLEM = "ok", "note", "problem"
PACKAGES = ("palm-edge", "numpy", "onnx", "onnxruntime", "cuda-bindings", "pycuda", "torch")

Lines = Iterator[tuple[str, str]]


@dataclass(frozen=True)
class Check:
    topic: str
    state: str
    detail: str


def machine_topics(model: str) -> dict[str, Callable[[], Lines]]:
    return {
        "Versions": _versions,
        "Board": _board,
        "GPU": _gpu,
        "TensorRT": _tensorrt,
        "OpenCV": _opencv,
        "Cameras": _cameras,
        "Model": lambda: _model(model),
        "Cache": _cache,
    }


def examine(topics: Mapping[str, Callable[[], Lines]]) -> Iterator[Check]:
    for topic, look in topics.items():
        try:
            for state, detail in look():
                yield Check(topic, state, detail)
        except (PalmEdgeError, OSError) as error:
            yield Check(topic, PROBLEM, one_line(error))


def _versions() -> Lines:
    found = [f"Python {platform.python_version()}"]
    for package in PACKAGES:
        with suppress(importlib.metadata.PackageNotFoundError):
            found.append(f"{package} {importlib.metadata.version(package)}")
    yield OK, ", ".join(found)
    yield OK, platform.platform()


def _board() -> Lines:
    if has_offline_cores():
        yield NOTE, "some cores are offline; on Arm, ONNX Runtime may need them all to check an engine"
    if not JETSON_RELEASE.exists():
        return
    yield OK, "Jetson Linux " + JETSON_RELEASE.read_text().partition("\n")[0].lstrip("# ")
    with suppress(OSError, subprocess.SubprocessError):
        answer = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, timeout=5).stdout
        yield from ((OK, line) for line in answer.splitlines() if "Power Mode" in line)
    lacking = [
        group.gr_name
        for group in grp.getgrall()
        if group.gr_name in ("video", "render") and group.gr_gid not in (os.getegid(), *os.getgroups())
    ]
    if lacking and os.geteuid():
        yield PROBLEM, f"this user is not in {' or '.join(lacking)}; {JOIN_GROUPS}"


def _gpu() -> Lines:
    gpu = find_gpu()
    yield (OK, str(gpu)) if gpu else (NOTE, "no NVIDIA GPU: palm-edge runs on the CPU")
    if found := usable_gpu():
        gpu, backend = found
        yield OK, f"engines run on {backend} through {open_device().name}"
        if open_device().name == "pycuda":
            yield NOTE, "pycuda has no CUDA graphs; cuda-bindings starts each frame with less overhead"
        if backend == TENSORRT:
            compile_kernel(gpu.architecture)
            yield OK, f"the ROIAlign plugin's kernel compiles for {gpu.architecture}"


def _tensorrt() -> Lines:
    if not installed_backends():
        yield NOTE, "not installed; only a GPU needs it"
    for backend in installed_backends():
        cross = ": builds for other machines with `export-engine --target`" if backend == RTX else ""
        yield OK, f"{backend} {import_tensorrt(backend).__version__}{cross}"


def _opencv() -> Lines:
    registry = cv2.videoio_registry
    names = sorted(
        {registry.getBackendName(api) for api in registry.getBackends() if registry.hasBackend(api)}
    )
    yield OK, f"{cv2.__version__} with {', '.join(names)}"
    if OPENCV_VERSION < OLDEST_OPENCV:
        yield PROBLEM, "it is too old to read streams; install OpenCV 4.6 or later"
    elif "FFMPEG" not in names:
        yield PROBLEM, "it has no FFmpeg, so it reads no video files or streams; install a build that has"
    elif "GSTREAMER" in names and OPENCV_VERSION < (4, 7):
        yield NOTE, "a GStreamer pipeline that stalls is reported, but reopened only by OpenCV 4.7 and later"
    elif "GSTREAMER" not in names and JETSON_RELEASE.exists():
        yield (
            PROBLEM,
            "this build has no GStreamer and hides JetPack's; uninstall pip's opencv-python packages",
        )
    elif "GSTREAMER" not in names:
        yield NOTE, "no GStreamer, which only pipeline sources need; your distribution's OpenCV has it"


def _cameras() -> Lines:
    if not v4l2.video_nodes():
        yield NOTE, v4l2.what_to_type()
    for node in v4l2.video_nodes():
        try:
            device = v4l2.query(node)
        except PermissionError:
            yield PROBLEM, f"{node} may not be opened; add this user to the group video"
        except OSError as error:
            yield NOTE, f"{node} does not answer ({error.strerror})"
        else:
            if device.is_usable:
                kind = "infrared" if device.looks_infrared else "colour"
                yield (
                    OK,
                    f"{v4l2.source_of(device)}: {device.name}, {kind}, {' '.join(device.formats)}",
                )


def _model(model: str) -> Lines:
    files = ModelFiles.find(model)
    files.verify()
    for graph in files.graphs.values():
        load_engine(graph, backend="cpu").close()
    yield OK, f"{files.model_id}: {', '.join(files.graphs)}"
    for state, load in ((PROBLEM, load_probes), (NOTE, Ranges.load)):
        try:
            for graph in files.graphs.values():
                load(graph)
        except PalmEdgeError as error:
            yield state, str(error)
    for path in sorted(files.folder.glob("*.engine")):
        if stored := StoredEngine.load(path):
            yield OK, f"{path.name}: for {', '.join(stored.built_for)}, {_state(stored)} when exported"
        else:
            yield NOTE, f"{path.name} is damaged and is ignored; run export-engine again"


def _cache() -> Lines:
    folder = cache_folder()
    megabytes = sum(path.stat().st_size for path in folder.glob("*")) / 1e6
    yield OK, f"{folder}: {megabytes:.0f} MB, safe to delete"
    for path in sorted(folder.glob("*.engine")):
        if stored := StoredEngine.load(path):
            yield OK, f"{path.name}: {stored.fingerprint['library']}, {_state(stored)}"
        else:
            yield NOTE, f"{path.name} is damaged and will be rebuilt"
    for path in sorted(folder.glob("*.refused")):
        yield NOTE, f"{path.read_text()} (an earlier result: `export-engine` tries again)"
    if installed_backends():
        writable_cache()


def _state(stored: StoredEngine) -> str:
    return f"checked on {stored.checked_on}" if stored.checked_on else "unchecked"
