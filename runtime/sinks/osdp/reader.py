"""The sink that sends each match to the panel as that person's card."""

import logging
import math
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import osdp
from osdp import commands
from platformdirs import user_config_path

from ....engines.errors import PalmEdgeError
from ...events import Event
from ...settings import Settings
from ..base import Sink, may_open
from ..indicator import DARK, ENDED, OFF, TONE, Indicator, Pattern
from .cards import CardFormat
from .link import Link

if TYPE_CHECKING:
    from ...gallery import Gallery

SERVE_EVERY_S = 0.01
REOPEN_S = 1.0
SETTLE_S = 2.0  # A handshake passes through states that are not worth a line in the log.
UNIT_S = 0.1

log = logging.getLogger(__name__)


class OsdpReader(Sink):
    """A lost panel or adapter does not stop the terminal."""

    kind = "OSDP"

    def __init__(self, settings: Settings, indicator: Indicator) -> None:
        if settings.osdp_plain and settings.osdp_install:
            raise PalmEdgeError("--osdp-install takes a key and --osdp-plain uses none; choose one")
        self._settings, self._indicator = settings, indicator
        self._format = CardFormat.named(settings.osdp_format, settings.osdp_facility)
        self._gallery: Gallery | None = None
        self._link = self._open_link(settings.osdp_install)
        self._unsent = 0
        self._logged: str | None = None
        self._steady_at = self._opened_at = self.next_tick = time.monotonic()
        if settings.osdp_plain:
            log.warning("OSDP is not encrypted, so anyone at the wires can copy a card or send one")

    @property
    def fault(self) -> str | None:
        return self._link.fault

    @property
    def undelivered(self) -> int:  # type: ignore[override]
        return self._unsent + self._link.withdrawn

    def use_gallery(self, gallery: "Gallery") -> None:
        self._gallery = gallery
        people, fitting = [person for person in gallery.index().people() if person.palms], 0
        for card in (person.card for person in people if person.card):
            with suppress(PalmEdgeError):
                fitting += bool(self._format.encode(card))
        if count := len(people) - fitting:
            log.warning(
                "%d enrolled have no card that fits --osdp-format, so the panel will not hear of them; "
                "see `palm-edge gallery set --card` and --osdp-facility",
                count,
            )

    def emit(self, event: Event) -> None:
        if may_open(event, self._settings.allow_print_only):
            try:
                self._link.offer(self._card_of(event.person_id or ""), event.seconds_left)
            except PalmEdgeError as error:
                self._unsent += 1
                log.warning("OSDP: no card was sent for person %s: %s", event.person_id, error)
        elif event.event == "match":
            self._unsent += 1
        self.tick()

    def fail(self) -> None:
        self._link.withdraw()

    def tick(self) -> None:
        if self._link.port.fault:
            self._reopen()
        else:
            self._link.serve()
        now, fault = time.monotonic(), self.fault
        if fault == self._logged:
            self._steady_at = now
        elif not fault or now - self._steady_at > SETTLE_S:
            log.warning("OSDP on %s: %s", self._settings.osdp, fault or "the panel is connected")
            self._logged = fault
            if fault:  # A green light or an endless tone must not outlast the panel that asked for it.
                self._indicator.permanent, self._indicator.sound = DARK, ENDED
        self.next_tick = now + SERVE_EVERY_S

    def close(self) -> None:
        """The last match still gets its second."""
        while self._link.has_card and not self._link.port.fault:
            time.sleep(SERVE_EVERY_S)
            self._link.serve()
        self._link.close()

    def _open_link(self, install: bool) -> Link:
        settings = self._settings
        assert settings.osdp
        key_file = settings.osdp_key_file or user_config_path("palm-edge") / "osdp.key"
        return Link(
            settings.osdp,
            settings.osdp_baud,
            settings.osdp_address,
            None if settings.osdp_plain else key_file,
            install,
            self._signal,
        )

    def _reopen(self) -> None:
        self._link.close()
        if time.monotonic() - self._opened_at > REOPEN_S:
            self._opened_at = time.monotonic()
            with suppress(PalmEdgeError):
                withdrawn, self._link = self._link.withdrawn, self._open_link(self._settings.osdp_install)
                self._unsent += withdrawn

    def _card_of(self, person_id: str) -> osdp.events.CardRead:
        assert self._gallery
        index = self._gallery.index()
        person = index.by_id(person_id)
        if not (card := person and self._gallery.revoked_elsewhere(index).restrict(person).card):
            raise PalmEdgeError("they have none; give them one with `palm-edge gallery set --card`")
        data = self._format.encode(card)
        if self._format.facility is not None:  # The gallery cannot tell that 345 is 12:345 here.
            digits = card.rpartition(":")[2].lstrip("0")
            for other in index.people():
                twin = other.card and other.card.endswith(digits) and self._format.is_same(card, other.card)
                if twin and other.id != person_id:
                    raise PalmEdgeError(f"person {other.id} has the same card; give each their own")
        layout = osdp.CardFormat.Wiegand if self._format.has_parity else osdp.CardFormat.Unspecified
        return osdp.events.CardRead(format=layout, data=data, bits=self._format.bits)

    def _signal(self, command: commands.LED | commands.Buzzer) -> None:
        indicator = self._indicator
        if isinstance(command, commands.Buzzer):
            on_s, off_s = command.on_count * UNIT_S, command.off_count * UNIT_S
            sounds = command.control_code is osdp.BuzzerControlCode.DefaultTone and on_s
            lasts_s = command.rep_count * (on_s + off_s) or math.inf
            indicator.sound = Pattern(TONE, lasts_s, on_s, off_s) if sounds else ENDED
            return
        if command.permanent:
            indicator.permanent = pattern_of(command.permanent, math.inf)
        if temporary := command.temporary:
            is_set = temporary.control_code is osdp.TemporaryLEDControlCode.Set
            indicator.temporary = pattern_of(temporary, temporary.timer_count * UNIT_S) if is_set else ENDED


def pattern_of(light: commands.PermanentLEDParams | commands.TemporaryLEDParams, lasts_s: float) -> Pattern:
    on, off = (colour.name.lower() if colour else OFF for colour in (light.on_color, light.off_color))
    return Pattern(on, lasts_s, light.on_count * UNIT_S, light.off_count * UNIT_S, off)
