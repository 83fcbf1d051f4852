import gzip
import re

import pandas as pd
import pytest

from prune_cli.core.errors import InputError, OptionError
from prune_cli.io.delimited import TextFormat
from prune_cli.io.tables import read_model_values, read_table
from tests.pools import write

COSTS = {"007": 1.5, "rf": 20.0, "svm": 0.25}
HABITS = {
    "clean": "model,cost\n007,1.5\nrf,20\nsvm,0.25\n",
    "decimal commas": "model;cost\n007;1,5\nrf;20\nsvm;0,25\n",
    "quoted decimal commas": 'model,cost\n007,"1,5"\nrf,20\nsvm,"0,25"\n',
    "tabs": "model\tcost\n007\t1.5\nrf\t20\nsvm\t0.25",
    "mark and CRLF": "\ufeffmodel,cost\r\n007,1.5\r\nrf,20\r\nsvm,0.25\r\n",
    "case and spaces": " Model , COST \n007, 1.5\n rf ,20\nsvm,0.25\n",
    "blank rows": "\nmodel,cost\n007,1.5\n\n  \n,\nrf,20\nsvm,0.25\n,\n\n",
    "title": "Costs in May\n\nmodel,cost\n007,1.5\nrf,20\nsvm,0.25\n",
    "padded title": "Costs in May;\n;\nmodel;cost\n007;1,5\nrf;20\nsvm;0,25\n",
    "pandas index": ",model,cost\n0,007,1.5\n1,rf,20\n2,svm,0.25\n",
    "empty last column": "model,cost,\n007,1.5,\nrf,20,\nsvm,0.25,\n",
    "notes": "model,cost,note\n007,1.5,old\nrf,20,\nsvm,0.25,new\n",
}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize("habit", HABITS)
def test_spreadsheet_habits_give_the_same_costs(saved, habit):
    assert read_model_values(saved(HABITS[habit]), None, "--cost-column") == COSTS


@pytest.mark.parametrize("text", ["rf,2\nsvm,0.5\n", ",0\nrf,2\nsvm,0.5\n"])
def test_costs_need_no_header(saved, text):
    assert read_model_values(saved(text), None, "--cost-column") == {"rf": 2, "svm": 0.5}


@pytest.mark.parametrize(
    ("text", "mark"),
    [
        ("ms;kb\n0,5;985\n1,25;1.060\n", "."),
        ("ms;kb\n5;985\n12;1.060\n", "."),
        ('ms,kb\n5,985\n12,"1,060"\n', ","),
        ("ms;kb\n5;985\n12;1,060\n", ","),
    ],
)
def test_a_mark_with_two_readings_is_named_and_a_flag_settles_it(saved, text, mark):
    with pytest.raises(InputError, match=r"'kb', row 1: 1.060 could be 1060 or 1\.06") as error:
        read_table(saved(text))
    thousands, decimal = re.findall("--decimal '(.)'", str(error.value))
    assert decimal == mark
    for flag, value in ((thousands, 1060), (decimal, 1.06)):
        assert read_table(saved(text), TextFormat(decimal=flag))["kb"].to_pylist() == [985, value]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("ms;kb\n0.5;985\n1.25;1.060\n", [985, 1.06]),
        ("ms,kb\n5,985\n12,1.060\n", [985, 1.06]),
        ("ms;kb\n0,5;985\n1,25;1,060\n", [985, 1.06]),
        ('ms,kb\n0.5,985\n1.25,"1,060"\n', [985, 1060]),
        ('ms,kb\n5,"1,234,567"\n12,"1,060"\n', [1234567, 1060]),
        ('ms,kb\n5,9.5\n12,"1,060.25"\n', [9.5, 1060.25]),
        ("ms;kb\n5;9,5\n12;1.060\n", [9.5, 1060]),
        ("ms;kb\n5;1.234.567\n12;1.060\n", [1234567, 1060]),
        ("ms;kb\n5;1 234,5\n12;1\u202f060\n", [1234.5, 1060]),
        ("ms;kb\n5;1'234.5\n12;1'060\n", [1234.5, 1060]),
    ],
)
def test_thousands_are_read_where_the_table_shows_the_decimal_mark(saved, text, values):
    assert read_table(saved(text))["kb"].to_pylist() == values


def test_a_named_delimiter_and_a_workbook(saved, tmp_path):
    text = HABITS["clean"].replace(",", ":")
    assert read_model_values(saved(text), None, "", TextFormat(delimiter=":")) == COSTS
    pd.Series(COSTS, name="ms").rename_axis("model").to_excel(tmp_path / "c.xlsx", startrow=2)
    assert read_model_values(tmp_path / "c.xlsx", None, "") == COSTS
    (tmp_path / "c.xlsx").write_text(text)
    with pytest.raises(InputError, match="cannot be read"):
        read_table(tmp_path / "c.xlsx")


@pytest.mark.parametrize("flag", [{"encoding": "hex"}, {"delimiter": ";;"}, {"decimal": "x"}])
def test_a_bad_text_flag_is_refused(flag):
    with pytest.raises(OptionError, match=f"--{next(iter(flag))}"):
        TextFormat(**flag)


def test_costs_come_from_parquet_and_gzip(tmp_path):
    parquet = write(tmp_path / "c.parquet", {"model": list(COSTS), "ms": list(COSTS.values())})
    (tmp_path / "c.csv.gz").write_bytes(gzip.compress(HABITS["clean"].encode()))
    assert read_model_values(parquet, "MS", "") == COSTS
    assert read_model_values(tmp_path / "c.csv.gz", None, "") == COSTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model,a,b\nrf,1,2\n", "choose one of 'a', 'b' with --cost-column"),
        ("model,ms\nrf,1\nsvm,3 ms\n", "model 'svm', row 1: 'ms' is '3 ms'"),
        ('model,ms\nrf,1\nsvm,"1,234"\n', "1,234 could be 1234 or 1.234"),
        ("model,ms\nrf,1\nknn,2\nsvm,\n", "model 'svm', row 2"),
        ("model,ms\nrf,1\nrf,2\n", "'rf' is listed more than once"),
        ("model,ms\nrf,1\nsvm,2,5\nknn,3\n", "'svm,2,5' has 3 cells"),
        ("model,ms\nrf,1,5\nsvm,2,5\n", "line 1 has 2 cells, and most lines have 3"),
        ("model,ms,ms\nrf,1,2\n", "more than one column"),
        ("model,ms\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_model_values(saved(text), None, "--cost-column")


def test_another_encoding_must_be_named(tmp_path):
    (tmp_path / "c.csv").write_text(HABITS["clean"], encoding="utf-16")
    with pytest.raises(InputError, match="--encoding utf-16"):
        read_table(tmp_path / "c.csv")
    assert read_model_values(tmp_path / "c.csv", None, "", TextFormat("utf-16")) == COSTS


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (
            ",n,x,ok,zip,town\n0,1,.5,True,01,NA\n1,NA,1e2,false,10,EU\n",
            {
                "n": [1, None],
                "x": [0.5, 100],
                "ok": [True, False],
                "zip": ["01", "10"],
                "town": ["NA", "EU"],
            },
        ),
        ("0,1\n0.2,0.8\n1.0,0.0\n", {"0": [0.2, 1], "1": [0.8, 0]}),
        ("0,1\n0.2,0.8\n1,0\n", {"column_1": [0, 0.2, 1], "column_2": [1, 0.8, 0]}),
        ("0.2 0.8\n0.6 0.4\n", {"column_1": [0.2, 0.6], "column_2": [0.8, 0.4]}),
        ("0,2;0,8\n0,6;0,4\n", {"column_1": [0.2, 0.6], "column_2": [0.8, 0.4]}),
        ("0.2,\n0.6,0.4\n.5,.5\n", {"column_1": [0.2, 0.6, 0.5], "column_2": [None, 0.4, 0.5]}),
        (",cat\n4,cat\n2,dog\n", {"cat": ["cat", "dog"]}),
        (",label,pred\n0,a,b\n1,b,b\n", {"label": ["a", "b"], "pred": ["b", "b"]}),
        (",3,1\n0,1,0\n1,0,1\n", {"3": [1, 0], "1": [0, 1]}),
        ("file,0\na.png,1\nb.png,0\n", {"file": ["a.png", "b.png"], "0": [1, 0]}),
        ("n,p,\n1,.2,.8\n2,.4,.6\n", {"n": [1, 2], "p": [0.2, 0.4], "column_3": [0.8, 0.6]}),
        ("a,b\nx,1\na,b\ny,2\n", {"a": ["x", "y"], "b": [1, 2]}),
        ("p\n0,25\n0,5\n", {"p": [0.25, 0.5]}),
        ("cat\ndog\ncat\n", {"column_1": ["cat", "dog", "cat"]}),
        ("pet\ndog\ncat\n", {"pet": ["dog", "cat"]}),
    ],
)
def test_headers_and_types_are_inferred(saved, text, columns):
    assert read_table(saved(text)).to_pydict() == columns


def test_hashes_are_not_rounded_into_one_but_huge_costs_are_numbers(tmp_path):
    hashes = [str(2**64 - 1), str(2**64 - 2)]
    (path := tmp_path / "table.csv").write_text(f"model,value\na,{hashes[0]}\nb,{hashes[1]}\n")
    assert read_table(path)["value"].to_pylist() == hashes
    assert read_model_values(path, "value", "--cost-column") == {"a": 2.0**64, "b": 2.0**64}
