"""Small files that stand in for those that the pages call the reader's own."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from tests.pools import SAMPLES, soft_pool

BEST_MODEL = "cnn_32-64_k3_h128"
_COLUMNS = ["id", "label", "cnn_4_k5", "cnn_8_k3_h32", "cnn_32_k3_h128", "cnn_4-8_k3", BEST_MODEL]


def small_pool(*paths, test=False):
    """Write 600 rows of five of the sample CNNs to each path, and return the table."""
    name = "fashion_cnn_test" if test else "fashion_cnn"
    pool = pq.read_table(SAMPLES / f"{name}.parquet", columns=_COLUMNS)[:600]
    for path in paths:
        pq.write_table(pool, path)
    return pool


def validation_and_test_pools():
    small_pool("val.parquet", "preds.parquet")
    small_pool("test.parquet", test=True)


def competition_files():
    """Folders of shuffled CSV files. Returns the test rows' truth, and the models' scores there."""
    scores, labels = soft_pool(4, 600, 2)
    rows = pd.DataFrame({"id": [f"r{i}" for i in range(600)], "target": labels})
    for folder, part in (("oof", slice(400)), ("test", slice(400, None))):
        Path(folder).mkdir()
        for number, name in enumerate(("catboost", "lgbm", "mlp", "xgb")):
            saved = rows[["id"]].assign(pred=scores[number, :, 1])[part]
            saved.sample(frac=1, random_state=number).to_csv(f"{folder}/{name}.csv", index=False)
    rows[:400].assign(age=np.arange(400) / 7).to_csv("train.csv", index=False)
    truth = rows[400:].sample(frac=1, random_state=9)
    truth.assign(target=0).to_csv("sample_submission.csv", index=False)
    return truth, scores[:, truth.index, 1]


def write_tables(parts, target):
    """Write each named pair of features and labels as NAME.csv."""
    for name, (X, y) in parts.items():
        X.assign(**{target: y}).to_csv(f"{name}.csv", index=False)


def split_rows(path, n_rows, first, rest):
    """Write a pool's first rows to one file, and the others to another."""
    pool = pq.read_table(path)
    pq.write_table(pool[:n_rows], first)
    pq.write_table(pool[n_rows:], rest)
