import os
import subprocess

import pytest

from prune_cli.cli.main import COMMANDS, cli


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_listed_once(prune, command):
    listed = prune(command, "--help").stdout.split("\nOptions:\n")[1]
    starts = [line.split("  ")[1] for line in listed.splitlines() if line.startswith("  -")]
    flags = [max(p.opts, key=len) for p in cli.get_command(None, command).params]
    found = [word for start in starts for word in start.replace(",", "").split() if word in flags]
    assert sorted(found) == sorted(flag for flag in flags if flag.startswith("--"))


def test_select_starts_with_the_everyday_flags_and_the_method_to_try(prune):
    start = prune("select", "--help").stdout.split("Scoring and combining:")[0]
    assert all(words in start for words in ("--method to try", "--max-size", "--tolerance"))
    assert start.count("\n  -") <= 12


@pytest.mark.parametrize(
    ("line", "expected"),
    [("ev", ["evaluate"]), ("select --max-s", ["--max-size"]), ("select --method bl", ["blend"])],
)
def test_the_shell_completes_commands_flags_and_choices(forked, line, expected):
    asked = {"COMP_WORDS": f"prune {line}", "COMP_CWORD": str(len(line.split()))}
    environment = os.environ | asked | {"_PRUNE_COMPLETE": "bash_complete"}
    answer = subprocess.check_output(forked, env=environment)
    assert answer.decode().split() == [f"plain,{word}" for word in expected]
