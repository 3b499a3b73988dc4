"""Compiled diagrams as source: a proof's steps, written as blocks with named wires."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import count

from giry.core.boxes import Frame, Loop, Primitive
from giry.core.diagram import Diagram, Node, Op
from giry.core.program import Kind
from giry.core.types import ANY
from giry.structure.definitions import Reciprocal


class Printer:
    """Collects declarations that may be appended to the file that has `taken` as its names."""

    def __init__(self, taken: Collection[str]) -> None:
        self.taken = set(taken)
        self.declarations: list[str] = []
        self._printed: dict[Op, str] = {}

    def fresh(self, stem: str) -> str:
        name = next(name for number in count(1) if (name := f"{stem}{number}") not in self.taken)
        self.taken.add(name)
        return name

    def declare(self, diagram: Diagram, stem: str = "part") -> str:
        """Declare the diagram as a block, and give its name."""
        wires = (name for number in count(1) if (name := f"x{number}") not in self.taken)
        inputs = [next(wires) for _ in diagram.dom]
        statements = []

        def visit(node: Node) -> Sequence[str]:
            results = [next(wires) for _ in node.op.flows]
            given = ", ".join(node.inputs)
            if isinstance(node.op, Reciprocal):
                statements.append(f"observe 1 / {self._expression(node.op.mass)}({given})")
                return ()
            box = self._expression(node.op)
            if not results:
                statements.append(f"observe {box}" + (f"({given})" if given else ""))
            elif (
                node.op.kind == Kind.FUNCTION and given
            ):  # Applying a `fun` would give a value, which `~` does not take.
                statements.append(f"{', '.join(results)} ~ |{given}> ; {box}")
            else:
                statements.append(f"{', '.join(results)} ~ {box}" + (f"({given})" if given else ""))
            return results

        outputs = diagram.run(inputs, visit)
        name = self.fresh(stem)
        arguments = ", ".join(f"{wire}: {type}" for wire, type in zip(inputs, diagram.dom))
        lines = [*statements, *([f"return {', '.join(outputs)}"] if outputs else [])]
        self.declarations.append("\n  ".join([f"diagram {name}({arguments}) {{", *lines]) + "\n}")
        return name

    def _expression(self, op: Op) -> str:
        """An expression that binds as tightly as a name."""
        if op not in self._printed:
            self._printed[op] = self._spelled(op)
        return self._printed[op]

    def _spelled(self, op: Op) -> str:
        match op:
            case Diagram(only_node=Node() as part):
                return self._expression(part.op)
            case Diagram():
                return "id" if ANY in op.dom and not op.parts else self.declare(op)
            case Frame(label="dagger", operands=(c, w)):
                return f"dagger({self._expression(c)}, {self._expression(w)})"
            case Frame(label="conditional"):
                return f"conditional({self._expression(op.body)}, {op.observed})"
            case Frame(label="update"):
                return f"({' | '.join(map(self._expression, op.operands))})"
            case Frame():
                return f"normalize({self._expression(op.body)})"
            case Loop(index=None) if len(op.dom) == len(op.cod):
                return f"repeat({self._expression(op.body)}, {op.count})"
            case Primitive(reads=()):
                return op.source if op.source.isidentifier() else f"({op.source})"
            case Primitive():
                name = self.fresh("part")
                arguments = ", ".join(f"{wire}: {type}" for wire, type in zip(op.reads, op.dom))
                self.declarations.append(f"diagram {name}({arguments}) = {op.source}")
                return name
        return op.label


def proof_source(
    name: str, diagrams: Sequence[Diagram], rules: Sequence[str], taken: Collection[str], facts: Collection[str]
) -> str:
    """The steps as declarations and a chain. A rule that is one of the file's `facts` is named with `by`."""
    printer = Printer(taken)
    first, *rest = (printer.declare(diagram, f"{name}_step") for diagram in diagrams)
    steps = [f"  = {side} by {rule}" if rule in facts else f"  = {side}  # {rule}" for side, rule in zip(rest, rules)]
    return "\n".join([*printer.declarations, f"check {name}_proof: {first}", *steps])
