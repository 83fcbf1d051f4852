"""What a new selection or cascade takes over from its ``baseline``."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from prune_cli.api.evaluation_inputs import files_at_hand
from prune_cli.core.selection import Selection
from prune_cli.core.settings import Settings
from prune_cli.evaluation.reselection import Deployed

# Giving any one of a group leaves the baseline's others behind, since they would not go together.
LIMITS = ("size", "max_size", "max_cost", "limits", "tolerance")
_GROUPS = (
    LIMITS,
    ("costs", "cost_unit", "call_costs", "needs"),
    ("method", "published", "combine", "equal_weights", "measure"),
)
_OF_THE_METRIC = ("minimize", "metric_input", "positive_class", "tune_threshold")


def deployed(baseline: Selection | None) -> Deployed | None:
    return None if baseline is None else Deployed(baseline, partial(files_at_hand, baseline))


def inherited_settings(baseline: Selection | None, given: Mapping[str, Any]) -> Settings | None:
    """The baseline's metric, method and limits, but for those that the options replace."""
    if baseline is None:
        return None
    replaced = [name for group in _GROUPS if set(group) & set(given) for name in group]
    if given.get("metric", baseline.metric) != baseline.metric:
        replaced += _OF_THE_METRIC
    defaults = {name: getattr(Settings, name) for name in (*replaced, "keep", "max_changes")}
    if "call_costs" in replaced:
        # It has no meaning without a cost for each call, so it comes with the new costs.
        defaults["serving_batch"] = (
            baseline.parameters.serving_batch if given.get("call_costs") else None
        )
    return replace(baseline.parameters, **defaults)
