"""Rational functions of params, in lowest terms."""

from __future__ import annotations

from typing import TypeAlias

from flint import fmpq, fmpq_mpoly

from giry.semantics.products import times

_Operand: TypeAlias = "Ratio | fmpq | int"


class Ratio:
    """`bottom` has leading coefficient 1, so equal functions have equal parts."""

    __slots__ = ("bottom", "top")

    def __init__(self, top: fmpq_mpoly, bottom: fmpq_mpoly) -> None:
        if not bottom.is_one():
            common = top.gcd(bottom)
            common *= (bottom / common).leading_coefficient()
            top, bottom = top / common, bottom / common
        self.top, self.bottom = top, bottom

    def __add__(self, other: _Operand) -> Ratio:
        if not isinstance(other, Ratio):
            return Ratio(self.top + other * self.bottom, self.bottom)
        if self.bottom == other.bottom:
            return Ratio(self.top + other.top, self.bottom)
        return Ratio(times(self.top, other.bottom) + times(other.top, self.bottom), times(self.bottom, other.bottom))

    def __mul__(self, other: _Operand) -> Ratio:
        if not isinstance(other, Ratio):
            return Ratio(self.top * other, self.bottom)
        return Ratio(times(self.top, other.top), times(self.bottom, other.bottom))

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: _Operand) -> Ratio:
        return self + other * -1

    def __rsub__(self, other: _Operand) -> Ratio:
        return self * -1 + other

    def __truediv__(self, other: _Operand) -> Ratio:
        return self * (fmpq(1) / other)

    def __rtruediv__(self, other: _Operand) -> Ratio:
        if self.top.is_zero():
            raise ZeroDivisionError
        return Ratio(self.bottom, self.top) * other

    def __pow__(self, exponent: int) -> Ratio:
        base = self if exponent >= 0 else 1 / self
        power = self * 0 + 1
        for digit in f"{abs(exponent):b}":
            power = power * power * (base if digit == "1" else 1)
        return power

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Ratio):
            return self.top == other.top and self.bottom == other.bottom
        return self.bottom.is_one() and self.top == other

    def constant(self) -> fmpq | None:
        if not (self.bottom.is_one() and self.top.is_constant()):
            return None
        return fmpq(0) if self.top.is_zero() else self.top.leading_coefficient()
