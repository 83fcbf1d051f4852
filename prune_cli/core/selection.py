"""The models to keep, and what is known about that choice. Fields mirror the JSON document."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, Literal

from prune_cli.core.classes import Label
from prune_cli.core.display import Displayable
from prune_cli.core.estimate import Baseline, CurvePoint, Estimate
from prune_cli.core.graphs import Decision, Graph, RankedGroup
from prune_cli.core.output_kind import OutputKind
from prune_cli.core.reselection import Reselection
from prune_cli.core.rules import RULES
from prune_cli.core.serving.answers import AnswerServer
from prune_cli.core.serving.ensembles import SelectionServer
from prune_cli.core.settings import Settings
from prune_cli.core.source import Source
from prune_cli.core.task import Task, get_task

_SERVED = (
    "task",
    "combine",
    "classes",
    "precision",
    "link",
    "floor",
    "intercept",
    "thresholds",
    "levels",
)


@dataclass(frozen=True)
class WeightedModel:
    """One model of a selection or of its pool.

    Attributes
    ----------
    kind : what its column held in the predictions
    score : its own, on the metric
    output : what the model itself returns, if that is not simply ``kind`` in the class order
    """

    name: str
    weight: float
    cost: float | None = None
    kind: str | None = None
    score: float | None = None
    output: OutputKind | None = None


@dataclass(frozen=True)
class LeftOut:
    name: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Selection(Displayable):
    """Which models to keep and how to combine them.

    Attributes
    ----------
    models : the kept models and their weights, which sum to 1 under "mean" and "vote"
    link : under "sum", ``"log"`` if a regressor predicts the exponential of its margin
    intercept, floor : under "stack", one intercept for each output, and what is added to a
        probability before its logarithm
    thresholds, pool_thresholds : where the selection and the full pool cut their outputs
    levels : the values that the thresholds of a regression separate
    precision : the type in which probabilities were combined, which decides what is a tie
    cost, pool_cost : of a sample that runs all the kept models, or all of the pool
    objective : what the method optimized, in words
    pool : every model that was on offer, with its weight in the full pool
    estimate, baselines, curve : out of fold; absent when ``folds`` is 0
    no_estimate_reason : why there is none, if more folds would not help
    frequency : the share of folds that chose each model
    stability : the chance that each model would be chosen again on as many new rows
    reselection : how it stands to the ``baseline``, if it was given one
    decision, ranking, entropy_weights, graphs : the workings of the ``coloring`` method
    chosen_method : the method that ``auto`` settled on
    """

    kind: ClassVar[str] = "selection"

    method: str = ""
    task: str = "classification"
    combine: str
    link: str | None = None
    models: tuple[WeightedModel, ...]
    intercept: tuple[float, ...] | None = None
    floor: float | None = None
    thresholds: tuple[float, ...] | None = None
    levels: tuple[float, ...] = field(default=(), repr=False)
    precision: Literal["float32", "float64"] | None = field(default=None, repr=False)
    cost: float | None = None
    pool_cost: float | None = field(default=None, repr=False)
    chosen_method: str | None = None
    objective: str | None = None
    estimate: Estimate | None = None
    no_estimate_reason: str | None = field(default=None, repr=False)
    baselines: tuple[Baseline, ...] = ()
    curve: tuple[CurvePoint, ...] = field(default=(), repr=False)
    frequency: dict[str, float] = field(default_factory=dict, repr=False)
    stability: dict[str, float] = field(default_factory=dict, repr=False)
    reselection: Reselection | None = field(default=None, repr=False)
    left_out: tuple[LeftOut, ...] = field(default=(), repr=False)
    warnings: tuple[str, ...] = ()
    classes: tuple[Label, ...] = field(default=(), repr=False)
    pool: tuple[WeightedModel, ...] = field(default=(), repr=False)
    pool_thresholds: tuple[float, ...] | None = field(default=None, repr=False)
    decision: Decision | None = field(default=None, repr=False)
    entropy_weights: dict[str, float] = field(default_factory=dict, repr=False)
    graphs: tuple[Graph, ...] = field(default=(), repr=False)
    ranking: tuple[RankedGroup, ...] = field(default=(), repr=False)
    parameters: Settings = field(default_factory=Settings, repr=False)
    source: Source = field(default_factory=Source, repr=False)

    @property
    def names(self) -> list[str]:
        return [member.name for member in self.models]

    @property
    def task_type(self) -> Task:
        """The task that ``task`` and ``combine`` name together."""
        return get_task(self.task, self.combine)

    @property
    def metric(self) -> str:
        """The metric that chose it. One that was written by hand has its task's default."""
        return self.parameters.metric or self.task_type.metric

    @property
    def pool_rule(self) -> str:
        """How the full pool is combined, unless the rule is a fitted one."""
        return self.combine

    def predict(self, models: Mapping[str, Any], X: Any, *, details: bool = False) -> Any:
        """Call the kept models and combine their outputs. A cascade skips the decided rows.

        Parameters
        ----------
        models : mapping
            For each name, a fitted estimator, or a function from rows to that model's raw output:
            of the same kind, and with the same columns, as the files that it was measured on.
            Boosting rounds also need ``"base_margin"``.
        X : array, frame, Arrow table, sparse matrix, list, or dict of those
        details : bool
            Return a dict of the columns that `prune_cli.apply` gives, without ``id``.

        Returns
        -------
        numpy.ndarray
            The prediction for each row.

        Raises
        ------
        ValueError
            If a model is missing, or gives another shape or kind.

        Examples
        --------
        >>> from prune_cli import from_arrays, select
        >>> chosen = select(from_arrays({"a": ["x", "y"], "b": ["y", "y"]}, ["x", "y"]), size=1)
        >>> chosen.predict({"a": lambda rows: ["y"] * len(rows)}, [[0.5, 1.5]]).tolist()
        ['y']
        """
        result = self._server.predict(models, X)
        return result if details else result["prediction"]

    def serving_spec(self) -> dict[str, Any]:
        """All that `predict` needs, as plain data."""
        spec = {
            **{name: getattr(self, name) for name in _SERVED},
            "votes": not RULES[self.combine].reads_scores,
            "models": [self._served_model(model) for model in self.models],
        }
        needs = self.parameters.needs or {}
        if shared_steps := {name: len(needs[name]) for name in self.names if needs.get(name)}:
            spec["shared_steps"] = shared_steps
        return spec

    def output_kind(self, model: WeightedModel) -> OutputKind:
        """What a model returns. Where a document does not say, it is what its rule combines."""
        if model.output is not None:
            return model.output
        rule, scores = RULES[self.combine], self.source.options.scores
        if model.kind:
            name = model.kind
        elif not self.task_type.scores_members:
            name = "margins"
        elif not rule.reads_scores:
            name = "classes"
        elif not self.task_type.arithmetic.probabilistic:
            name = "values"
        else:
            name = scores or "probabilities"
        return OutputKind(name, rescale=scores == "probabilities")

    def _served_model(self, model: WeightedModel) -> dict[str, Any]:
        details = asdict(self.output_kind(model))
        served = {"name": model.name, "kind": details.pop("name"), "weight": model.weight}
        defaults = asdict(OutputKind(""))
        return served | {key: value for key, value in details.items() if value is not defaults[key]}

    @property
    def server(self) -> Any:
        """The class that serves it, here and in an exported file."""
        return AnswerServer if self.task_type.arithmetic.gives_answers else SelectionServer

    @cached_property
    def _server(self) -> Any:
        task, rule = self.task_type.arithmetic, RULES[self.combine].function
        return self.server(self.serving_spec(), task, rule)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the fields alone, so that it opens whatever becomes of the server."""
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}
