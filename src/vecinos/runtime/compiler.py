"""All that leans on Numba's internals: its compiler's libraries and its dispatchers' cache.

Left alone, Numba optimises every helper and makes machine code of it, and does so again inside each
caller. Here a helper stays LLVM IR, and is optimised once, as part of a kernel.
"""

import pickle
import sys
from collections.abc import Callable
from functools import cache, cached_property
from types import SimpleNamespace
from typing import Any

import llvmlite
import numba
from numba.core import caching, codegen, compiler, serialize, types

from vecinos.runtime import target
from vecinos.runtime.cache import has_entries, read_entry, write_entry


def new_kernel(function: Any, fingerprint: Callable[[], str], **options: Any) -> Any:
    """A dispatcher whose machine code is cached for as long as `fingerprint()` stays the same."""
    dispatcher = numba.njit(pipeline_class=_KernelCompiler, **options)(function)
    dispatcher._cache = _KernelCache(function, fingerprint)
    return dispatcher


def attach_helper(function: Any, **options: Any) -> None:
    """Let kernels call a plain function."""
    jit = numba.njit(pipeline_class=_HelperCompiler, no_cpython_wrapper=True, **options)
    function.dispatcher = jit(function)  # the type holds it only weakly
    function._numba_type_ = function.dispatcher._numba_type_


class _Codegen(codegen.JITCPUCodegen):
    """Tunes for this CPU, but keeps to the instructions that its whole family has."""

    def _get_host_cpu_features(self) -> str:
        return target.FEATURES


_codegen = cache(lambda: _Codegen("vecinos"))


class _HelperLibrary(codegen.JITCodeLibrary):
    # Numba would store a pointer in the helper's machine code, but there is none.
    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _HelperCompiler(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _HelperLibrary(_codegen(), function.__qualname__)
        return super().compile_extra(function)


class _KernelCompiler(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _codegen().create_library(function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _KernelCache(caching.NullCache):
    """Keeps a dispatcher's machine code in `vecinos.runtime.cache`."""

    def __init__(self, function: Callable[..., Any], fingerprint: Callable[[], str]) -> None:
        self._name, self._fingerprint = _qualified(function), fingerprint

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (content := read_entry(self._key, repr(_spelt(signature)))) is None:
            return None
        context.refresh()
        return compiler.CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Any, result: Any) -> None:
        write_entry(self._key, repr(_spelt(signature)), serialize.dumps(result._reduce()))

    def has_entries(self) -> bool:
        return has_entries(self._key)

    @cached_property
    def _key(self) -> str:
        config = numba.config
        tools = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        settings = config.BOUNDSCHECK, int(config.OPT), config.DEBUGINFO_DEFAULT
        machine = sys.platform, target.INSTRUCTION_SET, target.TARGET
        return repr((self._name, self._fingerprint(), tools, settings, machine))


def _spelt(kind: Any) -> Any:
    """A Numba type in full: its own name omits the module of a named tuple."""
    if isinstance(kind, types.BaseNamedTuple):
        return _qualified(kind.instance_class), _spelt(tuple(kind))
    return list(map(_spelt, kind)) if isinstance(kind, tuple | types.BaseTuple) else str(kind)


def _qualified(named: Any) -> str:
    return f"{named.__module__}.{named.__qualname__}"
