"""Flags from a TOML file, which has a table for each command."""

from __future__ import annotations

import tomllib
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click

from prune_cli.core.errors import OptionError

PROJECT_FILE = "pyproject.toml"


def read_config(ctx: click.Context, path: str | None, commands: Collection[str]) -> dict[str, Any]:
    """The command's values by parameter name: from ``path``, or else ./pyproject.toml."""
    where = path or PROJECT_FILE
    if path is None and not (Path(where).is_file() and b"prune" in Path(where).read_bytes()):
        return {}
    try:
        tables = tomllib.loads(Path(where).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise OptionError(f"{where}: cannot be read as TOML ({reason}).") from error
    if "tool" in tables or Path(where).name == PROJECT_FILE:
        tools = tables.get("tool", {})
        tables = tools.get("prune", {}) if isinstance(tools, dict) else {}
        if path and not tables:
            raise OptionError(f"{path}: has no table such as [tool.prune.{ctx.command.name}].")
    for name, table in tables.items() if isinstance(tables, dict) else [("prune", None)]:
        if name not in commands or not isinstance(table, dict):
            raise OptionError(
                f"{where}: {name!r} is not a command's table.{_nearest(name, commands)}\n"
                f"Put flags under the command that takes them, as in [{ctx.command.name}]."
            )
    where += f": [{ctx.command.name}]"
    values = _values(ctx, tables.get(ctx.command.name or "", {}), where)
    if path is None and (values.get("trust_pickle") or ":" in values.get("metric", "")):
        raise OptionError(
            f"{where} asks to run code, and prune runs none that a file names unasked.\n"
            f"If you trust it, give --config {PROJECT_FILE}."
        )
    return values


def _values(ctx: click.Context, table: dict[str, Any], where: str) -> dict[str, Any]:
    options = {
        flag.removeprefix("--"): option
        for option in ctx.command.params
        for flag in (*option.opts, *option.secondary_opts)
        if isinstance(option, click.Option) and flag.startswith("--") and not option.is_eager
    }
    values: dict[str, Any] = {}
    for key, value in table.items():
        flag = key.replace("_", "-")
        if (option := options.get(flag)) is None:
            raise OptionError(f"{where} has an unknown key, {key!r}.{_nearest(flag, options)}")
        if option.name in values:
            raise OptionError(f"{where} sets --{flag} twice.")
        try:
            values[option.name or ""] = _as_typed(option, flag, value)
            option.type_cast_value(ctx, values[option.name or ""])
        except click.BadParameter as error:
            raise OptionError(f"{where} {key}: {error.message}") from error
    return values


def _as_typed(option: click.Option, flag: str, value: Any) -> Any:
    """Text, so that it is checked as a flag is. A list repeats the flag, or is joined by commas."""
    if option.is_flag:
        if not isinstance(value, bool):
            raise click.BadParameter("must be true or false.")
        return value != (f"--{flag}" in option.secondary_opts)
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, list | dict) for item in items) or isinstance(value, bool):
        raise click.BadParameter("must be a number, text, or a list of those.")
    texts = list(map(str, items))
    return texts if option.multiple else ",".join(texts)


def _nearest(word: str, known: Collection[str]) -> str:
    return "".join(f" Did you mean {close!r}?" for close in get_close_matches(word, known, 1))
