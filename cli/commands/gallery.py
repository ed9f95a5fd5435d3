"""`palm-edge gallery`: look after the enrolled people."""

import json
import logging
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..options.gallery import GalleryOption, KeyFileOption
from ..options.settings import Config

if TYPE_CHECKING:
    from ...runtime.gallery import Gallery

app = typer.Typer()
commands = typer.Typer(help="List, remove, back up, restore and move enrolled people.")
app.add_typer(commands, name="gallery", no_args_is_help=True)

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Name = Annotated[str, typer.Argument(metavar="NAME")]


@commands.command("list")
def list_people(
    gallery: GalleryOption = None,
    key_file: KeyFileOption = None,
    config: Config = None,
    as_json: JsonOption = False,
) -> None:
    """Show who is enrolled."""
    with _open(gallery, key_file, allow_backup=True) as opened:
        people = opened.people()
        _warn(opened)
    if as_json:
        for person in people:
            print(json.dumps({**person.summary(), "enrolled": _iso(person.enrolled)}))
    elif not people:
        print("Nobody is enrolled.")
    else:
        rows = (
            (
                p.name,
                p.palms,
                p.samples,
                "yes" if p.has_veins else "no",
                _iso(p.enrolled)[:10],
                ", ".join(p.groups),
            )
            for p in people
        )
        _print_table(("Name", "Palms", "Samples", "Infrared", "Enrolled", "Groups"), rows)


@commands.command("remove")
def remove(
    name: Name, gallery: GalleryOption = None, key_file: KeyFileOption = None, config: Config = None
) -> None:
    """Erase a person's name and palms."""
    with _open(gallery, key_file) as opened:
        person = opened.person(name)
        opened.remove(person.id)
    print(f"Removed {person.name}. The audit log keeps only their id, {person.id}.")


@commands.command("groups")
def set_groups(
    name: Name,
    groups: Annotated[list[str] | None, typer.Argument(metavar="[GROUP]...")] = None,
    gallery: GalleryOption = None,
    key_file: KeyFileOption = None,
    config: Config = None,
) -> None:
    """Replace a person's groups. With no GROUP, they are in none."""
    with _open(gallery, key_file) as opened:
        opened.set_groups(name, groups or ())
    print(f"{name.strip()} is now in {', '.join(map(str.strip, groups or ())) or 'no group'}.")


@commands.command("check")
def check(gallery: GalleryOption = None, key_file: KeyFileOption = None, config: Config = None) -> None:
    """Authenticate everything that is stored."""
    from ...runtime.gallery import transfer

    with _open(gallery, key_file, allow_backup=True) as opened:
        index = transfer.check(opened)
        _warn(opened)
    models = ", ".join(index.palms_by_model) or "none yet"
    print(f"{opened.location} is intact. Palms: {len(index)}. Model: {models}.")


@commands.command("backup")
def backup(
    file: Annotated[Path, typer.Argument(help="A new file.")],
    gallery: GalleryOption = None,
    key_file: KeyFileOption = None,
    config: Config = None,
) -> None:
    """Write an encrypted copy, model included. The key is not in it."""
    from ...runtime.gallery import transfer

    with _open(gallery, key_file) as opened:
        index = transfer.backup(opened, file)
    print(f"Backed up to {file}. Palms: {len(index)}.")
    print(f"The key is not in it, and a restore needs it: keep a copy of {opened.key.path} elsewhere.")


@commands.command("restore")
def restore(
    file: Annotated[Path, typer.Argument(help="A backup made under the same key.")],
    gallery: GalleryOption = None,
    key_file: KeyFileOption = None,
    config: Config = None,
    include_removed: Annotated[
        bool, typer.Option("--include-removed", help="Also bring back people removed since the backup.")
    ] = False,
) -> None:
    """Add what is missing or damaged from a backup. Later enrolments, removals and revocations hold."""
    from ...runtime.gallery.restore import restore

    report = restore(file, gallery, key_file, include_removed=include_removed)
    returned = len(report.restored + report.brought_back)
    print(f"People restored: {returned}. Already there: {len(report.kept)}. The key is unchanged.")
    for title, names in (
        ("Left out, because they were removed", report.left_out),
        ("Brought back, although they were removed", report.brought_back),
        ("Left out, because someone else now has the name", report.namesakes),
        ("Without the rights or palms that were taken from them since", report.restricted),
        ("Damaged beyond repair, so enrol again", report.lost),
    ):
        if names:
            print(f"{title}: {', '.join(names)}")
    if not report.is_up_to_date:
        print("Enrolments and rights given since the backup may be missing: repeat them.")
    if report.removals_known_until is None:
        print("Removals since the backup are not known here: check `palm-edge gallery list` and repeat them.")
    elif not report.is_up_to_date:
        print(
            f"Removals are known up to {_iso(report.removals_known_until)}, the last change seen from here."
        )
    if report.damaged_file:
        print(f"The damaged file is now {report.damaged_file}; delete it when all is well.")


@commands.command("move")
def move(
    address: Annotated[str, typer.Argument(help="An empty database: postgresql://USER@HOST/DATABASE.")],
    gallery: GalleryOption = None,
    key_file: KeyFileOption = None,
    config: Config = None,
) -> None:
    """Move a gallery file to PostgreSQL, to share it between terminals."""
    from ...runtime.gallery import transfer

    with _open(gallery, key_file) as opened:
        retired = transfer.move(opened, address)
    print(f"Moved. Give each terminal this address as --gallery, and a copy of {opened.key.path}.")
    print(f"The old file is now {retired}; keep it as a backup or delete it.")


@commands.command("outage")
def outage(
    hours: Annotated[float | None, typer.Argument(help="Leave out to see the limit.")] = None,
    gallery: GalleryOption = None,
    key_file: KeyFileOption = None,
    config: Config = None,
) -> None:
    """Set how long terminals admit people while the server cannot be reached."""
    with _open(gallery, key_file) as opened:
        if hours is not None:
            opened.set_outage_hours(hours)
        print(f"Terminals admit people for up to {opened.head().outage_hours:g} hours without the server.")


@commands.command("forget")
def forget(gallery: GalleryOption = None, config: Config = None) -> None:
    """Let a new gallery take the place of one that is gone for good."""
    from ...runtime.gallery import transfer

    if transfer.forget(gallery):
        print("This machine no longer expects that gallery there. It still knows who was removed from it.")
    else:
        print("This machine knows no gallery there, so nothing was changed.")


@commands.command("model")
def model(
    new_model: Annotated[
        str | None,
        typer.Argument(
            metavar="[MODEL]", help="A model to move everyone to, or the same with new thresholds."
        ),
    ] = None,
    gallery: GalleryOption = None,
    key_file: KeyFileOption = None,
    config: Config = None,
    as_json: JsonOption = False,
) -> None:
    """Show the gallery's model and who has yet to move to it, or start a move to another."""
    from ...runtime.gallery.models import left_to_move
    from ...runtime.matcher.template_update import PRESENTATIONS

    with _open(gallery, key_file) as opened:
        if new_model is not None:
            opened.set_model(new_model)
        current, left = str(opened.model()), left_to_move(opened.stored_index())
    rows = [
        {"name": person.name, "id": person.id, "palm": palm.id, "presentations": palm.pending_samples}
        for person, palm in left
    ]
    if as_json:
        print(json.dumps({"model": current, "left": rows}))
        return
    if new_model is None:
        print(current)
    else:
        print(f"The gallery's model is now {new_model}. Restart its terminals, with no --model, to finish.")
    if rows:
        print(f"Palms still on an older model: {len(rows)}. Each moves after {PRESENTATIONS} strong matches.")
        _print_table(("Name", "Id", "Palm", "Strong matches"), ([*row.values()] for row in rows))


@commands.command("audit")
def audit(
    last: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many entries to show.")] = 100,
    gallery: GalleryOption = None,
    key_file: KeyFileOption = None,
    config: Config = None,
    as_json: JsonOption = False,
) -> None:
    """Show this machine's latest decisions and changes."""
    with _open(gallery, key_file) as opened:
        entries = opened.audit_log(last)
    if as_json:
        for entry in entries:
            print(json.dumps({**entry._asdict(), "time": _iso(entry.time)}))
    else:
        rows = (
            (_iso(e.time), e.event, e.name or e.person or "", e.reason or "", e.source or "") for e in entries
        )
        _print_table(("Time", "Event", "Person", "Reason", "Source"), rows)


def _open(location: str | None, key_file: Path | None, allow_backup: bool = False) -> "Gallery":
    from ...runtime.gallery import Gallery

    return Gallery(location, key_file, allow_backup=allow_backup)


def _warn(gallery: "Gallery") -> None:
    for warning in gallery.warnings():
        logging.getLogger(__name__).warning("%s", warning)


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")


def _print_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain lines, since a Rich table wraps names, reads them as markup and is slow for thousands."""
    from rich.cells import cell_len, set_cell_size

    lines = [list(map(str, row)) for row in (titles, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(set_cell_size, line, widths)).rstrip())
