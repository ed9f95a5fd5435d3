"""Where events go. A sink that needs an optional library imports it in its own module."""

from .base import Sink

__all__ = ["Sink"]
