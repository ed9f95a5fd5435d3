"""A recogniser that threads can share."""

import threading
from typing import Any

from ..recognition.reading import Reading
from ..recognition.recognizer import Recognizer


class SharedRecognizer(Recognizer):
    """Frames are read one at a time, as an engine has one set of buffers. Comparing needs no engine."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._turn = threading.RLock()
        super().__init__(*arguments, **options)

    def read(self, *frames: Any, **options: Any) -> Reading:
        with self._turn:
            return super().read(*frames, **options)

    def close(self) -> None:
        with self._turn:
            super().close()
