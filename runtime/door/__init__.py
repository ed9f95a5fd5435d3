"""Presentations, throttling, and one decision for each hand."""

from .door import Door

__all__ = ["Door"]
