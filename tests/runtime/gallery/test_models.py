import shutil

import pytest
from gallery_support import MODEL, CodeRecognizer, exported, put_record, records, samples

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.gallery import Gallery, models, transfer
from palm_edge.runtime.gallery.restore import restore
from palm_edge.runtime.matcher import Matcher
from palm_edge.runtime.model import files
from palm_edge.runtime.model.files import ModelFiles
from palm_edge.runtime.model.thresholds import Tail


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_the_model_outlives_its_folder_and_travels_in_backups(matcher, gallery, tmp_path, monkeypatch):
    folder = matcher.recognizer.files.folder
    original = contents(folder)
    (folder / "hand.png").write_bytes(b"a stray picture")
    assert gallery.model() == "bpfnet"
    matcher.enroll("simulated-1", samples(1))
    shutil.rmtree(folder)
    matcher.enroll("simulated-2", samples(2))
    assert contents(gallery.model()) == original
    transfer.backup(gallery, tmp_path / "backup")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    restore(tmp_path / "backup", tmp_path / "new.db")
    with Gallery(tmp_path / "new.db") as restored:
        assert contents(restored.model()) == original and restored.head().model_id == MODEL


@pytest.fixture
def release(tmp_path, monkeypatch):
    """Puts a model into a mock package, under a name."""
    for module in (files, models):
        monkeypatch.setattr(module, "BUNDLED", tmp_path / "bundled")

    def forget_lookups():
        models.bundled_model.cache_clear()
        models.latest_successor.cache_clear()

    def bundle(name, model_id, **facts):
        forget_lookups()
        return exported(tmp_path / "bundled" / name, model_id, **facts)

    yield bundle
    forget_lookups()


def test_an_upgrade_of_the_bundled_weights_leaves_the_gallery_its_own(gallery, release, tmp_path):
    Matcher(CodeRecognizer(release("bpfnet", MODEL)), gallery).enroll("simulated-1", samples(1))
    assert gallery.model() == "bpfnet"
    release("bpfnet", "newer")
    assert ModelFiles.find(gallery.model()).model_id == MODEL
    edition = exported(tmp_path / "edition", MODEL)
    (edition / "embedder.int8.json").write_text("{}")
    gallery.set_model(edition)
    assert contents(gallery.model()) == contents(edition)
    gallery.remove("simulated-1")
    assert gallery.model() == "bpfnet" and records(gallery.location) == {}


@pytest.mark.parametrize("has_snapshot", [True, False])
def test_a_superseded_model_gives_way_to_its_successor(gallery, release, has_snapshot):
    matcher = Matcher(CodeRecognizer(release("bpfnet", MODEL)), gallery)
    (matcher.enroll if has_snapshot else gallery.add)("simulated-1", samples(1))
    release("bpfnet", "newer")
    release("bpfnet-0.1", MODEL, successor="bpfnet")
    assert (gallery.model(), gallery.model(MODEL)) == ("bpfnet", "bpfnet-0.1")
    assert gallery.models_in_use() == {"newer": False, MODEL: True}
    gallery.add("simulated-2", samples(2, model="newer"))
    release("bpfnet", "newest")
    assert ModelFiles.find(gallery.model()).model_id == "newer", "its snapshot came with its first palm"


def test_a_superseded_model_stays_if_it_is_chosen(gallery, release):
    release("bpfnet", "newer")
    release("bpfnet-0.1", MODEL, successor="bpfnet")
    gallery.add("simulated-1", samples(1))
    gallery.set_model("bpfnet-0.1")
    assert gallery.model() == "bpfnet-0.1" and gallery.models_in_use() == {MODEL: True}


@pytest.mark.parametrize("own", [True, False])
def test_a_site_s_own_thresholds_stay_in_force(gallery, release, tmp_path, own):
    release("bpfnet", MODEL)
    site = exported(tmp_path / "site", MODEL, thresholds={"print": Tail(0.5, 0.1)} if own else {})
    Matcher(CodeRecognizer(site), gallery).enroll("simulated-1", samples(1))
    release("bpfnet", "newer")
    release("bpfnet-0.1", MODEL, successor="bpfnet")
    assert contents(gallery.model()) == contents(site) if own else gallery.model() == "bpfnet"


def test_a_swapped_model_is_noticed_and_put_right(matcher, gallery, caplog):
    matcher.enroll("simulated-1", samples(1))
    folder = gallery.model()
    original = contents(folder)
    (folder / "model.json").write_text('{"thresholds": 0}')
    (folder / "small.onnx").write_bytes(b"planted")
    assert contents(gallery.model()) == original
    assert "was altered" in caplog.text and "no part of" in caplog.text


def test_a_model_altered_inside_the_gallery_is_refused(matcher, gallery, path):
    matcher.enroll("simulated-1", samples(1))
    shutil.rmtree(gallery.model())
    (weights,) = [row_id for row_id, sealed in records(path).items() if len(sealed) == 1600 + 28]
    put_record(path, weights, b"other weights" * 100)
    with pytest.raises(PalmEdgeError, match="damaged or was altered"):
        gallery.model()
