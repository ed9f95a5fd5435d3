"""The reader's end of the OSDP link: the secure channel, its key, and one card at a time."""

import logging
import math
import re
import time
from collections.abc import Callable
from pathlib import Path

import osdp
from osdp import Capability, LibFlag, commands

from ....engines.errors import PalmEdgeError
from ....engines.files import draft_of
from ...secret_files import read_secret
from .port import Port

# The key that the standard publishes, and none at all.
KNOWN_KEYS = bytes(range(0x30, 0x40)), bytes(16)
CAPABILITIES = [
    osdp.PDCapability(Capability.CardDataFormat, 1, 0),  # As an array of bits.
    osdp.PDCapability(Capability.LEDControl, 4, 1),  # Timed, in three colours.
    osdp.PDCapability(Capability.AudibleControl, 2, 1),  # Timed.
]
PACKETS_PER_TURN = 4  # Other readers' traffic shares the bus.

log = logging.getLogger(__name__)


def read_key(path: Path) -> bytes:
    if not path.exists():
        raise PalmEdgeError(
            f"there is no OSDP key in {path}; write the panel's key there as 32 hex digits, "
            "or run once with --osdp-install to take one from the panel"
        )
    if not re.fullmatch("[0-9a-fA-F]{32}", digits := re.sub("[ :-]", "", read_secret(path))):
        raise PalmEdgeError(f"{path} must hold the OSDP key as 32 hex digits; is it the right file?")
    if (key := bytes.fromhex(digits)) in KNOWN_KEYS:
        raise PalmEdgeError(f"{path} holds a key that everyone knows; give the panel a random one")
    return key


class Link:
    """With no `key_file` the channel is plain. With `install`, a missing key is taken from the panel.

    It has no thread: whoever owns it calls `serve` often, so a card's age is checked before each reply.
    """

    def __init__(
        self,
        path: str,
        baud: int,
        address: int,
        key_file: Path | None,
        install: bool,
        on_signal: Callable[[commands.LED | commands.Buzzer], None],
    ) -> None:
        self._key_file, self._on_signal = key_file, on_signal
        self._address, self._baud = address, baud
        self._key = None if key_file is None or (install and not key_file.exists()) else read_key(key_file)
        self.port = Port(path, baud)
        self.withdrawn = 0
        """Cards that the panel did not collect in time."""
        self._start()

    @property
    def has_card(self) -> bool:
        return self.port.send_by < math.inf

    @property
    def fault(self) -> str | None:
        """Why a card would not reach the panel now."""
        if self.port.fault:
            return self.port.fault
        if self._is_installing:
            return "waiting for the panel to set a key"
        if not self._device.is_online():
            return "the panel does not poll; check the wiring, the address and the baud rate"
        if self._key and not self._device.is_sc_active():
            return "the panel has no secure channel; turn that on at the panel, with this reader's key"
        return None

    def offer(self, card: osdp.events.CardRead, seconds_left: float) -> None:
        """Hold the card for the panel's next poll. It takes the place of one that is still waiting."""
        deadline = time.monotonic() + seconds_left
        self.withdraw()
        if not self._is_installing and self._device.submit_event(card):
            self.port.send_by = deadline
        else:
            self.withdrawn += 1

    def withdraw(self) -> None:
        self._device.flush_events()

    def serve(self) -> None:
        for _ in range(PACKETS_PER_TURN):
            if time.monotonic() >= self.port.send_by:
                self.withdraw()
            self._device.ctx.refresh()
            if self._is_installing and self._key:
                # Only a new device can insist on the secure channel.
                self._start()
        while self._device.get_command(timeout=-1):  # libosdp keeps a copy of each, without limit.
            pass

    def close(self) -> None:
        self.withdraw()
        self.port.close()

    def _start(self) -> None:
        self._is_installing = bool(self._key_file and not self._key)
        flags = [LibFlag.EnforceSecure] if self._key else [LibFlag.InstallMode] if self._key_file else []
        info = osdp.PDInfo(self._address, self.port, self._key, flags=flags, baud_rate=self._baud)
        # It would log each bad packet, and `fault` says what matters once.
        osdp.set_log_handler(lambda address, level, message, file, line: log.debug("%s", message))
        self._device = osdp.PeripheralDevice(
            info, osdp.PDCapabilities([*CAPABILITIES]), osdp.LogLevel.Error, self._obey, self._card_is_gone
        )

    def _card_is_gone(self, event: osdp.Event, status: osdp.CompletionStatus) -> None:
        if status is osdp.CompletionStatus.Ok:
            self.port.expire_last_packet(self.port.send_by)
        else:
            self.withdrawn += 1
            log.warning("OSDP: a card was withdrawn, as the panel did not collect it in time")
        self.port.send_by = math.inf

    def _obey(self, command: osdp.Command) -> osdp.Command | None:
        if isinstance(command, commands.LED | commands.Buzzer):
            self._on_signal(command)
        elif isinstance(command, commands.Keyset) and self._key_file:
            self._store_key(self._key_file, command.data)
        elif isinstance(command, commands.Status):
            is_local = command.type is osdp.StatusReportType.Local  # No tampering, and no loss of power.
            return commands.Status(type=command.type, report=bytes(2 if is_local else 0))
        else:  # Such as a new address, which the settings would undo at the next start.
            raise osdp.NakError(osdp.NakCode.Record)
        return None

    def _store_key(self, path: Path, key: bytes) -> None:
        """Before the panel is told, so that a power cut cannot leave the two with different keys."""
        try:
            with draft_of(path) as draft:
                draft.write_text(key.hex() + "\n")
        except OSError as error:
            log.error("OSDP: the panel's key was refused, as %s cannot be written (%s)", path, error.strerror)
            raise osdp.NakError(osdp.NakCode.Record) from None
        self._key = key
        log.info("OSDP: the panel's new key is in %s", path)
