"""The manual's examples run as they are written.

Each page runs in a new directory with data/ and params.yaml: every Python block, and every `verode` line
of a bash block. The line before a block may say `<!-- not run: why -->`, or `<!-- file: name -->` to save it.
A command that should not exit 0 ends with `# exits 3`.

VERODE_MANUAL may name another checkout, such as a release's, whose pages are then run with this code.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

import mlflow
import pytest

from verode.cli import main

ROOT = Path(__file__).parents[1]
MANUAL_ROOT = Path(os.environ.get("VERODE_MANUAL", ROOT))
PAGES = [MANUAL_ROOT / "README.md", *sorted(MANUAL_ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(?:<!-- (?P<mark>[^\n]*) -->\n+)?```(?P<language>\w*)\n(?P<text>.*?)^```", re.M | re.S)
for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_examples(markdown, name):
    """Returns how many examples ran."""
    namespace, example_count = {"__name__": "__main__"}, 0
    for block in BLOCK.finditer(markdown):
        mark, language, text = block["mark"] or "", block["language"], block["text"]
        if mark.startswith("not run"):
            continue
        if mark.startswith("file: "):
            Path(mark.removeprefix("file: ")).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(compile("\n" * markdown.count("\n", 0, block.start("text")) + text, name, "exec"), namespace)
            example_count += 1
        elif language in ("bash", "sh"):
            for line in re.findall(r"^(?:\.venv/bin/)?verode (.*)", text.replace("\\\n", " "), re.M):
                status = re.search(r"# exits (\d+)", line)
                assert main(shlex.split(line, comments=True)) == (int(status[1]) if status else 0), line
                example_count += 1
    return example_count


@for_each_page
def test_examples_run(page, tmp_path, tmp_path_factory, monkeypatch, request):
    shutil.copytree(ROOT / "data/examples", tmp_path / "data/examples")
    shutil.copy(ROOT / "params.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path_factory.getbasetemp()}/docs/mlflow.db")
    # An example sets MLflow's global store, which later tests must not inherit.
    request.addfinalizer(lambda: mlflow.set_tracking_uri(None))
    if not run_examples(page.read_text(encoding="utf-8"), str(page)):
        assert page.name != "README.md", "The README has lost its examples"
        pytest.skip("This page has no example to run")


@pytest.mark.parametrize(
    "example", ["```python\nassert 1 == 2\n```", "```bash\nverode discover absent.csv\n```"]
)
def test_a_wrong_example_fails_unless_it_is_marked(example):
    with pytest.raises(AssertionError):
        run_examples(example, "page.md")
    assert run_examples(f"<!-- not run: wrong -->\n{example}", "page.md") == 0


@for_each_page
def test_links_lead_to_files(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", re.sub(r"`[^`\n]*`", "", prose))
    assert [target for target in targets if not (page.parent / target).exists()] == []
