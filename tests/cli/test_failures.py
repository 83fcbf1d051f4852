"""A failure is never taken for success, for a failed gate, or for an empty stdin."""

import json
import os
import subprocess

import pytest
from click.testing import CliRunner

from prune_cli.cli.main import COMMANDS, cli
from tests.cli.shell import PRUNE, shell
from tests.pools import named, soft_pool, write


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PRUNE_TRACEBACK")
    for name, seed in (("preds", 0), ("test", 1)):
        scores, labels = soft_pool(4, 120, seed=seed)
        write(tmp_path / f"{name}.parquet", {"label": labels, **named(scores)})
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        "prune diversity missing.parquet | prune group | prune rank",
        "prune diversity --no-such-flag | prune select",
        "prune diversty preds.parquet | prune select",
        "prune extract missing.json t.csv | prune select",
        "prune diversity missing.parquet > d.json; cat d.json | prune select",
    ],
)
def test_no_step_falls_back_to_the_default_file_after_a_failure(forked, folder, line):
    done = shell(f"set +o pipefail; {line}", folder, forked)
    assert (done.returncode, done.stdout.strip()) == (2, "")
    assert "the step before this failed" in done.stderr


def test_a_killed_step_is_a_failed_step(prune, folder):
    os.mkfifo("never.parquet")
    with subprocess.Popen([*PRUNE, "diversity", "never.parquet"], stdout=subprocess.PIPE) as step:
        # This returns once the step has opened its input.
        with open("never.parquet", "wb"):
            step.kill()
        piped = step.stdout.read()
    assert "the step before this failed" in prune.error("select", input=piped)


def test_an_empty_file_on_stdin_is_not_an_absent_input(forked, folder):
    done = shell(": > d.json; prune select < d.json", folder, forked)
    assert (done.returncode, "is empty" in done.stderr) == (2, True)


def test_a_failure_gives_xargs_no_names(forked, folder):
    done = shell("prune select missing.parquet --format names | xargs -I{} echo {}", folder, forked)
    assert (done.returncode, done.stdout) == (2, "")


def test_a_bare_command_names_the_file_that_it_reads_when_stdin_is_an_empty_pipe(forked):
    line = [*forked, "select", "--measure", "q", "--folds", "0"]
    done = subprocess.run(line, input="", capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["kind"] == "selection"
    assert "./preds.parquet" in done.stderr


def test_the_bytes_sent_ahead_do_not_change_a_result(prune, forked, folder):
    assert shell("prune diversity", folder, forked).stdout == prune("diversity").stdout
    (folder / "pyproject.toml").write_text('[tool.prune.diversity]\nformat = "csv"')
    assert shell("prune diversity", folder, forked).stdout.startswith("model,")


@pytest.mark.parametrize("command", COMMANDS)
def test_no_flag_takes_an_empty_value_and_none_drops_one_of_two(prune, command):
    options = [p for p in cli.get_command(None, command).params if p.param_type_name == "option"]
    for option in options:
        flag = option.opts[-1]
        if not option.is_flag:
            assert "is empty" in prune.error(command, flag, "")
        if not option.is_flag and not option.multiple:
            assert "takes one value" in prune.error(command, flag, "1", f"{flag}=2")


def test_empty_arguments_and_opposite_switches_are_refused(prune):
    assert "is empty" in prune.error("select", "")
    assert "is empty" in prune.error("compare", "preds.parquet", " ")
    assert "takes one value" in prune.error("select", "--guard", "--no-guard")
    prune("check", "--delimiter", "\t")


@pytest.mark.parametrize(
    "error", [KeyError("x"), EOFError(), SystemExit(0), SystemExit(1), BrokenPipeError(32, "pipe")]
)
def test_an_unexpected_error_exits_2_without_a_traceback(monkeypatch, error):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr("prune_cli.cli.inputs.thread_runner", fail)
    result = CliRunner().invoke(cli, ["check", "--strict"], catch_exceptions=False)
    assert result.exit_code == 2
    assert "Error: " in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("redirection", "code"), [(">&-", 2), ("-o e.json >&-", 1), ("2>&-", 1), ("| true", 1)]
)
def test_a_closed_stream_never_lets_a_failed_gate_pass(prune, folder, redirection, code):
    prune("select", "--method", "top", "--size", 1, "--folds", 0, "-o", "s.json")
    done = shell(f"prune evaluate s.json test.parquet --min-score 0.999 {redirection}", folder)
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    assert "Gate failed" not in done.stdout


@pytest.mark.parametrize(
    "line",
    [
        "export s.json -o m.onnx",
        "export s.json -o serve.py.gz",
        "select --format json -o m.onnx",
        "report -o m.pdf",
    ],
)
def test_an_extension_that_names_another_format_is_refused(prune, folder, line):
    prune("select", "--method", "top", "--folds", 0, "-o", "s.json")
    name = line.split()[-1]
    assert name in prune.error(*line.split())
    assert not (folder / name).exists()
