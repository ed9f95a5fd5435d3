"""The enrolled people and their palms, encrypted, in SQLite or PostgreSQL."""

from .gallery import Gallery
from .records import Palm, Person

__all__ = ["Gallery", "Palm", "Person"]
