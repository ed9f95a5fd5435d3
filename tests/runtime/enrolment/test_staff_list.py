import cv2
import pytest
from terminal_stand_ins import StandInRecognizer, frame

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.enrolment.staff_file import read_staff_file
from palm_edge.runtime.enrolment.staff_list import import_staff

STAFF = 'name,ref,card,groups,until\nsimulé-3,007,0012,"lab, staff",2030-01-31\n"simulated, 4",008,,,\n'


@pytest.fixture
def load(matcher, tmp_path):
    def load(content, **options):
        (tmp_path / "staff.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return import_staff(
            matcher.gallery, read_staff_file(tmp_path / "staff.csv"), lambda: matcher, **options
        )

    return load


@pytest.mark.parametrize(
    "content",
    [
        STAFF,
        "Staff; by site\nName,Site A\n\n" + STAFF.replace("2030-01-31", "31-Jan-2030"),
        STAFF.replace("2030-01-31", '"January 31, 2030"'),
        STAFF.replace("\n", "\r\n").encode("utf-8-sig"),
        STAFF.replace("\n", "\r").encode("cp1252"),
        (
            "Name\tRef\tCard\tGroups\tUntil\r\nsimulé-3\t007\t0012\tlab;staff\t1/31/2030\r\nsimulated, 4\t008"
        ).encode("utf-16"),
        "sep=;\nUntil;Full Name;Employee No.;Card number;Group;Desk;\n"
        '31.01.2030;simule\u0301-3;="007";\'0012;"lab\nstaff";1;\n'
        ";;;;;;\n;simulated, 4;008;;;2;\n\n",
        '\n"name", "ref", "card", "groups", "until"\n'
        'simulé-3 , 007, 0012, staff|lab, 2030/1/31\n"simulated, 4", 008',
    ],
)
def test_every_way_of_saving_a_list_gives_the_same_people(load, matcher, content):
    assert len(load(content)) == 2
    people = [(p.name, p.ref, p.card, p.groups, p.valid_until) for p in matcher.gallery.people() if p.ref]
    assert people == [
        ("simulated, 4", "008", None, (), None),
        ("simulé-3", "007", "0012", ("lab", "staff"), "2030-01-31"),
    ]
    assert load(STAFF) == []


def test_an_update_follows_the_reference_and_an_empty_cell_gives_no_right(load, matcher):
    load("name,ref,card,groups,until,suspended\nsimulated-1,1,5,lab,2030-01-31,yes")
    matcher.gallery.rename("simulated-1", "simulated one")
    (change,) = load("name,ref,card,groups,until,suspended\nsimulated one,1,,,,")
    assert change.endswith(": groups 'lab' -> none, card 5 -> none")
    person = matcher.gallery.person("simulated one")
    assert (person.palms, person.valid_until, person.suspended) == (1, "2030-01-31", True)
    load("name,until,suspended\nsimulated one,none,no")
    assert matcher.gallery.person(person.id) == person._replace(valid_until=None, suspended=False)
    load("name,ref\nno palm yet,2")
    assert load("name,ref\nrenamed,2") == ["Change renamed: name no palm yet -> renamed"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("name,until\na,\nb,03/04/2030", "line 3: the date 03/04/2030 can be read in two ways"),
        ("name,until\na,31/01/30", "two ways"),
        ("name,until\na,2030-02-30", "not a date"),
        ("name,untill\na,2030-01-01", "write 'until'"),
        ("name,card\na,1.23457E+11", "rounded"),
        ("name,card\na,1\nb,01", "the same card"),
        ("name,card\na,1\nb,x", r"line 3 \(b\).*not a card number"),
        ("name,ref\na,5\nb,5", "the same reference"),
        ("name\na\nA", "line 2 is about the same person"),
        ("name,ref\na,5\nsimulated-1,9", "has the reference 1"),
        ("name,ref\na,5\nnewcomer,1", "is that of 'simulated-1'"),
        ("name,ref\nsimulated-9,1", "is that of 'simulated-1'"),
        ("name,groups\na,lab,staff", "more cells than headings"),
        ("name,suspended\na,maybe", "yes or no"),
        ('name\n"a\nb', "unexpected end"),
        ("a,1\nb,2", "headed `name`"),
        ("name,photos\na,\nb,gone.jpg", "does not exist"),
        ("name\n", "lists nobody"),
        (b"PK\x03\x04", "save the sheet as CSV"),
    ],
)
def test_one_bad_line_changes_nothing(load, matcher, content, words):
    matcher.gallery.set_details("simulated-1", ref="1")
    before = matcher.gallery.head()
    with pytest.raises(PalmEdgeError, match=words):
        load(content)
    assert matcher.gallery.head() == before


def test_someone_removed_returns_only_on_request(load, matcher):
    matcher.gallery.remove("simulated-1")
    assert load("name\nSimulated-1")[0].startswith("Skip") and len(matcher.gallery.people()) == 1
    assert load("name\nSimulated-1", include_removed=True)[0].startswith("Add")


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setattr(StandInRecognizer.files, "folder", tmp_path, raising=False)
    for file, hand in (("a.png", 7), ("b.png", 8), ("c.png", 7)):
        cv2.imwrite(str(tmp_path / file), frame(hand))


def test_a_namesake_s_line_gives_the_enrolled_person_no_right(load, matcher, photos):
    load("name,photo\na,a.png")
    with pytest.raises(PalmEdgeError, match="show no palm of the 'a' who is enrolled"):
        load("name,ref,groups,photo\na,5,vault,b.png")
    assert load("name,ref,groups,photo\na,5,lab,c.png") == ["Change a: groups none -> 'lab', ref none -> 5"]
    assert load("name,ref,groups,photo\na,5,,deleted.png") == ["Change a: groups 'lab' -> none"]


def test_a_removed_palm_returns_only_on_request(load, matcher, photos, caplog):
    load("name,photo\na,a.png")
    with matcher.gallery.edit() as edit:
        edit.remove_palm("a", edit.person("a").palm_records[0].id)
    assert load("name,photo\na,a.png") == [] and "a's palm was removed" in caplog.text
    assert load("name,photo\na,a.png", include_removed=True) == ["Change a: palms none -> 1"]


def test_one_palm_on_two_lines_enrols_nobody(load, matcher, photos):
    with pytest.raises(PalmEdgeError, match=r"line 4 .* already enrolled as 'a'"):
        load("name,photo\na,a.png\nb,b.png\nc,c.png")
    assert len(matcher.gallery.people()) == 2
    assert load("name,photo\na,a.png\nb,b.png") == ["Add a: palms 1", "Add b: palms 1"]
    assert load("name,photo\na,a.png\nb,b.png") == []
