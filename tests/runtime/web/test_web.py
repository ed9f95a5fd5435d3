"""The real server, enrolment and gallery, at a door with stand-in cameras and a stand-in recogniser."""

import base64
import json
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from output_support import call, certificates, secret_file
from page_support import MONITOR, TOKEN, gathered, page_at
from prometheus_client.parser import text_string_to_metric_families
from terminal_stand_ins import FIRST, NOBODY, SECOND, STRANGER, template, until

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.web import enrolment
from palm_edge.runtime.web.access import MAX_CONNECTIONS, Access, read_token

READS = ("/api/state", "/api/view", "/health", "/metrics")
ACTIONS = (
    *("search", "person", "change", "groups", "remove", "remove_palm", "hours", "set_hours"),
    *("history", "history_csv", "enrol", "save", "cancel", "outcome"),
)


def names(matcher):
    return [person.name for person in matcher.gallery.people()]


def test_nothing_but_the_empty_page_comes_without_the_token(page, matcher):
    requests = [(path, None) for path in READS] + [(f"/api/{a}", {"name": "simulated-1"}) for a in ACTIONS]
    for path, body in requests:
        for token in (None, TOKEN[:-1], "\u00e9"):
            assert call(page.url, f"{path}?token={TOKEN}", token, body).status == 401
        assert call(page.url, path, MONITOR, body).status == (401 if "api" in path else 200)
        foreign = call(page.url, path, TOKEN, body, {"Origin": "http://127.0.0.1:1"})
        assert foreign.status == 403 and not foreign.getheader("Access-Control-Allow-Origin")
    shell = call(page.url, "/")
    assert "frame-ancestors 'none'" in shell.getheader("Content-Security-Policy")
    assert "front" not in shell.text and not shell.getheader("Set-Cookie") and len(names(matcher)) == 2


def test_bad_requests_get_a_message_and_no_traceback(page, caplog):
    for body, status, words in (
        ("name=x", 400, "JSON object"),
        ("[" * 60000, 400, "JSON object"),
        (" " * 70000, 413, "Too Large"),
        ({"name": 1}, 400, "must be text"),
        ({"name": "x", "groups": [1]}, 400, "list of names"),
        ({"name": "\ud800"}, 400, "control character"),
        ({"name": " "}, 400, "1 to 200"),
    ):
        response = call(page.url, "/api/enrol", TOKEN, body)
        assert response.status == status and words in response.text
    with socket.create_connection(("127.0.0.1", urlsplit(page.url).port)) as link:
        link.sendall(b"not http\r\n\r\n")
        assert b" 400 " in link.recv(99)
    assert "Traceback" not in caplog.text and page.ask("state")["enrolment"] is None


def test_idle_connections_give_way(page):
    with ExitStack() as links:
        place = "127.0.0.1", urlsplit(page.url).port
        first, *_ = (links.enter_context(socket.create_connection(place, 20)) for _ in range(MAX_CONNECTIONS))
        assert call(page.url, "/api/state", TOKEN).status == 200 and first.recv(1) == b""


def test_pictures_are_made_only_on_request(page):
    page.present(FIRST)
    assert not page.pipeline.sinks[-1].wants_views
    view = page.ask("view")
    for camera in ("rgb", "ir"):
        jpeg = np.frombuffer(base64.b64decode(view[camera]["jpeg"]), np.uint8)
        assert cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE).shape == (48, 64)
    assert np.mean(view["rgb"]["corners"], axis=0) == pytest.approx((32, 24), abs=0.1)
    assert view["guidance"] == "Take your hand away"


def test_the_door_stays_in_service_during_an_enrolment(page, matcher):
    page.ask("enrol", {"name": "simulated-9", "groups": ["staff"]})
    assert "cancel that first" in page.ask("enrol", {"name": "simulated-8"})["error"]
    assert page.present(FIRST).name == "simulated-1"
    until(lambda: enrolment.SOMEONE_ELSE in page.seen.guidance)
    assert page.ask("state")["enrolment"]["samples"] == 0
    assert "start again" in page.ask("save", {"name": "simulated-9"})["error"]
    assert page.present(STRANGER).event == "no_match"
    gathered(page)
    assert page.present(SECOND).name == "simulated-2"
    assert page.present(STRANGER).event == "no_match", "nobody is enrolled until the operator saves"
    assert "start again" in page.ask("save", {"name": "simulated-8"})["error"]
    assert page.ask("save", {"name": "simulated-9"}) == {}
    page.present(FIRST)
    assert page.present(STRANGER).name == "simulated-9" and matcher.gallery.people()[-1].has_veins


def test_an_enrolment_that_is_left_alone_stores_nothing(page, matcher, monkeypatch):
    page.ask("enrol", {"name": "simulated-9"})
    page.present(STRANGER)
    gathered(page)
    page.hand = NOBODY
    monkeypatch.setattr(enrolment, "TIMEOUT_S", 0)
    assert "start again" in page.ask("save", {"name": "simulated-9"})["error"]
    assert page.ask("state")["enrolment"] is None and len(names(matcher)) == 2


def test_a_dead_infrared_camera_fails_the_health_check_and_enrols_nobody(matcher):
    matcher.allow_print_only = True
    with page_at(matcher, Access("0", TOKEN)) as page:
        page.ir.plugged = False
        until(lambda: "infrared" in call(page.url, "/health", TOKEN).text)
        page.ask("enrol", {"name": "simulated-9"})
        page.present(STRANGER)
        until(lambda: "infrared camera cannot see" in page.seen.guidance[-1])
        assert page.ask("state")["enrolment"]["samples"] == 0
        page.rgb.plugged = False
        until(lambda: page.ask("view") == {"guidance": "The camera gives no picture"})
        assert call(page.url, "/health", TOKEN).status == 503
        page.rgb.plugged = page.ir.plugged = True
        until(lambda: call(page.url, "/health", TOKEN).status == 200)


def test_an_outage_of_the_gallery_s_server_shows_before_its_limit(page, matcher, monkeypatch):
    assert page.ask("state")["gallery_outage"] is None
    monkeypatch.setattr(matcher.gallery, "outage_seconds_left", lambda: 90.2)
    until(lambda: call(page.url, "/health", MONITOR).status == 200)
    assert json.loads(call(page.url, "/health", MONITOR).text)["gallery_outage"] == {"seconds_left": 90}
    assert "palm_edge_gallery_outage 1.0" in call(page.url, "/metrics", MONITOR).text


def test_a_known_name_gets_a_palm_only_on_request_and_keeps_its_groups(page, matcher):
    groups = matcher.gallery.person("simulated-1").groups
    assert "Add a palm" in page.ask("enrol", {"name": "Simulated-1"})["error"]
    page.ask("enrol", {"name": "simulated-1", "groups": ["vault"], "add_palm": True})
    assert page.ask("state")["enrolment"]["known"]
    page.present(STRANGER)
    gathered(page)
    assert page.ask("save", {"name": "simulated-1"}) == {}
    person = matcher.gallery.person("simulated-1")
    assert (person.palms, person.groups) == (2, groups)


def test_a_second_hand_that_is_refused_takes_the_first_with_it(page, matcher):
    page.ask("enrol", {"name": "simulated-9", "both_hands": True})
    page.present(STRANGER)
    until(lambda: page.ask("state")["enrolment"]["samples"] == 5)
    page.present(8)
    gathered(page)
    matcher.gallery.add("simulated-8", [template(8, veins=8)])
    assert "nothing was stored" in page.ask("save", {"name": "simulated-9"})["error"]
    assert "simulated-9" not in names(matcher)


def test_an_id_never_reaches_a_namesake(page, matcher):
    page.present(FIRST)
    person_id = matcher.gallery.remove("simulated-1")
    matcher.gallery.add("simulated-1", [template(8, veins=8)])
    assert "removed meanwhile" in page.ask("remove", {"id": person_id})["error"]
    until(lambda: page.ask("state")["decisions"])
    assert len(names(matcher)) == 2 and page.ask("state")["decisions"][0]["name"] is None


def test_groups_search_removal_and_metrics(page):
    page.present(FIRST)
    page.ask("groups", {"name": "simulated-2", "groups": ["Lab, east"]})
    assert page.present(SECOND).reason == "not_in_group"
    until(lambda: page.ask("state")["decisions"][0]["refused"] == "simulated-2")
    found = page.ask("search", {"text": "LAB"})
    assert [person["name"] for person in found["people"]] == ["simulated-2"]
    assert (found["total"], found["groups"]) == (2, ["Lab, east", "staff"])
    assert page.ask("state")["decisions"][-1]["name"] == "simulated-1"
    page.ask("remove", {"name": "simulated-1"})
    assert page.present(FIRST).reason == "unknown_palm" and "simulated-1" not in str(page.ask("state"))

    text = call(page.url, "/metrics", MONITOR).text
    families = text_string_to_metric_families(text)
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert values["palm_edge_decisions_total", "no_match", "not_in_group"] == values["palm_edge_people",] == 1
    assert values["palm_edge_frames_total",] > 0 and 'stage="total"' in text and "simulated" not in text


def test_tls(matcher, tmp_path):
    ca, cert = certificates(tmp_path)
    with page_at(matcher, Access("127.0.0.1:0", TOKEN, cert=cert)) as page:
        assert page.url.startswith("https") and call(page.url, "/api/state", TOKEN, ca=ca).status == 200
        with pytest.raises(ConnectionError):
            call(page.url, "/api/state", TOKEN)
    with pytest.raises(PalmEdgeError, match="must be PEM"):
        Access("0", TOKEN, cert=ca)


def test_unsafe_or_unusable_settings_are_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for address, words in (
            ("0.0.0.0:0", "must be encrypted"),
            ("[::]:0", "must be encrypted"),
            ("99999", "is no address"),
            (str(taken.getsockname()[1]), "already in use"),
        ):
            with pytest.raises(PalmEdgeError, match=words):
                Access(address, TOKEN)
    with pytest.raises(PalmEdgeError, match="24 or more"):
        read_token(secret_file(tmp_path / "short", "admin"))
    assert read_token(tmp_path / "new") == read_token(tmp_path / "new")
