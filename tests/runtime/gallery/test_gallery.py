import shutil
import tempfile
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from gallery_support import MODEL, enrol, execute, names, names_at, probe, records, sample, samples
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.gallery import Gallery, edit, transfer
from palm_edge.runtime.gallery.index import Index
from palm_edge.runtime.gallery.key import default_key_path
from palm_edge.runtime.gallery.records import Descriptor, Head, Page, Palm, Person


def test_templates_come_back_as_they_went_in(gallery, path):
    gallery.add("simulated-1", samples(1), groups=["staff"])
    gallery.add("simulated-1", samples(2, count=2), groups=["lab"], add_palm=True)
    with Gallery(path) as reopened:
        (person,) = reopened.people()
        stored = [reopened.samples(palm) for palm in person.palm_records]
    assert (person.palms, person.samples, person.has_veins, person.groups) == (2, 5, True, ("staff",))
    assert [t.to_bytes() for t in stored[0]] == [t.to_bytes() for t in samples(1)]


def test_nothing_readable_reaches_the_disk(gallery, path):
    gallery.add("simulated-1", samples(1), groups=["night-shift"])
    gallery.audit("match", "simulated-1")
    written = [*path.parent.iterdir(), *gallery.database.state_folder.iterdir()]
    content, template = b"".join(file.read_bytes() for file in written), sample(1).to_bytes()
    for secret in (b"simulated", b"night-shift", template[:16], template[600:616], template[-16:]):
        assert secret not in content
    for file in (*path.parent.iterdir(), default_key_path()):
        assert file.stat().st_mode & 0o077 == 0


def test_removal_leaves_no_ciphertext_in_the_file_or_beside_it(three, path):
    before = records(path)
    three.remove("simulated-2")
    gone = [sealed for row_id, sealed in before.items() if row_id not in records(path)]
    assert len(gone) == 2  # the samples, and the page that held the name and descriptor
    assert sorted(file.name for file in path.parent.iterdir()) == ["gallery.db", "gallery.db.audit"]
    content = path.read_bytes()
    assert not any(
        sealed[at : at + 16] in content for sealed in gone for at in range(0, len(sealed) - 16, 16)
    )


def test_opening_makes_nothing_unless_asked(path):
    with pytest.raises(PalmEdgeError, match=r"no gallery.*enroll"):
        Gallery(path)
    assert not path.parent.exists() and not default_key_path().exists()


def test_no_new_gallery_is_made_while_the_known_one_is_away(three, path, tmp_path):
    path.parent.rename(tmp_path / "unmounted")
    with pytest.raises(PalmEdgeError, match="no gallery"):
        three.index()
    three.audit("retry", reason="error")
    with pytest.raises(PalmEdgeError, match="this machine knows one there"):
        Gallery(path, create=True)
    (tmp_path / "unmounted").rename(path.parent)
    assert len(names_at(path)) == 3


def test_a_deleted_gallery_can_be_started_afresh_once_forgotten(three, path):
    path.unlink()
    assert transfer.forget(path) and not transfer.forget(path)
    with Gallery(path, create=True) as fresh:
        assert names(fresh) == []


def test_other_files_are_refused_and_left_alone(tmp_path):
    text, database = tmp_path / "notes.txt", tmp_path / "other.db"
    text.write_text("not a database\n" * 50)
    execute(database, "CREATE TABLE parts (name)")
    for file, message in ((text, "not a database"), (database, "not a gallery")):
        before = file.read_bytes()
        with pytest.raises(PalmEdgeError, match=message):
            Gallery(file, create=True)
        assert file.read_bytes() == before
    with pytest.raises(PalmEdgeError, match="is a folder"):
        Gallery(tmp_path, create=True)


def test_a_path_may_hold_any_character(tmp_path):
    path = tmp_path / "a b?c#%41 掌" / "g.db"
    with Gallery(str(path), create=True) as gallery:
        enrol(gallery, 1)
    assert path.exists() and names_at(path) == ["simulated-1"]


@pytest.mark.parametrize("create", [False, True])
def test_a_missing_key_is_never_replaced(three, path, create):
    default_key_path().unlink()
    with pytest.raises(PalmEdgeError, match="no key file"):
        Gallery(path, create=create)
    assert not default_key_path().exists()


@pytest.mark.parametrize(
    ("content", "mode", "message"),
    [("ab" * 32, 0o600, "not the key of"), ("", 0o600, "64 hex digits"), (None, 0o644, "chmod 600")],
)
def test_a_bad_key_is_named_and_changes_nothing(three, path, tmp_path, content, mode, message):
    key, before = tmp_path / "other.key", path.read_bytes()
    key.write_text(default_key_path().read_text() if content is None else content)
    key.chmod(mode)
    with pytest.raises(PalmEdgeError, match=message):
        Gallery(path, key, create=True)
    assert path.read_bytes() == before


def test_a_key_survives_a_windows_editor(three, path):
    key = default_key_path()
    key.write_bytes(b"\xef\xbb\xbf" + key.read_bytes().strip().upper() + b"\r\n")
    assert len(names_at(path)) == 3


@pytest.mark.parametrize("name", ["模拟-1", "محاكاة", "a\u200cb", "'; DROP TABLE x; --", "[b]<i>", "🖐"])
def test_names_in_any_script(gallery, path, name):
    gallery.add(name, samples(1))
    assert names_at(path) == [name]


def test_a_name_has_one_spelling(gallery):
    gallery.add(unicodedata.normalize("NFD", " simulé-1 "), samples(1))
    gallery.remove(unicodedata.normalize("NFC", "simulé-1"))
    assert names(gallery) == []


@pytest.mark.parametrize(
    "twin",
    [
        *(
            "ann o'lee",
            "ANN O'LEE",
            "Ann  O'Lee",
            "Ann\u00a0O'Lee",
            "Ann\u200bO'Lee",
            "An\u200bn O'Lee\ufeff",
        ),
        *("Ann O\u2019Lee", "\uff21nn O'Lee", "Ann O'Le\u00ade", "Ann\ufe0f\u3164O'Lee"),
    ],
)
def test_names_that_look_the_same_are_one_name(gallery, twin):
    gallery.add("Ann O'Lee", samples(1))
    with pytest.raises(PalmEdgeError, match="enrolled already"):
        gallery.add(twin, samples(2))
    gallery.remove(twin)
    assert names(gallery) == []


def test_names_that_differ_by_an_accent_are_two(gallery):
    gallery.add("simulé", samples(1))
    gallery.add("simule", samples(2))
    assert len(names(gallery)) == 2


@pytest.mark.parametrize(
    "name", [None, 1001, b"x", "\u200b", "", "  ", "a\nb", "a\x1b[2J", "a\u202eb", "a\udc80", "x" * 201]
)
def test_unprintable_names_are_refused(gallery, name):
    with pytest.raises(PalmEdgeError, match="name"):
        gallery.add(name, samples(1))


@pytest.mark.parametrize(
    ("templates", "message"),
    [
        ([], "1 to 32 samples"),
        (samples(4, count=33), "1 to 32 samples"),
        ([sample(4), sample(4, veins=False)], "all or none"),
        ([sample(4), sample(4, model="other")], "cannot be compared"),
    ],
)
def test_a_refused_palm_undoes_its_whole_edit(three, path, templates, message):
    before = records(path)
    with pytest.raises(PalmEdgeError, match=message), three.edit() as change:
        change.remove("simulated-1")
        change.add("simulated-4", templates)
    assert records(path) == before and len(names(three)) == 3


def test_search_agrees_with_floating_point(gallery, monkeypatch):
    monkeypatch.setattr(edit, "PEOPLE_PER_PAGE", 64)
    palms = [samples(palm, count=2) for palm in range(300)]
    with gallery.edit() as change:
        for number, templates in enumerate(palms):
            change.add(str(number), templates)
    means = np.array([a.descriptor + b.descriptor for a, b in palms])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    for palm in (0, 63, 64, 299, 1000):
        exact = means @ probe(palm).descriptor
        found = gallery.index().nearest(probe(palm), 5)
        assert [row.cosine for row in found] == pytest.approx(np.sort(exact)[::-1][:5], abs=3e-3)
        assert all(exact[int(row.name)] == pytest.approx(row.cosine, abs=3e-3) for row in found)


def test_the_first_pass_over_signs_keeps_the_right_palm():
    """Descriptors crowd into few dimensions, as real ones do, and probes are as poor as a cosine of 0.5."""
    rng = np.random.default_rng(0)
    basis = rng.standard_normal((64, 512), np.float32)
    palms = rng.standard_normal((6000, 64), np.float32) @ basis
    people = [Person(str(n), "", (), 0, (Palm("", MODEL, str(n), 1, True, 0),)) for n in range(len(palms))]
    descriptors = {str(number): Descriptor.quantize(values) for number, values in enumerate(palms)}
    index = Index(
        Head(""), {str(at): Page.of(people[at : at + 857], descriptors) for at in range(0, 6000, 857)}
    )
    for number in [*range(0, 6000, 61), 856, 857, 5999]:
        shot = replace(probe(1), descriptor=palms[number] + 1.7 * rng.standard_normal(64, np.float32) @ basis)
        assert index.nearest(shot, 2) == index.nearest(shot, len(index))[:2]


@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.booleans(), st.sampled_from("abcde")), min_size=4, max_size=14))
def test_any_series_of_changes_matches_a_dictionary(tmp_path, monkeypatch, steps):
    monkeypatch.setattr(edit, "PEOPLE_PER_PAGE", 3)
    path, expected = Path(tempfile.mkdtemp(dir=tmp_path), "g.db"), {}
    with Gallery(path, create=True) as writer, Gallery(path) as reader:
        for palm, (remove, name) in enumerate(steps):
            if remove and name in expected:
                writer.remove(name)
                del expected[name]
            else:
                writer.add(name, samples(palm, count=1), add_palm=name in expected)
                expected.setdefault(name, []).append(palm)
        index = transfer.check(reader)
    assert len(index.pages) == -(-len(expected) // 3)
    assert len(index) == sum(map(len, expected.values()))
    for name, palms in expected.items():
        assert all(index.nearest(probe(palm), 1)[0].name == name for palm in palms)


def test_format_1_still_opens(tmp_path):
    """The fixture was written once, from counting bytes, and must never be written again."""
    path, key = tmp_path / "gallery.db", tmp_path / "gallery.key"
    shutil.copy(Path(__file__).with_name("format-1.gallery"), path)
    key.write_text("01" * 32)
    key.chmod(0o600)
    with Gallery(path, key) as gallery:
        index = transfer.check(gallery)
        people = [(p.name, p.groups, p.palms, p.samples, p.has_veins) for p in gallery.people()]
        assert people == [("simulated-1", ("lab",), 2, 3, True), ("模拟-2", (), 1, 1, False)]
        assert (index.head.model_id, index.head.outage_hours, len(index.head.revocations)) == (
            "format-1",
            6,
            1,
        )
        assert (gallery.model() / "embedder.onnx").read_bytes() == b"stand-in weights"
        descriptor = np.cos(np.arange(512, dtype=np.float32) * 2) / 16
        ((person, palm, cosine),) = index.nearest(
            replace(probe(1, model="format-1"), descriptor=descriptor), 1
        )
        (template,) = gallery.samples(palm)
        assert person.name == "simulated-1" and min(cosine, template.descriptor @ descriptor) > 0.99
        assert (template.print_code, template.vein_code) == (bytes(range(2, 66)), bytes(range(102, 166)))
        gallery.remove("模拟-2")
        assert names(gallery) == ["simulated-1"] and transfer.check(gallery).head.format == 2


def test_a_rule_from_a_later_release_is_refused_and_not_ignored(three, path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Person, "to_row", lambda person: [*person[:5], {"escort_only": True}])
        enrol(three, 4)
    with pytest.raises(PalmEdgeError, match="upgrade palm-edge"):
        Gallery(path)


def test_a_newer_format_is_refused(three, path):
    execute(path, "UPDATE palm_edge_head SET format = 3")
    execute(path, "ALTER TABLE palm_edge_head RENAME sealed TO other")
    with pytest.raises(PalmEdgeError, match=r"format 3.*upgrade palm-edge"):
        Gallery(path, create=True)
