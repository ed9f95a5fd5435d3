"""The commands as users run them: real processes, the bundled model, simulated hands."""

import json
import os
import pty
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
from camera_servers import PROGRAM, started
from terminal_stand_ins import until

from palm_edge.runtime import Settings
from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig

RIG = SimulatedRig(640, 480)
ONE, TWO = "simulated-1", "\u6a21\u62df [red]2 \u05d9\u05d3"


def palm_edge(*arguments, **settings):
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | settings
    return subprocess.run([PROGRAM, *map(str, arguments)], text=True, timeout=120, **settings)


def outcomes(lines):
    return [
        (event["event"], event["name"] or event["reason"]) for event in map(json.loads, lines.splitlines())
    ]


def assert_one_line(result, words, code=2):
    assert (result.returncode, len(result.stderr.splitlines())) == (code, 1), result.stderr
    assert words in result.stderr


def photograph(path, hand, seed):
    shot = RIG.shoot(hand and SimulatedHand(hand), hand and RIG.pose(np.random.default_rng(seed)), seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(f"{path}.jpg", shot.rgb)
    cv2.imwrite(f"{path}_ir.jpg", shot.ir)


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory):
    """Two people imported from photos, and probes of them, of a stranger and of nobody."""
    root = tmp_path_factory.mktemp("site")
    for hand, name in ((1, ONE), (2, TWO)):
        for seed in range(3):
            photograph(root / "people" / name / str(seed), hand, 10 * hand + seed)
    (root / "people" / ONE / "Thumbs.db").write_text("stray")
    for name, hand in (("1", 1), ("2", 2), ("3-stranger", 3), ("4-nobody", None)):
        photograph(root / "probes" / name, hand, 99)
    (root / "door.toml").write_text('gallery = "data/gallery.db"\nkey-file = "keys/key"\nterminal = "side"\n')
    result = palm_edge(
        *("enroll", "--import", root / "people", "--config", root / "door.toml", "--group", "staff"),
        env=os.environ | {"XDG_STATE_HOME": str(root / "state"), "XDG_CONFIG_HOME": str(root / "config")},
    )
    assert result.returncode == 0 and result.stdout.count("print and veins") == 2, result.stderr
    return root


@pytest.fixture
def site(enrolled, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(enrolled, tmp_path / "site"))
    monkeypatch.setenv("PALM_EDGE_CONFIG", "door.toml")


def probe(name, ir=None):
    return f"probes/{name}.jpg", "--ir", f"probes/{ir or name}_ir.jpg", "--json"


@pytest.mark.parametrize(
    ("arguments", "code", "outcome"),
    [
        (("identify", *probe("1"), "--group", "staff"), 0, ("match", ONE)),
        (("identify", *probe("1"), "--group", "guests"), 1, ("no_match", "not_in_group")),
        (("identify", *probe("4-nobody")), 3, ("retry", "no_palm")),
        (("identify", *probe("1", ir="3-stranger")), 1, ("no_match", "unknown_palm")),
        (("identify", "probes/1.jpg", "--json"), 1, ("no_match", "veins_required")),
        (("identify", "probes/1.jpg", "--json", "--allow-print-only"), 0, ("match", ONE)),
        (("verify", TWO, *probe("2")), 0, ("match", TWO)),
        (("verify", TWO, *probe("1")), 1, ("no_match", "unknown_palm")),
    ],
)
def test_one_photo(site, arguments, code, outcome):
    result = palm_edge(*arguments)
    assert (result.returncode, outcomes(result.stdout)) == (code, [outcome]), result.stderr


def test_a_rotated_phone_photo_with_a_deep_infrared_png(site):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    with PIL.Image.open("probes/2.jpg") as photo:
        photo.transpose(PIL.Image.Transpose.ROTATE_90).save("IMG.JPG", exif=exif, quality=95)
    cv2.imwrite("ir.png", cv2.imread("probes/2_ir.jpg", cv2.IMREAD_GRAYSCALE).astype(np.uint16) << 4)
    result = palm_edge("identify", "IMG.JPG", "--ir", "ir.png")
    assert result.returncode == 0 and f"match    {TWO}" in result.stdout


def test_run_on_a_folder(site):
    result = palm_edge("run", "--camera", "probes", "--ir", "probes", "--record", "seen.avi")
    expected = [("match", ONE), ("match", TWO), ("no_match", "unknown_palm"), ("retry", "no_palm")]
    assert (result.returncode, outcomes(result.stdout)) == (0, expected), result.stderr
    assert result.stdout.count('"terminal": "side"') == 4 and "4 frames, 0 dropped" in result.stderr
    assert cv2.VideoCapture("seen.avi").read()[0]


def test_run_on_a_terminal_prints_for_people(site):
    screen, terminal = pty.openpty()
    result = palm_edge("run", "--camera", "simulated:2", "--ir", "simulated", stdout=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as stream:
        while chunk := stream.read(4096):
            shown += chunk
    assert result.returncode == 0 and TWO in shown.decode() and b'"event"' not in shown


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("identify", "door.toml"), "not an image"),
        (("identify", "probes/1_ir.jpg", "--ir", "probes/1.jpg"), "swapped"),
        (("verify", "simulated-9", *probe("1")), "not enrolled"),
        (("run", "--camera", "99"), "camera 99 does not exist"),
        (("run", "--camera", "probes/1.jpg", "--key-file", "gone.key"), "gone.key"),
        (("run",), "--camera"),
        (("enroll", "simulated-9", "--camera", "probes/1.jpg", "--ir", "probes/1_ir.jpg"), ONE),
    ],
)
def test_an_error_is_one_line(site, arguments, words):
    result = palm_edge(*arguments)
    assert_one_line(result, words)
    assert not result.stdout


def test_a_photo_without_a_palm_enrols_nobody(site):
    assert_one_line(palm_edge("enroll", "simulated-9", "--camera", "probes/4-nobody.jpg"), "no_palm", code=3)


def test_an_import_goes_on_past_one_persons_bad_file_and_can_be_repeated(site):
    Path("people/broken.jpg").touch()
    photograph(Path("people/simulated-3"), 3, seed=5)
    result = palm_edge("enroll", "--import", "people")
    assert_one_line(result, "broken.jpg is empty")
    assert "Enrolled simulated-3" in result.stdout and result.stdout.count("already enrolled") == 2


def test_an_import_stores_both_hands_or_neither_and_names_whom_it_cannot_read(site):
    photograph(Path("more/simulated-3/left/1"), 3, seed=5)
    photograph(Path("more/simulated-3/right/1"), 1, seed=5)
    Path("more/simulated-4").mkdir()
    Path("more/simulated-4/1.HEIC").touch()
    result = palm_edge("enroll", "--import", "more")
    assert (result.returncode, result.stdout) == (2, "0 of 2 people are enrolled\n")
    assert f"already enrolled as '{ONE}'" in result.stderr and "simulated-4: " in result.stderr
    assert "simulated-3" not in palm_edge("gallery", "list").stdout


@pytest.mark.parametrize("only_palm", [False, True])
def test_an_import_brings_back_someone_removed_only_on_request(site, only_palm):
    (palm,) = json.loads(palm_edge("gallery", "show", ONE, "--json").stdout)["palm_records"]
    palm_edge("gallery", "remove", ONE, *["--palm", palm["id"]] * only_palm)
    result = palm_edge("enroll", "--import", "people")
    assert f"Skipped {ONE}: was removed" in result.stdout and "1 of 2 people" in result.stdout
    assert f"Enrolled {ONE}" in palm_edge("enroll", "--import", "people", "--include-removed").stdout


def test_a_staff_list_enrols_from_its_photos_and_awaits_the_others(site):
    photograph(Path("photos/3"), 3, seed=5)
    photograph(Path("photos/4"), 4, seed=5)
    Path("staff.csv").write_text(
        "name,groups,photos\nsimulated-3,lab,photos/3.jpg;photos/3_ir.jpg\nsimulated-4,lab,"
    )
    assert "palms 1" in palm_edge("gallery", "import", "staff.csv").stdout
    assert palm_edge("identify", *probe("3-stranger"), "--group", "lab").returncode == 0
    said = palm_edge("enroll", "simulated-4", "--camera", "photos/4.jpg").stdout
    assert "Enrolled simulated-4" in said and "listed already, and is in lab" in said


def test_a_known_name_takes_another_palm_only_on_request(site):
    stranger = "--camera", "probes/3-stranger.jpg", "--ir", "probes/3-stranger_ir.jpg", "--group", "visitors"
    assert_one_line(palm_edge("enroll", ONE.upper(), *stranger), "--add-palm")
    assert_one_line(palm_edge("enroll", ONE, *stranger, "--add-palm"), "changes no group", code=0)
    person = json.loads(palm_edge("gallery", "list", "--json").stdout.splitlines()[0])
    assert (person["palms"], person["groups"]) == (2, ["staff"])


def test_folders_whose_file_names_do_not_correspond_enrol_nobody(site):
    for photo, copy in (("3-stranger.jpg", "rgb/3.jpg"), ("1_ir.jpg", "ir/1.jpg")):
        Path(copy).parent.mkdir()
        shutil.copy(f"probes/{photo}", copy)
    assert_one_line(palm_edge("enroll", "simulated-3", "--camera", "rgb", "--ir", "ir"), "another hand")


def test_the_audit_log_says_who_was_refused_and_that_it_was_a_photo(site):
    event = json.loads(palm_edge("identify", *probe("1"), "--group", "guests").stdout)
    entry = json.loads(palm_edge("gallery", "audit", "--json", "--last", 1).stdout)
    assert (entry["event"], entry["name"], entry["source"]) == ("no_match", ONE, "file")
    assert (event["name"], event["person_id"], event["refused_id"]) == (None, None, entry["person"])


def test_a_name_that_the_locale_cannot_show_is_escaped(site):
    result = palm_edge("gallery", "list", env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert result.returncode == 0 and "\\u6a21\\u62df" in result.stdout, result.stderr


def test_neither_a_backup_nor_a_copy_admits_someone_removed_since(site):
    palm_edge("gallery", "backup", "backup.db")
    shutil.copy("data/gallery.db", "copy.db")
    palm_edge("gallery", "remove", ONE)
    assert_one_line(palm_edge("identify", *probe("1"), "--gallery", "backup.db"), "is a backup")
    result = palm_edge("run", "--camera", "probes/1.jpg", "--ir", "probes/1_ir.jpg", "--gallery", "copy.db")
    assert outcomes(result.stdout) == [("no_match", "removed")] and f"{ONE} were removed" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "needless"),
    [
        (("--help",), {"rich", "numpy", "sqlalchemy"}),
        (("relay-off", "--relay", "./no-chip:1"), {"cv2", "sqlalchemy"}),
        (("identify", *probe("1")), {"rich", "onnx", "torch"}),
    ],
)
def test_a_command_loads_only_what_it_needs(site, arguments, needless):
    result = palm_edge(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in loaded and not loaded & needless


def test_a_closed_output_pipe_is_one_line(site):
    reading, writing = os.pipe()
    os.close(reading)
    result = palm_edge("run", "--camera", "probes", "--ir", "probes", stdout=writing)
    os.close(writing)
    assert_one_line(result, "Broken pipe")


def test_the_demo_is_right_and_leaves_nothing_behind(tmp_path):
    result = palm_edge("demo", "--json", env=os.environ | {"TMPDIR": str(tmp_path)})
    assert result.returncode == 0 and "Simulated" in result.stderr and "p99" in result.stderr, result.stderr
    assert [event for event, _ in outcomes(result.stdout)] == ["match", "match", "no_match", "match"]
    homes = [tmp_path, *(Path(os.environ[f"XDG_{kind}_HOME"]) for kind in ("CONFIG", "DATA", "STATE"))]
    assert not [path for home in homes for path in home.rglob("*") if path.is_file()]


def test_the_demo_fails_when_its_outcome_is_wrong(monkeypatch):
    from palm_edge.cli import demo
    from palm_edge.runtime.matcher import Matcher, Verdict

    monkeypatch.setattr(demo, "ENROLLED", ())
    monkeypatch.setattr(demo, "VISITORS", (4,))
    monkeypatch.setattr(Matcher, "identify", lambda *_, **__: Verdict("simulated-1", 1.0))
    assert not demo.demonstrate(Settings())


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP])
def test_ctrl_c_or_a_hang_up_closes_the_recording_and_exits_cleanly(site, ending):
    command = PROGRAM, "run", "--camera", "simulated:" + ",".join("1" * 99), "--record", "seen.mp4"
    with started(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        assert json.loads(run.stdout.readline())["source"] == "simulated"
        run.send_signal(ending)
        assert "p99" in run.communicate(timeout=20)[1] and run.returncode == 0
    assert cv2.VideoCapture("seen.mp4").read()[0]


@contextmanager
def streaming(clip, port, wait=True):
    """ffmpeg serves the clip in a loop as H.264, to one client."""
    encode = (
        "-c:v libx264 -preset ultrafast -tune zerolatency -crf 18 -g 15 -pix_fmt yuv420p -f mpegts -listen 1"
    )
    command = f"ffmpeg -v quiet -re -stream_loop -1 -i {clip} {encode} http://127.0.0.1:{port}/door"
    with started(*command.split()):
        until(lambda: not wait or f":{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text())
        yield


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg, which .ci/packages installs")
def test_a_network_stream_is_cut_and_restarted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writer = cv2.VideoWriter("visit.avi", cv2.VideoWriter.fourcc(*"MJPG"), 15, (RIG.width, RIG.height))
    for shot in RIG.visit(SimulatedHand(1)):
        writer.write(shot.rgb)
    writer.release()
    assert "print only" in palm_edge("enroll", ONE, "--camera", "visit.avi").stdout
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    command = PROGRAM, "run", "--camera", f"http://door:hunter2@127.0.0.1:{port}/door"
    events, log = Path("events"), Path("log")

    def matches():
        return events.read_text().count(ONE)

    with events.open("w") as out, log.open("w") as err, ExitStack() as first_stream:
        first_stream.enter_context(streaming("visit.avi", port))
        with started(*command, stdout=out, stderr=err) as run:
            until(matches, 60)
            first_stream.close()
            until(lambda: "reconnecting" in log.read_text())
            before = matches()
            # The terminal may connect at once, and ffmpeg then stops listening.
            with streaming("visit.avi", port, wait=False):
                until(lambda: matches() > before, 60)
                run.send_signal(signal.SIGTERM)
                assert run.wait(20) == 0
    assert "is back" in log.read_text() and "p99" in log.read_text()
    assert "hunter2" not in log.read_text() + events.read_text() and "Traceback" not in log.read_text()
    assert_one_line(refused := palm_edge(*command[1:]), "will not open")
    assert "hunter2" not in refused.stderr
