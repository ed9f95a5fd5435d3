"""Installs the top-level source folders as sub-packages of the `palm_edge` namespace."""

import sys

from setuptools import __version__, find_packages, setup

# An old one ignores pyproject.toml and installs an empty UNKNOWN-0.0.0. Ubuntu 22.04's pip picks one.
if int(__version__.split(".")[0]) < 77:
    sys.exit(
        f"palm-edge needs setuptools 77 or later to build, and was given {__version__}; "
        "run `pip install --upgrade pip`, then install again"
    )

FOLDERS = ("calib", "cli", "engines", "export", "models", "runtime", "training")
PACKAGES = find_packages(include=[pattern for name in FOLDERS for pattern in (name, f"{name}.*")])

setup(
    packages=[f"palm_edge.{package}" for package in PACKAGES],
    package_dir={f"palm_edge.{name}": name for name in FOLDERS},
)
