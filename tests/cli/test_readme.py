import os
import re
import subprocess
import sys
from pathlib import Path

from palm_edge.runtime import Recognizer
from palm_edge.runtime.enrolment.guided import Enrolment, gather
from palm_edge.runtime.gallery import Gallery
from palm_edge.runtime.matcher import Matcher
from palm_edge.runtime.sources import open_pairs

ROOT = Path(__file__).parents[2]


def test_the_commands_that_need_no_camera_work(tmp_path):
    block = re.search(
        r"With no camera at all:\s+```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", block[1]],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert re.findall(r'"event": "(\w+)"', done.stdout) == ["match", "no_match"]
    assert (tmp_path / "exports/bpfnet/embedder.onnx").exists()


def test_every_link_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name} links to {file}#{anchor}"


def test_the_terminals_python_examples_run(capsys):
    with (
        Recognizer() as recognizer,
        Gallery(create=True) as gallery,
        open_pairs("simulated:1", "simulated", seed=1, visits_each=2) as source,
    ):
        Matcher(recognizer, gallery).enroll("simulated-1", *gather(Enrolment(recognizer, 2), source, []))
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/terminal.md").read_text(), re.DOTALL))
    exec(code.replace('"0"', '"simulated:1"').replace('"2"', '"simulated"'), {})
    assert capsys.readouterr().out == "Hello, simulated-1\n" * 2
