"""A stand-in recogniser that correlates pixels, so that the measuring code meets known scores."""

from types import SimpleNamespace

import cv2
import numpy as np

from palm_edge.runtime.recognition.template import Template


class PixelRecognizer:
    model_id = "pixels"
    files = SimpleNamespace(require_trained=lambda: None)
    companions = SimpleNamespace(follow=lambda gallery: None)

    def __init__(self, threshold=0.6):
        self._threshold = threshold

    def embed_roi(self, bgr, ir=None):
        small = cv2.resize(bgr[..., 0], (32, 16), interpolation=cv2.INTER_AREA).astype(np.float32)
        lines = (small - cv2.blur(small, (3, 3))).ravel()
        if not lines.any():
            return None
        return Template(
            self.model_id, lines / np.linalg.norm(lines), b"print", b"" if ir is None else b"vein"
        )

    def compare(self, a, b):
        return float(a.descriptor @ b.descriptor)

    def threshold(self, a, b, false_match_rate=1e-5):
        return self._threshold
