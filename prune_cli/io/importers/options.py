"""What the user says about the files, where the rules cannot tell."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from typing import Any

from prune_cli.core.classes import Label
from prune_cli.core.errors import OptionError, lookup
from prune_cli.core.names import name_key
from prune_cli.io.score_kinds import SCORE_KINDS

TOP_K = "top-k"
SCORES = (*SCORE_KINDS, TOP_K)
AXES = ("model", "sample", "class")


def is_named(name: str, globs: Iterable[str]) -> bool:
    """Whether a flag's value, as it is or as a glob, covers the name in any letter case."""
    key = name_key(name)
    return any(key == glob or fnmatchcase(key, glob) for glob in map(name_key, globs))


@dataclass(frozen=True)
class ImportOptions:
    """The flags of `prune import`.

    A column that is named here need not be in every file; the usual rules apply to the rest.
    ``met`` collects every name that ``exclude`` was tried on, so that a typo can be reported.
    """

    labels: str | None = None
    id_column: str | None = None
    label_column: str | None = None
    prediction_column: tuple[str, ...] = ()
    model_column: str | None = None
    fold_column: str | None = None
    weight_column: str | None = None
    classes: tuple[Label, ...] | None = None
    scores: str | None = None
    axes: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    intersect: bool = False
    met: set[str] = field(default_factory=set, init=False, repr=False)

    @classmethod
    def of(cls, flags: Mapping[str, Any]) -> ImportOptions:
        """From Python's keywords, where a single name may stand for a list of them."""
        known = {entry.name: entry for entry in fields(cls) if entry.init}
        given = {name: value for name, value in flags.items() if value is not None}
        for name, value in given.items():
            lookup(known, name, "option")
            if name in ("prediction_column", "classes", "axes", "exclude"):
                given[name] = (value,) if isinstance(value, str) else tuple(value)
        return cls(**given)

    def __post_init__(self) -> None:
        if self.scores is not None:
            lookup(dict.fromkeys(SCORES), self.scores, "kind of scores")
        valid = "sample" in self.axes and len(set(self.axes) & set(AXES)) == len(self.axes) > 1
        if self.axes and not valid:
            raise OptionError(
                "--axes takes 'sample' and one or both of 'model' and 'class', in the order of "
                "the array's axes, as in --axes model,sample,class."
            )

    @property
    def columns_are_models(self) -> bool:
        return self.axes == ("sample", "model")

    def excludes(self, *names: str) -> bool:
        """Whether a file, column or model that goes by these names is left out."""
        self.met.update(names)
        return any(is_named(name, self.exclude) for name in names)
