"""The gallery's own costs, on random templates of the real size. The model's comparisons are left out."""

import itertools
import time
import tracemalloc

import numpy as np
import pytest
from gallery_support import MODEL, CodeRecognizer, model_folder, samples

from palm_edge.runtime.gallery import Gallery
from palm_edge.runtime.gallery.audit import AuditEntry, AuditQuery
from palm_edge.runtime.gallery.edit import PEOPLE_PER_PAGE
from palm_edge.runtime.gallery.index import Index
from palm_edge.runtime.gallery.records import Head, Page, Palm, Person
from palm_edge.runtime.gallery.rules.schedule import Schedule
from palm_edge.runtime.gallery.storage.reader import COARSEST_STAMP_S
from palm_edge.runtime.matcher import Matcher
from palm_edge.runtime.matcher.admission import refusal
from palm_edge.runtime.matcher.search import SHORTLIST_PALMS
from palm_edge.runtime.matcher.verdict import Match
from palm_edge.runtime.recognition.template import DESCRIPTOR_SIZE, Template

SITE_PALMS = 10_000


def unit_vectors(rng, count):
    vectors = rng.standard_normal((count, DESCRIPTOR_SIZE), np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def random_index(rng, palms):
    """In memory only: a million palms' samples would fill 14 GB of disk, and the search reads none."""
    person, pages = Person("", "simulated", (), 0, (Palm("", MODEL, "", 4, True, 0),)), {}
    for start in range(0, palms, PEOPLE_PER_PAGE):
        count = min(PEOPLE_PER_PAGE, palms - start)
        levels = rng.integers(-127, 128, (count, DESCRIPTOR_SIZE), np.int8)
        pages[str(start)] = Page(
            [person] * count, 1 / np.linalg.norm(levels.astype(np.float32), axis=1), levels
        )
    return Index(Head(""), pages)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """10,000 palms of four samples on disk: the path, the key, and a probe for each of 200 of them."""
    folder, rng, probes = tmp_path_factory.mktemp("site"), np.random.default_rng(0), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder))
        with Gallery(folder / "gallery.db", folder / "key", create=True) as gallery, gallery.edit() as edit:
            for number, descriptor in enumerate(unit_vectors(rng, SITE_PALMS)):
                template = Template(MODEL, descriptor, rng.bytes(1500), rng.bytes(1500))
                edit.add(f"simulated-{number}", [template] * 4)
                if number % 50 == 0:
                    probes.append(template)
        time.sleep(COARSEST_STAMP_S)
        yield folder / "gallery.db", folder / "key", probes


@pytest.mark.benchmark(group="gallery shortlist")
@pytest.mark.parametrize("palms", [100, 1_000, 10_000, 100_000, 1_000_000])
def test_shortlist(benchmark, palms):
    rng = np.random.default_rng(0)
    index, probes = random_index(rng, palms), itertools.cycle([samples(n, 1)[0] for n in range(200)])
    assert len(benchmark(lambda: index.nearest(next(probes), SHORTLIST_PALMS))) == SHORTLIST_PALMS


@pytest.mark.benchmark(group="gallery of 10,000")
def test_open(benchmark, site):
    path, key, _ = site
    tracemalloc.start()
    with Gallery(path, key):
        benchmark.extra_info["memory_mb"] = round(tracemalloc.get_traced_memory()[0] / 1e6, 1)
    tracemalloc.stop()
    benchmark(lambda: Gallery(path, key).close())


@pytest.mark.benchmark(group="gallery of 10,000")
@pytest.mark.parametrize("enrolled", [True, False], ids=["enrolled", "stranger"])
def test_identify_without_the_model(benchmark, site, enrolled):
    path, key, known = site
    probes = itertools.cycle(known if enrolled else [samples(palm, 1)[0] for palm in range(200)])
    with Gallery(path, key) as gallery:
        matcher = Matcher(CodeRecognizer(), gallery)
        assert bool(benchmark(lambda: matcher.identify(next(probes))).name) == enrolled


@pytest.mark.benchmark(group="gallery of 10,000")
def test_enrol_and_remove(benchmark, site, tmp_path):
    path, key, _ = site
    with Gallery(path, key) as gallery:
        matcher = Matcher(CodeRecognizer(model_folder(tmp_path / "model")), gallery)
        templates = samples(1, count=4)

        def enrol_and_remove():
            matcher.enroll("simulated-new", templates)
            gallery.remove("simulated-new")

        benchmark(enrol_and_remove)


@pytest.mark.benchmark(group="rules")
def test_rules_among_100000_people(benchmark, tmp_path, report):
    """The dearest case: dates, hours and a holiday. Only the index's size is made up."""
    with Gallery(tmp_path / "gallery.db", create=True) as gallery:
        with gallery.edit() as edit:
            edit.add("simulated-1", samples(1), ["lab"])
            person = edit.set_details("simulated-1", valid_from="2020-01-01", valid_until="2099-01-01")
            edit.set_schedule("lab", Schedule(holidays=("2020-01-01",)))
        index = Index(gallery.head(), random_index(np.random.default_rng(0), 100_000).pages)
        match = Match(person, person.palm_records[0], samples(1)[0], 1.0, 1e-9)
        assert benchmark(refusal, match, gallery, index, frozenset(["lab"]), False) is None
    assert report("rules, ms", benchmark.stats["median"] * 1e3) < 0.05


@pytest.mark.benchmark(group="audit log of a million")
def test_audit_queries(benchmark, tmp_path, report):
    """A year at three doors. It asks for one day, one person's year, and one door's latest refusals."""
    rng, now, day = np.random.default_rng(0), time.time(), 86400
    with Gallery(tmp_path / "gallery.db", create=True) as gallery:
        for age in np.linspace(360 * day, 0, 1000):
            people = rng.integers(300, size=1000).tolist()
            entries = [
                AuditEntry(now - age, "match" if n % 9 else "no_match", f"{n:016}", terminal=f"door-{n % 3}")
                for n in people
            ]
            gallery.history.append(entries, 0)
        queries = (
            (None, AuditQuery(now - 101 * day, now - 100 * day)),
            (None, AuditQuery(person=f"{7:016}")),
            (100, AuditQuery(terminal="door-0", event="no_match")),
        )
        assert all(benchmark(lambda: [gallery.audit_log(*query) for query in queries]))
        started = time.perf_counter()
        assert not gallery.audit_log(100, AuditQuery(terminal="door-1", event="no_match"))
        assert report("a query that finds nothing, s", time.perf_counter() - started) < 1
    assert report("three queries, s", benchmark.stats["median"]) < 1
