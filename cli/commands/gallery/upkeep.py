"""`palm-edge gallery`: check, back up, restore and move the gallery, and change its model or key."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ....runtime.settings import Settings
from ....runtime.tables import iso_time, print_table
from ...options.gallery import JsonOption, log_warnings, open_gallery, with_gallery

app = typer.Typer()


@app.command("check")
@with_gallery
def check(settings: Settings) -> None:
    """Authenticate everything that is stored, and the models that its palms need."""
    from ....runtime.gallery import transfer
    from ....runtime.gallery.models import bundled_model
    from ....runtime.model.files import ModelFiles

    with open_gallery(settings, allow_backup=True) as gallery:
        index = transfer.check(gallery)
        for model_id in index.palms_by_model:
            if model_id in index.head.snapshots or bundled_model(model_id):
                ModelFiles.find(gallery.model(model_id)).verify()
        log_warnings(gallery)
    models = ", ".join(index.palms_by_model) or "none yet"
    print(f"{gallery.location} is intact. Palms: {len(index)}. Model: {models}.")


@app.command("backup")
@with_gallery
def backup(
    settings: Settings,
    file: Annotated[Path, typer.Argument(help="A new file.")],
) -> None:
    """Write an encrypted copy, model included. The key is not in it."""
    from ....runtime.gallery import transfer

    with open_gallery(settings) as gallery:
        index = transfer.backup(gallery, file)
    print(f"Backed up to {file}. Palms: {len(index)}.")
    print(f"The key is not in it, and a restore needs it: keep a copy of {gallery.key.path} elsewhere.")


@app.command("restore")
@with_gallery
def restore(
    settings: Settings,
    file: Annotated[Path, typer.Argument(help="A backup made under the same key.")],
    include_removed: Annotated[
        bool, typer.Option("--include-removed", help="Also bring back people removed since the backup.")
    ] = False,
) -> None:
    """Add what is missing or damaged from a backup. Later enrolments, removals and revocations hold."""
    from ....runtime.gallery.restore import restore

    report = restore(file, settings.gallery, settings.key_file, include_removed=include_removed)
    returned = len(report.restored + report.brought_back)
    print(f"People restored: {returned}. Already there: {len(report.kept)}. The key is unchanged.")
    for title, names in (
        ("Left out, because they were removed", report.left_out),
        ("Brought back, although they were removed", report.brought_back),
        ("Left out, because someone else now has the name", report.namesakes),
        ("Without the rights or palms that were taken from them since", report.restricted),
        ("Groups that stay closed until their hours are set again", report.closed_groups),
        ("Damaged beyond repair, so enrol again", report.lost),
    ):
        if names:
            print(f"{title}: {', '.join(names)}")
    if not report.is_up_to_date:
        print("Enrolments and rights given since the backup may be missing: repeat them.")
    if report.removals_known_until is None:
        print("Removals since the backup are not known here: check `palm-edge gallery list` and repeat them.")
    elif not report.is_up_to_date:
        print(f"Removals are known up to {iso_time(report.removals_known_until)}, the last change seen here.")
    if report.damaged_file:
        print(f"The damaged file is now {report.damaged_file}; delete it when all is well.")


@app.command("move")
@with_gallery
def move(
    settings: Settings,
    address: Annotated[str, typer.Argument(help="An empty database: postgresql://USER@HOST/DATABASE.")],
) -> None:
    """Move a gallery file to PostgreSQL, to share it between terminals."""
    from ....runtime.gallery import transfer

    with open_gallery(settings) as gallery:
        retired = transfer.move(gallery, address)
    print(f"Moved. Give each terminal this address as --gallery, and a copy of {gallery.key.path}.")
    print(f"The old file is now {retired}; keep it as a backup or delete it.")


@app.command("outage")
@with_gallery
def outage(
    settings: Settings,
    hours: Annotated[float | None, typer.Argument(help="Leave out to see the limit.")] = None,
) -> None:
    """Set how long terminals admit people while the server cannot be reached."""
    with open_gallery(settings) as gallery:
        if hours is not None:
            gallery.set_outage_hours(hours)
        print(f"Terminals admit people for up to {gallery.head().outage_hours:g} hours without the server.")


@app.command("forget")
@with_gallery
def forget(settings: Settings) -> None:
    """Let a new gallery take the place of one that is gone for good."""
    from ....runtime.gallery import transfer

    if transfer.forget(settings.gallery):
        print("This machine no longer expects that gallery there. It still knows who was removed from it.")
    else:
        print("This machine knows no gallery there, so nothing was changed.")


@app.command("model")
@with_gallery
def model(
    settings: Settings,
    new_model: Annotated[
        str | None,
        typer.Argument(
            metavar="[MODEL]", help="A model to move everyone to, or the same with new thresholds."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the gallery's model and who has yet to move to it, or start a move to another."""
    from ....runtime.gallery.models import left_to_move
    from ....runtime.matcher.template_update import PRESENTATIONS

    with open_gallery(settings) as gallery:
        if new_model is not None:
            gallery.set_model(new_model)
        current, left = str(gallery.model()), left_to_move(gallery.stored_index())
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
        print(f"The gallery's model is now {new_model}. Take --model out of the terminals' settings.")
        print("Running terminals follow a move by themselves; new thresholds need a restart.")
    if rows:
        print(f"Palms still on an older model: {len(rows)}. Each moves after {PRESENTATIONS} strong matches.")
        print_table(("Name", "Id", "Palm", "Strong matches"), ([*row.values()] for row in rows))


@app.command("rekey")
@with_gallery
def rekey(settings: Settings) -> None:
    """Put the gallery under a new key, as after the theft of a terminal. Nobody enrols again."""
    with open_gallery(settings) as gallery, gallery.edit() as edit:
        edit.rekey()
    print(
        f"The gallery is under a new key. Copy {gallery.key.path} to every terminal: none works without it."
    )
    print("Make a new backup, and delete the older ones, which the old key still opens.")
