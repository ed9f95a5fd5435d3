import shutil

import pytest
from gallery_support import MODEL, CodeRecognizer, model_folder, put_record, records, samples

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.gallery import Gallery, kept_model, transfer
from palm_edge.runtime.gallery.restore import restore
from palm_edge.runtime.matcher import Matcher
from palm_edge.runtime.model import files
from palm_edge.runtime.model.files import ModelFiles, write_facts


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


def release(folder, model_id):
    write_facts(ModelFiles(folder, model_id, False, {}))
    (folder / "embedder.onnx").write_text(f"weights of {model_id}")


def test_an_upgrade_of_the_bundled_weights_leaves_the_gallery_its_own(gallery, tmp_path, monkeypatch):
    bundled = model_folder(tmp_path / "bundled" / "bpfnet")
    for module in (files, kept_model):
        monkeypatch.setattr(module, "BUNDLED", bundled.parent)
    release(bundled, MODEL)
    Matcher(CodeRecognizer(bundled), gallery).enroll("simulated-1", samples(1))
    assert gallery.model() == "bpfnet"
    release(bundled, "newer")
    assert ModelFiles.find(gallery.model()).model_id == MODEL
    with pytest.raises(PalmEdgeError, match="cannot be compared"):
        gallery.replace_model("bpfnet")
    edition = model_folder(tmp_path / "edition")
    release(edition, MODEL)
    (edition / "embedder.int8.json").write_text("{}")
    gallery.replace_model(edition)
    assert contents(gallery.model()) == contents(edition)
    gallery.remove("simulated-1")
    assert gallery.model() == "bpfnet" and records(gallery.location) == {}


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
