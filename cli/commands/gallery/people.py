"""`palm-edge gallery`: list, change and remove people."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ....engines.errors import PalmEdgeError
from ....runtime.settings import MODEL, Settings, section
from ....runtime.tables import iso_time, print_table
from ...options.gallery import JsonOption, Name, log_warnings, open_gallery, with_gallery
from ...options.settings import with_settings

if TYPE_CHECKING:
    from ....runtime.gallery import Gallery, Person

app = typer.Typer()
REFUSALS_SHOWN = 10
CLEARS = "`none` clears it."


@app.command("list")
@with_gallery
def list_people(settings: Settings, as_json: JsonOption = False) -> None:
    """Show who is enrolled."""
    with open_gallery(settings, allow_backup=True) as gallery:
        people = gallery.people()
        log_warnings(gallery)
    if as_json:
        for person in people:
            print(json.dumps(_summary(person)))
    elif not people:
        print("Nobody is enrolled.")
    else:
        rows = (
            (
                p.name,
                p.palms,
                p.samples,
                p.has_veins,
                iso_time(p.enrolled)[:10],
                ", ".join(p.groups),
                _limits(p),
            )
            for p in people
        )
        print_table(("Name", "Palms", "Samples", "Infrared", "Enrolled", "Groups", "Limits"), rows)


@app.command("show")
@with_gallery
def show(settings: Settings, name: Name, as_json: JsonOption = False) -> None:
    """Show a person's record, palms and latest refusals."""
    with open_gallery(settings) as gallery:
        person = gallery.person(name)
        record = _record(gallery, person, "refusals", "no_match", REFUSALS_SHOWN)
    if as_json:
        print(json.dumps(record))
        return
    _print_person(person)
    if palms := record["palm_records"]:
        print()
        print_table(
            ("Palm", "Samples", "Infrared", "Enrolled", "Model"), ([*palm.values()] for palm in palms)
        )
    if refusals := record["refusals"]:
        print()
        rows = ([entry[key] for key in ("time", "reason", "terminal", "source")] for entry in refusals)
        print_table(("Refused", "Reason", "Terminal", "Source"), rows)


@app.command("export")
@with_gallery
def export(settings: Settings, name: Name) -> None:
    """Print all that is held on a person, less the templates, as JSON."""
    with open_gallery(settings) as gallery:
        print(json.dumps(_record(gallery, gallery.person(name), "history", None, None), indent=2))


@app.command("set")
@with_gallery
def set_details(
    settings: Settings,
    name: Name,
    ref: Annotated[str | None, typer.Option(help=f"The site's own reference for them. {CLEARS}")] = None,
    card: Annotated[str | None, typer.Option(help=f"Their card's number. {CLEARS}")] = None,
    valid_from: Annotated[
        str | None, typer.Option("--from", metavar="DATE", help=f"Their first day. {CLEARS}")
    ] = None,
    valid_until: Annotated[
        str | None, typer.Option("--until", metavar="DATE", help=f"Their last day. {CLEARS}")
    ] = None,
    suspend: Annotated[bool, typer.Option("--suspend", help="Refuse them at every door.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="End a suspension.")] = False,
) -> None:
    """Change a person's record. A DATE is like 2030-01-31 or 2030-01-31T18:00, in the site's time zone."""
    given = {"ref": ref, "card": card, "valid_from": valid_from, "valid_until": valid_until}
    fields: dict[str, Any] = {
        k: None if text == "none" else text for k, text in given.items() if text is not None
    }
    if suspend and resume:
        raise PalmEdgeError("give either --suspend or --resume")
    if suspend or resume:
        fields["suspended"] = suspend
    if not fields:
        raise PalmEdgeError("say what to change: --ref, --card, --from, --until, --suspend or --resume")
    with open_gallery(settings) as gallery:
        _print_person(gallery.set_details(name, **fields))
        if valid_from or valid_until:
            print(f"Dates are in the time zone {gallery.head().time_zone}.")


@app.command("rename")
@with_gallery
def rename(settings: Settings, name: Name, new_name: Annotated[str, typer.Argument(metavar="NEW")]) -> None:
    """Correct a name. Their id, palms and history stay."""
    with open_gallery(settings) as gallery:
        person = gallery.person(name)
        print(f"{person.name} is now {gallery.rename(person.id, new_name).name}.")


@app.command("groups")
@with_gallery
def set_groups(
    settings: Settings,
    name: Name,
    groups: Annotated[list[str] | None, typer.Argument(metavar="[GROUP]...")] = None,
) -> None:
    """Replace a person's groups. With no GROUP, they are in none."""
    with open_gallery(settings) as gallery:
        person = gallery.set_details(name, groups=groups or ())
    print(f"{person.name} is now in {', '.join(person.groups) or 'no group'}.")


@app.command("remove")
@with_gallery
def remove(
    settings: Settings,
    name: Name,
    palm: Annotated[
        str | None, typer.Option(metavar="ID", help="Erase only this palm, as `show` lists it.")
    ] = None,
) -> None:
    """Erase a person's record and palms."""
    with open_gallery(settings) as gallery:
        person = gallery.person(name)
        if palm is None:
            gallery.remove(person.id)
            print(f"Removed {person.name}. The audit log keeps only their id, {person.id}.")
        else:
            with gallery.edit() as edit:
                person = edit.remove_palm(person.id, palm)
            print(f"Removed that palm of {person.name}. Palms left: {person.palms}.")


@app.command("import")
@with_settings("gallery", "key_file", *section(MODEL), "samples", "both_hands")
def import_list(
    settings: Settings,
    file: Annotated[Path, typer.Argument(help="A CSV file with a column headed `name`.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change, and stop.")] = False,
    include_removed: Annotated[
        bool, typer.Option("--include-removed", help="Also add people who were removed.")
    ] = False,
) -> None:
    """Add and update people from a staff list: all of it, or nothing."""
    from ....runtime.enrolment.staff_file import read_staff_file
    from ....runtime.enrolment.staff_list import import_staff
    from ....runtime.terminal.parts import open_matcher

    rows = read_staff_file(file)
    with open_gallery(settings, create=True) as gallery, ExitStack() as model:
        changes = import_staff(
            gallery,
            rows,
            lambda: model.enter_context(open_matcher(settings)),
            samples=settings.samples,
            both_hands=settings.both_hands,
            include_removed=include_removed,
            dry_run=dry_run,
        )
    outcome = "This was a dry run, so nothing was changed" if dry_run else "Imported"
    print(*changes, f"{outcome}. As they were: {len(rows) - len(changes)} of {len(rows)}.", sep="\n")


def _summary(person: "Person") -> dict[str, Any]:
    return {**person.summary(), "enrolled": iso_time(person.enrolled)}


def _record(
    gallery: "Gallery", person: "Person", key: str, event: str | None, count: int | None
) -> dict[str, Any]:
    """The person's record, with their audit entries under `key`."""
    from ....runtime.gallery.audit import AuditQuery

    zone = gallery.time_zone()
    palms = [
        {
            "id": palm.id,
            "samples": palm.samples,
            "has_veins": palm.has_veins,
            "enrolled": iso_time(palm.enrolled, zone),
            "model": palm.model_id,
        }
        for palm in person.palm_records
    ]
    entries = gallery.audit_log(count, AuditQuery(person=person.id, event=event))
    history = [{**entry._asdict(), "time": iso_time(entry.time, zone)} for entry in entries]
    return {**_summary(person), "palm_records": palms, key: history}


def _limits(person: "Person") -> str:
    limits = {
        "suspended": person.suspended,
        f"from {person.valid_from}": person.valid_from,
        f"until {person.valid_until}": person.valid_until,
    }
    return ", ".join(limit for limit, is_set in limits.items() if is_set)


def _print_person(person: "Person") -> None:
    details = {"Id": person.id, "Reference": person.ref, "Card": person.card}
    details |= {"Groups": ", ".join(person.groups), "Limits": _limits(person)}
    print_table(("Name", person.name), ((label, value or "none") for label, value in details.items()))
