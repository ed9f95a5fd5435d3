import csv
import json

import pytest
from gallery_support import MODEL, enrol, exported, samples
from typer.testing import CliRunner

from palm_edge.cli.main import app
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.gallery import Gallery
from palm_edge.runtime.gallery.key import default_key_path
from palm_edge.runtime.gallery.storage.database import default_gallery_path

MARKUP = "[bold]simulated[/] :smile: 模拟"


def run(*arguments):
    result = CliRunner().invoke(app, ["gallery", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(autouse=True)
def default_gallery(private_home):
    with Gallery(create=True) as gallery:
        enrol(gallery, 1)
        gallery.add(MARKUP, samples(2, veins=False), ["lab"])


def test_list_keeps_names_as_text():
    assert MARKUP in run("list")
    people = [json.loads(line) for line in run("list", "--json").splitlines()]
    assert [(p["name"], p["has_veins"], p["groups"]) for p in people] == [
        (MARKUP, False, ["lab"]),
        ("simulated-1", True, []),
    ]


def test_backup_and_restore_say_what_happens_to_the_key_and_the_removed(tmp_path):
    assert str(default_key_path()) in run("backup", tmp_path / "backup")
    run("remove", MARKUP)
    output = run("restore", tmp_path / "backup")
    assert "The key is unchanged" in output and f"because they were removed: {MARKUP}" in output
    assert MARKUP not in run("list")
    assert f"although they were removed: {MARKUP}" in run("restore", tmp_path / "backup", "--include-removed")
    assert "intact. Palms: 2" in run("check")


def test_groups_outage_and_audit():
    run("groups", "simulated-1", "staff", "lab")
    assert "lab, staff" in run("list")
    assert "12 hours" in run("outage")
    run("outage", 0.5)
    assert "0.5 hours" in run("outage")
    assert json.loads(run("audit", "--json", "--last", 1))["event"] == "groups"
    assert MARKUP in run("audit")
    assert run("model") == "bpfnet\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["remove", "simulated-9"], "nobody is enrolled as"),
        (["groups", "simulated-9", "lab"], "nobody is enrolled as"),
        (["outage", "nan"], "above 0"),
        (["set", "simulated-1"], "say what to change"),
        (["set", "simulated-1", "--until", "01/02/2030"], "not a date"),
        (["set", "simulated-1", "--until", ""], "not a date"),
        (["set", "simulated-1", "--from", "2030-02-01", "--until", "2030-01-31"], "check the dates"),
        (["set", "simulated-1", "--card", "12ab"], "not a card number"),
        (["rename", "simulated-1", MARKUP.upper()], "enrolled already"),
        (["remove", "simulated-1", "--palm", ""], "has no palm"),
        (["hours", "lab", "weekdays 9-5"], "are not hours"),
        (["clock", "../Mars"], "no time zone"),
        (["audit", "--event", "entry"], "choose from"),
        (["audit", "--person", "simulated-9"], "nobody is enrolled as"),
        (["retention", "0"], "whole days"),
        (["move", "other.db"], "gallery backup"),
        (["list", "--gallery", "absent.db"], "no gallery"),
    ],
)
def test_mistakes_are_explained(arguments, message):
    with pytest.raises(PalmEdgeError, match=message):
        run(*arguments)


def test_model_shows_who_is_left(tmp_path):
    run("model", exported(tmp_path / "old", MODEL))
    assert "older model: 2" in run("model", "lpcanet")
    assert run("model").startswith("lpcanet\n") and MARKUP in run("model")
    assert [row["name"] for row in json.loads(run("model", "--json"))["left"]] == [MARKUP, "simulated-1"]


def test_a_backup_can_be_listed_and_checked(tmp_path):
    run("backup", tmp_path / "backup")
    assert MARKUP in run("list", "--gallery", tmp_path / "backup")
    assert "intact" in run("check", "--gallery", tmp_path / "backup")


def test_forget_makes_way_for_a_new_gallery():
    default_gallery_path().unlink()
    assert "no longer expects" in run("forget")
    Gallery(create=True).close()
    assert run("list") == "Nobody is enrolled.\n"


def test_a_record_is_set_shown_renamed_and_exported():
    run("set", "simulated-1", "--ref", "007", "--card", "0012345", "--until", "2020-01-31", "--suspend")
    assert "suspended, until 2020-01-31" in run("list")
    run("rename", "simulated-1", "simulated-one")
    with Gallery() as gallery:
        gallery.audit("no_match", "simulated-one", "suspended", "live", "front")
    assert "0012345" in (shown := run("show", "simulated-one")) and "front" in shown
    run("set", "simulated-one", "--resume", "--until", "none")
    record = json.loads(run("export", "simulated-one"))
    assert (record["ref"], record["suspended"], record["valid_until"]) == ("007", False, None)
    assert [entry["event"] for entry in record["history"]] == [
        "enrol",
        "change",
        "rename",
        "no_match",
        "change",
    ]
    assert "Palms left: 0" in run("remove", record["id"], "--palm", record["palm_records"][0]["id"])


def test_hours_and_the_clock(tmp_path):
    assert "Asia/Tokyo" in run("clock", "Asia/Tokyo")
    run("hours", "lab", "sat,sun 22:00-6:00", "--holiday", "2030-01-01", "--holiday", "2030-05-01")
    assert "lab: sat 22:00-06:00, sun 22:00-06:00; holidays: 2030-05-01\n" in run(
        "hours", "lab", "--no-holiday", "2030-01-01"
    )
    assert "Nobody is in this group" in run("hours", "Lab", "daily 08:00-09:00")
    assert "lab: always" in run("hours", "lab", "--always")


def test_the_audit_log_is_filtered_and_names_stay_text_in_its_csv(tmp_path):
    formula = '=HYPERLINK("x"),1'
    run("rename", "simulated-1", formula)
    run("clock", "Pacific/Kiritimati")
    (tmp_path / "door.toml").write_text('terminal = "side"')
    _, *rows = csv.reader(
        run("audit", "--csv", "--person", formula, "--config", tmp_path / "door.toml").splitlines()
    )
    assert [row[1:3] for row in rows] == [["enrol", f"'{formula}"], ["rename", f"'{formula}"]]
    day = rows[-1][0][:10]
    assert rows[-1][0].endswith("+14:00") and "rename" in run("audit", "--since", day, "--until", day)
    assert "rename" not in run("audit", "--event", "enrol") + run("audit", "--terminal", "elsewhere")
    run("remove", formula)
    assert len(run("audit", "--json", "--person", rows[0][3]).splitlines()) == 3
    assert "30 days" in run("retention", 30)


def test_a_staff_list_and_a_new_key(tmp_path):
    (tmp_path / "staff.csv").write_text("name,card\nsimulated-1,001\nsimulated-5,\n")
    assert "card none -> 001" in run("import", tmp_path / "staff.csv", "--dry-run")
    assert "simulated-5" not in run("list")
    assert "Add simulated-5: palms to follow" in run("import", tmp_path / "staff.csv")
    assert "new key" in run("rekey") and "simulated-5" in run("list")
