"""All that leans on Numba's internals: its compiler's libraries and its dispatchers' cache.

Left alone, Numba optimises every helper and makes machine code of it, and does so again inside each
caller. Here a helper stays LLVM IR, and is optimised once, as part of a kernel. Steps that kernels
have no use for are left out.
"""

import gc
import pickle
import signal
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from types import FrameType, SimpleNamespace
from typing import Any, ClassVar

import llvmlite
import numba.extending
from llvmlite.binding import Linkage
from numba.core import caching, cgutils, codegen, compiler, ir, lowering, serialize, types
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering

from vecinos.runtime import target
from vecinos.runtime.cache import read_entry, write_entry
from vecinos.runtime.progress import announce_compilation

# Kernels have no closures, array expressions or `with`, and no reference counts that need a `del`.
_UNUSED_PASSES = {"WithLifting", "InlineClosureLikes", "NopythonRewrites", "IRLegalization"}


def new_kernel(function: Any, fingerprint: str | None, **options: Any) -> Any:
    """A dispatcher whose machine code is cached for as long as `fingerprint` stays the same."""
    dispatcher = numba.njit(pipeline_class=_KernelCompiler, **options)(function)
    dispatcher.compile = _holding_ctrl_c()(dispatcher.compile)
    if fingerprint:
        dispatcher._cache = _KernelCache(function, fingerprint)
    return dispatcher


@contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """Put off a Ctrl-C until the end. Inside the compiler's many finalisers it would be lost."""
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return
    pressed: list[FrameType | None] = []
    signal.signal(signal.SIGINT, lambda number, frame: pressed.append(frame))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if pressed:
            usual(signal.SIGINT, pressed[0])


def address_of(dispatcher: Any, *args: Any) -> int:
    """Where a kernel's machine code is, for arguments of these types. See `call_at`."""
    signature = tuple(map(numba.typeof, args))
    if signature not in dispatcher.overloads:
        dispatcher.compile(signature)
    result = dispatcher.overloads[signature]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def _call_at(_: Any, address: Any, args: Any) -> Any:
    """Call a kernel that returns nothing, with a tuple of the types that `address_of` was shown.

    The caller then compiles once, whichever kernel it is given.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kinds, convention = list(args), context.call_conv
        pointer = convention.get_function_type(types.none, kinds).as_pointer()
        given = cgutils.unpack_tuple(builder, values[1])
        convention.call_function(
            builder, builder.inttoptr(values[0], pointer), types.none, kinds, given
        )

    return types.void(address, args), emit


call_at: Callable[[int, tuple[Any, ...]], None] = numba.extending.intrinsic(_call_at)


def cache_key(dispatcher: Any) -> str | None:
    """What a kernel's entries are filed under, if it is cached at all."""
    entries = getattr(dispatcher, "_cache", None)
    return entries.key if isinstance(entries, _KernelCache) else None


def attach_helper(function: Any, **options: Any) -> None:
    """Let kernels call a plain function."""
    jit = numba.njit(pipeline_class=_HelperCompiler, no_cpython_wrapper=True, **options)
    function.dispatcher = dispatcher = jit(function)  # the type holds it only weakly
    function._numba_type_, template = dispatcher._numba_type_, dispatcher.get_call_template
    # Numba would compile it again for each constant that it is passed.
    dispatcher.get_call_template = lambda args, kws: template([*map(types.unliteral, args)], kws)


class _Typing:
    """Numba's typing context, with a memory: it would resolve each call anew on every pass."""

    calls: ClassVar[dict[Any, Any]] = {}  # of the kernel being compiled, and its helpers

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, args: Any, kws: Any) -> Any:
        call = function, *args, *dict(kws).items()
        if self.calls.get(call) is None:
            self.calls[call] = self._context.resolve_function_type(function, args, kws)
        return self.calls[call]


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


class _KernelLibrary(codegen.JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        # The wrapper that unpacks Python's arguments is long, and its time goes on calls anyway.
        for function in module.functions if module.name == "wrapper" else ():
            if not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        # Once a helper is private, LLVM can drop the many fields of a tuple that it never reads.
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        # Only the second of Numba's two rounds. The first prepares for pruning reference counts.
        passes = self._codegen._module_pass_manager()
        manager, *builder = passes if isinstance(passes, tuple) else [passes]  # by its version
        manager.run(self._final_module, *builder)


class _Lower(lowering.Lower):
    def init(self) -> None:
        """Keep arguments off the stack, from which each use would load all of a tuple's fields."""
        super().init()
        definitions = Counter(
            assignment.target.name
            for block in self.blocks.values()
            for assignment in block.find_insts(ir.Assign)
        )
        first = {at.target.name for at in self.blocks[self.firstblk].find_insts(ir.Assign)}
        self._singly_assigned_vars |= {name for name in first if definitions[name] == 1}


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name, lowering_class = "vecinos_lowering", _Lower


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        self.state.typingctx = _Typing(self.state.typingctx)
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_Lowering if step is NativeLowering else step, description)
            for step, description in manager.passes
            if step.__name__ not in _UNUSED_PASSES
        ]
        manager.finalize()
        return [manager]


class _HelperCompiler(_Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _HelperLibrary(_codegen(), function.__qualname__)
        return super().compile_extra(function)


class _KernelCompiler(_Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        announce_compilation()
        _Typing.calls.clear()
        self.state.library = _KernelLibrary(_codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # each full collection would walk all that scikit-learn has imported
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class _KernelCache(caching.NullCache):
    """Keeps a dispatcher's machine code in `vecinos.runtime.cache`."""

    def __init__(self, function: Callable[..., Any], fingerprint: str) -> None:
        self._name, self._fingerprint = _qualified(function), fingerprint

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (content := read_entry(self.key, repr(_spelled(signature)))) is None:
            return None
        context.refresh()
        with suppress(Exception):  # whatever is wrong with an entry, compiling mends it
            return compiler.CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Any, result: Any) -> None:
        write_entry(self.key, repr(_spelled(signature)), serialize.dumps(result._reduce()))

    @cached_property
    def key(self) -> str:
        config = numba.config
        tools = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        settings = config.BOUNDSCHECK, int(config.OPT), config.DEBUGINFO_DEFAULT
        machine = sys.platform, target.CPU_FAMILY, target.TARGET.name
        return repr((self._name, self._fingerprint, tools, settings, machine))


def _spelled(kind: Any) -> Any:
    """A Numba type in full: its own name omits the module of a named tuple."""
    if isinstance(kind, types.BaseNamedTuple):
        return _qualified(kind.instance_class), _spelled(tuple(kind))
    return list(map(_spelled, kind)) if isinstance(kind, tuple | types.BaseTuple) else str(kind)


def _qualified(named: Any) -> str:
    return f"{named.__module__}.{named.__qualname__}"
