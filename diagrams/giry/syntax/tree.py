"""The syntax tree. Kinds are the rule and token names of grammar/giry.lark."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any


class Syntax:
    """A node over the characters `start:end`. A token has `text`, and an absent optional child is None."""

    __slots__ = ("children", "depth", "end", "kind", "start", "text")

    def __init__(self, kind: str, children: list[Any], start: int, end: int, text: str = "", depth: int = 0) -> None:
        self.kind = kind
        self.children = children
        self.start = start
        self.end = end
        self.text = text
        self.depth = depth

    def is_name(self, text: str) -> bool:
        return self.kind == "NAME" and self.text == text

    def walk(self) -> Iterator[Syntax]:
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += [child for child in reversed(node.children) if child is not None]

    def ungrouped(self) -> Syntax:
        node = self
        while node.kind == "group":
            node = node.children[0]
        return node
