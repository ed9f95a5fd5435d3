"""The publishers' layouts are met here as look-alike folders only."""

import cv2
import numpy as np
import pytest

from palm_edge.calib.datasets import read_dataset
from palm_edge.calib.simulated_data import write_simulated_dataset
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.simulated import SimulatedRig


def put(root, *names, shape=(48, 64)):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(cv2.imencode(".png", np.zeros(shape, np.uint8))[1].tobytes())


def test_a_folder_per_palm(tmp_path):
    put(tmp_path, "a/1.JPG", "a/1_IR.png", "a/later/1.jpg", "b/x.png", "b/._x.png", ".trash/y.png")
    (tmp_path / "a/Thumbs.db").touch()
    found = [(s.palm, s.session, s.kind, s.rgb.name, s.ir and s.ir.name) for s in read_dataset(tmp_path)]
    assert found == [
        ("a", "1", "frame", "1.JPG", "1_IR.png"),
        ("a", "later", "frame", "1.jpg", None),
        ("b", "1", "frame", "x.png", None),
    ]


def test_small_squares_are_rois_unless_the_user_says_otherwise(tmp_path):
    put(tmp_path, "a/1.png", shape=(128, 128))
    assert read_dataset(tmp_path)[0].kind == "roi"
    assert read_dataset(tmp_path, "frame")[0].kind == "frame"


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["1.png"], "holds no palms"),
        (["a/1_ir.png"], "no colour picture"),
        (["a/1.png", "a/1.jpg"], "have one name"),
        (["a/rgb/1.png", "a/ir/1.png"], "would be read as a visit"),
        (["session1/a.bmp", "session2/00001.bmp"], "not named like 00001"),
        (["Blue/0001/1_01.jpg", "NIR/0002/1_01.jpg"], "no infrared picture"),
    ],
)
def test_an_unclear_folder_is_refused(tmp_path, names, message):
    put(tmp_path, *names)
    with pytest.raises(PalmEdgeError, match=message):
        read_dataset(tmp_path)


def test_tongji(tmp_path):
    put(tmp_path, "session1/00010.bmp", "session1/00011.bmp", "session2/00001.bmp", "session2/00021.bmp")
    found = [(s.palm[-3:], s.person[-3:], s.session) for s in read_dataset(tmp_path)]
    assert found == [("001", "001", "1"), ("002", "001", "1"), ("001", "001", "2"), ("003", "002", "2")]


def test_polyu(tmp_path):
    put(tmp_path, *(f"{band}/0007/2_03_s.bmp" for band in ("Blue", "Green", "Red", "NIR")), shape=(128, 128))
    (sample,) = read_dataset(tmp_path)
    assert (sample.palm, sample.session, sample.kind) == ("polyu-0007", "2", "roi")
    assert (sample.rgb.parts[-3], sample.ir.parts[-3]) == ("Blue", "NIR")


def test_cuhksz(tmp_path):
    scipy_io = pytest.importorskip("scipy.io")
    put(tmp_path, *(f"{camera}/1_00002_{shot}.bmp" for camera in ("imgs", "imgs2") for shot in (6, 7)))
    (tmp_path / "marks").mkdir()
    marks = [[100, 150], [100, 250], [100, 350], [100, 450]]
    for shot, points in ((6, marks), (7, marks[::-1])):
        scipy_io.savemat(tmp_path / f"marks/1_00002_{shot}.mat", {"marks": points})
    samples = read_dataset(tmp_path)
    assert [(s.palm, s.session) for s in samples] == [("cuhksz-00002-l", "2"), ("cuhksz-00002-r", "1")]
    for sample in samples:
        assert (sample.box.x, sample.box.y, sample.box.size, sample.box.angle) == pytest.approx(
            (270, 300, 250, -90)
        )
    (tmp_path / "marks/1_00002_6.mat").write_bytes(b"cut short")
    with pytest.raises(PalmEdgeError, match="four points"):
        read_dataset(tmp_path)


def test_a_simulated_set_reads_by_its_manifest_or_as_folders(tmp_path):
    manifest = write_simulated_dataset(tmp_path, 2, 2, rig=SimulatedRig(160, 120))
    listed = read_dataset(tmp_path)
    assert [(s.palm, s.session) for s in listed] == [
        (f"simulated-{n}", visit) for n in "01" for visit in "12"
    ]
    assert all(s.box and s.ir_box for s in listed)
    manifest.unlink()
    assert [(s.rgb, s.ir, s.mask) for s in read_dataset(tmp_path)] == [(s.rgb, s.ir, s.mask) for s in listed]


def test_a_path_may_be_text(tmp_path):
    (tmp_path / "a.jpg").touch()
    (tmp_path / "x.csv").write_text("rgb,label\na.jpg,glove\n")
    assert [sample.shows for sample in read_dataset(str(tmp_path / "x.csv"))] == ["glove"]
    with pytest.raises(PalmEdgeError, match="no manifest"):
        read_dataset("missing.csv")
