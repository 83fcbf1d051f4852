"""Large pools of unequal models that tend to fail on the same samples."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

GROUP_BYTES = 80_000_000
GROUP_ROWS = 100_000


def outputs(n_models, n_samples, n_classes, seed=0):
    """The labels, and an iterator over each model's float32 probabilities."""
    skills = np.random.default_rng(0).uniform(0.85, 1.15, n_models) * (2 + np.log(n_classes))
    rng = np.random.default_rng(seed + 1)
    labels = rng.integers(n_classes, size=n_samples)
    shared = rng.standard_normal((n_samples, n_classes), np.float32)

    def probabilities(skill):
        logits = shared + rng.standard_normal(shared.shape, np.float32)
        logits[np.arange(n_samples), labels] += 0.7 * skill
        scores = np.exp(logits)
        return scores / scores.sum(axis=1, keepdims=True)

    return labels, map(probabilities, skills)


def votes(n_models, n_samples, n_classes, seed=0):
    """The labels, and an iterator over each model's predicted classes."""
    skills = np.random.default_rng(0).uniform(0.5, 1.3, n_models)
    rng = np.random.default_rng(seed + 1)
    labels, lookalikes = rng.integers(n_classes, size=(2, n_samples), dtype=np.int8)
    difficulty = rng.standard_normal(n_samples, np.float32)

    def classes(skill):
        guesses = rng.integers(2 * n_classes, size=n_samples, dtype=np.int8)
        right = difficulty + rng.standard_normal(n_samples, np.float32) < skill
        return np.where(right, labels, np.where(guesses < n_classes, guesses, lookalikes))

    return labels, map(classes, skills)


def values(n_models, n_samples, _, seed=0):
    """The targets, and an iterator over each regressor's float32 predictions."""
    spreads = np.random.default_rng(0).uniform(0.3, 1, n_models).astype(np.float32)
    rng = np.random.default_rng(seed + 1)
    signal, noise = rng.standard_normal((2, n_samples), np.float32)
    return signal + noise, (
        signal + s * rng.standard_normal(n_samples, np.float32) for s in spreads
    )


def column(values):
    if values.ndim == 1:
        return values
    return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


def tables(make, n_models, n_samples, n_classes):
    step = min(GROUP_ROWS, GROUP_BYTES // (4 * n_models * n_classes if make is outputs else 1))
    for start in range(0, n_samples, step):
        labels, models = make(n_models, min(step, n_samples - start), n_classes, seed=start)
        yield pa.table(
            {"label": labels, **{f"m{i}": column(each) for i, each in enumerate(models)}}
        )


def long_tables(*shape):
    """A row for each model and sample."""
    start = 0
    for table in tables(outputs, *shape):
        known = {"id": np.arange(start, start := start + len(table)), "label": table["label"]}
        for name in table.column_names[1:]:
            yield pa.table({"model": [name] * len(table), **known, "prediction": table[name]})


def write_csv_files(folder, *shape):
    """A file for each model, with the probability of the second class."""
    Path(folder).mkdir()
    labels, models = outputs(*shape)
    for model, scores in enumerate(models):
        table = pa.table({"id": np.arange(len(labels)), "target": labels, "pred": scores[:, 1]})
        pyarrow.csv.write_csv(table, f"{folder}/m{model}.csv")


def write(path, kind, *shape):
    if kind == "csv":
        return write_csv_files(path, *shape)
    make, writer = {"votes": votes, "values": values}.get(kind, outputs), None
    options = {} if kind in ("votes", "long") else {"use_dictionary": False, "compression": "none"}
    for table in long_tables(*shape) if kind == "long" else tables(make, *shape):
        writer = writer or pq.ParquetWriter(path, table.schema, **options)
        writer.write_table(table)
    writer.close()


if __name__ == "__main__":
    write(*sys.argv[1:3], *map(int, sys.argv[3:]))
