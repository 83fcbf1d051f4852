"""Fill the templates. They hold the words, and escape everything that they are given."""

from __future__ import annotations

from importlib.metadata import version
from pathlib import PurePath

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from prune_cli.core.errors import printable
from prune_cli.core.score_style import Style
from prune_cli.render import cascades, decision, explanations, model_rows, text, wording
from prune_cli.render.evaluations import slice_tables
from prune_cli.render.report import canvas, cascade_plots, graph_plots, pool_plots, score_plots
from prune_cli.render.report.report_data import CURVE_ESTIMATOR, ReportData
from prune_cli.render.size_limit import size_limit_note


def render_page(data: ReportData) -> str:
    environment = Environment(
        loader=PackageLoader("prune_cli.render.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_literal,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        file=lambda predictions: PurePath(predictions.name).name or predictions.name,
        number=lambda value, spec=",": format(value, spec).replace("-", "−"),
        signed=lambda words: words.replace("-", "−"),
        counted=text.counted,
    )
    environment.globals.update(
        svg=canvas.svg,
        score_plots=score_plots,
        pool_plots=pool_plots,
        graph_plots=graph_plots,
        cascade_plots=cascade_plots,
        cascades=cascades,
        decision=decision,
        explanations=explanations,
        model_rows=model_rows,
        Style=Style,
        text=text,
        wording=wording,
        slice_tables=slice_tables,
        size_limit_note=size_limit_note,
        estimator=CURVE_ESTIMATOR,
        version=version("ensemble-prune"),
    )
    words = data.predictions.task.words
    page = environment.get_template("page.html")
    return page.render(vars(data), noun=words.member, kind=words.target, kinds=words.targets)


def _literal(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
