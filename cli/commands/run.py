"""`palm-edge run`."""

from contextlib import suppress
from typing import Annotated

import typer

from ..options import outputs as building
from ..options import terminal as options
from ..options.gallery import GalleryOption, KeyFileOption

app = typer.Typer()


@app.command("run")
def run(
    context: typer.Context,
    camera: options.Camera = None,
    ir: options.Infrared = None,
    gallery: GalleryOption = None,
    key_file: KeyFileOption = None,
    config: options.Config = None,
    json: options.Json = False,
    group: options.Groups = None,
    allow_print_only: options.AllowPrintOnly = False,
    terminal: options.TerminalId = None,
    budget_ms: Annotated[
        float, typer.Option(callback=options.positive, help="The time allowed from capture to decision.")
    ] = 50,
    record: options.Record = None,
    size: options.Size = None,
    fps: options.Fps = None,
    exposure: options.Exposure = None,
    gain: options.Gain = None,
    focus: options.Focus = None,
    ir_size: options.Size = None,
    ir_fps: options.Fps = None,
    ir_exposure: options.Exposure = None,
    ir_gain: options.Gain = None,
    ir_focus: options.Focus = None,
    skew_ms: options.Skew = 40,
    model: options.Model = None,
    precision: options.Precision = None,
    backend: options.Backend = None,
    rig: options.Rig = None,
    web: building.Web = False,
    web_address: building.WebAddress = building.DEFAULT_ADDRESS,
    web_cert: building.WebCert = None,
    web_key: building.WebKey = None,
    web_token_file: building.WebTokenFile = None,
    web_monitor_token_file: building.WebMonitorTokenFile = None,
    mqtt: building.Mqtt = None,
    mqtt_topic: building.MqttTopic = None,
    mqtt_password_file: building.MqttPasswordFile = None,
    mqtt_ca: building.Authority = None,
    mqtt_cert: building.MqttCert = None,
    webhook: building.Webhook = None,
    webhook_secret_file: building.WebhookSecretFile = None,
    webhook_ca: building.Authority = None,
    relay: building.Relay = None,
    relay_ms: building.RelayMs = 1000,
    relay_active_low: building.RelayActiveLow = False,
    fire_sinks: building.FireSinks = False,
) -> None:
    """Recognise palms from cameras, videos or folders. Each presentation gets one decision."""
    options.interrupt_on_signals()
    with suppress(KeyboardInterrupt):
        with options.quick_start():
            from ..terminal import run_terminal

        run_terminal(context.params)
