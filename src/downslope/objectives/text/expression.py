"""A parsed formula, with its exact derivatives.

They come from the chain rule, run backwards over the graph. Every node adds a few nodes, so a
whole gradient is only a few times as large as its formula, however deeply that is nested.
"""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache, reduce
from typing import Any

from downslope.engine.native.kernels import Kernel
from downslope.errors import InputError
from downslope.objectives.text.graph import Graph, Program
from downslope.objectives.text.machine_code import gradient_kernel
from downslope.objectives.text.operations import OPERATIONS
from downslope.objectives.text.parser import Parser, Scope, expand


class Expression:
    """Formula text, read once. `variables` are those it uses, in alphabetical order."""

    def __init__(self, text: str, scope: Scope) -> None:
        self.graph = Graph()
        parser = Parser(text, self.graph, scope)
        self.root = parser.formula()
        self.subject = parser.subject
        self.variables = tuple(sorted(parser.variables, key=_alphabetical))


class Calculus:
    """An expression as functions of its unknowns and then its other inputs, built on first use."""

    def __init__(
        self, text: str, unknowns: tuple[str, ...], others: tuple[str, ...], outer: str
    ) -> None:
        self._recipe = text, unknowns, others, outer
        expression = parse(text, Scope(unknowns + others, remedy=""))
        self._graph = expression.graph.copy()
        self._inputs = [self._graph.variable(name) for name in unknowns + others]
        self._unknowns = self._inputs[: len(unknowns)]
        self._root = expand(outer, self._graph, {"u": expression.root})
        self._slopes = gradient(self._graph, self._root, self._unknowns)

    def __reduce__(self) -> tuple[Any, ...]:
        return calculus, self._recipe

    @cached_property
    def value(self) -> Program:
        return Program(self._graph, self._inputs, [self._root])

    @cached_property
    def value_and_slopes(self) -> Program:
        return Program(self._graph, self._inputs, [self._root, *self._slopes])

    @cached_property
    def kernel(self) -> Kernel:
        """`value_and_slopes` as machine code."""
        return gradient_kernel(self._graph, self._inputs, [self._root, *self._slopes])

    @cached_property
    def hessian_times(self) -> Program:
        """It takes the vector's components after the inputs."""
        graph, vector, products = self._second_order
        return Program(graph, self._inputs + vector, products)

    @property
    def is_faceted(self) -> bool:
        """Whether it is made of flat pieces, which meet at kinks."""
        return self.has_kinks and self._never_bends

    @property
    def is_linear(self) -> bool:
        """In the unknowns."""
        return not self.has_kinks and self._never_bends

    @property
    def operations(self) -> int:
        """How many it takes to work out the value and its slopes."""
        return len(self._graph.nodes)

    @cached_property
    def has_kinks(self) -> bool:
        return any(node[0] in ("abs", "max", "sign") for node in self._graph.nodes)

    @cached_property
    def _never_bends(self) -> bool:
        graph, _, products = self._second_order
        return all(graph.constant(node) == 0 for node in products)

    @cached_property
    def _second_order(self) -> tuple[Graph, list[int], list[int]]:
        graph = self._graph.copy()  # the first is shared between threads, and never changes
        vector = [graph.variable(index) for index in range(len(self._slopes))]
        terms = [graph.apply("times", *pair) for pair in zip(self._slopes, vector, strict=True)]
        along = reduce(lambda u, v: graph.apply("+", u, v), terms)
        return graph, vector, gradient(graph, along, self._unknowns)


def parse(text: str, scope: Scope) -> Expression:
    if not isinstance(text, str):
        raise InputError(f"A formula is text, such as 'x^2 + y^2', not a {type(text).__name__}.")
    return _parsed(text, scope)


_parsed = lru_cache(maxsize=64)(Expression)


@lru_cache(maxsize=64)
def calculus(
    text: str, unknowns: tuple[str, ...], others: tuple[str, ...] = (), outer: str = "u"
) -> Calculus:
    """The functions of a formula, passed through `outer`, which is a formula in u."""
    return Calculus(text, unknowns, others, outer)


def gradient(graph: Graph, output: int, unknowns: Sequence[int]) -> list[int]:
    """The nodes of one node's derivatives."""
    moving = set(unknowns)
    for node in graph.needed_for([output]):
        if not moving.isdisjoint(graph.arguments(node)):
            moving.add(node)
    zero, pulls = graph.number(0), {output: graph.number(1)}
    for node in sorted(moving.difference(unknowns), reverse=True):
        arguments, slopes = graph.arguments(node), OPERATIONS[graph.nodes[node][0]].slopes
        bound = dict(zip("wuv", (node, *arguments), strict=False))
        for argument, slope in zip(arguments, slopes, strict=True):
            if argument in moving:
                share = graph.apply("times", pulls[node], expand(slope, graph, bound))
                pulls[argument] = graph.apply("+", pulls.get(argument, zero), share)
    return [pulls.get(unknown, zero) for unknown in unknowns]


def _alphabetical(name: str) -> tuple[str, str]:
    """A key under which x2 comes before x10."""
    return re.sub("[0-9]+", lambda digits: digits.group().zfill(12), name.casefold()), name
