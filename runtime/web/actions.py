"""What each `POST /api/...` of the page reads from its body, and whom it calls."""

from collections.abc import Callable
from typing import Any, TypeVar

from ...engines.errors import PalmEdgeError
from ..gallery import Gallery
from ..gallery.audit import AuditQuery
from .enrolment import WebEnrolment
from .records import history, hours, people
from .records.search import PeopleSearch
from .simulated_source import SimulatedSource
from .status import Status

T = TypeVar("T")
Body = dict[str, Any]
Actions = dict[str, Callable[[Body], object]]
"""An action returns what goes out as JSON, or bytes of CSV."""

MAX_OPERATOR_LENGTH = 64
_KINDS = {
    str: "text",
    bool: "true or false",
    int: "a whole number, 0 or more",
    list: "a list of names",
    dict: "an object",
}


def field(body: Body, key: str, kind: type[T], default: T | None = None) -> T:
    value = body.get(key, default)
    if (
        type(value) is not kind
        or (isinstance(value, list) and not all(isinstance(v, str) for v in value))
        or (isinstance(value, int) and not 0 <= value < 2**53)
    ):
        raise PalmEdgeError(f"the request's {key} must be {_KINDS[kind]}")
    return value


def actions(status: Status, simulated: SimulatedSource | None) -> Actions:
    matcher = status.enrolment.matcher
    table = record_actions(matcher.gallery, matcher.groups) | enrolment_actions(status.enrolment)
    if not status.has_camera:
        table["enrol"] = _no_camera
    if simulated:
        table["simulate"] = lambda body: simulated.present(field(body, "hand", int) if body else None)
    return table


def record_actions(gallery: Gallery, door_groups: frozenset[str]) -> Actions:
    search = PeopleSearch(gallery, door_groups)

    def query(body: Body) -> AuditQuery:
        texts = {key: field(body, key, str, "") for key in ("since", "until", "person", "terminal")}
        return history.query(gallery, field(body, "events", list, []), field(body, "before", int, 0), **texts)

    return {
        "search": lambda body: search.find(field(body, "text", str, ""), field(body, "offset", int, 0)),
        "person": lambda body: people.details(gallery, field(body, "id", str)),
        "change": lambda body: people.change(
            gallery,
            field(body, "id", str),
            field(body, "set", dict, {}),
            field(body, "was", dict, {}),
            field(body, "join", list, []),
            field(body, "leave", list, []),
        ),
        "groups": lambda body: gallery.set_groups(_person(gallery, body), field(body, "groups", list)),
        "remove": lambda body: {"id": gallery.remove(_person(gallery, body))},
        "remove_palm": lambda body: people.remove_palm(
            gallery, field(body, "id", str), field(body, "palm", str)
        ),
        "hours": lambda body: hours.overview(gallery, search.groups()),
        "set_hours": lambda body: hours.change(
            gallery,
            field(body, "group", str),
            field(body, "hours", list),
            field(body, "holidays", list),
            field(body, "version", str),
        ),
        "history": lambda body: history.page(gallery, query(body), field(body, "offset", int, 0)),
        "history_csv": lambda body: history.as_csv(gallery, query(body)),
    }


def enrolment_actions(enrolment: WebEnrolment) -> Actions:
    def operator(body: Body) -> str:
        return field(body, "operator", str, "")[:MAX_OPERATOR_LENGTH]

    def begin(body: Body) -> object:
        by_id = "id" in body
        return enrolment.begin(
            _person(enrolment.matcher.gallery, body),
            field(body, "groups", list, []),
            field(body, "both_hands", bool, False),
            by_id or field(body, "add_palm", bool, False),
            operator(body),
        )

    def save(body: Body) -> object:
        if "enrolment" in body:
            return enrolment.save(field(body, "enrolment", str), operator(body))
        # A program that gives a name reads success from the status alone.
        name = field(body, "name", str)
        ending = enrolment.save(current) if (current := enrolment.current_id(name)) else {}
        if ending.get("outcome") == "saved":
            return None
        if reason := ending.get("reason"):
            raise PalmEdgeError(f"nothing was stored: {reason}")
        raise PalmEdgeError(f"no finished enrolment of {name!r} is waiting; start again")

    return {
        "enrol": begin,
        "save": save,
        "cancel": lambda body: enrolment.cancel(
            field(body, "enrolment", str, enrolment.current_id() or ""), operator(body)
        ),
        "outcome": lambda body: enrolment.outcome(field(body, "enrolment", str)),
    }


def _no_camera(body: Body) -> None:
    raise PalmEdgeError("this server has no camera; enrol from photos")


def _person(gallery: Gallery, body: Body) -> str:
    """An id cannot reach a namesake who was enrolled since the page was drawn."""
    if "id" in body:
        return people.existing(gallery.stored_index().by_id(field(body, "id", str))).id
    return field(body, "name", str)
