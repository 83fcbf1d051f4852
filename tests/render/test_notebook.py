"""Results in a notebook."""

import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import prune_cli
from prune_cli import PruneError
from tests.pools import soft_pool, write

pytestmark = pytest.mark.usefixtures("short_searches")

NAMES = ["<script>x</script>", "$a_b^$", "c & d", "e", "f"]
SCORES, LABELS = soft_pool(5, 150)
KINDS = "diversity groups selection cascade evaluation check comparison information".split()  # noqa: SIM905


def pool_of(scores, labels):
    return prune_cli.from_arrays(dict(zip(NAMES, scores, strict=True)), labels)


@pytest.fixture(scope="module")
def results():
    pool = pool_of(SCORES, LABELS)
    matrix = prune_cli.measure_diversity(pool, measure="disagreement")
    selection = prune_cli.select(pool, method="top", max_size=3, folds=2)
    made = [
        matrix,
        prune_cli.group(matrix),
        selection,
        prune_cli.cascade(pool, mean_cost=2, folds=2),
        prune_cli.evaluate(selection, pool_of(*soft_pool(5, 150, seed=1)), max_class_drop=1),
        prune_cli.check(pool),
        prune_cli.compare(pool, methods="top", folds=2),
        prune_cli.information(pool),
    ]
    return {result.kind: result for result in made}


@pytest.mark.parametrize("kind", KINDS)
def test_each_result_has_a_short_repr_a_page_and_a_frame(results, kind):
    result = results[kind]
    assert repr(result).startswith(f"<{type(result).__name__}: ")
    assert len(repr(result)) < 200
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    tags = {element.tag for element in ElementTree.fromstring(result._repr_html_()).iter()}
    assert "table" in tags
    assert "script" not in tags
    assert len(result.to_frame()) > 0


def test_the_frames_hold_the_numbers(results):
    right = SCORES.argmax(axis=2) == LABELS
    disagreement = results["diversity"].to_frame().loc["e", "f"]
    assert disagreement == pytest.approx(np.mean(right[3] != right[4]))
    kept = results["selection"].to_frame().set_index("name")["score"]
    assert kept.to_dict() == pytest.approx({n: right[NAMES.index(n)].mean() for n in kept.index})
    assert results["cascade"].to_frame()["share"].sum() == pytest.approx(1)
    assert results["evaluation"].to_frame()["samples"].tolist() == [150, 50, 50, 50]


@pytest.mark.parametrize("kind", ["groups", "selection", "cascade"])
def test_a_plot_shows_itself(results, kind):
    assert results[kind].plot()._repr_png_().startswith(b"\x89PNG")


def test_the_heat_map_names_the_models_and_fills_its_figure(results):
    figure = results["diversity"].plot()
    figure._repr_png_()
    assert {label.get_text() for label in figure.axes[0].get_yticklabels()} == set(NAMES)
    assert figure.axes[0].get_position().height > 0.5


def test_loaded_groups_need_their_matrix(results, tmp_path):
    prune_cli.save(results["groups"], tmp_path / "g.json")
    loaded = prune_cli.load(tmp_path / "g.json")
    with pytest.raises(PruneError, match="matrix="):
        loaded.plot()
    title = loaded.plot(matrix=results["diversity"]).get_suptitle()
    assert f"; {loaded.graphs[0].edges} edge" in title


def test_a_result_with_nothing_to_plot_says_so(results):
    with pytest.raises(PruneError, match="has no plot"):
        results["check"].plot()
    with pytest.raises(PruneError, match="no out-of-fold scores"):
        prune_cli.select(pool_of(SCORES, LABELS), method="top", folds=0).plot()


def test_compare_takes_one_path_or_one_frame(results, tmp_path):
    path = write(tmp_path / "p.parquet", {"label": LABELS, **dict(zip(NAMES, SCORES, strict=True))})
    expected = results["comparison"].methods[0].score
    for pool in (str(path), path, pd.read_parquet(path)):
        found = prune_cli.compare(pool, methods="top", folds=2)
        assert found.methods[0].score == pytest.approx(expected)
