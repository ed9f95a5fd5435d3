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
