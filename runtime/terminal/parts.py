"""Opens the cameras, and the matcher with its gallery and model, from the settings."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import cv2

from ...engines.errors import PalmEdgeError
from ..gallery import Gallery
from ..matcher import Matcher
from ..recognition.recognizer import Recognizer
from ..rig import RigCalibration, default_rig_path
from ..settings import Settings, frame_size
from ..sources import Controls, Source, open_pairs
from .shared_recognizer import SharedRecognizer


def open_cameras(settings: Settings, seed: int = 0, visits_each: int = 1) -> Source:
    """`seed` and `visits_each` concern simulated hands only."""
    if not settings.camera:
        raise PalmEdgeError("no source is named; add --camera (`palm-edge cameras` lists this machine's)")
    size, ir_size = (frame_size(text) if text else None for text in (settings.size, settings.ir_size))
    return open_pairs(
        settings.camera,
        settings.ir,
        controls=Controls(size, settings.fps, settings.exposure, settings.gain, settings.focus),
        ir_controls=Controls(
            ir_size, settings.ir_fps, settings.ir_exposure, settings.ir_gain, settings.ir_focus
        ),
        mirror=settings.mirror,
        ir_mirror=settings.ir_mirror,
        skew_ms=settings.skew_ms,
        seed=seed,
        visits_each=visits_each,
    )


def load_rig(settings: Settings) -> RigCalibration | None:
    path = settings.rig or default_rig_path()
    return RigCalibration.load(path) if settings.rig or path.exists() else None


def open_recognizer(settings: Settings, gallery: Gallery | None = None) -> Recognizer:
    """The model is the one that the settings name, or else the gallery's, or else the bundled one."""
    cv2.setNumThreads(1)  # The images are small: a pool would only spin against the capture threads.
    model = settings.model or (gallery.model() if gallery is not None else "bpfnet")
    return SharedRecognizer(model, settings.precision, settings.backend, load_rig(settings))


@contextmanager
def open_matcher(
    settings: Settings, create: bool = False, shared: Gallery | None = None
) -> Iterator[Matcher]:
    """The matcher holds the recogniser and the gallery. A `shared` gallery stays its owner's to close."""
    with (
        nullcontext(shared) if shared else Gallery(settings.gallery, settings.key_file, create) as gallery,
        open_recognizer(settings, gallery) as recognizer,
    ):
        groups = settings.group or ()
        yield Matcher(recognizer, gallery, allow_print_only=settings.allow_print_only, groups=groups)
