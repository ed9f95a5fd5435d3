"""Random templates, a stand-in recogniser that compares them, and ways to damage a gallery."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import numpy as np

from palm_edge.runtime.gallery import Gallery
from palm_edge.runtime.model.files import ModelFiles, write_facts
from palm_edge.runtime.recognition.companions import Companions
from palm_edge.runtime.recognition.template import DESCRIPTOR_SIZE, Template

MODEL = "stand-in"
CODE_BYTES = 1500


def sample(palm, shot=0, *, veins=True, model=MODEL):
    """Shots of one palm have close descriptors and equal codes. `veins` may be another palm's number."""
    descriptor = np.random.default_rng(palm).normal(size=DESCRIPTOR_SIZE)
    descriptor += 0.4 * np.random.default_rng([palm, shot + 1]).normal(size=DESCRIPTOR_SIZE)
    print_code = np.random.default_rng([1, 1, palm]).bytes(CODE_BYTES)
    owner = palm if veins is True else veins
    vein_code = np.random.default_rng([2, 2, owner]).bytes(CODE_BYTES) if veins else b""
    return Template(
        model, (descriptor / np.linalg.norm(descriptor)).astype(np.float32), print_code, vein_code
    )


def samples(palm, count=3, **options):
    return [sample(palm, shot, **options) for shot in range(count)]


def probe(palm, **options):
    return sample(palm, 99, **options)


class CodeRecognizer:
    """Scores 1 when the codes are equal, and records what it was asked."""

    def __init__(self, folder=None, model_id=MODEL, open_model=None):
        self.model_id = model_id
        self.files = SimpleNamespace(folder=folder, require_trained=lambda: None)
        self.rates = []
        self.companions = Companions(model_id, open_model)

    def compare(self, a, b):
        assert a.model_id == b.model_id == self.model_id
        veins_agree = a.vein_code == b.vein_code or not (a.has_veins and b.has_veins)
        return float(a.print_code == b.print_code and veins_agree)

    def threshold(self, a, b, false_match_rate=1e-5):
        self.rates.append(false_match_rate)
        return 0.5


def model_folder(folder):
    folder.mkdir(parents=True)
    (folder / "embedder.onnx").write_bytes(b"stand-in weights" * 100)
    (folder / "model.json").write_text(f'{{"id": "{MODEL}"}}')
    return folder


def exported(folder, model_id, thresholds=None, **facts):
    """A model folder that `ModelFiles.find` reads."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "embedder.onnx").write_text(f"weights of {model_id}")
    write_facts(ModelFiles(folder, model_id, False, thresholds or {}, **facts))
    return folder


def enrol(gallery, *palms):
    for palm in palms:
        gallery.add(f"simulated-{palm}", samples(palm))


def names(gallery):
    return [person.name for person in gallery.people()]


def names_at(location, key_file=None):
    with Gallery(location, key_file) as gallery:
        return names(gallery)


def execute(path, statement, *values):
    """Change a gallery's file as someone without the key could."""
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def records(path):
    return dict(execute(path, "SELECT id, sealed FROM palm_edge_records"))


def put_record(path, row_id, sealed):
    execute(path, "INSERT OR REPLACE INTO palm_edge_records VALUES (?, ?)", row_id, sealed)


def sample_rows(path):
    """The ids of the rows that hold three samples each, oldest first."""
    query = "SELECT id FROM palm_edge_records WHERE length(sealed) > 9000 ORDER BY rowid"
    return [row_id for (row_id,) in execute(path, query)]
