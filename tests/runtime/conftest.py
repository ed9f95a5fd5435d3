import pytest
from terminal_stand_ins import NAMES, StandInRecognizer, template

from palm_edge.runtime.gallery import Gallery
from palm_edge.runtime.matcher import Matcher


@pytest.fixture
def matcher(tmp_path):
    """The real gallery and matcher, with two people enrolled with infrared."""
    with Gallery(tmp_path / "data" / "gallery.db", tmp_path / "keys" / "key", create=True) as gallery:
        for hand, name in NAMES.items():
            gallery.add(name, [template(hand, veins=hand)])
        yield Matcher(StandInRecognizer(), gallery)
