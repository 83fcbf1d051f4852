"""Everything that a program can rely on: flags, choices, names, keywords and JSON fields."""

import inspect
import json
from dataclasses import is_dataclass

import click
from click.testing import CliRunner

import prune_cli
from prune_cli.cli.main import COMMANDS, cli


def fields(value, path):
    """The path of every field of a JSON value. Models' names, which are data, are left out."""
    if isinstance(value, list):
        return {field for item in value for field in fields(item, path)}
    if not isinstance(value, dict) or any(key.startswith("cnn") for key in value):
        return {path}
    return {field for key, item in value.items() for field in fields(item, f"{path}.{key}")}


def surface(samples):
    found = set()
    for name in COMMANDS:
        for option in cli.get_command(None, name).params:
            for flag in (*option.opts, *option.secondary_opts):
                choices = option.type.choices if isinstance(option.type, click.Choice) else ()
                found |= {f"prune {name} {flag}", *(f"prune {name} {flag} {c}" for c in choices)}
    for name in prune_cli.__all__:
        thing = getattr(prune_cli, name)
        found.add(f"prune_cli.{name}")
        if inspect.isfunction(thing) or is_dataclass(thing) or hasattr(thing, "fit"):
            for place, each in enumerate(inspect.signature(thing).parameters.values()):
                positional = each.kind is each.POSITIONAL_OR_KEYWORD and not is_dataclass(thing)
                found.add(f"prune_cli.{name}({each.name}{f' at {place}' * positional})")
    pool, costs = (str(samples / f"fashion_cnn{end}") for end in (".parquet", "_costs.csv"))
    selection = ["select", pool, "--max-size", "3", "--costs", costs, "--cost-column", "madds_m"]
    outputs = {}
    for words in (
        selection,
        ["diversity", pool],
        ["group", pool],
        ["evaluate", "-", pool],
        ["check", pool],
        ["information", pool, "--curve"],
        ["compare", pool, pool, "--methods", "top,blend,random", "--folds", "2"],
    ):
        given = outputs["select"] if "-" in words else None
        result = CliRunner().invoke(cli, words, given)
        assert result.exit_code == 0, result.output
        outputs[words[0]] = result.stdout
        found |= fields(json.loads(result.stdout), words[0])
    return found
