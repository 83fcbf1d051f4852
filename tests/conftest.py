import contextlib
import gc
import json
import os

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings

from prune_cli.cli.main import cli
from prune_cli.core import scoring
from prune_cli.core.bootstrap import bootstrap_covariance
from prune_cli.evaluation import cascade, plan, select, stability
from prune_cli.grouping import coloring
from prune_cli.selectors import divp, greedy

# Each core has a worker already, and OpenMP's threads spin while they wait for one another.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["PRUNE_TRACEBACK"] = "1"
# Many tests start the program, and each start would compile it again without cached bytecode.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# `pytest --hypothesis-profile thorough` tries twenty times as many examples, and new ones each run.
settings.register_profile("thorough", deadline=None, max_examples=500, database=None)
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector from searching the imported libraries again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(autouse=True)
def seeded():
    """A scikit-learn model without a ``random_state`` draws from numpy's global generator."""
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture(scope="session", autouse=True)
def outside_the_project(tmp_path_factory):
    """In the project's folder, every command would parse its pyproject.toml for flags."""
    with contextlib.chdir(tmp_path_factory.mktemp("empty")):
        yield


@pytest.fixture(scope="session", autouse=True)
def without_fsync():
    """No test outlives a power cut, so none waits for the disk. Subprocesses still do."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: None)
        yield


@pytest.fixture(scope="module")
def short_searches():
    """Fewer generations, steps and repeated fits, for tests of what holds at any such effort.

    A test of how good a choice is, or of a recorded or documented result, must not use this.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(coloring, "STALL", 1)
        patch.setattr(coloring, "PUBLISHED_STALL", 2)
        patch.setattr(divp, "POPULATION", 4)
        patch.setattr(divp, "GENERATIONS", 2)
        patch.setattr(greedy, "STEPS", 6)
        patch.setattr(cascade, "CURVE_POINTS", 6)
        patch.setattr(plan, "CURVE_POINTS", 3)
        patch.setattr(plan, "TOLERANCE_POINTS", 6)
        patch.setattr(select, "RANDOM_DRAWS", 2)
        patch.setattr(stability, "_PARTS", 2)
        yield


@pytest.fixture
def at_most_replicates(monkeypatch):
    """Shorten the bootstrap, which calls a custom metric once for each replicate."""

    def limit(most):
        def shorter(observed, samples, folds, metric, replicates):
            return bootstrap_covariance(observed, samples, folds, metric, min(replicates, most))

        monkeypatch.setattr(scoring, "bootstrap_covariance", shorter)

    return limit


@pytest.fixture
def rough_plots(monkeypatch):
    """Plots keep fixed margins, since fitting them takes longer than drawing them."""
    from prune_cli.render.report import canvas

    monkeypatch.setitem(canvas._STYLE, "figure.constrained_layout.use", False)


class Prune:
    """Runs the command line in this process."""

    def __call__(self, *arguments, input=None, code=0):
        result = CliRunner().invoke(cli, list(map(str, arguments)), input, catch_exceptions=False)
        # A bug exits 2 as well, and must not pass for a refusal.
        assert "Error: An unexpected" not in result.stderr, result.stderr
        assert result.exit_code in (code if isinstance(code, tuple) else (code,)), result.output
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, **options).stdout)

    def error(self, *arguments, **options):
        """The message of a command that must exit 2."""
        return self(*arguments, code=2, **options).stderr


@pytest.fixture(scope="session")
def prune():
    return Prune()
