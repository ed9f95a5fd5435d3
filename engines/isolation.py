"""Runs a function in a process of its own.

TensorRT can abort, and a faulty kernel ruins its whole CUDA context. Neither may take the caller with it.
"""

import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from .engine import one_line
from .errors import PalmEdgeError
from .files import write_atomically

Result = TypeVar("Result")

STOP_SIGNALS = (1, 2, 9, 15)  # HUP, INT, KILL, TERM
PROGRESS = "palm-edge progress: "
# TensorRT prints a Python plugin's exception after these words, and passes on only that the plugin failed.
PLUGIN_EXCEPTION = "[ERROR] Exception"
# Not multiprocessing, which would import the user's main script again.
CHILD = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(sys.argv[1])"


class StoppedError(PalmEdgeError):
    """Something outside ended the process, so its work is not to blame."""


def run_isolated(task: str, function: Callable[..., Result], *arguments: Any) -> Result:
    """`task` reads like "building the fp16 embedder". A terminal shows it, with the progress reported."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    display = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with tempfile.TemporaryDirectory(prefix="palm-edge-") as folder, display:
        job, answer = Path(folder, "job"), Path(folder, "answer")
        job.write_bytes(pickle.dumps((function, arguments)))
        bar, last_words = display.add_task(task, total=None), "no message"
        plugin_error = ""
        command = [sys.executable, "-c", CHILD, folder, *sys.path]
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as child:
            try:
                for line in child.stdout or ():
                    if line.startswith(PROGRESS):
                        phase, done, total = json.loads(line.removeprefix(PROGRESS))
                        display.update(bar, description=f"{task}: {phase}", completed=done, total=total)
                    elif line.strip():
                        last_words = one_line(line)[:300]
                        if PLUGIN_EXCEPTION in line and not plugin_error:
                            plugin_error = f". The plugin said: {last_words}"
            except BaseException:
                child.kill()
                raise
        if answer.exists():  # Whatever happened after it: some libraries crash at exit.
            result = pickle.loads(answer.read_bytes())
        elif -child.returncode in STOP_SIGNALS:
            raise StoppedError(f"the process {task} was stopped; if nobody stopped it, free some memory")
        else:
            ending = _ending(child.returncode)
            result = PalmEdgeError(
                f"the process {task} {ending} ({last_words}); run `palm-edge doctor --gpu`"
            )
    if isinstance(result, PalmEdgeError):
        raise PalmEdgeError(f"{result}{plugin_error}") if plugin_error else result
    return cast(Result, result)


def _ending(code: int) -> str:
    return f"crashed: {signal.strsignal(-code)}" if code < 0 else f"ended with status {code}"


def report_progress(phase: str, done: int, total: int) -> None:
    # One write, so that lines from the builder's threads cannot interleave.
    os.write(1, f"\n{PROGRESS}{json.dumps([phase, done, total])}\n".encode())


def serve(folder: str) -> None:
    function, arguments = pickle.loads(Path(folder, "job").read_bytes())
    try:
        result = function(*arguments)
    except PalmEdgeError as error:
        result = error
    write_atomically(Path(folder, "answer"), pickle.dumps(result))
