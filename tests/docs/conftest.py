import importlib
import shutil
import sys

import click
import pytest

from prune_cli.cli.main import command_module
from tests.pools import SAMPLES

# The modules that the pages have the reader write.
_READERS_MODULES = ("serve", "costs")


@pytest.fixture(scope="session")
def working_folder(tmp_path_factory):
    """Every page uses the same path, so that a remembered result still finds its predictions."""
    return tmp_path_factory.mktemp("manual") / "clone"


@pytest.fixture(scope="session")
def fits():
    return {}


@pytest.fixture
def clone(working_folder, fits, monkeypatch):
    """Work in a folder that holds only the sample data, as a fresh clone would."""
    shutil.rmtree(working_folder, ignore_errors=True)
    shutil.copytree(SAMPLES, working_folder / "sample_data")
    monkeypatch.chdir(working_folder)
    monkeypatch.syspath_prepend(working_folder)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    for command, name in (("select", "select"), ("cascade", "cascade_with")):
        module = command_module(command)
        monkeypatch.setattr(module, name, _once(getattr(module, name), fits))
    yield working_folder
    for name in _READERS_MODULES:
        sys.modules.pop(name, None)
    importlib.invalidate_caches()


def _once(fit, fits):
    """Several pages fit the same sample pool with the same flags, which need be done only once."""

    def remembered(*arguments, **options):
        context = click.get_current_context()
        flags = {k: v for k, v in context.params.items() if k not in ("output", "format")}
        pool = flags.get("source") or flags.get("predictions") or ""
        if flags["baseline"] or not pool.startswith("sample_data/"):
            return fit(*arguments, **options)
        key = context.command.name, repr(sorted(flags.items()))
        if key not in fits:
            fits[key] = fit(*arguments, **options)
        return fits[key]

    return remembered
