"""The terminal's loop, with its health and latency."""

from .pipeline import Pipeline

__all__ = ["Pipeline"]
