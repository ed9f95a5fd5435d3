import pytest

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.enrolment.folder import people_in, require_corresponding_names


def touch(folder, files):
    for file in files.split(","):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    return folder


def test_the_layouts_of_a_folder_of_people(tmp_path):
    files = (
        "a.JPG,a.HEIC,a_IR.png,a_mask.png,b/1.jpg,b/Thumbs.db,c/left/1.jpg,c/right/1.jpg,__MACOSX/b/1.jpg,"
        "notes.txt,d/d Left hand/1.jpg,d/R/1.jpg,nir/1.jpg"
    )
    people = {person.name: person.photo_sets() for person in people_in(touch(tmp_path, files))}
    assert {name: len(sets) for name, sets in people.items()} == {"a": 1, "b": 1, "c": 2, "d": 2, "nir": 1}
    assert people["a"][0][0].ir == tmp_path / "a_IR.png"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            "Sales/alice/1.jpg,Sales/bob/1.jpg,Sales/carol/1.jpg",
            "alice/, bob/, carol/, which could be different",
        ),
        ("Sales/alice/1.jpg", "could be different"),
        ("Sales/alice left/1.jpg,Sales/bob right/1.jpg", "could be different"),
        ("a/1.jpg,a/left/1.jpg", "could be different"),
        ("Jo/1.jpg,Jo /1.jpg", "'Jo' and 'Jo ' are the same name"),
        ("Jo.jpg,jo/1.jpg", "the same name"),
        ("a/1.dng,a/2.CR2", "only .dng files"),
        ("a/left/1.jpg,a/right/1.dng", "only .dng files"),
        ("a/left/2024/1.jpg", "holds no photos"),
        ("a/.1.jpg", "holds no photos"),
        ("a_ir.jpg", "no colour partner"),
        ("a/rgb/1.jpg,a/IR/1.jpg", "no colour partner"),
        ("a/left/1.jpg,a/left/1_ir.jpg,a/right/1.jpg", "no infrared partner"),
    ],
)
def test_whatever_is_ambiguous_or_unreadable_is_named(tmp_path, files, words):
    (person,) = people_in(touch(tmp_path, files))
    with pytest.raises(PalmEdgeError, match=words):
        person.photo_sets()


def test_a_lone_photo_of_a_kind_that_is_not_read_still_counts_as_a_person(tmp_path):
    assert [person.name for person in people_in(touch(tmp_path, "a.jpg,b.dng"))] == ["a", "b"]


@pytest.mark.parametrize("partner", ["ann_01.png", "ann_1_ir.jpg", "NIR-Ann-01.jpg"])
def test_partners_in_two_folders_may_differ_by_the_camera_s_name(tmp_path, partner):
    touch(tmp_path, f"rgb/ann_01_rgb.jpg,good/{partner},bad/{partner.lower().replace('ann', 'bob')}")
    require_corresponding_names(tmp_path / "rgb", tmp_path / "good")
    with pytest.raises(PalmEdgeError, match="another hand"):
        require_corresponding_names(tmp_path / "rgb", tmp_path / "bad")
