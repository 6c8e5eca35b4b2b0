"""A formula as numbered nodes, each an operation on earlier ones. Equal parts are stored once."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from downslope.engine.native.memory import Array
from downslope.objectives.text.operations import OPERATIONS

Node = tuple[Any, ...]  # ("number", value), ("variable", name) or (operation, *earlier nodes)

_INLINE = {sign: f"{{0}} {sign} {{1}}" for sign in "+-*/"} | {"negative": "-{0}"}
_INLINE_ON_FLOATS = _INLINE | {"times": "{0} * {1} if {0} and {1} else 0.0"}


@dataclass
class Graph:
    nodes: list[Node] = field(default_factory=list)
    _numbers: dict[Node, int] = field(default_factory=dict)

    def copy(self) -> Self:
        return type(self)(self.nodes.copy(), self._numbers.copy())

    def number(self, value: float) -> int:
        return self._add(("number", float(value)))

    def variable(self, name: object) -> int:
        return self._add(("variable", name))

    def constant(self, node: int) -> float | None:
        """The node's value, if it depends on no variable."""
        return self.nodes[node][1] if self.nodes[node][0] == "number" else None

    def arguments(self, node: int) -> Node:
        return self.nodes[node][1:] if self.nodes[node][0] in OPERATIONS else ()

    def apply(self, operation: str, *arguments: int) -> int:
        """Constants are worked out in floats, which takes no time however large they grow."""
        values = [self.constant(argument) for argument in arguments]
        if None not in values:
            with np.errstate(all="ignore"):
                return self.number(OPERATIONS[operation].on_arrays(*values))
        if operation == "times" and 0 in values:
            return self.number(0)
        if operation == "times" and values != [None, None]:
            operation = "*"
        if (operation, values[-1]) in (("+", 0), ("*", 1), ("^", 1)):
            return arguments[0]
        if (operation, values[0]) in (("+", 0), ("*", 1)):
            return arguments[1]
        if (operation, values[-1]) == ("^", 2):
            return self.apply("*", arguments[0], arguments[0])
        return self._add((operation, *arguments))

    def needed_for(self, outputs: Iterable[int]) -> list[int]:
        """These nodes and all that they depend on, earliest first."""
        needed = set(outputs)
        for node in reversed(range(len(self.nodes))):
            if node in needed:
                needed.update(self.arguments(node))
        return sorted(needed)

    def _add(self, node: Node) -> int:
        if node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
        return self._numbers[node]


class Program:
    """Some nodes of a graph as a function of others. What is undefined comes out as NaN."""

    def __init__(self, graph: Graph, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        self._on_floats = _function(graph, inputs, outputs, on_floats=True)
        self._on_arrays = _function(graph, inputs, outputs, on_floats=False)

    def at(self, point: Sequence[float]) -> Sequence[float]:
        """The outputs for plain floats."""
        try:
            return self._on_floats(*point)
        except (ArithmeticError, ValueError):  # NumPy carries on where `math` gives up
            return [float(output) for output in self.over(np.array(point))]

    def over(self, inputs: Iterable[Any]) -> Sequence[Array]:
        """The outputs for NumPy values that broadcast. A constant output stays a plain number."""
        with np.errstate(all="ignore"):
            return self._on_arrays(*inputs)


def _function(
    graph: Graph, inputs: Sequence[int], outputs: Sequence[int], on_floats: bool
) -> Callable[..., Any]:
    """Straight-line Python, spelled from node numbers alone: none of the typed text is in it."""
    inline, lines = _INLINE_ON_FLOATS if on_floats else _INLINE, []
    scope: dict[str, Any] = {"__builtins__": {}}
    for node in graph.needed_for(outputs):
        kind, arguments = graph.nodes[node][0], [f"n{i}" for i in graph.arguments(node)]
        if kind == "number":
            scope[f"n{node}"] = graph.constant(node)
        elif kind in inline:
            lines.append(f"n{node} = {inline[kind].format(*arguments)}")
        elif kind != "variable":
            operation = OPERATIONS[kind]
            scope[f"f{node}"] = operation.on_floats if on_floats else operation.on_arrays
            lines.append(f"n{node} = f{node}({', '.join(arguments)})")
    given, wanted = ("".join(f"n{node}, " for node in nodes) for nodes in (inputs, outputs))
    exec("\n    ".join([f"def formula({given}):", *lines, f"return ({wanted})"]), scope)
    return scope["formula"]
