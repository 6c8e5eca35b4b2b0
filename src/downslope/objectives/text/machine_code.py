"""A formula and its slopes as machine code, for long runs.

It does the same arithmetic as the formula on plain floats, in the same order and with the same C
library, so a run is the same with it or without.
"""

import struct
from collections.abc import Sequence

import llvmlite.binding as llvm

from downslope.engine.native import machine
from downslope.engine.native.kernels import ENTRY, Kernel
from downslope.objectives.text.graph import Graph
from downslope.objectives.text.operations import OPERATIONS

# In LLVM's language: u and v are the arguments, and w is the result. Any other operation is the C
# function of its name.
_SPELLED = {
    "+": "{w} = fadd double {u}, {v}",
    "-": "{w} = fsub double {u}, {v}",
    "*": "{w} = fmul double {u}, {v}",
    "/": "{w} = fdiv double {u}, {v}",
    "^": "{w} = call double @pow(double {u}, double {v}) nobuiltin",
    "negative": "{w} = fneg double {u}",
    "abs": "{w} = call double @llvm.fabs.f64(double {u})",
    "times": """{w}.product = fmul double {u}, {v}
        {w}.u = fcmp une double {u}, 0.0
        {w}.v = fcmp une double {v}, 0.0
        {w}.both = and i1 {w}.u, {w}.v
        {w} = select i1 {w}.both, double {w}.product, double 0.0""",
    "max": """{w}.above = fcmp ogt double {u}, {v}
        {w}.nan = fcmp uno double {u}, 0.0
        {w}.first = or i1 {w}.above, {w}.nan
        {w} = select i1 {w}.first, double {u}, double {v}""",
    "sign": """{w}.one = call double @llvm.copysign.f64(double 1.0, double {u})
        {w}.signed = fcmp one double {u}, 0.0
        {w} = select i1 {w}.signed, double {w}.one, double {u}""",
    "softplus": """{w}.size = call double @llvm.fabs.f64(double {u})
        {w}.down = fneg double {w}.size
        {w}.odds = call double @exp(double {w}.down)
        {w}.rest = call double @log1p(double {w}.odds)
        {w}.above = fcmp ogt double {u}, 0.0
        {w}.line = select i1 {w}.above, double {u}, double 0.0
        {w} = fadd double {w}.line, {w}.rest""",
}


def gradient_kernel(graph: Graph, inputs: Sequence[int], outputs: Sequence[int]) -> Kernel:
    """It gives the first output and stores the others. Its model is two addresses: from and to."""
    lines = [
        *_declarations(),
        f"define double @{ENTRY}(ptr %model, i64 %step) {{",
        "%second = getelementptr ptr, ptr %model, i64 1",
        "%inputs = load ptr, ptr %model",
        "%outputs = load ptr, ptr %second",
    ]
    for place, node in enumerate(inputs):
        lines.append(f"%from{place} = getelementptr double, ptr %inputs, i64 {place}")
        lines.append(f"%n{node} = load double, ptr %from{place}")
    lines += [_instruction(graph, n) for n in graph.needed_for(outputs) if graph.arguments(n)]
    for place, node in enumerate(outputs[1:]):
        lines.append(f"%to{place} = getelementptr double, ptr %outputs, i64 {place}")
        lines.append(f"store double {_operand(graph, node)}, ptr %to{place}")
    module = llvm.parse_assembly(
        "\n".join([*lines, f"ret double {_operand(graph, outputs[0])} }}"])
    )
    return Kernel(_signature, machine.target_machine().emit_object(module))


def _signature(model: int, step: int) -> float:
    raise NotImplementedError


def _declarations() -> list[str]:
    counts = {name: len(known.slopes) for name, known in OPERATIONS.items() if name not in _SPELLED}
    counts |= {"pow": 2, "llvm.fabs.f64": 1, "llvm.copysign.f64": 2}
    return [f"declare double @{name}({', '.join(['double'] * n)})" for name, n in counts.items()]


def _instruction(graph: Graph, node: int) -> str:
    operation, given = graph.nodes[node][0], [_operand(graph, n) for n in graph.arguments(node)]
    if operation in _SPELLED:
        return _SPELLED[operation].format(w=f"%n{node}", u=given[0], v=given[-1])
    return f"%n{node} = call double @{operation}({', '.join(f'double {u}' for u in given)})"


def _operand(graph: Graph, node: int) -> str:
    value = graph.constant(node)
    return f"%n{node}" if value is None else "0x" + struct.pack(">d", value).hex()
