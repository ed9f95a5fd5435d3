from types import SimpleNamespace

import pytest
from gallery_support import model_folder
from page_support import MONITOR, TOKEN, page_at
from terminal_stand_ins import NAMES, StandInRecognizer, template

from palm_edge.runtime.gallery import Gallery
from palm_edge.runtime.matcher import Matcher
from palm_edge.runtime.web.access import Access


@pytest.fixture
def matcher(tmp_path):
    """The real gallery and matcher, with two people in the group that it admits."""
    recognizer = StandInRecognizer()
    recognizer.backend = recognizer.precision = "stand-in"
    recognizer.files = SimpleNamespace(folder=model_folder(tmp_path / "model"), require_trained=lambda: None)
    with Gallery(create=True) as gallery:
        for hand, name in NAMES.items():
            gallery.add(name, [template(hand, veins=hand)], ["staff"])
        yield Matcher(recognizer, gallery, groups=["staff"])


@pytest.fixture
def page(matcher):
    with page_at(matcher, Access("0", TOKEN, MONITOR)) as scene:
        yield scene
