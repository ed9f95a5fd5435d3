"""What the page's requests cost with 100,000 people."""

import itertools
import random
import time

import pytest
from gallery_support import samples

from palm_edge.runtime.gallery import Gallery
from palm_edge.runtime.web.actions import record_actions

PEOPLE = 100_000
pytestmark = pytest.mark.benchmark(group="page with 100,000 people", timer=time.process_time, max_time=0.3)


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("site"), random.Random(0)
    template = samples(1, 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder))
        with Gallery(folder / "gallery.db", folder / "key", create=True) as opened:
            with opened.edit() as edit:
                for number in rng.sample(range(PEOPLE), PEOPLE):
                    accent = "\xe9" * (number % 4 == 0)
                    edit.add(f"simulated{accent} {number}", template, [f"group-{number % 20}"])
            yield opened


@pytest.fixture(scope="module")
def actions(gallery):
    table = record_actions(gallery, frozenset())
    table["search"]({})
    return table


def test_first_search(benchmark, gallery):
    found = benchmark.pedantic(lambda: record_actions(gallery, frozenset())["search"]({}), rounds=2)
    assert found["total"] == PEOPLE


@pytest.mark.parametrize(
    "body", [{}, {"text": "12345 simulated"}, {"offset": PEOPLE}], ids=["everyone", "one", "last page"]
)
def test_search(benchmark, actions, body):
    assert benchmark(actions["search"], body)["people"]


def test_history(benchmark, actions):
    assert benchmark(actions["history"], {})["more"]


def test_rename_and_list_again(benchmark, gallery, actions):
    people = gallery.stored_index().people()
    ids = [person.id for person in itertools.islice(people, 0, None, 5000)]

    def rename():
        name = f"renamed {len(ids)}"
        actions["change"]({"id": ids.pop(), "set": {"name": name}})
        return actions["search"]({"text": name})

    assert benchmark.pedantic(rename, rounds=5)["namesakes"]
