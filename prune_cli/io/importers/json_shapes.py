"""The columns in a JSON or JSON Lines file, whichever way it nests them."""

from __future__ import annotations

import json
from typing import Any

import pyarrow as pa

from prune_cli.core.errors import InputError
from prune_cli.io.importers.name_words import LABEL, OUTPUT, bare, has_word, names_labels


class NoTableError(InputError):
    """The JSON is valid, but holds something else, such as settings."""


def json_entries(text: str, where: str) -> dict[str, Any]:
    """An Arrow array for each field. A bare list of values has the name ``""``."""
    try:
        fields = _fields(_parse(text, where))
        if len(lengths := set(map(len, fields.values()))) != 1 and not any(
            has_word(name, OUTPUT | LABEL) for name in fields
        ):
            raise ValueError(f"its lists have the lengths {sorted(lengths)}")
        return {name: _array(values, name, where) for name, values in fields.items()}
    except (RecursionError, TypeError, ValueError, OverflowError) as error:
        raise NoTableError(f"{where}: holds no table of predictions ({error}).") from error


def _parse(text: str, where: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise InputError(f"{where}: is not valid JSON ({error}).") from error
    records = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            records += [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise InputError(f"{where}: line {number} is not valid JSON ({error.msg}).") from error
    return records


def _fields(value: Any) -> dict[str, list[Any]]:
    if isinstance(value, list):
        value = list(map(_scores_by_label, value))
        if _are_runs(value):
            return _long_table({str(_run_name(run, i)): run for i, run in enumerate(value)})
        return _records(value) if any(isinstance(item, dict) for item in value) else {"": value}
    if not isinstance(value, dict):
        return {}
    if {"columns", "data"} <= value.keys():
        index = {"Unnamed: 0": value["index"]} if "index" in value else {}
        data = map(list, zip(*value["data"], strict=True))
        return index | dict(zip(map(str, value["columns"]), data, strict=True))
    if _are_runs(list(value.values())):
        return _long_table(value)
    nested = {key: item for key, item in value.items() if isinstance(item, list | dict)}
    # There are more samples than fields, so the longer level is the one that holds the ids.
    if len(nested) in (0, len(value)) and len(value) > max(map(len, nested.values()), default=0):
        return {"Unnamed: 0": list(value), **_fields(list(value.values()))}
    keyed = {key: item for key, item in nested.items() if isinstance(item, dict)}
    if keyed == nested:
        ids = list(dict.fromkeys(key for item in keyed.values() for key in item))
        rows = [{name: item.get(key) for name, item in keyed.items()} for key in ids]
        return {"Unnamed: 0": ids, **_records(rows)}
    fields: dict[str, list[Any]] = {}
    for key in (key for key in nested if key not in keyed):
        fields |= {name or key: values for name, values in _fields(nested[key]).items()}
    lengths = set(map(len, fields.values()))
    for inner in keyed.values():
        fields |= {k: v for k, v in inner.items() if isinstance(v, list) and len(v) in lengths}
    return fields


def _scores_by_label(item: Any) -> Any:
    """A list of ``{"label": "cat", "score": 0.9}`` becomes ``{"score": {"cat": 0.9}}``."""
    pairs = item if isinstance(item, list) else []
    if pairs and all(isinstance(p, dict) and p.keys() == {"label", "score"} for p in pairs):
        return {"score": {str(pair["label"]): pair["score"] for pair in pairs}}
    return item


def _are_runs(items: list[Any]) -> bool:
    """Whether each item is a model, with its own list of every sample's label."""
    return bool(items) and all(
        isinstance(item, dict)
        and any(
            isinstance(values, list) and len(values) > len(items) and names_labels(key)
            for key, values in item.items()
        )
        for item in items
    )


def _run_name(run: dict[str, Any], place: int) -> Any:
    return next((run[key] for key in run if bare(key) in ("model", "")), f"model_{place}")


def _long_table(runs: dict[str, dict[str, Any]]) -> dict[str, list[Any]]:
    rows = []
    for model, run in runs.items():
        lists = {key: values for key, values in run.items() if isinstance(values, list)}
        length = max(map(len, lists.values()))
        lists = {k: v for k, v in lists.items() if len(v) == length or has_word(k, OUTPUT | LABEL)}
        for row in zip(*lists.values(), strict=True):
            rows.append(dict(zip(lists, row, strict=True), model=model))
    return _records(rows)


def _records(records: list[Any]) -> dict[str, list[Any]]:
    """A field that holds an object becomes several, such as ``scores.cat``."""
    fields: dict[str, list[Any]] = {}
    for name in dict.fromkeys(key for record in records for key in record or ()):
        values = [dict(record or ()).get(name) for record in records]
        if any(isinstance(value, dict) for value in values):
            fields |= {f"{name}.{key}": inner for key, inner in _records(values).items()}
        else:
            fields[name] = values
    return fields


def _array(values: list[Any], name: str, where: str) -> Any:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        if any(isinstance(value, list) for value in values):
            raise InputError(f"{where}: {name or 'the list'!r} mixes kinds of value.") from None
        return pa.array([None if value is None else str(value) for value in values])
