"""Choose the few classifiers of an ensemble that are worth serving.

Names load on first use, so that ``prune --help`` stays quick.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prune_cli.api.apply import apply
    from prune_cli.api.cascade import cascade, export
    from prune_cli.api.check import check
    from prune_cli.api.compare import compare
    from prune_cli.api.documents import load, save
    from prune_cli.api.evaluate import evaluate
    from prune_cli.api.extract import extract
    from prune_cli.api.import_predictions import import_predictions
    from prune_cli.api.information import information
    from prune_cli.api.predictions import from_arrays, read_predictions
    from prune_cli.api.pruned_estimators import PrunedClassifier, PrunedRegressor
    from prune_cli.api.report import report
    from prune_cli.api.select import group, measure_diversity, rank, select
    from prune_cli.api.shrink import shrink
    from prune_cli.core.cascade import Cascade
    from prune_cli.core.errors import PruneError
    from prune_cli.core.predictions import Predictions
    from prune_cli.core.selection import Selection
    from prune_cli.core.settings import Settings
    from prune_cli.estimators.boosted_svm import BoostedSVM

__all__ = [
    "BoostedSVM",
    "Cascade",
    "Predictions",
    "PruneError",
    "PrunedClassifier",
    "PrunedRegressor",
    "Selection",
    "Settings",
    "apply",
    "cascade",
    "check",
    "compare",
    "evaluate",
    "export",
    "extract",
    "from_arrays",
    "group",
    "import_predictions",
    "information",
    "load",
    "measure_diversity",
    "rank",
    "read_predictions",
    "report",
    "save",
    "select",
    "shrink",
]

_HOMES = {
    "api.documents": ("load", "save"),
    "api.cascade": ("cascade", "export"),
    "core.cascade": ("Cascade",),
    "api.check": ("check",),
    "api.import_predictions": ("import_predictions",),
    "api.information": ("information",),
    "api.extract": ("extract",),
    "api.pruned_estimators": ("PrunedClassifier", "PrunedRegressor"),
    "api.shrink": ("shrink",),
    "estimators.boosted_svm": ("BoostedSVM",),
    "api.predictions": ("from_arrays", "read_predictions"),
    "api.report": ("report",),
    "api.select": ("group", "measure_diversity", "rank", "select"),
    "api.evaluate": ("evaluate",),
    "api.apply": ("apply",),
    "api.compare": ("compare",),
    "core.errors": ("PruneError",),
    "core.predictions": ("Predictions",),
    "core.selection": ("Selection",),
    "core.settings": ("Settings",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
