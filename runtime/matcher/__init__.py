"""From a template to a name, or to the reason why not."""

from .matcher import Matcher
from .verdict import Verdict

__all__ = ["Matcher", "Verdict"]
