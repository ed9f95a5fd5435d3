"""The options of the operator's page and of the sinks that open doors."""

from pathlib import Path
from typing import Annotated

import typer

PAGE, EVENTS = "Operator's page", "Events"
DEFAULT_ADDRESS = "127.0.0.1:8080"

Web = Annotated[bool, typer.Option("--web/--no-web", help="Serve the page.", rich_help_panel=PAGE)]
WebAddress = Annotated[
    str, typer.Option(metavar="[HOST:]PORT", help="Off loopback it needs TLS.", rich_help_panel=PAGE)
]
WebCert = Annotated[Path | None, typer.Option(help="A PEM certificate chain.", rich_help_panel=PAGE)]
WebKey = Annotated[Path | None, typer.Option(help="The certificate's key.", rich_help_panel=PAGE)]
WebTokenFile = Annotated[
    Path | None,
    typer.Option(
        help="The operator's token; made if missing.",
        show_default="~/.config/palm-edge/web.token",
        rich_help_panel=PAGE,
    ),
]
WebMonitorTokenFile = Annotated[
    Path | None,
    typer.Option(help="A token for /health and /metrics alone; made if missing.", rich_help_panel=PAGE),
]

Mqtt = Annotated[
    str | None, typer.Option(metavar="URL", help="A broker: mqtts://USER@HOST.", rich_help_panel=EVENTS)
]
MqttTopic = Annotated[
    str | None,
    typer.Option(
        help="What the topics begin with.", show_default="palm-edge/TERMINAL", rich_help_panel=EVENTS
    ),
]
MqttPasswordFile = Annotated[Path | None, typer.Option(help="The user's password.", rich_help_panel=EVENTS)]
MqttCert = Annotated[
    Path | None,
    typer.Option(help="A client certificate and its key, in one PEM file.", rich_help_panel=EVENTS),
]
Authority = Annotated[
    Path | None,
    typer.Option(help="The certificate to trust.", show_default="the system's", rich_help_panel=EVENTS),
]
Webhook = Annotated[
    str | None, typer.Option(metavar="URL", help="Where to POST signed events.", rich_help_panel=EVENTS)
]
WebhookSecretFile = Annotated[
    Path | None,
    typer.Option(
        help="The signing secret; made if missing.",
        show_default="~/.config/palm-edge/webhook.secret",
        rich_help_panel=EVENTS,
    ),
]
Relay = Annotated[
    str | None, typer.Option(metavar="CHIP:LINE", help="A GPIO line: gpiochip0:17.", rich_help_panel=EVENTS)
]
RelayMs = Annotated[int, typer.Option(help="How long a match holds the relay on.", rich_help_panel=EVENTS)]
RelayActiveLow = Annotated[
    bool,
    typer.Option("--relay-active-low", help="The relay is on when its line is low.", rich_help_panel=EVENTS),
]
FireSinks = Annotated[
    bool,
    typer.Option(
        "--fire-sinks",
        help="Let files and simulated hands reach MQTT, the webhook and the relay. It can open the door.",
        rich_help_panel=EVENTS,
    ),
]
