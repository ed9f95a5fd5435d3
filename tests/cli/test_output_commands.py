"""The page and the sinks as users start them: the bundled model, simulated hands and a real browser."""

import json
import socket
import subprocess
import sys
from contextlib import closing

import pytest
from gallery_support import enrol, names_at
from output_support import (
    Broker,
    StandInLine,
    call,
    events_in,
    needs_mosquitto,
    serving,
    webhook_receiver,
)
from page_support import MARKUP, Operator, chromium, needs_chromium
from terminal_stand_ins import until
from typer.testing import CliRunner

from palm_edge.cli.main import app
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.gallery import Gallery
from palm_edge.runtime.web.access import default_token_path

SIMULATED = ("--camera", "simulated:1", "--ir", "simulated")


def palm_edge(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@needs_chromium
def test_an_operator_enrols_and_removes_a_person(tmp_path):
    with serving(tmp_path, "run", *SIMULATED, "--group", "staff") as terminal, chromium() as browser:
        page, token = Operator(browser), default_token_path().read_text().strip()
        browser.get(terminal.url)
        page.type("#token", token + "\n")
        page.sees("#decisions li", "Unknown palm")

        page.type("#name", MARKUP + "\n")
        page.click("#save")
        page.sees("#enrol-note", f"Enrolled {MARKUP}")
        page.click("#hands [value='1']")
        page.sees("#decisions li", f"Match{MARKUP}")

        page.open_person(MARKUP)
        page.click("#remove")
        assert page.text("#question") == f"Remove {MARKUP}?"
        assert not page.run("return window.ran || document.querySelector('img, b, i')")
        page.answer("remove")
        page.go("door")
        page.click("#hands [value='1']")
        page.sees("#decisions li", "RefusedUnknown palm")
        assert not browser.get_log("browser")

        with webhook_receiver() as other_site:
            browser.get(other_site.url)
            attempt = (
                "fetch(arguments[0], arguments[1]).then(r => r.status, () => 'blocked').then(arguments[2])"
            )
            request = {"method": "POST", "headers": {"Authorization": f"Bearer {token}"}, "body": "{}"}
            assert browser.execute_async_script(attempt, f"{terminal.url}api/search", request) == "blocked"
    assert token not in terminal.log.read_text()


def test_the_demo_serves_its_people_under_a_token_of_its_own(tmp_path):
    with serving(tmp_path, "demo") as demo:
        url, token = demo.url.split("#token=")
        until(lambda: "match" in demo.out.read_text(), 120)
        assert json.loads(call(url, "/api/search", token, {}).text)["total"] == 3
    assert not default_token_path().exists()


@needs_mosquitto
def test_simulated_hands_fire_the_sinks_only_when_asked(tmp_path, monkeypatch, caplog):
    line = StandInLine(monkeypatch)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    palm_edge("enroll", "simulated-1", *SIMULATED, "--samples", 2)
    with closing(Broker(tmp_path)) as broker, broker.subscriber() as heard, webhook_receiver() as receiver:
        config = tmp_path / "door.toml"
        config.write_text(f'mqtt = "{broker.url}"\nwebhook = "{receiver.url}"\nrelay = "0:17"\n')
        assert '"match"' in palm_edge("run", *SIMULATED, "--config", config)
        assert not (heard or receiver.posts or line.levels) and "--fire-sinks" in caplog.text

        printed = json.loads(palm_edge("run", *SIMULATED, "--config", config, "--fire-sinks"))
        until(lambda: events_in(heard))
        assert [printed] == events_in(heard) == [json.loads(post.body) for post in receiver.posts]
        assert line.levels == [0, 1, 0] and printed["source"] == "simulated"


@pytest.mark.parametrize("replay", ["file:///clips/door.mp4", "filesrc location=door.mp4 ! decodebin"])
def test_a_recording_is_no_camera_however_it_is_played(replay, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(PalmEdgeError, match="give the file's path"):
        palm_edge("run", "--camera", replay)


def test_the_relay_is_off_after_a_failed_start_and_after_a_kill(tmp_path, monkeypatch):
    line = StandInLine(monkeypatch)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    (config := tmp_path / "door.toml").write_text('camera = 99\nrelay = "0:17"\nrelay-active-low = true\n')
    line.levels = [0]
    with pytest.raises(PalmEdgeError, match="camera 99"):
        palm_edge("run", "--config", config)
    assert line.levels == [0, 1] and not line.held
    line.levels = [0]
    palm_edge("relay-off", "--config", config)
    assert line.levels == [0, 1] and "No relay" in palm_edge("relay-off")


def test_the_page_does_not_replace_a_lost_gallery(tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    Gallery(path := tmp_path / "door.db", create=True).close()
    path.unlink()
    with pytest.raises(PalmEdgeError, match="there is no gallery"):
        palm_edge("run", *SIMULATED, "--gallery", path, "--web", "--web-address", 0)


def test_a_plain_run_tells_systemd_and_loads_no_extra(tmp_path, monkeypatch):
    Gallery(create=True).close()
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
    extras = "aiohttp", "prometheus_client", "paho", "gpiod"
    script = f"import sys; sys.modules.update(dict.fromkeys({extras})); import palm_edge.cli.main as main"
    command = [sys.executable, "-c", f"{script}; main.palm_edge()", "run", *SIMULATED]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        subprocess.run(command, check=True, capture_output=True, timeout=120)
        assert manager.recv(99, socket.MSG_DONTWAIT).startswith(b"READY=1")
    refused = subprocess.run([*command, "--web"], capture_output=True, text=True, timeout=120)
    assert refused.returncode == 2 and refused.stderr.endswith("pip install -e '.[web]'\n")


def test_gallery_commands_act_on_the_gallery_of_the_settings_file(tmp_path, monkeypatch):
    door, key = tmp_path / "door.db", tmp_path / "door.key"
    for place in ((), (door, key)):
        with Gallery(*place, create=True) as gallery:
            enrol(gallery, 1, 2, 3)
    (config := tmp_path / "door.toml").write_text('gallery = "door.db"\nkey-file = "door.key"\nmodel = "x"\n')
    palm_edge("gallery", "remove", "simulated-1", "--config", config)
    monkeypatch.setenv("PALM_EDGE_CONFIG", str(config))
    palm_edge("gallery", "remove", "simulated-2")
    assert names_at(door, key) == ["simulated-3"] and len(names_at(None)) == 3
