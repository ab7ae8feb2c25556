"""The report: one HTML page that needs no other file, no script and no network."""

import base64
import math
from functools import cache
from importlib.metadata import version
from typing import Any

import jinja2
import pandas as pd

from verode.data.trajectories import Trajectories
from verode.equations.export import to_mathml
from verode.report.advice import collect_advice, format_start
from verode.report.figures import render_figures
from verode.report.noise import describe_omissions, describe_state_noise
from verode.report.outcome import Outcome, compute_data_hash, get_dynamics, get_field_discovery

MAX_BEST_CANDIDATES, MAX_REJECTED_CANDIDATES = 8, 4
MAX_SHOWN_CELLS = 20
MAX_TITLE_LENGTH = 70
_DECISION_ORDER = ("failed", "passed", "not applicable")


def render_report(found: Outcome) -> str:
    return render_template("report.html", found)


def render_template(template_name: str, found: Outcome) -> str:
    """Every value is escaped, except the typeset equations, which hold no text of the user's."""
    dynamics, field = get_dynamics(found), get_field_discovery(found)
    data = dynamics.data
    checks = found.verifiers.to_dict("records")
    checks.sort(key=lambda check: _DECISION_ORDER.index(check["decision"]))
    template = _get_environment().get_template(template_name)
    return template.render(
        found=found,
        dynamics=dynamics,
        field=field,
        subject=field.fields.name if field else _format_subject(data),
        digest=compute_data_hash(found),
        data=data,
        model=field.best.dynamics if field else dynamics.best,
        system=dynamics.best.system,
        changed_labels={symbol: label for symbol, label in data.labels.items() if symbol != label},
        checks=checks,
        advice=collect_advice(found),
        state_noise=describe_state_noise(found),
        omissions=describe_omissions(found),
        shown_cells=found.discounted_cells.head(MAX_SHOWN_CELLS).to_dict("records"),
        candidates=_select_shown_candidates(found.candidates),
        images=render_figures(found),
        time_span=(min(run.t[0] for run in data.runs), max(run.t[-1] for run in data.runs)),
        version=version("verode"),
    )


def _format_subject(data: Trajectories) -> str:
    """The states' labels if they fit in a title, or else their symbols, or else their number."""
    states = data.symbols.states
    labels = [data.labels.get(state, state) for state in states]
    for names in (labels, states):
        subject = ", ".join(names)
        if len(subject) <= MAX_TITLE_LENGTH:
            return subject
    return f"{len(states)} states"


def _select_shown_candidates(candidates: pd.DataFrame) -> dict[Any, Any]:
    """Rows by rank: the best candidates, the best rejected ones, and the selected one at any rank."""
    ranked = candidates.reset_index(drop=True)
    fate = ranked["fate"]
    best = ranked.index[fate != "duplicate"][:MAX_BEST_CANDIDATES]
    rejected = ranked.index[fate == "rejected"][:MAX_REJECTED_CANDIDATES]
    selected = ranked.index[fate == "selected"]
    return ranked.loc[sorted({*best, *rejected, *selected})].to_dict("index")


def _format_number(value: float | None, digits: int = 3) -> str:
    if value is None or math.isnan(value):
        return "\N{EN DASH}"
    return f"{value:.{digits}g}".replace("inf", "\N{INFINITY}").replace("e-0", "e-").replace("e+0", "e")


def _compute_gauge_percent(check: dict[str, Any]) -> float | None:
    """How much of its bar a value fills, in per cent. The limit is drawn at two thirds."""
    value, limit = check["value"], check["limit"]
    if math.isnan(value) or not math.isfinite(limit):
        return None
    full_scale = 1.5 * limit
    if value > full_scale:
        return 100
    percent = 100 * value / full_scale if limit else 0
    return max(1.5, percent)  # so that a bar at zero is visible


def _encode_data_uri(images: dict[str, bytes], name: str) -> str:
    extension = name.rpartition(".")[2]
    return f"data:image/{extension};base64,{base64.b64encode(images[name]).decode()}"


@cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("verode.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": _format_number,
        "thousands": "{:,}".format,
        "start": format_start,
        "gauge": _compute_gauge_percent,
        "data_uri": _encode_data_uri,
        "mathml": to_mathml,
    }
    return environment
