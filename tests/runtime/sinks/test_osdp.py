"""The reader against libosdp's own control panel, over a pseudo-terminal."""

import os
import time
import tty
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from types import SimpleNamespace

import pytest
from door_scene import door
from output_support import event, secret_file
from terminal_stand_ins import FIRST, NAMES, SECOND, STRANGER, until

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime import Settings, events, open_terminal
from palm_edge.runtime.sinks.indicator import Indicator
from palm_edge.runtime.sinks.osdp.cards import CardFormat
from palm_edge.runtime.terminal.outputs import open_osdp

osdp = pytest.importorskip("osdp", reason="libosdp needs Python 3.11")

KEY, OTHER_KEY = bytes(range(1, 17)), bytes(range(2, 18))
ADDRESS = 5
CARD, CARD_BITS = "12:00345", "0" + "00001100" + "0000000101011001" + "0"


def bits_of(data, count):
    return "".join(f"{byte:08b}" for byte in data)[:count]


class Wire(osdp.Channel):
    """The panel's end. `path` is a link, so that the adapter can be unplugged and plugged in again."""

    def __init__(self, path):
        self.path, self.heard = path, b""
        self.plug()

    def plug(self):
        self.end, self._far_end = os.openpty()
        tty.setraw(self._far_end)
        os.set_blocking(self.end, False)
        self.path.symlink_to(os.ttyname(self._far_end))

    def close(self):
        self.path.unlink()
        os.close(self.end)
        os.close(self._far_end)

    def read(self, max_bytes):
        with suppress(BlockingIOError):
            self.heard += (data := os.read(self.end, max_bytes))
            return data
        return b""

    def write(self, buf):
        return os.write(self.end, buf)

    def flush(self):
        while self.read(256):
            pass


class Panel:
    """It polls only when it is given a turn, so a test can stall it."""

    def __init__(self, wire, key=KEY, flags=(osdp.LibFlag.EnforceSecure,)):
        self.cards = []
        self.device = osdp.ControlPanel([osdp.PDInfo(ADDRESS, wire, key, flags=list(flags))])

    def turn(self):
        self.device.ctx.refresh()
        while card := self.device.get_event(ADDRESS, -1):
            self.cards.append(bits_of(card.data, card.bits))


@pytest.fixture
def bus(tmp_path, matcher, monkeypatch):
    monkeypatch.setattr(events, "STALE_S", 60)  # A busy machine must not make a match stale.
    person = matcher.gallery.set_details(NAMES[FIRST], card=CARD)
    with ExitStack() as stack:
        wire = stack.enter_context(closing(Wire(tmp_path / "tty")))
        key_file = secret_file(tmp_path / "osdp.key", KEY.hex())
        bus = SimpleNamespace(wire=wire, key_file=key_file, indicator=Indicator({}, has_panel=True))
        bus.settings = Settings(osdp=wire.path, osdp_address=ADDRESS, osdp_key_file=key_file)
        bus.match = lambda **changes: replace(event(), **{"person_id": person.id} | changes)

        def open_reader(**settings):
            bus.reader = open_osdp(replace(bus.settings, **settings), bus.indicator)
            bus.reader.use_gallery(matcher.gallery)
            stack.callback(bus.reader.close)
            stack.callback(bus.reader.fail)
            return bus.reader

        def run(condition):
            until(lambda: bus.panel.turn() or bus.reader.tick() or condition())

        def connect(**settings):
            open_reader(**settings)
            bus.panel = Panel(wire)
            run(lambda: bus.panel.device.is_online(ADDRESS) and not bus.reader.fault)

        def idle(turns=30):
            run(iter([False] * turns + [True]).__next__)

        bus.open_reader, bus.run, bus.connect, bus.idle = open_reader, run, connect, idle
        yield bus


@contextmanager
def short_lived(monkeypatch, seconds=0.3):
    """Matches made inside have run out by the end."""
    with monkeypatch.context() as patch:
        patch.setattr(events.Event, "seconds_left", seconds)
        yield
    time.sleep(seconds)


@pytest.mark.parametrize(
    ("name", "card", "bits"),
    [
        ("26", "1:1", "1" + "00000001" + "0" * 15 + "1" + "0"),
        ("26", "255:65535", "0" + "1" * 24 + "1"),
        ("34", "3:7", "0" + "0" * 14 + "11" + "0" * 13 + "111" + "0"),
        ("37", "0:131072", "1" + "0" * 16 + "01" + "0" * 17 + "0"),  # The bit that both parities cover.
        ("37-no-facility", "0003", "0" + "0" * 33 + "11" + "1"),
        ("raw:12", "2049", "100000000001"),
    ],
)
def test_cards_have_their_published_layout(name, card, bits):
    layout = CardFormat.named(name)
    assert layout.bits == len(bits) and bits_of(layout.encode(card), 99).rstrip("0") == bits.rstrip("0")


@pytest.mark.parametrize(
    ("name", "card"), [("26", "256:1"), ("26", "1:65536"), ("26", "7"), ("raw:8", "256"), ("raw:8", "0:1")]
)
def test_a_card_is_never_cut_to_fit(name, card):
    with pytest.raises(PalmEdgeError, match="the card"):
        CardFormat.named(name).encode(card)


def test_at_a_door_the_right_card_arrives_and_a_stranger_sends_nothing(bus, matcher):
    reader, panel = bus.open_reader(), Panel(bus.wire)
    with door(matcher, reader) as scene:
        until(lambda: panel.turn() or not reader.fault)
        assert scene.present(STRANGER).event == "no_match"
        assert scene.present(SECOND).event == "match"  # They have no card.
        scene.present(FIRST)
        until(lambda: panel.turn() or panel.cards)
    assert panel.cards == [CARD_BITS] and reader.undelivered == 1 and not scene.errors
    assert CardFormat.named("26").encode(CARD) not in bus.wire.heard


@pytest.mark.parametrize("name", ["34", "37", "37-no-facility", "raw:56"])
def test_each_format_reaches_the_panel(bus, matcher, name):
    card = matcher.gallery.set_details(NAMES[FIRST], card="54321").card
    layout = CardFormat.named(name, facility := 700 if name.isdecimal() else None)
    bus.connect(osdp_format=name, osdp_facility=facility)
    bus.reader.emit(bus.match())
    bus.run(lambda: bus.panel.cards)
    assert bus.panel.cards == [bits_of(layout.encode(card), layout.bits)]


def test_no_card_goes_for_the_print_alone_or_for_two_people_who_share_it(bus, matcher):
    bus.connect(osdp_facility=12)
    bus.reader.emit(bus.match(evidence="print"))
    matcher.gallery.set_details(NAMES[SECOND], card="345")
    bus.reader.emit(bus.match())
    bus.idle()
    assert not bus.panel.cards and bus.reader.undelivered == 2


@pytest.mark.parametrize(
    ("key", "flags"),
    [(OTHER_KEY, [osdp.LibFlag.EnforceSecure]), (OTHER_KEY, [osdp.LibFlag.InstallMode]), (None, [])],
    ids=["wrong key", "default key", "plain"],
)
def test_a_panel_without_the_key_gets_nothing_and_sets_nothing(bus, key, flags):
    bus.open_reader(osdp_install=True)  # Left on by mistake.
    bus.panel = Panel(bus.wire, key, flags)
    bus.reader.emit(bus.match())
    bus.idle(60)
    assert bus.wire.heard and not bus.panel.cards and "no secure channel" in bus.reader.fault
    assert bus.key_file.read_text() == KEY.hex()


def test_a_plain_channel_works_only_when_asked_for(bus):
    bus.open_reader(osdp_plain=True)
    bus.panel = Panel(bus.wire, None, [])
    bus.reader.emit(bus.match())
    bus.run(lambda: bus.panel.cards)
    assert bus.panel.cards == [CARD_BITS]


def test_install_mode_takes_a_key_once_and_sends_no_card_before(bus):
    bus.key_file.unlink()
    with pytest.raises(PalmEdgeError, match="--osdp-install"):
        bus.open_reader()
    bus.open_reader(osdp_install=True).emit(bus.match())
    bus.panel = Panel(bus.wire, OTHER_KEY, [osdp.LibFlag.InstallMode])
    bus.run(lambda: not bus.reader.fault)
    assert bus.key_file.read_text().strip() == OTHER_KEY.hex() and not bus.key_file.stat().st_mode & 0o077
    bus.reader.emit(bus.match())
    bus.run(lambda: bus.panel.cards)
    assert bus.panel.cards == [CARD_BITS] and bus.reader.undelivered == 1


def test_the_panel_can_change_the_key(bus):
    bus.connect()
    bus.panel.device.submit_command(ADDRESS, osdp.commands.Keyset(data=OTHER_KEY))
    bus.run(lambda: bus.key_file.read_text().strip() == OTHER_KEY.hex() and not bus.reader.fault)


@pytest.mark.parametrize("trouble", ["stall", "restart", "unplug", "lost reply"])
def test_nothing_stale_arrives(bus, monkeypatch, trouble):
    bus.connect()
    bus.idle(3)
    bus.reader.tick()  # It answers the poll that may be on its way.
    with short_lived(monkeypatch):
        bus.reader.emit(bus.match())
        if trouble == "lost reply":
            until(lambda: bus.panel.turn() or bus.reader.tick() or not bus.reader._link.has_card)
            until(lambda: bus.wire.read(256))
        elif trouble == "unplug":
            bus.wire.close()
            bus.reader.tick()
            assert "adapter" in bus.reader.fault
            bus.wire.plug()
    if trouble == "unplug":
        until(lambda: bus.reader.tick() or "adapter" not in bus.reader.fault)
    if trouble == "lost reply":
        bus.idle(120)  # The panel asks for that reply again.
        assert not bus.panel.cards
    if trouble != "stall":
        bus.panel = Panel(bus.wire)
    bus.idle()
    bus.run(lambda: not bus.reader.fault)
    assert not bus.panel.cards
    bus.reader.emit(bus.match())
    bus.run(lambda: bus.panel.cards)
    assert bus.panel.cards == [CARD_BITS]


def test_the_panels_light_and_buzzer_are_shown_and_its_questions_answered(bus):
    bus.connect()
    commands, colours = osdp.commands, osdp.LEDColor
    red = commands.PermanentLEDParams(on_color=colours.Red, on_count=1)
    green = commands.TemporaryLEDParams(on_color=colours.Green, on_count=2, off_count=2, timer_count=600)
    cancel = commands.TemporaryLEDParams(control_code=osdp.TemporaryLEDControlCode.Cancel)
    for command, shown in (
        (commands.LED(permanent=red), ("red", False, False)),
        (commands.LED(temporary=green), ("green", True, False)),
        (commands.Buzzer(on_count=1, off_count=1), ("green", True, True)),
        (commands.LED(temporary=cancel), ("red", False, True)),
        (commands.Buzzer(control_code=osdp.BuzzerControlCode.Off), ("red", False, False)),
    ):
        bus.panel.device.submit_command(ADDRESS, command)
        bus.run(lambda shown=shown: tuple(bus.indicator.state().values()) == shown)
    bus.panel.device.submit_command(ADDRESS, commands.Status(type=osdp.StatusReportType.Local))
    answers = []
    bus.panel.device.set_event_handler(lambda address, answer: answers.append(answer))
    until(lambda: bus.panel.device.ctx.refresh() or bus.reader.tick() or answers)
    assert answers[0].report == bytes(2)


def test_it_keeps_the_relays_rules_on_veins_and_files(bus, matcher, caplog):
    settings = replace(bus.settings, camera="simulated")
    with open_terminal(settings, matcher=matcher) as pipeline:
        assert "OSDP" not in [sink.kind for sink in pipeline.sinks] and "left off" in caplog.text
    fired = replace(settings, fire_sinks=True)
    with pytest.raises(PalmEdgeError, match="OSDP needs veins"), open_terminal(fired, matcher=matcher):
        pass
    with open_terminal(replace(fired, ir="simulated"), matcher=matcher) as pipeline:
        assert "OSDP" in [sink.kind for sink in pipeline.sinks] and "1 enrolled have no card" in caplog.text


def test_mistakes_are_named(bus, tmp_path):
    for settings, words in (
        ({"osdp": tmp_path / "gone"}, "No such file"),
        ({"osdp": bus.key_file}, "no serial port"),
        ({"osdp_format": "35"}, "no card format"),
        ({"osdp_facility": 256}, "no room"),
        ({"osdp_plain": True, "osdp_install": True}, "choose one"),
        ({"osdp_key_file": secret_file(tmp_path / "short", "abcd")}, "32 hex digits"),
        ({"osdp_key_file": secret_file(tmp_path / "known", b"0123456789:;<=>?".hex())}, "everyone knows"),
    ):
        with pytest.raises(PalmEdgeError, match=words):
            bus.open_reader(**settings)
