"""However a document or schema is mangled, a command exits 0 or 2 and prints valid JSON."""

import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from prune_cli.cli.main import cli
from tests.pools import named, soft_pool, write

pytestmark = pytest.mark.usefixtures("short_searches")

SCORES, LABELS = soft_pool(4, 12, 2)
COLUMNS = {"label": LABELS.tolist(), **named(SCORES.tolist())}

scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.sampled_from([-1, 0, 1, 2, 10**30, 1e-320, 0.5]),
    st.floats(),
    st.sampled_from(["", "m0", "sum", "vote", "pv", "q", "blend", "auto", "mean", "\0", "\ud800"]),
)
values = scalars | st.lists(scalars, max_size=3) | st.dictionaries(st.just("m0"), scalars)

CELLS = [
    (pa.int64(), [0, 1, -1, 2**62]),
    (pa.uint64(), [0, 1, 2**64 - 1]),
    (pa.float64(), [0.0, 1.0, 0.3, -4.0, 1e308, float("inf"), float("nan")]),
    (pa.float32(), [0.0, 1.0, 0.3, 3e38]),
    (pa.bool_(), [True, False]),
    (pa.string(), ["0", "1", "a", ""]),
    (pa.dictionary(pa.int8(), pa.string()), ["0", "1"]),
    (pa.binary(), [b"\xff"]),
    (pa.null(), [None]),
    (pa.decimal128(4, 2), [Decimal(0), Decimal(1), Decimal("0.25")]),
    (pa.timestamp("ns"), [0, 1]),
    (pa.struct({"a": pa.int8()}), [{"a": 1}]),
    (pa.list_(pa.float32()), [[0.5, 0.5], [3.0, -3e38], [], [1.0], [0.0, 0.0], [None, 1.0]]),
    (pa.list_(pa.int8()), [[0, 1], [1, 0], [5, 2, 1]]),
    (pa.list_(pa.string()), [["a"]]),
    (pa.list_(pa.list_(pa.float64())), [[[0.5, 0.5]], [[0.1, 0.9], [1.0, 0.0]], [], [None]]),
]
NAMES = [
    "label",
    "id",
    "weight",
    "fold",
    "base_margin",
    "model",
    "prediction",
    "m0",
    "m1",
    "",
    "a.b",
]


def run(*arguments, input=None):
    result = CliRunner().invoke(cli, list(map(str, arguments)), input, catch_exceptions=False)
    assert result.exit_code in (0, 2), result.output
    # A bug exits 2 as well, and must not pass for a refusal.
    assert "Error: An unexpected" not in result.stderr, result.stderr
    if result.exit_code == 0 and arguments[0] != "apply" and "table" not in arguments:
        json.loads(result.stdout, parse_constant=pytest.fail)
    return result.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory, short_searches):
    folder = tmp_path_factory.mktemp("mutations")
    path = write(folder / "clean.parquet", COLUMNS)
    for command in ("diversity", "group", "select"):
        document = json.loads(run(command, path))
        # A command that reads the document takes its number of folds from there.
        document["parameters"]["folds"] = 2
        (folder / command).write_text(json.dumps(document))
    return folder


def places(node):
    """Every (container, key) in a JSON value; of a list, only the first entry."""
    keys = list(node) if isinstance(node, dict) else [0] if isinstance(node, list) and node else []
    for key in keys:
        yield node, key
        yield from places(node[key])


@pytest.mark.parametrize("maker", ["diversity", "group", "select"])
@settings(max_examples=2 * settings.default.max_examples)
@given(data=st.data())
def test_mutated_documents(folder, maker, data):
    document = json.loads((folder / maker).read_text())
    spots = list(places(document))
    container, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    if data.draw(st.integers(0, 4)):
        container[key] = data.draw(values)
    else:
        del container[key]
    clean, table = folder / "clean.parquet", ["--format", "table"]
    readers = {
        "diversity": [["group", *table], ["select"]],
        "group": [["rank", *table], ["select"]],
        "select": [["evaluate", "-", clean], ["apply", "-", clean]],
    }
    for arguments in readers[maker]:
        run(*arguments, input=json.dumps(document))


def test_a_whole_number_too_large_for_numpy_is_read_as_a_float(folder):
    document = json.loads((folder / "diversity").read_text())
    document["accuracy"][0] = 10**30
    assert json.loads(run("group", input=json.dumps(document)))["kind"] == "groups"


def test_classes_beyond_int64_are_applied_as_text(tmp_path):
    labels = pa.array([2**64 - 1, 7] * 6, pa.uint64())
    path = write(tmp_path / "hashed.parquet", {"label": labels, "m0": labels})
    applied = run("apply", "-", path, "--format", "csv", input=run("select", path))
    assert applied.splitlines()[1:3] == [f"0,{2**64 - 1}", "1,7"]


@settings(max_examples=4 * settings.default.max_examples)
@given(data=st.data())
def test_mutated_schemas(folder, data):
    base = data.draw(st.sampled_from([SCORES, SCORES[:, :, 1], SCORES.argmax(axis=2)]))
    columns = COLUMNS | named(base.tolist())
    for name in data.draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=3)):
        kind, cells = data.draw(st.sampled_from(CELLS))
        cycle = data.draw(st.lists(st.sampled_from([*cells, None]), min_size=1, max_size=3))
        columns[name] = pa.array((cycle * 12)[:12], kind)
    fields = st.dictionaries(
        st.sampled_from(["classes", "model_weights", "combine", "models"]), values
    )
    keys = st.sampled_from(["prune", "pandas"])
    metadata = data.draw(st.dictionaries(keys, fields.map(json.dumps), max_size=1))
    pq.write_table(pa.table(columns, metadata=metadata), path := folder / "mutated.parquet")
    method = data.draw(st.sampled_from(["blend", "greedy"]))
    run("select", path, "--method", method, "--steps", 2, "--folds", 2)
    run("diversity", path, "--measure", "label-kappa")
    run("check", path)
    run("apply", folder / "select", path)
