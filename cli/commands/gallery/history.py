"""`palm-edge gallery`: the audit log."""

import json
import re
import sys
from typing import Annotated

import typer

from ....engines.errors import PalmEdgeError
from ....runtime.settings import Settings
from ....runtime.tables import iso_time, print_table, write_csv
from ...options.gallery import JsonOption, open_gallery, with_gallery

app = typer.Typer()
DEFAULT_ENTRIES = 100


@app.command("audit")
@with_gallery
def audit(
    settings: Settings,
    last: Annotated[
        int | None,
        typer.Option(
            min=1, max=10**9, help="How many to show.", show_default="100, or all with a date or --csv"
        ),
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="From this day or minute.")] = None,
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="Through this day, or to this minute.")
    ] = None,
    person: Annotated[str | None, typer.Option(metavar="NAME", help="A name or an id.")] = None,
    # Not `terminal`, which a settings file would fill in.
    door: Annotated[str | None, typer.Option("--terminal", metavar="ID", help="One door's entries.")] = None,
    event: Annotated[str | None, typer.Option(help="Such as match, no_match, enrol or remove.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV for a spreadsheet.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show decisions and changes, in the site's time. With a server, those of every door."""
    from ....runtime.gallery.audit import CSV_COLUMNS, EVENTS, AuditQuery
    from ....runtime.gallery.rules.dates import clean_moment, end_of, start_of

    if as_csv and as_json:
        raise PalmEdgeError("give either --csv or --json")
    if event is not None and event not in EVENTS:
        raise PalmEdgeError(f"there is no event {event!r}; choose from {', '.join(EVENTS)}")
    with open_gallery(settings) as gallery:
        zone = gallery.time_zone()
        start = 0 if since is None else start_of(clean_moment(since), zone)
        end = None if until is None else end_of(clean_moment(until), zone)
        if end is not None and end <= start:
            raise PalmEdgeError("--until is before --since; exchange them")
        # An id is taken as it is, since its person may have been removed.
        if person is not None and (
            gallery.stored_index().find(person) or not re.fullmatch("[0-9a-f]{16}", person)
        ):
            person = gallery.person(person).id
        count = last or (None if since or until or as_csv else DEFAULT_ENTRIES)
        entries = gallery.audit_log(count, AuditQuery(start, end, person, door, event))
    records = [{**entry._asdict(), "time": iso_time(entry.time, zone)} for entry in entries]
    if as_json:
        for record in records:
            print(json.dumps(record))
    elif as_csv:
        write_csv(sys.stdout, CSV_COLUMNS, ([record[column] for column in CSV_COLUMNS] for record in records))
    else:
        rows = (
            (r["time"], r["event"], r["name"] or r["person"], r["reason"], r["terminal"], r["source"])
            for r in records
        )
        print_table(("Time", "Event", "Person", "Reason", "Terminal", "Source"), rows)


@app.command("retention")
@with_gallery
def retention(
    settings: Settings, days: Annotated[int | None, typer.Argument(help="Leave out to see the limit.")] = None
) -> None:
    """Show or set how long audit entries are kept, and delete those that are older."""
    with open_gallery(settings) as gallery:
        if days is not None:
            gallery.set_audit_days(days)
        else:
            gallery.expire_audit_log()
        print(f"Audit entries are kept for {gallery.head().audit_days} days.")
