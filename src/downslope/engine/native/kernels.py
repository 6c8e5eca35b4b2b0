"""Kernels: compiled once by Numba, kept on disk as machine code, and called by address.

Numba's own cache needs Numba loaded, which takes longer than a small fit. It also misses changes
in other files and trusts a damaged entry. So we keep the object code ourselves, under a digest of
every source file that went into it.
"""

import ctypes
import hashlib
import logging
import math
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from platformdirs import user_cache_path

from downslope.engine import interrupts
from downslope.engine.native import machine
from downslope.engine.native.memory import Struct, c_type

ENTRY = "downslope_kernel"
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit a half-compiled kernel
    os.register_at_fork(
        before=_lock.acquire,
        after_in_parent=_lock.release,
        after_in_child=_lock._at_fork_reinit,  # type: ignore[attr-defined]
    )


class Kernel:
    """Machine code for a function whose arguments are annotated. Calling it frees the GIL."""

    def __init__(self, function: Callable[..., float], code: bytes) -> None:
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine.target_machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address(ENTRY)
        self._call = _prototype(*argument_types(function))(self.address)

    def __call__(self, *arguments: float) -> float:
        result = self._call(*arguments)
        if _failure.error is not None:
            error, _failure.error = _failure.error, None
            raise error
        return result


class Callback:
    """A Python function in a kernel's place. What it raises comes out of the outermost kernel."""

    def __init__(self, function: Callable[..., float]) -> None:
        def guarded(*arguments: float) -> float:
            try:
                return function(*arguments) if _failure.error is None else math.nan
            except BaseException as error:
                _failure.error = error
                return math.nan  # which stops the loop before it takes the step

        self._pointer = _prototype(*argument_types(function))(guarded)
        self.address = ctypes.c_int64.from_buffer(self._pointer).value

    __call__ = property(lambda self: self._pointer)


class _Failure(threading.local):
    error: BaseException | None = None


_failure = _Failure()
_loaded: dict[tuple[Any, ...], Kernel] = {}


def kernel(function: Callable[..., float], real: np.dtype, data: np.dtype | None = None) -> Kernel:
    """The kernel for a function, with `Reals` and `Data` standing for these types."""
    key = (function, real, real if data is None else data)
    if key not in _loaded:
        path = cache_folder() / f"{function.__name__}-{_digest(*key)}.kernel"
        code = _read(path) or _elsewhere(_compile, path, *key)
        with _lock:
            _loaded.setdefault(key, Kernel(function, code))
    return _loaded[key]


def argument_types(function: Callable[..., float]) -> list[Any]:
    return [kind for name, kind in function.__annotations__.items() if name != "return"]


def references(function: Any) -> list[Any]:
    """The function, and the compiled functions and structs that it uses, directly or not."""
    found = [function]
    for item in found:
        for value in _mentioned_by(item):
            is_struct = isinstance(value, type) and issubclass(value, Struct)
            if (is_struct or hasattr(value, "is_compiled")) and value not in found:
                found.append(value)
    return found


def cache_folder() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen, "downslope") if chosen else user_cache_path("downslope")


def _mentioned_by(item: Any) -> list[Any]:
    if isinstance(item, type):
        return list(item.fields.values())  # type: ignore[attr-defined]
    named = [item.__globals__.get(name) for name in item.__code__.co_names]
    return named + [cell.cell_contents for cell in item.__closure__ or ()] + argument_types(item)


@cache
def _prototype(*annotations: Any) -> Any:
    return ctypes.CFUNCTYPE(ctypes.c_double, *map(c_type, annotations))


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return stored[32:]
    return None


def _compile(path: Path, function: Callable[..., float], real: np.dtype, data: np.dtype) -> bytes:
    with _lock:
        if code := _read(path):  # another thread was first
            return code
        _announce()
        from downslope.engine.native.compiler import compile_object

        code = compile_object(function, real, data)
        with suppress(OSError):  # with nowhere to write, each process compiles for itself
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.write_bytes(hashlib.sha256(code).digest() + code)  # a torn write fails the check
        return code


def _elsewhere(work: Callable[..., bytes], *arguments: Any) -> bytes:
    """Work on another thread: LLVM's calls back into Python would swallow a Ctrl-C on this one."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1)
    result = pool.submit(work, *arguments)
    pool.shutdown(wait=False)
    return interrupts.abandonable(result.result)


def _digest(function: Callable[..., float], real: np.dtype, data: np.dtype) -> str:
    used = references(function)
    files = {Path(str(sys.modules[item.__module__].__file__)) for item in used}
    files.update(Path(__file__).parent.glob("*.py"))
    facts = [item.__qualname__ for item in used], real.str, data.str, __file__
    target = machine.CPU, machine.FEATURES, llvm.llvm_version_info
    digest = hashlib.sha256(repr((facts, target)).encode())
    for file in sorted(files):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:24]


@cache
def _announce() -> None:
    logging.getLogger("downslope").warning(
        "Downslope is compiling its engine for this machine. Later runs reuse the result."
    )
