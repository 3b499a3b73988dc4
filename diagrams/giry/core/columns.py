"""A column of exact numbers, compact enough for millions of observations."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

from giry.core import limits
from giry.core.errors import GiryError
from giry.core.expr import to_float

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Column:
    """Row i holds `numerators[i] / denominator`."""

    numerators: Sequence[int]
    denominator: int = 1
    name: str = "data"

    @staticmethod
    def of(values: Iterable[Fraction], name: str = "data") -> Column:
        ratios = [value.as_integer_ratio() for value in values]
        common = math.lcm(*{bottom for _, bottom in ratios})
        return Column([top * (common // bottom) for top, bottom in ratios], common, name)

    @staticmethod
    def of_numerals(numerals: Sequence[str], name: str = "data") -> Column:
        text = " ".join(numerals)
        if not numerals or re.search(r"[^-+.0-9 ]|[0-9]{41}", text):
            return Column.of(map(exact_number, numerals), name)
        places = max(len(numeral.partition(".")[2]) for numeral in numerals)
        parts = (numeral.partition(".") for numeral in numerals)
        scaled = [int(whole + decimals.ljust(places, "0")) for whole, _, decimals in parts]
        common = math.gcd(10**places, *scaled)
        return Column(scaled if common == 1 else [top // common for top in scaled], 10**places // common, name)

    def __len__(self) -> int:
        return len(self.numerators)

    def __getitem__(self, row: int) -> Fraction:
        return Fraction(self.numerators[row], self.denominator)

    @cached_property
    def extremes(self) -> tuple[Fraction, Fraction]:
        rows = self.numerators
        ends = (rows[0], rows[-1]) if isinstance(rows, range) else rows
        return Fraction(min(ends), self.denominator), Fraction(max(ends), self.denominator)

    @cached_property
    def floats(self) -> NDArray[np.float64]:
        import numpy as np

        if max(-self.extremes[0], self.extremes[1], Fraction(1)) * self.denominator < 2**53:
            return np.array(self.numerators, dtype=np.float64) / np.float64(self.denominator)
        return np.array([to_float(self[row]) for row in range(len(self))])


def exact_number(text: str) -> Fraction:
    """The rational that a decimal numeral stands for."""
    mantissa, _, exponent = text.lower().replace("−", "-").partition("e")
    if len(exponent) > 9 or len(mantissa) + abs(int(exponent or 0)) > limits.NUMBER_DIGITS:
        raise GiryError(f"This number is too long: the limit is {limits.NUMBER_DIGITS:,} digits.")
    return Fraction(Decimal(f"{mantissa}e{exponent or 0}"))
