"""Turns the fields of `Settings` into a command's flags."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from ...runtime.settings import CAMERAS, DECLARED, MODEL, Settings, checked, section

Command = Callable[..., None]

SOURCES = ("camera", "ir", *section(CAMERAS))
GALLERY_AND_MODEL = ("gallery", "key_file", "group", *section(MODEL))
DECIDING = (*GALLERY_AND_MODEL, "allow_print_only", "terminal", "json")


def load_settings(context: typer.Context, path: Path | None) -> Path | None:
    if path:
        from ...runtime.settings_file import read_settings

        context.default_map = read_settings(path)
    return path


Config = Annotated[
    Path | None,
    typer.Option(
        "--config",
        envvar="PALM_EDGE_CONFIG",
        callback=load_settings,
        is_eager=True,
        help="A TOML file of settings, named as these flags. Flags win over it.",
    ),
]


def option(name: str) -> Any:
    """The Typer option for one setting."""
    about, flag = DECLARED[name][1], name.replace("_", "-")
    return typer.Option(
        "--web/--no-web" if name == "web" else f"--{flag}",
        help=about.help,
        metavar=about.metavar,
        envvar=about.envvar,
        show_default=about.default or True,
        rich_help_panel=about.section,
        callback=lambda value: checked(name, None if value in ([], ()) else value),
    )


def with_settings(*names: str, config: bool = True) -> Callable[[Command], Command]:
    """Give a command these settings as flags, and --config. It gets them in its parameter `settings`."""

    def keyword(name: str, default: object, annotation: object) -> inspect.Parameter:
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)

    def decorate(command: Command) -> Command:
        @wraps(command)
        def call(config: Path | None = None, **values: Any) -> None:
            command(settings=Settings(**{name: values.pop(name) for name in names}), **values)

        parameters = [
            each for each in inspect.signature(command).parameters.values() if each.name != "settings"
        ]
        parameters += [keyword("config", None, Config)] if config else []
        for name in names:
            parameters.append(
                keyword(name, getattr(Settings, name), Annotated[DECLARED[name][0], option(name)])
            )
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {each.name: each.annotation for each in parameters}
        return call

    return decorate


Precision = Annotated[str | None, option("precision")]
Backend = Annotated[str | None, option("backend")]
Image = Annotated[Path, typer.Argument(help="A photo of a hand.")]
# Its parameter is not called `ir`, so that a settings file's camera is never taken for it.
InfraredImage = Annotated[Path | None, typer.Option("--ir", metavar="IMAGE", help="Its infrared partner.")]
