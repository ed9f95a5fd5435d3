"""Search, records, hours, history and enrolment outcomes, through the page's API."""

import csv
import time

import pytest
from output_support import call
from page_support import TOKEN, gathered
from terminal_stand_ins import STRANGER, template, until

from palm_edge.runtime.gallery import edit as editing
from palm_edge.runtime.gallery.audit import AuditEntry
from palm_edge.runtime.gallery.errors import DamagedError, UnreachableError
from palm_edge.runtime.web.records import history
from palm_edge.runtime.web.records.search import PeopleSearch
from palm_edge.runtime.web.wording import ASK, plain


def test_search_takes_names_as_they_are_typed_and_pages_in_order(matcher, monkeypatch):
    monkeypatch.setattr(editing, "PEOPLE_PER_PAGE", 16)
    odd = "O\u2019Connor", "Jos\xe9", "Adam Smith", "\u0141\xf8v-Stra\xdfe"
    with matcher.gallery.edit() as edit:
        for name in (*odd, *(f"visitor-{number * 37 % 91:02}" for number in range(91))):
            edit.add_person(name)
        edit.set_details("Jos\xe9", ref="E-007", card="0012345", groups=["Caf\xe9"])
    search = PeopleSearch(matcher.gallery, matcher.groups)

    def found(text, offset=0):
        return [person["name"] for person in search.find(text, offset)["people"]]

    for name, texts in zip(
        odd,
        (
            ("o'connor", "oconnor"),
            ("jose", "e007", "12345", "cafe"),
            ("smith adam", "Smith, A"),
            ("lov strasse",),
        ),
        strict=True,
    ):
        assert [found(text) for text in texts] == [[name]] * len(texts)
    assert found("visitor") + found("visitor", 50) == [f"visitor-{number:02}" for number in range(91)]
    assert found("visitor", 500) == found("visitor", 50) and not found("%") and not found("\0\ud800")
    matcher.gallery.rename("Adam Smith", "Adam Smyth")
    assert found("smyth") and not found("smith")


def test_a_change_is_whole_and_bad_ones_are_explained(page, matcher):
    before = matcher.gallery.person("simulated-1")
    for values, words in (
        ({"name": "simulated-2"}, "enrolled already"),
        ({"name": None}, "is text"),
        ({"name": "simulated-one", "card": "abc"}, "not a card number"),
        ({"valid_from": "2030-02-01", "valid_until": "2030-01-01"}, "check the dates"),
        ({"valid_until": 5}, "not a date"),
        ({"palm_records": []}, "cannot be set"),
    ):
        assert words in page.ask("change", {"id": before.id, "set": values, "join": ["lab"]})["error"]
    assert matcher.gallery.person(before.id) == before
    assert "removed meanwhile" in page.ask("change", {"id": "simulated-1", "join": ["lab"]})["error"]
    assert "removed already" in page.ask("remove_palm", {"id": before.id, "palm": "0"})["error"]
    assert "0 or more" in page.ask("search", {"offset": -1})["error"]
    assert "no event" in page.ask("history", {"events": ["x"]})["error"]
    assert "exchange" in page.ask("history", {"since": "2030-01-02", "until": "2030-01-01"})["error"]


def test_history_pages_hold_still_and_its_csv_is_safe_in_a_spreadsheet(page, matcher, monkeypatch):
    gallery, start = matcher.gallery, time.time() - 500
    person = gallery.rename("simulated-1", "=1+1")
    gallery.history.append([AuditEntry(start, "match", person.id, str(n)) for n in range(60)], 0)
    query = {"events": ["match", "no_match"], "person": person.id}
    first = page.ask("history", query)
    gallery.audit("match", person.id)
    second = page.ask("history", query | {"offset": 50, "before": first["before"]})
    assert [int(entry["reason"]) for entry in first["entries"] + second["entries"]] == [*range(60)][::-1]
    assert first["more"] and not second["more"]

    text = call(page.url, "/api/history_csv", TOKEN, query).text
    rows = list(csv.DictReader(text.removeprefix("\ufeff").splitlines()))
    assert len(rows) == 61 and {row["name"] for row in rows} == {"'=1+1"}
    monkeypatch.setattr(history, "MAX_ENTRIES", 60)
    assert "fewer days" in page.ask("history_csv", query)["error"]


def test_a_save_that_the_gallery_did_not_confirm_is_stored_once(page, matcher, monkeypatch):
    ticket = page.ask("enrol", {"id": matcher.gallery.person("simulated-1").id})
    page.present(STRANGER)
    gathered(page)

    def cut_off(entries):
        raise UnreachableError("the server went away after the commit")

    with monkeypatch.context() as patch:
        patch.setattr(
            matcher.gallery, "_log", lambda entries: entries[0].event == "enrol" and cut_off(entries)
        )
        assert "save again" in page.ask("save", ticket)["error"]
    assert [page.ask(action, ticket)["outcome"] for action in ("save", "save", "cancel")] == ["saved"] * 3
    assert matcher.gallery.person("simulated-1").palms == 2


def test_a_newcomer_never_joins_a_record_that_took_their_name_meanwhile(page, matcher):
    ticket = page.ask("enrol", {"name": "simulated-9"})
    page.present(STRANGER)
    gathered(page)
    with matcher.gallery.edit() as edit:
        edit.set_details(edit.add_person("simulated-9").id, groups=["vault"])
    assert (
        page.ask("save", ticket)["outcome"] == "refused" and not matcher.gallery.person("simulated-9").palms
    )


def test_a_palm_that_two_people_share_is_no_sample(page, matcher):
    matcher.gallery.add("simulated-3", [template(1, veins=1)])
    page.ask("enrol", {"name": "simulated-9"})
    assert page.present(1).reason == "ambiguous"
    until(lambda: page.ask("state")["enrolment"]["turned_away"])
    assert page.ask("state")["enrolment"]["samples"] == 0


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (
            str(DamagedError("door.db", "a row")),
            f"the gallery door.db is damaged or was altered (a row); {ASK}",
        ),
        ("it is no key; pass the right one as --key-file", f"it is no key; {ASK}"),
        ("they differ; add --both-hands if so", "they differ; tick \u201cBoth hands\u201d if so"),
        (f"{'a; --b'!r} isn't {chr(39) + chr(0x200C)!r}", "\u201ca; --b\u201d isn't \u201c'\u200c\u201d"),
        (f"\x1b[31m{'a' + chr(27) + chr(0x202E)!r}\x1b[0m", "\u201ca\ufffd\ufffd\u201d"),
    ],
)
def test_messages_name_no_command_and_no_escape_code(message, shown):
    assert plain(message) == shown
