"""Compile a kernel with Numba, into object code that stands alone."""

from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.extending import register_jitable

from downslope.engine.native import elementary, lowering, machine, tiles  # noqa: F401
from downslope.engine.native.kernels import ENTRY, argument_types, references
from downslope.engine.native.numba_types import numba_type

# Kernels neither raise nor allocate, so all they may need from outside is the C library.
_C_LIBRARY = {"memcpy", "memmove", "memset", "pow", "powf", "sqrt", "sqrtf"}


def compile_object(function: Callable[..., float], real: np.dtype, data: np.dtype) -> bytes:
    for used in references(function)[1:]:
        if not isinstance(used, type):
            _make_callable(used)
    arguments = [numba_type(kind, real, data) for kind in argument_types(function)]
    built = numba.cfunc(numba.float64(*arguments), error_model="numpy")(function)
    module = llvm.parse_assembly(built.inspect_llvm())
    module.get_function(built.native_name).name = ENTRY
    target = machine.target_machine()
    _keep_only_the_entry(module, target)
    needed = {f.name for f in module.functions if f.is_declaration and f.name[:5] != "llvm."}
    if not needed <= _C_LIBRARY:
        raise RuntimeError(f"The kernel {function.__name__} needs {needed - _C_LIBRARY}.")
    return target.emit_object(module)


@cache
def _make_callable(function: Any) -> None:
    register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function)


def _keep_only_the_entry(module: llvm.ModuleRef, target: llvm.TargetMachine) -> None:
    """Fold Numba's calling convention, and its paths for exceptions, out of the module."""
    for value in [*module.functions, *module.global_variables]:
        if not value.is_declaration and value.name != ENTRY:
            value.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.loop_unrolling = False  # Numba has done what was wanted
    passes = llvm.create_pass_builder(target, tuning)
    passes.getModulePassManager().run(module, passes)
