import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from gallery_support import CodeRecognizer, enrol, model_folder

from palm_edge.runtime.gallery import Gallery
from palm_edge.runtime.matcher import Matcher

FIRST_RELEASE = "e8b1473"
PRELUDE = """
import sys, types
from pathlib import Path
import numpy as np
# That release searched with a library that is no longer installed.
sys.modules["numkong"] = types.SimpleNamespace(
    hammings_pack=lambda bits, dtype: bits, dot=lambda rows, row: rows.astype(np.float32) @ row
)
from gallery_support import samples
from palm_edge.runtime import Recognizer
from palm_edge.runtime.gallery import Gallery, transfer
from palm_edge.runtime.matcher import Matcher
from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig
"""


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    """Runs a program on the code of 0.1.0, taken from the repository's history."""
    root = tmp_path_factory.mktemp("first-release")
    files = "runtime", "engines", "tests/gallery_support.py"
    try:
        command = ["git", "archive", "--prefix=palm_edge/", FIRST_RELEASE, *files]
        archive = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs the repository's history")
    subprocess.run(["tar", "-x", "-C", root], input=archive.stdout, check=True)
    (root / "palm_edge" / "__init__.py").touch()

    def run(program, *arguments):
        command = [sys.executable, "-c", PRELUDE + textwrap.dedent(program), *arguments]
        environment = {**os.environ, "PYTHONPATH": f"{root}{os.pathsep}{root / 'palm_edge' / 'tests'}"}
        subprocess.run(command, env=environment, cwd=root, check=True)

    return run


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data" / "gallery.db"


@pytest.fixture
def gallery(path):
    with Gallery(path, create=True) as opened:
        yield opened


@pytest.fixture
def three(gallery):
    """The gallery, with simulated-1 to simulated-3 in it."""
    enrol(gallery, 1, 2, 3)
    return gallery


@pytest.fixture
def recognizer(tmp_path):
    return CodeRecognizer(model_folder(tmp_path / "model"))


@pytest.fixture
def matcher(recognizer, gallery):
    return Matcher(recognizer, gallery)
