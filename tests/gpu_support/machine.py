"""Runs a test's body, or a command, in a process of its own that sees a stand-in GPU."""

import inspect
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from .driver import ROOT, SIDE

INHERITED_PATH = [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]
VERSIONS = ("10.3", "10.16", "11.4")
BODY = """import pickle, runpy, sys
file, name, arguments = pickle.load(sys.stdin.buffer)
runpy.run_path(file)[name](*arguments)"""
SHIM = "import sys\nfrom gpu_support import stand_in_tensorrt\nsys.modules[__name__] = stand_in_tensorrt\n"


def side_folder(name):
    if not (SIDE / name / "installed").exists():
        pytest.skip(f"{name} is not installed; run .ci/tensorrt")
    return SIDE / name


def run_body(function, *arguments, env=None):
    """Returns what it printed to standard error."""
    job = pickle.dumps((inspect.getfile(function), function.__name__, arguments))
    env = dict(env or os.environ)
    env["PYTHONPATH"] = os.pathsep.join(
        [str(ROOT / "tests"), *filter(None, [env.get("PYTHONPATH")]), *INHERITED_PATH]
    )
    done = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", BODY],
        input=job,
        env=env,
        capture_output=True,
        cwd=ROOT.parent,
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stderr.decode()


class Machine:
    """`bindings` is a TensorRT version or "rtx"."""

    def __init__(self, libraries, folder, bindings="10.3", cuda="cuda-bindings"):
        self.cache = folder / "cache" / "palm-edge" / "engines"
        self._builds = folder / "builds"
        shims = folder / f"shims-{bindings}"
        shims.mkdir(exist_ok=True)
        (shims / ("tensorrt_rtx.py" if bindings == "rtx" else "tensorrt.py")).write_text(SHIM)
        paths = [shims, ROOT / "tests", *([] if bindings == "rtx" else [side_folder(f"tensorrt-{bindings}")])]
        self.env = {
            "PYTHONPATH": os.pathsep.join(map(str, [*paths, side_folder("pycuda"), *INHERITED_PATH])),
            "LD_LIBRARY_PATH": str(libraries),
            "XDG_CACHE_HOME": str(folder / "cache"),
            "PALM_EDGE_CUDA": cuda,
            "STAND_IN_BINDINGS": "tensorrt_rtx_bindings" if bindings == "rtx" else "tensorrt_bindings",
            "STAND_IN_BUILDS": str(self._builds),
        }

    def run(self, function, *arguments, **env):
        return run_body(function, *arguments, env=os.environ | self.env | env)

    def command(self, program, *arguments, **env):
        command = [Path(sys.executable).with_name(program), *map(str, arguments)]
        return subprocess.run(command, env=os.environ | self.env | env, capture_output=True, text=True)

    @property
    def builds(self):
        return self._builds.read_text().splitlines() if self._builds.exists() else []
