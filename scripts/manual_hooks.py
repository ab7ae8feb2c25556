"""MkDocs hooks: add the pages that lie outside docs/, and typeset formulas as MathML."""

import html
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.structure.files import File

REPOSITORY = Path(__file__).parents[1]
# Each file's path in the repository, and in the site.
OUTSIDE_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "CHANGELOG.md",
    "benchmarks/README.md": "benchmarks/README.md",
    "benchmarks/timings.md": "benchmarks/timings.md",
}
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.S)


def on_files(files, config):
    for source, target in OUTSIDE_PAGES.items():
        files.append(File.generated(config, target, abs_src_path=str(REPOSITORY / source)))
    for path in sorted(REPOSITORY.glob("plots/**/*.png")):
        files.append(File.generated(config, path.relative_to(REPOSITORY).as_posix(), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, page, **_):
    """Links are written for the repository, whose root and docs/ are one directory in the site."""
    is_outside = page.file.src_uri in OUTSIDE_PAGES.values()
    markdown = (
        re.sub(r'(\]\(|src=")(\.\./)?docs/', r"\1\2", markdown)
        if is_outside
        else markdown.replace("](../", "](")
    )
    return markdown.replace("](README.md", "](index.md")


def on_page_content(content, **_):
    def typeset_formula(match):
        return convert(html.unescape(match[2]), display="block" if match[1] == "div" else "inline")

    return FORMULA.sub(typeset_formula, content)
