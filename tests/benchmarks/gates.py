"""How often the gates fail, by simulation. Prints the table of docs/gates.md.

python -m tests.benchmarks.gates [RUNS]
"""

import sys

import numpy as np

from tests.gate_pools import evaluated

LIMIT = 0.02
SLICE = {"max_slice_drop": LIMIT}
UNEVEN = [5, 10, 20, 50, 100] * 10
# A description, the slices' sizes and true drops, and the other arguments of `evaluated`.
CASES = [
    ("50 slices of 5 to 100 rows, none loses", UNEVEN, [0] * 50, SLICE),
    ("the same, all exactly at the limit", UNEVEN, [LIMIT] * 50, SLICE),
    ("the same for regression, by mae", UNEVEN, [LIMIT] * 50, SLICE | {"task": "regression"}),
    ("10 classes of 1,000, all at the limit", [1000] * 10, [LIMIT] * 10, {"max_class_drop": LIMIT}),
    ("the same in groups of 10 like rows", [1000] * 10, [LIMIT] * 10, SLICE | {"group_size": 10}),
    *(
        (
            f"10 classes of {n:,}, one loses {drop:.0%}",
            [n] * 10,
            [drop, *[0] * 9],
            {"max_class_drop": LIMIT},
        )
        for n, drop in ((50, 0.18), (100, 0.18), (200, 0.18), (400, 0.1), (1000, 0.06))
    ),
    *(
        (f"1,000 rows lose {drop:.0%}{words}", [500] * 2, [drop] * 2, {"max_drop": LIMIT} | more)
        for drop in (LIMIT, 0)
        for words, more in (("", {}), (", confidence 0.95", {"confidence": 0.95}))
    ),
]


def main(runs):
    print("| Case | Fails | Fails if each slice's own drop decides |\n|---|---:|---:|")
    for number, (name, sizes, drops, options) in enumerate(CASES):
        rng = np.random.default_rng(number)
        results = [evaluated(rng, sizes, drops, **options) for _ in range(runs)]
        sign = -1 if results[0].minimize else 1
        naive = [any(-sign * s.difference > LIMIT + 1e-9 for s in r.slices) for r in results]
        beside = "" if "max_drop" in options else f"{np.mean(naive):.0%}"
        print(f"| {name} | {np.mean([not r.passed for r in results]):.1%} | {beside} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
