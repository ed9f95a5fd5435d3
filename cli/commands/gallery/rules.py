"""`palm-edge gallery`: hours, holidays and the site's clock."""

import time
from typing import Annotated

import typer

from ....engines.errors import PalmEdgeError
from ....runtime.settings import Settings
from ....runtime.tables import iso_time
from ...options.gallery import open_gallery, with_gallery

app = typer.Typer()


@app.command("hours")
@with_gallery
def hours(
    settings: Settings,
    # Not `group`, which a settings file would fill in.
    name: Annotated[str | None, typer.Argument(metavar="[GROUP]", help="Leave out to see them all.")] = None,
    spans: Annotated[
        list[str] | None, typer.Argument(metavar="[HOURS]...", help="Such as 'mon-fri 08:00-18:00'.")
    ] = None,
    holiday: Annotated[list[str] | None, typer.Option(metavar="DATE", help="Add a closed day.")] = None,
    no_holiday: Annotated[
        list[str] | None, typer.Option("--no-holiday", metavar="DATE", help="Take one away.")
    ] = None,
    always: Annotated[bool, typer.Option("--always", help="Drop the group's hours and holidays.")] = False,
) -> None:
    """Show or set when a group may enter. HOURS replace the group's week."""
    from ....runtime.gallery.names import clean_name
    from ....runtime.gallery.rules.schedule import ALWAYS, Schedule, clean_holidays, parse_hours

    group = None if name is None else clean_name(name, "group")
    with open_gallery(settings) as gallery:
        if spans or holiday or no_holiday or always:
            if group is None:
                raise PalmEdgeError("name the group whose hours these are")
            with gallery.edit() as edit:
                old = ALWAYS if always else edit.head.schedules.get(group, ALWAYS)
                holidays = {*old.holidays, *clean_holidays(holiday or ())} - {
                    *clean_holidays(no_holiday or ())
                }
                edit.set_schedule(
                    group, Schedule(parse_hours(spans or ()) or old.spans, clean_holidays(holidays))
                )
        head, members = gallery.head(), {each for person in gallery.people() for each in person.groups}
    for each in [group] if group else sorted({*members, *head.schedules}):
        schedule = head.schedules.get(each, ALWAYS)
        week = "always" if schedule.spans == ALWAYS.spans else ", ".join(map(str, schedule.spans)) or "never"
        closed = f"; holidays: {', '.join(schedule.holidays)}" if schedule.holidays else ""
        print(f"{each}: {week}{closed}{'' if each in members else '. Nobody is in this group'}")
    print(f"Times are in the time zone {head.time_zone}." if head.schedules else "No group has hours.")


@app.command("clock")
@with_gallery
def clock(
    settings: Settings,
    zone: Annotated[str | None, typer.Argument(help="The site's time zone, such as Europe/Lisbon.")] = None,
    trust: Annotated[
        bool, typer.Option("--trust", help="Vouch for this machine's clock, after one that ran ahead.")
    ] = False,
) -> None:
    """Show or set the site's time zone, and say whether this machine's clock is trusted."""
    with open_gallery(settings) as gallery:
        if zone is not None or trust:
            gallery.set_clock(zone, trust)
        now = iso_time(time.time(), gallery.time_zone())
        print(f"It is {now}. The site's time zone is {gallery.head().time_zone or 'not set yet'}.")
        if doubt := gallery.clock_doubt():
            print(f"People with dates or hours are refused here: {doubt}.")
