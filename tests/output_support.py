"""Real receivers on loopback, a stand-in for a GPIO chip, and clients for the page."""

import json
import re
import shutil
import signal
import socket
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import gpiod
import pytest
import trustme
from camera_servers import PROGRAM
from paho.mqtt.client import CallbackAPIVersion, Client
from terminal_stand_ins import until

from palm_edge.runtime.events import Decision, Event

MOSQUITTO = shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto")
needs_mosquitto = pytest.mark.skipif(not MOSQUITTO, reason="needs Mosquitto, which .ci/packages installs")
PASSWORD = "not-for-logs"


def event(outcome="match", name="simulated-1"):
    decision = (
        Decision("match", name, 0.9, evidence="print_and_veins")
        if outcome == "match"
        else Decision(outcome, reason="unknown_palm")
    )
    return Event.of(decision, {}, "live", None, "front")


def secret_file(path, text):
    path.touch(0o600)
    path.write_text(text)
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def certificates(folder):
    """An authority, and a certificate for 127.0.0.1 in one file with its key."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        cert := folder / "cert.pem"
    )
    return ca, cert


class Broker:
    """Mosquitto with an open port, and one that asks for TLS, a client certificate and a password."""

    def __init__(self, folder, access_list="topic readwrite #"):
        (rules := folder / "access").write_text(access_list + "\n")
        self.port, self.tls_port = free_port(), free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.ca, self.cert = certificates(folder)
        users = folder / "users"
        subprocess.run(["mosquitto_passwd", "-c", "-b", users, "door", PASSWORD], check=True)
        self._config = folder / "mosquitto.conf"
        self._config.write_text(
            "user root\nper_listener_settings true\nlog_dest none\nset_tcp_nodelay true\n"
            f"listener {self.tls_port} 127.0.0.1\ncafile {self.ca}\ncertfile {self.cert}\n"
            f"keyfile {self.cert}\nrequire_certificate true\npassword_file {users}\n"
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\nacl_file {rules}\n"
        )
        self.start()

    def start(self):
        self.process = subprocess.Popen([MOSQUITTO, "-c", self._config])
        until(self._answers)

    def close(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        yield
        self.process.send_signal(signal.SIGCONT)

    @contextmanager
    def subscriber(self, lasting_id=None):
        """Gives the list of (topic, payload) that it gets. With an id, its session outlasts it."""
        client = Client(CallbackAPIVersion.VERSION2, lasting_id, clean_session=not lasting_id)
        heard, subscribed = [], threading.Event()
        client.on_message = lambda *details: heard.append((details[2].topic, details[2].payload.decode()))
        client.on_subscribe = lambda *_: subscribed.set()
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", qos=2)
        client.loop_start()
        assert subscribed.wait(20)
        try:
            yield heard
        finally:
            client.disconnect()

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True


def events_in(heard):
    return [json.loads(payload) for topic, payload in heard if topic.endswith("/event")]


@contextmanager
def webhook_receiver(cert=None):
    """Set its `status` to make it misbehave, or `stall`, which gets the handler and the event first."""
    receiver = SimpleNamespace(posts=[], status=204, stall=lambda handler, event: None)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = self.rfile.read(int(self.headers["content-length"])), receiver.status
            receiver.posts.append(SimpleNamespace(path=self.path, headers=dict(self.headers), body=body))
            with suppress(OSError):
                receiver.stall(self, json.loads(body))
                self.send_response_only(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if cert:
            (tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)).load_cert_chain(cert)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        receiver.url = f"{'https' if cert else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        yield receiver
        server.shutdown()


class StandInLine:
    """Takes the place of `gpiod.request_lines`. Like most chips, it keeps its level when released."""

    def __init__(self, monkeypatch):
        self.levels, self.held, self.broken = [], False, False
        monkeypatch.setattr(gpiod, "request_lines", self._request)

    def _request(self, path, config, consumer=None):
        ((line, settings),) = config.items()
        assert settings.direction is gpiod.line.Direction.OUTPUT and not self.held
        self.place, self._active_low, self.held = (path, line), settings.active_low, True
        self.set_value(line, settings.output_value)
        return self

    def set_value(self, line, value):
        assert self.held and line == self.place[1]
        if self.broken:
            self.broken = False
            raise OSError(5, "Input/output error")
        level = int((value is gpiod.line.Value.ACTIVE) != self._active_low)
        if self.levels[-1:] != [level]:
            self.levels.append(level)

    def release(self):
        self.held = False


def call(url, path, token=None, body=None, headers=(), ca=None):
    """The response, with its `text` read. A `body` makes it a POST."""
    place = urlsplit(url).netloc
    tls = ca and ssl.create_default_context(cafile=ca)
    with closing(HTTPSConnection(place, context=tls) if ca else HTTPConnection(place, timeout=30)) as link:
        headers = dict(headers) | ({"Authorization": f"Bearer {token}"} if token else {})
        data = json.dumps(body) if isinstance(body, dict) else body
        link.request("GET" if body is None else "POST", path, data, headers)
        response = link.getresponse()
        response.text = response.read().decode()
        return response


@contextmanager
def serving(folder, *arguments, **settings):
    """A real `palm-edge ... --web` on a free port. It must end cleanly on SIGTERM."""
    log, out = folder / "log", folder / "out"
    command = [PROGRAM, *map(str, arguments), "--web", "--web-address", "0"]
    with log.open("w") as errors, out.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=errors, **settings)
    try:
        until(lambda: "the page is at" in log.read_text() or process.poll() is not None, 120)
        assert process.poll() is None, log.read_text()
        url = re.search(r"the page is at (\S+)", log.read_text())[1]
        yield SimpleNamespace(url=url, log=log, out=out, process=process)
        process.terminate()
        assert process.wait(30) == 0 and "Traceback" not in log.read_text(), log.read_text()
    finally:
        process.kill()
        process.wait()
