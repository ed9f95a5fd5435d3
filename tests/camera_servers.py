"""Real servers on loopback that play a camera, or serve files."""

import base64
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import pytest

PROGRAM = Path(sys.executable).with_name("palm-edge")
needs_ffmpeg = pytest.mark.skipif(
    not shutil.which("ffmpeg"), reason="needs ffmpeg, which .ci/packages installs"
)


def ffmpeg(*arguments):
    words = [word for part in arguments for word in (part.split() if isinstance(part, str) else [part])]
    subprocess.run(["ffmpeg", "-v", "error", "-y", *words], check=True, stdin=subprocess.DEVNULL)


@contextmanager
def started(*command, **settings):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **settings) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def http_server(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.handle_error = lambda *_: None  # Clients hang up in mid-stream.
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def file_server(folder):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    return http_server(partial(Quiet, directory=folder))


def http_camera(scene, fps=15, login=None):
    """Serves `scene()` as MJPEG at /stream, and as one JPEG a request at any other path."""

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            if (
                login
                and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}"
            ):
                self.answer(401, {"WWW-Authenticate": 'Basic realm="camera"', "Content-Length": 0})
            elif self.path != "/stream":
                self.answer(200, {"Content-Type": "image/jpeg", "Content-Length": len(jpeg := self.shoot())})
                self.wfile.write(jpeg)
            else:
                self.answer(200, {"Content-Type": "multipart/x-mixed-replace; boundary=frame"})
                with suppress(OSError):
                    while jpeg := self.shoot():
                        head = b"\r\n--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                        self.wfile.write(head % len(jpeg) + jpeg)
                        time.sleep(1 / fps)

        def answer(self, status, headers):
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()

        def shoot(self):
            return cv2.imencode(".jpg", scene())[1].tobytes()

    return http_server(Camera)
