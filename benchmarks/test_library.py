"""What `Palms` and an upload add to recognition.

Both sides are timed in turn, by the CPU time of this process and all its threads, so that a busy
machine skews the comparison little.
"""

import resource
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest
from output_support import free_port

from palm_edge.runtime import Palms, Settings, SimulatedHand, SimulatedRig, open_server
from palm_edge.runtime.library import history

pytestmark = pytest.mark.usefixtures("private_home")

SIZES = {"thumbnail": (160, 120), "720p": (1280, 720), "12 megapixels": (4032, 3024)}
# A process of its own, so that its time is not counted. For each line it reads, it uploads that many times.
CLIENT = """
import http.client, sys
port, token, photo = sys.argv[1:]
body = b'--b0undary\\r\\nContent-Disposition: form-data; name="photo"\\r\\n\\r\\n%b\\r\\n--b0undary--\\r\\n'
body %= open(photo, "rb").read()
headers = {"Authorization": f"Bearer {token}", "Content-Type": "multipart/form-data; boundary=b0undary"}
link = http.client.HTTPConnection("127.0.0.1", int(port))
for line in sys.stdin:
    for _ in range(int(line)):
        link.request("POST", "/api/photos/identify", body, headers)
        assert b'"admitted": true' in link.getresponse().read()
    print("done", flush=True)
"""


def photo(seed, size=SIZES["720p"]):
    rig = SimulatedRig(1280, 720 if size == SIZES["720p"] else 960)
    frame = rig.shoot(SimulatedHand(1), rig.pose(np.random.default_rng(seed)), seed).rgb
    return cv2.resize(frame, size, interpolation=cv2.INTER_AREA if size[0] < 1280 else cv2.INTER_LINEAR)


@pytest.fixture
def palms():
    with Palms() as palms:
        palms.enroll("simulated-1", map(photo, range(3)))
        yield palms


def cpu_ms(work):
    started = time.process_time()
    work()
    return 1000 * (time.process_time() - started)


@contextmanager
def uploader(path):
    port = str(free_port())
    settings = Settings(
        web_address=port, web_token_file=path.with_name("token"), web_uploads_per_minute=10**6
    )
    with open_server(settings):
        token = settings.web_token_file.read_text().strip()
        command = [sys.executable, "-c", CLIENT, port, token, path]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:

            def upload(count):
                print(count, file=client.stdin, flush=True)
                assert client.stdout.readline()

            yield upload


@pytest.mark.parametrize("size", SIZES)
def test_identify_on_an_array(benchmark, report, palms, monkeypatch, size):
    """Each round is as long as the audit log waits, and ends with its write, which is part of the cost."""
    frame, matcher, period_ms = photo(9, SIZES[size]), palms.matcher, 1000 * history.WRITE_EVERY_S
    monkeypatch.setattr(history, "WRITE_EVERY_S", 3600)
    bare, added = [], []

    def one_round():
        alone, whole = [], []
        while sum(whole) < period_ms:
            alone.append(cpu_ms(lambda: matcher.identify(matcher.recognizer.read(frame).template)))
            whole.append(cpu_ms(lambda: palms.identify(frame)))
        bare.append(statistics.median(alone))
        added.append(np.median(np.subtract(whole, alone)) + cpu_ms(palms._history.flush) / len(whole))

    assert palms.identify(frame)
    benchmark.pedantic(one_round, rounds=3)
    report("recogniser and matcher, CPU ms", statistics.median(bare))
    report("Palms.identify adds, CPU ms", statistics.median(added))
    assert report("Palms.identify adds, %", 100 * np.median(np.divide(added, bare))) <= 5


@pytest.mark.parametrize("size", SIZES)
def test_an_upload(benchmark, report, palms, tmp_path, size):
    cv2.imwrite(str(path := tmp_path / "probe.jpg"), photo(9, SIZES[size]), (cv2.IMWRITE_JPEG_QUALITY, 90))
    data, direct, served = path.read_bytes(), [], []

    def one_round():
        direct.append(cpu_ms(lambda: palms.identify(data)))
        served.append(cpu_ms(lambda: upload(1)))

    with uploader(path) as upload:
        benchmark.pedantic(one_round, rounds=60 if size == "12 megapixels" else 200)
    report("the JPEG, kB", len(data) / 1000)
    report("decoding and identifying, CPU ms", statistics.median(direct))
    assert report("an upload adds, CPU ms", np.median(np.subtract(served, direct))) <= 2


def test_memory_stays_flat(benchmark, report, palms, tmp_path):
    cv2.imwrite(str(path := tmp_path / "probe.jpg"), photo(9))
    with uploader(path) as upload:
        upload(100)
        before = resident_mb()
        benchmark.pedantic(upload, [1000], rounds=1)
        assert report("growth over 1,000 uploads, MB", resident_mb() - before) < 10


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6
