"""Small seeded pools, and a plain way to write them, for all the tests."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from prune_cli import Settings
from prune_cli.evaluation.plan import resolve
from prune_cli.evaluation.select import build_selector, count_folds

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_data"


def soft_pool(n_models=8, n_samples=300, n_classes=3, seed=0):
    """Probabilities (n_models, n_samples, n_classes) of unequal models, and the labels."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(n_samples) % n_classes)
    skill = rng.uniform(0.8, 2.2, (n_models, 1, 1))
    logits = skill * np.eye(n_classes)[labels] + 0.6 * rng.normal(size=(n_samples, n_classes))
    scores = np.exp(logits + rng.normal(size=logits.shape))
    return scores / scores.sum(axis=2, keepdims=True), labels


def hard_pool(*shape, **options):
    """Predicted classes (n_models, n_samples), and the labels."""
    scores, labels = soft_pool(*shape, **options)
    return scores.argmax(axis=2), labels


def task_pool(task, n_models=8, n_samples=300, width=3, seed=0):
    """Outputs and labels of any task. A regression's targets are whole numbers."""
    if task == "classification":
        return soft_pool(n_models, n_samples, width, seed)
    rng = np.random.default_rng(seed)
    shape = (n_samples,) if task == "regression" else (n_samples, width)
    signal, spread = rng.normal(size=shape), rng.uniform(0.4, 1.2, n_models)
    outputs = np.array([signal + scale * rng.normal(size=shape) for scale in spread])
    labels = signal + 0.5 * rng.normal(size=shape)
    if task == "regression":
        return 20 + 2 * outputs, (20 + 2 * labels).round()
    return 1 / (1 + np.exp(0.8 - 2 * outputs)), (labels > 0.4).astype(int)


def named(outputs):
    return {f"m{i}": output for i, output in enumerate(outputs)}


def write(path, columns, **options):
    """Write columns as Parquet with no metadata, as other tools do. Returns the path."""
    lists = {k: list(v) if getattr(v, "ndim", 1) > 1 else v for k, v in columns.items()}
    pq.write_table(pa.table(lists), path, **options)
    return path


def training_set(pool, **options):
    """All the samples of a pool, as a selector is given them."""
    plan = resolve(pool, Settings(folds=0, **options))
    return count_folds(pool, plan, build_selector(pool, plan).requires).training()
