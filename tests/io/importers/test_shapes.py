"""However a known pool is saved, the import gives that pool or stops."""

import os
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prune_cli
from tests.io.importers.saved import MODELS, PETS, follow, plan_of, run, save
from tests.pools import soft_pool

N = 48
SHAPES = list(
    product(
        ["model", "fold", "flat", "long"],
        ["ids", "row names", "row numbers", "none"],
        ["as is", "shuffled", "sorted"],
    )
)


def write_pool(layout, key, order, rng):
    """Save a random pool, and return each sample's label and outputs."""
    k, fold = int(rng.integers(2, 4)), np.arange(N) % 3
    scores = soft_pool(3, N, k, seed=int(rng.integers(1000)))[0].astype(float)
    codes = rng.permutation(N // 3).repeat(3) % k  # Every fold has the same labels.
    classes = PETS[:k] if rng.random() < 0.5 else np.arange(k)
    form = rng.choice(["classes", "scores", "one"][: 5 - k])
    label, prediction = rng.choice(["label", "target", "y_true"]), rng.choice(["pred", "oof"])
    ids = rng.permutation(900)[:N] if rng.random() < 0.5 else rng.permutation(N)
    ids = ids if rng.random() < 0.5 else np.char.add("s", ids.astype(str))
    id_name, word = rng.choice(["id", "rowIndex", "image_name"]), rng.choice(["fold", "split_"])

    def outputs(m, name):
        if form == "scores":
            return {f"{name}_{c}": scores[m, :, i] for i, c in enumerate(classes)}
        return {name: scores[m, :, 1] if form == "one" else classes[scores[m].argmax(axis=1)]}

    def arranged(columns, rows=slice(None)):
        frame = pd.DataFrame({label: classes[codes], **columns}, pd.Index(ids, name=id_name))[rows]
        if order == "shuffled":
            frame = frame.sample(frac=1, random_state=rng)
        frame = frame.sort_values(label, kind="stable") if order == "sorted" else frame
        return (
            frame.rename_axis(None) if key == "row names" else frame.reset_index(drop=key != "ids")
        )

    if layout == "flat":
        files = {
            "all": arranged({n: v for m in range(3) for n, v in outputs(m, MODELS[m]).items()})
        }
    elif layout == "fold":
        files = {
            f"{MODELS[m]}_{word}{f}": arranged(outputs(m, prediction), fold == f)
            for m, f in product(range(3), range(3))
        }
    else:
        files = {MODELS[m]: arranged(outputs(m, prediction)) for m in range(3)}
    if layout == "long":
        files = {"all": pd.concat(frame.assign(model=name) for name, frame in files.items())}
    for name, frame in files.items():
        save(f"{name}.csv", frame, index=key.startswith("row"))
    return samples(classes[codes], classes[scores.argmax(axis=2)], form != "classes", scores)


def samples(labels, votes, scored, scores):
    outputs = np.round(scores, 5).transpose(1, 0, 2) if scored else votes.T
    return sorted(zip(labels.tolist(), outputs.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(int(os.environ.get("SHAPE_SEEDS", 1))))
@pytest.mark.parametrize(("layout", "key", "order"), SHAPES)
def test_an_import_never_gives_another_pool(layout, key, order, seed):
    rng = np.random.default_rng([seed, SHAPES.index((layout, key, order))])
    expected = write_pool(layout, key, order, rng)
    keyless = key in ("row numbers", "none")
    if keyless and (
        (layout == "fold" and order != "shuffled") or (layout != "flat" and order == "shuffled")
    ):
        with pytest.raises(prune_cli.PruneError):
            run()
        return
    run()
    pool = prune_cli.read_predictions("preds.parquet")
    batch, classes = pool.load(scores=True), np.array(pool.classes)
    assert list(pool.models) == MODELS
    scores = batch.scores.astype(float) if pool.has_scores else 0
    found = samples(classes[batch.labels], classes[batch.votes], pool.has_scores, scores)
    assert found == expected
    imported = Path("preds.parquet").read_bytes()
    follow(plan_of())
    assert Path("preds.parquet").read_bytes() == imported
