"""The equations that boxes bring with them: conditionals, normalisation, and boxes that the normal form leaves shut."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from giry.core.boxes import Defined, Frame, Primitive, distinct_boxes
from giry.core.builder import Builder
from giry.core.diagram import Diagram
from giry.core.program import Kind
from giry.core.types import Type
from giry.structure.lowering import fresh_inputs, total_mass
from giry.structure.normal import Factor, Form, Generator, applied, normalised, pieces, standalone
from giry.structure.proofs import Rule
from giry.structure.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Reciprocal(Primitive):
    """The weight 1 / mass, which stands in a proof where an update has been opened."""

    mass: Diagram


def generators_in(forms: Iterable[Form]) -> list[Generator]:
    """The generators of these forms and of their frames' bodies, inner ones first."""
    found: set[Generator] = set()
    pending = list(forms)
    while pending:
        new = {factor.box for factor in pending.pop().factors} - found
        found |= new
        pending += [box.body for box in new if box.body]
    return sorted(found, key=lambda box: box.serial)


def alone(box: Generator) -> Form:
    """The form with just this box."""
    arity = len(box.op.dom)
    outputs = tuple(range(arity, arity + len(box.op.cod)))
    return normalised(arity, [Factor(box, tuple(range(arity)), outputs)], outputs)


def normalises(box: Generator) -> bool:
    """Whether the box divides by a mass that depends on abstract boxes."""
    return isinstance(box.op, Frame) and not box.op.observed and box.op.abstract is not None


class Definitions:
    """`rules` define the boxes, which must be given inner ones first."""

    def __init__(self, boxes: Iterable[Generator], vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.rules: list[Rule] = []
        self._opened: dict[Generator, Form] = {}
        self._masses: dict[Generator, Form] = {}
        for box in boxes:
            op = box.op
            if isinstance(op, Defined):
                self.rules.append(Rule(f"definition of {op.label}", op.dom, alone(box), vocabulary.form(op.body)))
            elif box.body and normalises(box):
                self._normalise(box, box.body)
            elif box.body and isinstance(op, Frame) and op.observed and not _may_be_negative(op):
                self.rules.append(_disintegration(box, op, box.body))

    def _normalise(self, box: Generator, body: Form) -> None:
        """A normalised diagram is its body, divided by each connected piece of its mass."""
        dom, divisors = box.op.dom, []
        opened = _substituted(body, self._opened)
        fresh = body.width + opened.width
        for piece in pieces(_substituted(body.keeping(()), self._opened).factors, range(body.arity)):
            read = tuple(sorted({v for factor in piece for v in factor.inputs if v < body.arity}))
            if len(piece) == 1 and piece[0].box in self._masses:
                inverse, read = self._masses[piece[0].box], piece[0].inputs
            else:
                inverse = alone(self._reciprocal(standalone(piece, read, ()), tuple(dom[v] for v in read)))
            divisors += applied(inverse, read, fresh)[0]
            fresh += inverse.width
        self._opened[box] = normalised(body.arity, [*opened.factors, *divisors], opened.outputs)
        self.rules.append(Rule(f"definition of {box.op.label}", dom, alone(box), self._opened[box]))

    def _reciprocal(self, mass: Form, dom: tuple[Type, ...]) -> Generator:
        inputs = fresh_inputs(dom)
        label = ", ".join(dict.fromkeys(factor.box.op.label for factor in mass.factors))
        builder = Builder()
        builder.weigh(1 / total_mass(diagram := mass.diagram(dom), inputs))
        op = Reciprocal(
            dom=dom,
            flows=(),
            label=f"1 / mass({label})",
            kind=Kind.WEIGHTED,
            abstract=diagram.abstract,
            program=builder.finish(inputs),
            mass=diagram,
        )
        box = self.vocabulary.generator(("reciprocal", mass, dom), op, mass)
        if box not in self._masses:
            self._masses[box] = mass
            # This holds only where the claim counts, so it must not be used to bring in a division.
            both = normalised(mass.arity, [*mass.factors, *alone(box).factors], ())
            self.rules.append(Rule("cancelling", dom, both, Form(mass.arity, (), ()), reversible=False))
        return box


def _substituted(form: Form, meanings: Mapping[Generator, Form]) -> Form:
    names, factors, fresh = list(range(form.arity)), [], form.arity
    for box, inputs, _ in form.factors:
        meaning = meanings.get(box) or alone(box)
        inside, outputs = applied(meaning, [names[v] for v in inputs], fresh)
        factors += inside
        names += outputs
        fresh += meaning.width
    return normalised(form.arity, factors, [names[v] for v in form.outputs])


def _may_be_negative(frame: Frame) -> bool:
    return any(isinstance(box, Primitive) and box.program.signed for box in distinct_boxes(frame.body))


def _disintegration(box: Generator, frame: Frame, joint: Form) -> Rule:
    """The joint is its observed outputs, and then the conditional at those."""
    seen = joint.outputs[: frame.observed]
    rest = tuple(range(joint.width, joint.width + len(frame.cod)))
    drawn = Factor(box, (*range(joint.arity), *seen), rest)
    factored = normalised(joint.arity, [*joint.factors, drawn], seen + rest)
    return Rule(f"definition of {frame.label}", frame.body.dom, factored, joint)
