"""The README's figures follow from the tables of the pages that it links to."""

import re

import pytest

from tests.docs.blocks import read


def tables(page):
    """Each table as a list of rows, each a dict from the headings to the cells."""
    found = []
    for table in re.findall(r"(?:^\|.*\n)+", read(page), re.MULTILINE):
        header, _, *rows = (line.split("|")[1:-1] for line in table.splitlines())
        names = [cell.strip() for cell in header]
        found.append([dict(zip(names, map(str.strip, row), strict=False)) for row in rows])
    return found


def number(cell):
    return float(cell.replace("−", "-").replace(",", ""))


@pytest.mark.parametrize("place", [0, 1], ids=["built-in pools", "public pools"])
def test_the_gains_over_the_best_single_model(place):
    measured = [table for table in tables("docs/methods.md") if "Mean" in table[0]][place]
    means = {row["Method"]: number(row["Mean"]) for row in measured}
    peer = max(mean for method, mean in means.items() if method.startswith("AutoGluon"))
    over_the_pool = [means["`blend`"], means["`coloring`"], means["`top`"], peer, 0]

    claimed = [number(list(row.values())[1 + place]) for row in tables("README.md")[0]]

    expected = [gain - means["Best single model"] for gain in over_the_pool]
    assert claimed == pytest.approx(expected, abs=0.051)


def test_the_cascade_of_cifar_100():
    measured = next(table for table in tables("docs/cascades.md") if "Two models" in table[0])
    place = [row["Pool"] for row in measured].index("CIFAR-100")
    full_score, full_cost = measured[place]["Full pool"].split(" at ")
    row = measured[place + 1]
    share = number(row["Spent"]) / number(full_cost)

    assert (
        f"scores {row['Cascade']} for {share:.0%} of the full pool's cost. The full pool scores "
        f"{full_score}, and a fixed subset of the same cost {row['`blend`']}."
    ) in " ".join(read("README.md").split())


def test_the_least_coverage():
    def rows(page):
        return next(table for table in tables(page) if "Covered" in table[0])

    always_given = [row for row in rows("docs/estimates.md") if row["No interval"] == "0"]
    subsets, cascades, answers = (
        min(int(row["Covered"].rstrip("%")) for row in table)
        for table in (always_given, rows("docs/cascades.md"), rows("docs/benchmarks-answers.md"))
    )
    readme = " ".join(read("README.md").split())

    assert f"{subsets}% of the runs or more for [subsets]" in readme
    assert f"{cascades}% or more for [cascades]" in readme
    assert f"{answers}% or more for [language models]" in readme
