"""Builds and talks to the stand-in driver."""

import ctypes
import re
import subprocess
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
SIDE = ROOT / ".venv-gpu"


def undefined_symbols(library, pattern):
    listing = subprocess.run(["nm", "-D", "-u", library], capture_output=True, text=True, check=True).stdout
    return re.findall(rf" U ({pattern})$", listing, re.MULTILINE)


def build_driver(folder):
    """pycuda links against far more calls than it makes here; those answer "not supported"."""
    wanted = [
        name
        for found in SIDE.glob("pycuda/pycuda/_driver*.so")
        for name in undefined_symbols(found, r"cu\w+")
    ]
    rest = folder / "rest.cpp"
    rest.write_text(
        "".join(f'extern "C" __attribute__((weak)) int {name}() {{ return 801; }}\n' for name in wanted)
    )
    library = folder / "libcuda.so.1"
    command = [
        "g++",
        "-std=c++17",
        "-shared",
        "-fPIC",
        f"-I{ROOT / 'engines/tensorrt'}",
        f"-Wl,-soname,{library.name}",
    ]
    subprocess.run([*command, Path(__file__).with_name("libcuda.cpp"), rest, "-o", library], check=True)
    return library


def build_empty_tensorrt(folder):
    """Libraries that let the real bindings import, and do nothing."""
    names = {
        name
        for found in SIDE.glob("tensorrt-*/*/tensorrt.so")
        for name in undefined_symbols(found, r"(?:create|get|init)[A-Z]\w+")
    }
    source = "".join(f"void* {name}() {{ return 0; }}\n" for name in names)
    for major in (10, 11):
        for library in ("nvinfer", "nvinfer_plugin", "nvonnxparser"):
            command = ["gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", folder / f"lib{library}.so.{major}"]
            subprocess.run(command, input=source, text=True, check=True)


@cache
def libcuda():
    library = ctypes.CDLL("libcuda.so.1")
    library.stand_in_calls.restype = ctypes.c_char_p
    return library


def calls():
    return libcuda().stand_in_calls().decode().split()


def fail(call, code=1):
    libcuda().stand_in_fail(f"{call}:{code}".encode())


def assert_all_released():
    assert "MISUSE" not in calls()
    assert libcuda().stand_in_alive() == 0
