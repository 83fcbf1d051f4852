"""How a metric's scores and differences are written, in tables and in sentences alike."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from prune_cli.core.metrics import Metric, direction, is_share, metric_names


@dataclass(frozen=True)
class Style:
    """How one table writes a metric's numbers, so that they line up at any scale."""

    share: bool
    spec: str

    @classmethod
    def of(
        cls, metric: str, typical: float = 0.5, interval: Sequence[float] | None = None
    ) -> Style:
        """Four digits of a ``typical`` score, or up to six where the ``interval`` is narrow.

        >>> [Style.of("rmse", value).score(value) for value in (0.51234, 51234.5, 5.1234e-9)]
        ['0.5123', '51,234', '5.123e-09']
        """
        if is_share(metric):
            return PERCENT
        bounded = metric in metric_names() and direction(metric) > 0 and abs(typical) <= 1
        places = 4 if bounded else 3 - math.floor(math.log10(abs(typical) or 0.1))
        if interval is not None and (width := interval[1] - interval[0]):
            places = min(places + 2, max(places, 1 - math.floor(math.log10(width))))
        return cls(False, f",.{max(places, 0)}f" if -8 <= places <= 8 else ".3e")

    @classmethod
    def of_metric(cls, metric: Metric, typical: float = 0.5) -> Style:
        """As `of`, but also for a metric that no flag names, such as a class's recall."""
        return PERCENT if metric.share else cls.of(metric.name, typical)

    def score(self, value: float) -> str:
        return f"{value:.2%}" if self.share else format(value, f"z{self.spec}")

    def change(self, value: float) -> str:
        """A difference: in points if the metric is a share."""
        return format(100 * value if self.share else value, f"+z{self.spec}")

    @property
    def unit(self) -> str:
        return " points" if self.share else ""

    def span(self, interval: Sequence[float] | None) -> str:
        if interval is None:
            return "none"
        return " to ".join(map(self.change, interval))

    def difference(self, value: float, interval: Sequence[float] | None) -> str:
        """
        >>> Style.of("accuracy").difference(-0.002, (-0.005, 0.001))
        '-0.20 points (95% interval -0.50 to +0.10)'
        """
        if interval is None:
            return f"{self.change(value)}{self.unit} (no interval)"
        return f"{self.change(value)}{self.unit} (95% interval {self.span(interval)})"

    def amount(self, value: float, limit: float = 0.0) -> str:
        """The size of a difference, with enough digits to tell it from a ``limit``.

        >>> PERCENT.amount(0.00731), PERCENT.amount(0.005004, limit=0.005)
        ('0.73 points', '0.5004 points')
        """
        if not self.share:
            return _distinct(value, limit, "g", digits=4)
        return _distinct(100 * value, 100 * limit, "f", digits=2) + self.unit

    def level(self, value: float, limit: float) -> str:
        """A score, with enough digits to tell it from a ``limit``."""
        if not self.share:
            return _distinct(value, limit, "g", digits=4)
        return _distinct(100 * value, 100 * limit, "f", digits=2) + "%"

    def flag_amount(self, value: float) -> str:
        """A difference as a flag takes it, and as the tables print it if that differs.

        >>> PERCENT.flag_amount(0.005), Style.of("rmse").flag_amount(0.005)
        ('0.005 (0.5 points)', '0.005')
        """
        if not self.share:
            return f"{value:g}"
        points = f"{100 * value:g}"
        noun = "point" if points == "1" else "points"
        return f"{value:g} ({points} {noun})"

    def flag_level(self, value: float) -> str:
        """A score as a flag takes it, and as the tables print it if that differs."""
        return f"{value:g} ({100 * value:g}%)" if self.share else f"{value:g}"


def _distinct(value: float, other: float, notation: str, digits: int) -> str:
    """The value with ``digits`` or more, so that it does not read the same as ``other``."""
    for more in range(digits, digits + 6):
        spec = f"z.{more}{notation}"
        if format(value, spec) != format(other, spec):
            return format(value, spec)
    return format(value, f"z.{digits}{notation}")


PERCENT = Style(True, ".2f")
