"""Outputs never damage inputs, leave scraps or let text run as a formula."""

import csv
import io
import signal
import subprocess
import sys

import pytest

from prune_cli.io.csv_output import CsvEncoder, csv_text
from tests.pools import write

COLUMNS = {"label": [0, 1, 1], "a": [0, 1, 0], "b": [1, 1, 1]}


def test_a_carriage_return_stays_inside_its_cell():
    rows = [["a\r=1+1", "b\r\n"], ["c", "d"]]
    assert list(csv.reader(io.StringIO(csv_text(rows), newline=""))) == rows
    assert csv_text(rows[1:]) == "c,d\n"


def test_the_guard_counts_its_changes_and_can_be_off():
    encoder, rows = CsvEncoder(), [["-0DLP", "-3", "=A1"]]
    assert encoder.text(rows) == "'-0DLP,-3,'=A1\n"
    assert (encoder.changed, encoder.example) == (2, "-0DLP")
    assert CsvEncoder(guard=False).text(rows) == "-0DLP,-3,=A1\n"


def test_an_output_cannot_replace_or_join_the_parts_of_a_folder(prune, tmp_path):
    before = write(tmp_path / "0.parquet", COLUMNS).read_bytes()
    prune("select", tmp_path, "--folds", 0, "-o", tmp_path / "s.json")
    line = "apply", tmp_path / "s.json", tmp_path, "-o"
    assert "is an input" in prune.error(*line, tmp_path / "0.parquet")
    assert "would become a part" in prune.error(*line, tmp_path / "out.parquet")
    assert (tmp_path / "0.parquet").read_bytes() == before


@pytest.mark.parametrize("command", ["select", "import"])
def test_an_output_cannot_replace_the_list_of_classes(prune, tmp_path, command):
    path, classes = write(tmp_path / "p.parquet", COLUMNS), tmp_path / "classes"
    classes.write_text("0\n1\n")
    assert "is an input" in prune.error(command, path, "--classes", f"@{classes}", "-o", classes)
    assert classes.read_text() == "0\n1\n"


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="POSIX only")
def test_a_hangup_leaves_no_temporary_file(tmp_path):
    write(tmp_path / "p.parquet", COLUMNS)
    script = (
        "import os, signal; from prune_cli.cli.main import main\n"
        "signal.signal(signal.SIGHUP, signal.SIG_DFL)\n"
        "os.fsync = lambda _: signal.raise_signal(signal.SIGHUP); main()"
    )
    line = [sys.executable, "-c", script, "diversity", tmp_path / "p.parquet", "-o", tmp_path / "d"]
    assert subprocess.run(line, check=False).returncode == 130
    assert [file.name for file in tmp_path.iterdir()] == ["p.parquet"]
