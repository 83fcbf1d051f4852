from dataclasses import replace

import matplotlib
import numpy as np
import pytest

from prune_cli import evaluate, from_arrays, group, select
from prune_cli.api.report import report
from prune_cli.core.estimate import Estimate
from prune_cli.core.graphs import Graph, RankedGroup
from prune_cli.core.selection import Selection, WeightedModel
from tests.pools import hard_pool, named, soft_pool, task_pool, write
from tests.render.report.pages import Page

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("short_searches")]

POOL_PLOTS = {"heat-map", "conflict-graph", "kappa-error", "information"}
ODD_NAMES = ["<script>x()</script>", "$x$", "_leading", "模型一号", 'a&b "\\frac"', "{{7*7}}"]
ODD_CLASSES = ["<b>", "$y$", "猫"]


def pool_of(outputs, labels):
    return from_arrays(named(outputs), labels)


@pytest.fixture(scope="module")
def odd_pool():
    votes, labels = hard_pool(7)
    names, classes = [*ODD_NAMES, "bell\a"], np.array(ODD_CLASSES)
    return from_arrays(dict(zip(names, classes[votes], strict=True)), classes[labels])


@pytest.fixture(scope="module")
def odd(odd_pool):
    return report(odd_pool, published=True, stall=3, max_size=3, folds=2)


def test_the_coloring_method_gets_every_part(odd):
    page = Page(odd.html)
    assert page.plots == {"curve", "progress", "class-changes", *POOL_PLOTS}
    assert page["h1"] == f"Keep {len(odd.selection.models)} of 7 models"
    assert f"{odd.selection.estimate.selection:.2%} against" in page.loss
    weights = " ".join(f"{weight:.3f}" for weight in odd.selection.entropy_weights.values())
    assert f"Entropy weight {weights}" in page["ranking"]
    assert "finds nothing wrong" in page["findings"]


def test_names_stay_text(odd):
    page = Page(odd.html)
    for part in ("summary", "heat-map", "conflict-graph"):
        assert [name for name in [*ODD_NAMES, "bell\\x07"] if name not in page[part]] == []
    assert [name for name in ODD_CLASSES if name not in page["class-changes"]] == []
    assert "\a" not in odd.html


def test_the_page_stands_alone(odd):
    elements = Page(odd.html).elements
    assert not {"script", "link", "iframe", "object"} & {tag for tag, _ in elements}
    assert "http:" not in odd.html and "https:" not in odd.html
    ids = [attributes["id"] for _, attributes in elements if "id" in attributes]
    assert len(ids) == len(set(ids))
    links = [v for _, found in elements for k, v in found.items() if k.endswith(("href", "src"))]
    assert links and all(link.startswith("data:image/png") or link[1:] in ids for link in links)


def test_the_bytes_do_not_depend_on_the_run_or_on_matplotlibrc(odd, odd_pool):
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True, "svg.image_inline": False}):
        again = report(odd_pool, selection=odd.selection)
        assert matplotlib.rcParams["font.size"] == 30
    assert again.html == odd.html


def test_held_out_samples_give_the_headline_and_costs_the_saving():
    scores, labels = soft_pool(6, 600)
    val, test = pool_of(scores[:, :400], labels[:400]), pool_of(scores[:, 400:], labels[400:])
    costs = {f"m{i}": 10.0 * (i + 1) for i in range(6)}
    made = report(
        val, test=test, method="blend", metric="log-loss", costs=costs, max_cost=30, folds=2
    )
    page, scored = Page(made.html), evaluate(made.selection, test)
    side = "worse" if scored.difference > 0 else "better"
    assert page.loss.startswith(f"{abs(scored.difference):.4f} {side} in log-loss")
    assert f"{scored.selection:.4f} against" in page.loss and "200 held-out samples" in page.loss
    spent = sum(costs[name] for name in made.selection.names)
    assert f"{1 - spent / 210:.0%} of the cost" in page["cards"]
    assert "Cost limit" in page["curve"] and "held-out" in page["class-changes"]
    assert page.plots == {"curve", "class-changes", *POOL_PLOTS}


def test_a_large_pool_with_many_classes_is_summed_up():
    rng = np.random.default_rng(0)
    labels = np.arange(300)
    votes = (labels + rng.choice(4, (210, 300), p=[0.28, 0.24, 0.24, 0.24])) % 300
    made = report(pool_of(votes, labels), method="top", size=45, folds=0, colorer="dsatur")
    page = Page(made.html)
    assert page.loss.startswith("Not measured") and "curve" not in page.plots
    assert "37 more models" in page["summary"] and "m100" not in page["heat-map"]
    assert "even sample" in page["conflict-graph"] and "even sample" in page["kappa-error"]
    assert "first 200 models" in page["information"]
    assert page["class-changes"].count("→") == 20
    assert len(made.html) < 1_500_000


def test_boosting_rounds_have_no_diversity(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(200) % 2
    margins = 0.2 * (2 * labels - 1) + rng.normal(0, 0.5, (6, 200))
    columns = {"label": labels, "base_margin": np.zeros(200), **named(margins)}
    page = Page(report(write(tmp_path / "rounds.parquet", columns), size=2).html)
    assert page["h1"] == "Keep 2 of 6 rounds"
    assert page.plots == {"curve", "class-changes"} and "do not apply" in page["diversity"]
    assert str(tmp_path) not in page["html"]


def test_one_model():
    page = Page(report(pool_of(*hard_pool(1))).html)
    assert page["h1"] == "Keep the only model" and not page.plots


def test_two_copies_of_a_model():
    votes, labels = hard_pool(1)
    page = Page(report(pool_of([votes[0]] * 2, labels), size=2, folds=0).html)
    assert page["h1"] == "Keep both models" and page.plots == POOL_PLOTS
    assert "1 duplicate model" in page["findings"] and "1 finding" in page["summary"]


@pytest.mark.usefixtures("rough_plots")
def test_a_document_with_only_its_required_fields():
    bare = Selection(
        combine="vote",
        models=(WeightedModel("m0", 1.0),),
        estimate=Estimate("accuracy", 0.921, 0.925),
        graphs=(Graph(0.4, 7),),
        ranking=(
            RankedGroup(("m0",), 0.31, {"kw": 0.1}, metric_score=0.93),
            RankedGroup(("m1",), 0, {}),
        ),
    )
    page = Page(report(pool_of(*hard_pool(2)), selection=bare).html)
    assert page.loss.startswith("0.40 points worse in accuracy 92.10% against")
    assert "interval" not in page.loss and "0.3100 0.100 93.00%" in page["ranking"]


@pytest.mark.usefixtures("rough_plots")
def test_the_kept_group_is_shown_in_its_own_graph():
    pool, options = pool_of(*hard_pool(20)), {"screen": "20,14", "threshold": "mean"}
    later = next(found for found in group(pool, **options).groups if found.graph == 1)
    members = tuple(WeightedModel(name, 1.0) for name in later.models)
    chosen = replace(select(pool, folds=0, **options), models=members)
    assert "14 models" in Page(report(pool, selection=chosen).html)["conflict-graph"]


@pytest.mark.parametrize(
    ("task", "metric", "method"),
    [("regression", "mae", "coloring"), ("multilabel", "brier", "blend")],
)
def test_other_tasks(task, metric, method):
    outputs, labels = task_pool(task, 4)
    pool = from_arrays(named(outputs), labels, task=task, slices={"site": np.arange(300) % 2})
    made = report(pool, metric=metric, method=method, max_size=3, folds=2)
    page, kept = Page(made.html), made.selection.models[0]
    assert f"Own {metric}" in page["summary"] and f"{kept.score:.4g}" in page["summary"]
    assert ("class-changes" in page.plots) == (task == "multilabel")
    assert page.plots >= POOL_PLOTS - {"information"} and f"{metric} by site" in page["slices"]
