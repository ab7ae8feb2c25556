"""A result as a notebook shows it."""

from verode.report.outcome import Outcome


def render_summary(found: Outcome) -> str:
    """The verdict, equations, evidence and main figure, with styles that apply to them alone."""
    from verode.report.page import render_template

    return render_template("notebook.html", found)
