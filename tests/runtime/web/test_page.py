"""Two operators at the page, in Chromium and in Firefox. One file, so that each browser starts once."""

import threading
from contextlib import ExitStack, closing, contextmanager, nullcontext
from datetime import datetime, timedelta, timezone
from pathlib import Path

import cv2
import pytest
from output_support import Broker, free_port, needs_mosquitto, secret_file
from page_support import MARKUP, TOKEN, Operator, chromium, firefox, needs_chromium, needs_firefox, page_at
from postgres_server import needs_postgres, postgres_server
from terminal_stand_ins import FIRST, NOBODY, SECOND, STRANGER, frame, template, until

from palm_edge.runtime.gallery import Gallery
from palm_edge.runtime.gallery.audit import AuditEntry
from palm_edge.runtime.library import palms
from palm_edge.runtime.matcher import Matcher
from palm_edge.runtime.pipeline import health
from palm_edge.runtime.settings import Settings
from palm_edge.runtime.sinks import network
from palm_edge.runtime.sinks.base import Audit
from palm_edge.runtime.sinks.mqtt import Mqtt
from palm_edge.runtime.terminal.serving import open_server
from palm_edge.runtime.web import enrolment
from palm_edge.runtime.web.access import Access
from palm_edge.runtime.web.status import Status

AUDIT = Path(__file__).with_name("audit_screen.js").read_text()
BOX_COLOURS = """const canvas = document.getElementById('rgb');
    const pixels = canvas.getContext('2d').getImageData(22, 24, 1, 1).data;
    return pixels[arguments[0]] > pixels[1 - arguments[0]] + 100"""
RED, GREEN = 0, 1
# The save arrives, and from then on no answer does.
LOSE_ANSWERS = """const real = window.fetch;
    window.fetch = async (path, options) => {
        if (window.cut && !window.mended) throw new TypeError();
        window.cut ||= path.endsWith('save');
        const response = await real(path, options);
        if (window.cut && !window.mended) throw new TypeError();
        return response;
    }"""
HIDE = """Object.defineProperty(document, 'hidden', {value: arguments[0], configurable: true});
    document.dispatchEvent(new Event('visibilitychange'))"""


@pytest.fixture(
    scope="module",
    params=[pytest.param(chromium, marks=needs_chromium), pytest.param(firefox, marks=needs_firefox)],
)
def windows(request):
    with request.param() as browser:
        yield Operator(browser), Operator(browser, new_window=True)


@pytest.fixture
def a(windows):
    yield windows[0]
    windows[0].leave()


@pytest.fixture
def b(windows):
    yield windows[1]
    windows[1].leave()


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as server:
        yield server


@contextmanager
def frozen(page):
    """As `kill -STOP` leaves a terminal: its connections are open, and nothing comes."""
    thaw = threading.Event()
    page.pipeline.sinks[-1]._loop.call_soon_threadsafe(thaw.wait)
    try:
        yield
    finally:
        thaw.set()


def test_signing_in_and_out(page, a):
    a.browser.get(page.url)
    a.has_focus("#token")
    for text, complaint in (("x" * 9000, "neither"), ("wrong", "not this terminal's"), ("\u6a21", "neither")):
        a.pick("#token", text)
        a.run("document.getElementById('sign-in').requestSubmit()")
        a.sees("#sign-in-error", complaint)
    a.pick("#token", f" {page.url}#token={TOKEN}")
    a.click("#sign-in button")
    a.has_focus("nav button")
    a.click("#sign-out")
    a.find("#token")
    assert TOKEN not in a.run("return JSON.stringify(sessionStorage) + location")


def test_two_operators_edit_one_person(page, matcher, a, b):
    gallery = matcher.gallery
    person = gallery.set_details("simulated-1", groups=["lab"])
    for operator in (a, b):
        operator.sign_in(page.url)
        operator.open_person("simulated-1")
    a.click("#record-groups [value=staff]")
    a.pick("#record-name", MARKUP)
    a.pick("#valid_until-day", "2099-01-31")
    a.pick("#valid_until-time", "18:00")
    b.click("#record-groups [value=lab]")
    b.pick("#record-name", "simulated-one")
    b.type("#record-card", "007\n")
    b.sees("#record-note", "Saved")
    a.click("#save-record")
    a.sees("#record-note", "A colleague changed the name to \u201csimulated-one\u201d")
    a.click("#save-record")
    a.sees("#record-note", "Saved")
    changed = {"name": MARKUP, "groups": ("staff",), "card": "007", "valid_until": "2099-01-31T18:00"}
    assert gallery.person(person.id) == person._replace(**changed)
    b.sees("#person-title", MARKUP)
    assert not b.run("return window.ran || document.querySelector('img, b')")

    b.click("#palms button")
    b.answer("remove")
    b.sees("#record-note", "The palm was removed")
    assert not gallery.person(person.id).palms

    a.click("#remove")
    a.has_focus("#answers [value='']")
    b.click("#remove")
    b.answer("remove")
    b.sees("#people-note", "Removed")
    gallery.add(MARKUP, [template(8, veins=8)])
    a.answer("remove")
    a.sees("#record-note", "removed meanwhile, so nothing was changed")
    assert gallery.person(MARKUP).palms == 1


def test_two_operators_enrol(page, matcher, a, b):
    matcher.gallery.set_groups("simulated-2", ["lab"])
    for operator in (b, a):
        operator.sign_in(page.url)
    b.pick("#name", "simulated-8")
    b.pick("#enrol-groups .new-group", "night")
    for text, hint in (("lab, staff", "one group at a time"), ("Lab", "a group \u201clab\u201d already")):
        a.pick("#enrol-groups .new-group", text)
        a.sees("#enrol-groups-hint", hint)
    a.type("#enrol-groups .new-group", "vault\n")
    a.type("#name", "simulated-9\n")
    a.has_focus("#applicant")
    page.present(SECOND)
    a.sees("#turned-away", "enrolled as simulated-2")
    assert page.ask("state")["enrolment"]["samples"] == 0

    b.click("#cancel")
    b.sees("#question", "a colleague's enrolment of simulated-9")
    b.answer("")
    page.present(STRANGER)
    a.has_focus("#save")
    b.click("#save")
    b.answer("save")
    a.sees("#enrol-note", "A colleague saved the enrolment of simulated-9. The palm is stored")
    assert matcher.gallery.person("simulated-9").groups == ("staff", "vault")
    b.find("#enrol-groups [value=vault]")
    assert b.values("#name, #enrol-groups .new-group") == ["simulated-8", "night"]

    page.hand = NOBODY
    a.click("#enrol-groups [value=lab]")
    a.type("#name", "Simulated-1\n")
    a.answer("another")
    a.sees("#enrol-note", "tells the two apart")
    a.type("#name", "Simulated-1\n")
    a.answer("same")
    a.find("#known")
    assert a.text("#applicant-groups") == "staff"
    b.click("#cancel")
    b.answer("cancel")
    a.sees("#enrol-note", "A colleague cancelled the enrolment of simulated-1. Nothing was stored")
    a.has_focus("#name")
    assert a.values("#name, #enrol-groups :checked") == ["", "staff"]


def test_the_page_says_what_happened_across_restarts(matcher, a, monkeypatch):
    port = str(free_port())
    with page_at(matcher, Access(port, TOKEN), Audit(matcher.gallery)) as page:
        a.sign_in(page.url)
        a.type("#name", "simulated-9\n")
        a.find("#cancel")
        a.run(HIDE, True)
        with monkeypatch.context() as patch:
            patch.setattr(enrolment, "TIMEOUT_S", 0)
            until(lambda: not page.ask("state")["enrolment"])
        a.run(HIDE, False)
        a.sees("#enrol-note", "The time ran out for the enrolment of simulated-9. Nothing was stored")

        a.click("#start")
        page.present(STRANGER)
        a.run(LOSE_ANSWERS)
        a.click("#save")
        a.sees("#enrol-note", "did not answer")
    with page_at(matcher, Access(port, TOKEN)) as page:
        a.run("window.mended = true")
        a.sees("#enrol-note", "Enrolled simulated-9. The palm is stored")
        a.sees("#decisions li", "Unknown palm")
        a.type("#name", "simulated-8\n")
        a.find("#cancel")
    with page_at(Matcher(matcher.recognizer, matcher.gallery, groups=["lab"]), Access(port, TOKEN)):
        a.sees("#enrol-note", "restarted during the enrolment of simulated-8. Nothing was stored")
        a.sees("#summary", "Admits lab")
        assert a.values("#name, #enrol-groups :checked") == ["simulated-8", "lab"]
    assert [person.palms for person in matcher.gallery.people()] == [1, 1, 1]


def test_search_hours_and_history(page, matcher, a):
    gallery, now = matcher.gallery, datetime.now(timezone.utc)
    gallery.set_clock("UTC")
    then = now - timedelta(days=3)
    gallery.history.append([AuditEntry(then.timestamp(), "match", gallery.remove("simulated-2"))] * 55, 0)
    with gallery.edit() as edit:
        for name in ("simulated-2", *(f"visitor-{number:02}" for number in range(91))):
            edit.add_person(name)
    a.sign_in(page.url)
    a.go("people")
    a.pick("#search", "VISITOR")
    a.sees("#people-pager", "1\u201350 of 91 found, among 93")
    a.click("#people-pager [value=on]")
    a.sees("#people li:last-child", "visitor-90")
    a.has_focus("#people-pager [value=back]")

    a.go("hours")
    a.click("#schedules button", "staff")
    a.click("#any-time")
    a.pick("#spans [type=time]", "22:00")
    a.click("#add-holiday")
    a.pick("#holidays input", "2099-12-25")
    theirs = {"hours": ["sun 09:00-24:00"], "holidays": []}
    page.ask("set_hours", page.ask("hours", {})["groups"][0] | theirs)
    a.click("#save-schedule")
    a.sees("#schedule-note", "A colleague changed these hours")
    a.sees("#stored-schedule", "Sun 09:00\u201324:00")
    a.click("#save-schedule")
    a.sees("#schedules", "Mon\u2013Fri 22:00\u201318:00 \xb7 1 holiday")
    spans, holidays = gallery.head().schedules["staff"]
    assert (len(spans), str(spans[0]), holidays) == (5, "mon 22:00-18:00", ("2099-12-25",))

    a.go("history")
    a.pick("#until", day := then.date().isoformat())
    a.sees("#entries li:first-child", f"MatchSomeone since removed{day}")
    a.click("#history-pager [value=on]")
    a.sees("#history-pager", "51\u201355")
    a.run("HTMLAnchorElement.prototype.click = function () { window.saved = this.download }")
    a.run("URL.createObjectURL = (blob) => void blob.text().then((text) => (window.csv = text))")
    a.click("#csv")
    assert a.wait("return window.saved && window.csv").count(day) == 55
    a.pick("#until", "")
    a.pick("#who", "simulated-2")
    a.sees("#entries li:only-child", "simulated-2: Added")


def test_the_camera_s_card_and_the_banner_say_what_is_so(page, matcher, a, monkeypatch):
    monkeypatch.setattr(health, "LOST_S", 0.3)
    matcher.gallery.set_details("simulated-2", suspended=True)
    a.sign_in(page.url)
    for hand, verdict, colour in (
        (FIRST, "Match: simulated-1", GREEN),
        (STRANGER, "Refused: Unknown palm", RED),
        (SECOND, "Refused: simulated-2: Suspended", RED),
    ):
        page.present(hand)
        a.sees("#verdict", verdict)
        a.sees("#announcer[role=status]", verdict)
        a.wait(BOX_COLOURS, colour)

    def banner(words, title):
        a.run("scrollTo(0, document.body.scrollHeight)")
        assert a.run(
            "return scrollY > 0 && arguments[0].getBoundingClientRect().top < 1", a.find("#faults", words)
        )
        assert title in a.browser.title

    a.resize(320, 500)
    with frozen(page):
        banner("does not answer", "No connection")
        a.sees("#rgb-notice", "Not live")
        a.misses("#verdict")
    page.rgb.plugged = False
    banner("The camera gives no picture", "Fault")
    a.sees("#rgb-notice", "The colour camera gives no picture")
    a.sees("#ir-notice", "while the colour camera is lost")
    a.resize(1280)

    assert page.ask("state")["source"] == {"origin": "live", "has_ir": True}
    state = Status.state
    other = {"source": {"origin": "file", "has_ir": False}}
    other["indicator"] = {"light": "red", "blinking": True, "buzzer": True}
    monkeypatch.setattr(Status, "state", lambda status: state(status) | other)
    a.sees("#source-note", "This is a recording, not the door. There is no infrared camera")
    a.misses("#ir-pane")
    a.sees("#indicator", "red, blinking \xb7 buzzer on")


@needs_postgres
@needs_mosquitto
def test_banners_for_a_lost_server_a_lost_broker_and_failing_recognition(
    matcher, postgres, a, tmp_path, monkeypatch
):
    monkeypatch.setattr(network, "RETRY_S", 0.1)
    monkeypatch.setattr(health, "FAILING_S", 600)
    with ExitStack() as stack:
        broker = stack.enter_context(closing(Broker(tmp_path)))
        gallery = stack.enter_context(Gallery(postgres.empty(), create=True))
        shared = Matcher(matcher.recognizer, gallery, groups=["staff"])
        page = stack.enter_context(page_at(shared, Access("0", TOKEN), Mqtt(broker.url, "door")))
        a.sign_in(page.url)
        a.sees("#status", "Running")
        broker.close()
        postgres.stop()
        page.present(STRANGER)
        a.sees("#faults .warn", "Events by mqtt fail")
        a.sees("#faults .warn", "The gallery's server cannot be reached")
        a.wait("return document.title.includes('Gallery offline')")
        matcher.recognizer.broken = True
        a.sees("#faults .bad", "Recognition is failing")


def test_enrolment_from_photos_with_no_camera(matcher, a, tmp_path, monkeypatch):
    monkeypatch.setattr(palms, "open_matcher", lambda *_: nullcontext(matcher))
    for name, hand in (("palm", STRANGER), ("wall", NOBODY), ("other", 8)):
        cv2.imwrite(str(tmp_path / f"{name}.png"), frame(hand))
    port, token_file = free_port(), secret_file(tmp_path / "token", TOKEN)

    def enrol_from(*names):
        a.run("document.getElementById('photos').value = ''")
        a.find("#photos").send_keys("\n".join(str(tmp_path / f"{name}.png") for name in names))
        a.click("#start")

    with open_server(Settings(web_address=str(port), web_token_file=token_file)):
        a.sign_in(f"http://127.0.0.1:{port}/")
        a.misses("#cameras")
        a.pick("#name", "simulated-9")
        enrol_from("wall")
        a.sees(
            "#enrol-note",
            "No usable palm in wall.png (Show your open palm to the camera). Nothing was stored",
        )
        enrol_from("palm", "wall")
        a.sees("#enrol-note", "Enrolled simulated-9. The palm is stored. Left out: wall.png")
        a.open_person("simulated-9")
        a.click("#add-palm")
        enrol_from("other")
        a.sees("#enrol-note.good", "Enrolled simulated-9")
    person = matcher.gallery.person("simulated-9")
    assert (person.palms, person.groups) == (2, ("staff",))


def test_every_screen_fits_and_meets_wcag_aa(page, matcher, a):
    matcher.gallery.rename("simulated-1", "simulated-" + "1" * 150)
    matcher.gallery.set_details("simulated-2", groups=["g" * 150], suspended=True)
    a.sign_in(page.url)
    page.present(FIRST)
    page.present(SECOND)
    a.sees("#decisions", "Suspended")
    a.open_person("simulated-1")
    a.go("hours")
    a.click("#schedules button")
    a.click("#any-time")
    a.go("history")
    a.find("#entries li")
    for width in (320, 901, 990, 1280):
        a.resize(width)
        assert a.run(AUDIT, 44 if width < 760 else 24) == [], width
