"""The TOML file of settings. Its keys are the flags' names."""

import difflib
import os
import re
import sys
from pathlib import Path
from typing import Any

from ..engines.errors import PalmEdgeError
from .settings import DECLARED, checked, type_of

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_BYTES = 65536
KEYS = DECLARED.keys() - {"fire_sinks", "osdp_install"}  # A file must not be able to leave these on.
PATHS_IF_THERE = ("camera", "ir", "model")
BACKSLASH = "between double quotes a backslash starts an escape, so write / or use 'single quotes'"


def read_settings(path: Path) -> dict[str, Any]:
    """Checked values by field name. Relative paths start at the file's own folder."""
    settings: dict[str, Any] = {}
    for written, value in parse(path).items():
        name = written.replace("-", "_")
        if name not in KEYS:
            near = [key.replace("_", "-") for key in difflib.get_close_matches(name, KEYS, 1)]
            cure = f"did you mean {near[0]}?" if near else "use the flags' names, and no tables"
            raise PalmEdgeError(f"{path} has the unknown setting {written!r}; {cure}")
        if name in settings:
            raise PalmEdgeError(f"{path} sets {written} twice; keep one")
        if any(map(has_control_character, value if isinstance(value, list) else [value])):
            raise PalmEdgeError(f"{path}: {written} holds a line break or control character; {BACKSLASH}")
        try:
            settings[name] = checked(name, beside(path.parent, name, value))
        except PalmEdgeError as error:
            raise PalmEdgeError(f"{path}: {error}") from None
    return settings


def parse(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise PalmEdgeError(f"{path} is over {MAX_BYTES // 1024} kB; is it the settings file?")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise PalmEdgeError(f"{path} cannot be read ({error.strerror}); check --config") from None
    except UnicodeDecodeError:
        raise PalmEdgeError(f"{path} is not UTF-8 text; save it as that") from None
    except (ValueError, RecursionError) as error:
        cure = f"; {BACKSLASH}" if re.search("escape|hex", str(error), re.IGNORECASE) else ""
        raise PalmEdgeError(f"{path} is not valid TOML: {error}{cure}") from None


def has_control_character(value: object) -> bool:
    """A GStreamer pipeline alone may run over several lines."""
    return isinstance(value, str) and " ! " not in value and bool(re.search("[\0-\x1f\x7f]", value))


def beside(folder: Path, name: str, value: Any) -> Any:
    is_path = type_of(name) is Path or name == "gallery"
    if value == "" and type_of(name) is Path:
        return None
    if not (value and isinstance(value, str)) or "://" in value or " ! " in value:
        return value
    path = folder / os.path.expanduser(value)  # noqa: PTH111 (Path's own can raise)
    is_there = name in PATHS_IF_THERE and not value.isdecimal() and path.exists()
    return path if is_path or is_there else value
