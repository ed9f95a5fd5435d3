"""Every setting, declared once. The flags, the TOML keys and their checks all come from here."""

import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_args, get_type_hints

from ..engines.errors import PalmEdgeError

CAMERAS, MODEL, PAGE, EVENTS = "Cameras", "Model", "Operator's page", "Events"
PANEL = "Access panel, light and buzzer"
DEFAULT_BUDGET_MS = 50.0
DEFAULT_SKEW_MS = 40.0
MAX_PULSE_MS = 30_000


@dataclass(frozen=True)
class About:
    """A setting's help text and limits. `default` words a default that is worked out later."""

    help: str
    section: str | None = None
    metavar: str | None = None
    default: str | None = None
    envvar: str | None = None
    limits: tuple[float, float] | None = None


POSITIVE, UNSIGNED = (0.001, 999_999), (0, 2**31 - 1)
Size = Annotated[str | None, About("Frame size.", CAMERAS, "WxH")]
Fps = Annotated[int | None, About("Frame rate.", CAMERAS, limits=(1, 240))]
Exposure = Annotated[int | None, About("Exposure, in 0.1 ms.", CAMERAS, limits=UNSIGNED)]
Gain = Annotated[int | None, About("Gain, in the driver's units.", CAMERAS, limits=UNSIGNED)]
Focus = Annotated[int | None, About("Focus, in the driver's units.", CAMERAS, limits=UNSIGNED)]
Mirror = Annotated[bool, About("This camera mirrors its picture: flip it back.", CAMERAS)]
Authority = Annotated[Path | None, About("The certificate to trust.", EVENTS, default="the system's")]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field is a flag of the same name, with dashes for underscores. A bad value raises at once."""

    camera: Annotated[
        str | None,
        About(
            "The colour source: index, device path, URL, csi:N, GStreamer pipeline, video, image, folder, "
            "or simulated.",
            metavar="SOURCE",
        ),
    ] = None
    ir: Annotated[str | None, About("The infrared source, of the same sort.", metavar="SOURCE")] = None
    # Text, because a Path would fold the two slashes of a server's address into one.
    gallery: Annotated[
        str | None,
        About(
            "A gallery file, or postgresql://USER@HOST/DATABASE.",
            metavar="PATH",
            default="~/.local/share/palm-edge/gallery.db",
            envvar="PALM_EDGE_GALLERY",
        ),
    ] = None
    key_file: Annotated[
        Path | None,
        About("The gallery's key.", default="~/.config/palm-edge/gallery.key", envvar="PALM_EDGE_KEY_FILE"),
    ] = None
    group: Annotated[
        list[str] | None, About("A group to admit; `enroll` puts the person in it. May be repeated.")
    ] = None
    allow_print_only: Annotated[
        bool, About("Let the print alone admit people. A photo may then open the door.")
    ] = False
    terminal: Annotated[str | None, About("This terminal's id in events.", default="host name")] = None
    json: Annotated[bool, About("Print JSON lines, even on a terminal.")] = False
    budget_ms: Annotated[float, About("The time allowed from a frame to its decision.", limits=POSITIVE)] = (
        DEFAULT_BUDGET_MS
    )
    record: Annotated[Path | None, About("Save annotated video to this new .mp4 file.")] = None

    both_hands: Annotated[bool, About("Take one palm, then the other.")] = False
    samples: Annotated[int, About("Samples to keep of each palm.", limits=(1, 8))] = 5
    timeout_s: Annotated[float, About("How long to wait for the next sample.", limits=POSITIVE)] = 30.0

    size: Size = None
    fps: Fps = None
    exposure: Exposure = None
    gain: Gain = None
    focus: Focus = None
    mirror: Mirror = False
    ir_size: Size = None
    ir_fps: Fps = None
    ir_exposure: Exposure = None
    ir_gain: Gain = None
    ir_focus: Focus = None
    ir_mirror: Mirror = False
    skew_ms: Annotated[float, About("How far apart a pair's frames may be.", CAMERAS, limits=POSITIVE)] = (
        DEFAULT_SKEW_MS
    )

    model: Annotated[
        str | None, About("A bundled model or a model folder.", MODEL, default="the gallery's")
    ] = None
    precision: Annotated[str | None, About("fp32, fp16 or int8.", MODEL, default="the best here")] = None
    backend: Annotated[str | None, About("What runs the model.", MODEL, default="the best here")] = None
    rig: Annotated[Path | None, About("A rig calibration.", MODEL, default="the saved one, if any")] = None

    web: Annotated[bool, About("Serve the page.", PAGE)] = False
    web_address: Annotated[str, About("Off loopback it needs TLS.", PAGE, "[HOST:]PORT")] = "127.0.0.1:8080"
    web_cert: Annotated[Path | None, About("A PEM certificate chain.", PAGE)] = None
    web_key: Annotated[Path | None, About("The certificate's key.", PAGE)] = None
    web_token_file: Annotated[
        Path | None,
        About("The operator's token; made if missing.", PAGE, default="~/.config/palm-edge/web.token"),
    ] = None
    web_monitor_token_file: Annotated[
        Path | None, About("A token for /health and /metrics alone; made if missing.", PAGE)
    ] = None
    web_recognize_token_file: Annotated[
        Path | None, About("A token that can only identify and verify uploads; made if missing.", PAGE)
    ] = None
    web_uploads_per_minute: Annotated[
        int, About("How many uploads each token may send.", PAGE, limits=(1, 1_000_000))
    ] = 120

    mqtt: Annotated[str | None, About("A broker: mqtts://USER@HOST.", EVENTS, "URL")] = None
    mqtt_topic: Annotated[
        str | None, About("What the topics begin with.", EVENTS, default="palm-edge/TERMINAL")
    ] = None
    mqtt_password_file: Annotated[Path | None, About("The user's password.", EVENTS)] = None
    mqtt_ca: Authority = None
    mqtt_cert: Annotated[Path | None, About("A client certificate and its key, in one PEM file.", EVENTS)] = (
        None
    )
    webhook: Annotated[str | None, About("Where to POST signed events.", EVENTS, "URL")] = None
    webhook_secret_file: Annotated[
        Path | None,
        About("The signing secret; made if missing.", EVENTS, default="~/.config/palm-edge/webhook.secret"),
    ] = None
    webhook_ca: Authority = None
    relay: Annotated[str | None, About("A GPIO line, by offset or name.", EVENTS, "CHIP:LINE")] = None
    relay_ms: Annotated[
        int, About("How long a match holds the relay on.", EVENTS, limits=(1, MAX_PULSE_MS))
    ] = 1000
    relay_active_low: Annotated[bool, About("The relay is on when its line is low.", EVENTS)] = False
    fire_sinks: Annotated[
        bool,
        About(
            "Let files and simulated hands reach the relay, OSDP, MQTT and webhook. It can open the door.",
            EVENTS,
        ),
    ] = False

    osdp: Annotated[str | None, About("Be a card reader on this serial port.", PANEL, "PORT")] = None
    osdp_address: Annotated[int, About("This reader's address on the bus.", PANEL, limits=(0, 126))] = 0
    osdp_baud: Annotated[int, About("The bus's baud rate.", PANEL, limits=(9600, 230_400))] = 9600
    osdp_format: Annotated[str, About("26, 34, 37, 37-no-facility or raw:BITS.", PANEL, "FORMAT")] = "26"
    osdp_facility: Annotated[
        int | None, About("The facility code of cards that name none.", PANEL, limits=(0, 65_535))
    ] = None
    osdp_key_file: Annotated[
        Path | None, About("The secure channel's key.", PANEL, default="~/.config/palm-edge/osdp.key")
    ] = None
    osdp_install: Annotated[bool, About("If there is no key yet, take one from the panel.", PANEL)] = False
    osdp_plain: Annotated[
        bool, About("Use no secure channel. Anyone at the wires can then open the door.", PANEL)
    ] = False
    led_red: Annotated[str | None, About("A GPIO line for a red light.", PANEL, "CHIP:LINE")] = None
    led_green: Annotated[str | None, About("A GPIO line for a green light.", PANEL, "CHIP:LINE")] = None
    buzzer: Annotated[str | None, About("A GPIO line for a buzzer.", PANEL, "CHIP:LINE")] = None
    indicator_active_low: Annotated[bool, About("These three are on when low.", PANEL)] = False

    def __post_init__(self) -> None:
        for name in DECLARED:
            object.__setattr__(self, name, checked(name, getattr(self, name)))

    @classmethod
    def load(cls, path: str | Path, **overrides: Any) -> "Settings":
        """Read a TOML file of settings. `overrides` win over it."""
        from .settings_file import read_settings

        return cls(**read_settings(Path(path)) | overrides)

    @property
    def terminal_id(self) -> str:
        return self.terminal or platform.node()


DECLARED: dict[str, tuple[Any, About]] = {
    name: get_args(hint) for name, hint in get_type_hints(Settings, include_extras=True).items()
}
"""Each setting's type and description, by name."""

# By declared type: what a value must be, and the Python types that count as that.
ACCEPTED: dict[Any, tuple[str, tuple[type, ...]]] = {
    str: ("text in quotes", (str, os.PathLike)),
    Path: ("text in quotes", (str, os.PathLike)),
    int: ("a whole number", (int,)),
    float: ("a number", (int, float)),
    bool: ("true or false", (bool,)),
    list[str]: ("a list of names", (list, tuple)),
}


def type_of(name: str) -> Any:
    """The declared type, less its None."""
    declared = DECLARED[name][0]
    return next(iter(get_args(declared)), declared)


def section(title: str) -> tuple[str, ...]:
    return tuple(name for name, (_, about) in DECLARED.items() if about.section == title)


def checked(name: str, value: Any) -> Any:
    """The value in its declared type. Raises if it is not one, or is out of range."""
    (declared, about), kind, key = DECLARED[name], type_of(name), name.replace("_", "-")
    if value is None and kind is not declared:
        return None
    if name in ("camera", "ir", "osdp_format") and type(value) is int:
        value = str(value)
    if name == "group" and isinstance(value, str):
        value = [value]
    wanted, types = ACCEPTED[kind]
    if not isinstance(value, types) or isinstance(value, bool) != (kind is bool):
        raise PalmEdgeError(f"{key} must be {wanted}")
    value = kind(value)
    if name == "group" and not all(isinstance(item, str) for item in value):
        raise PalmEdgeError(f"{key} must be {wanted}")
    # An empty value is most often a template's unset variable, and must not widen who gets in.
    if name == "group" and not value:
        raise PalmEdgeError("group is empty; name a group, or leave it out to admit everyone enrolled")
    if name == "gallery" and not value:
        raise PalmEdgeError("gallery is empty; name one, or leave it out to use the default")
    if about.limits and not about.limits[0] <= value <= about.limits[1]:
        raise PalmEdgeError("{} must be from {} to {}".format(key, *about.limits))
    if name in ("size", "ir_size") and value:
        frame_size(value)
    return Path(os.path.expanduser(value)) if kind is Path else value  # noqa: PTH111 (Path's own can raise)


def frame_size(text: str) -> tuple[int, int]:
    sides = re.fullmatch(r"([1-9]\d{1,3}) ?[xX\u00d7] ?([1-9]\d{1,3})", text.strip())
    if not sides:
        raise PalmEdgeError(f"{text!r} is not a frame size; write it as WIDTHxHEIGHT, such as 1280x720")
    return int(sides[1]), int(sides[2])
