"""Compiling a step for a GPU, and keeping its machine code on disk."""

# mypy: disable-error-code="attr-defined, name-defined"

import hashlib
import math
import re
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
from llvmlite import ir
from numba.cuda import cgutils, compiler, extending, types
from numba.cuda.cudadrv import driver
from numba.cuda.np.arrayobj import populate_array
from numba.cuda.typing.templates import AttributeTemplate

from hitsieve.compiled.cache import KernelCache
from hitsieve.compiled.instructions import bit_count, lowest_bit, signed
from hitsieve.compiled.jit import PORTABLE
from hitsieve.hough.backends.cuda.records import WORD, ArrayKind, RecordKind
from hitsieve.hough.backends.cuda.runtime.base import Kernel
from hitsieve.hough.backends.cuda.runtime.integers import short_indices
from hitsieve.hough.backends.cuda.runtime.teams import TEAM, cuda, entry, on_device, prefetch

BLOCK = 128  # threads, unless they are a team
_REGISTERS = 1 << 16  # of a multiprocessor
_LANE_REGISTER = 'call i32 @"llvm.nvvm.read.ptx.sreg.{}.x"()'
_BYTE, _SHORT, _WORD = map(ir.IntType, (8, 32, 64))
_GLOBAL, _SHARED = 1, 3  # address spaces
_ADDRESSES = ir.LiteralStructType([_WORD, _BYTE.as_pointer()])

on_device(signed)(lambda value: np.int64(value))
on_device(bit_count)(lambda word: np.int64(cuda.popc(word)))
on_device(lowest_bit)(lambda word: np.int64(cuda.ffs(word)) - 1)
on_device(np.floor)(lambda value: math.floor(value))
on_device(np.sqrt)(lambda value: math.sqrt(value))
on_device(np.exp)(lambda value: math.exp(value))


class _Record(types.Type):
    """A record's address, and a pointer to the worker's own memory."""

    def __init__(self, kind: RecordKind) -> None:
        self.kind = kind
        super().__init__(name=f"record_{hashlib.sha256(repr(kind).encode()).hexdigest()[:12]}")


def _type_of(kind: Any) -> Any:
    if isinstance(kind, ArrayKind):
        return types.Array(_type_of(kind.dtype), kind.ndim, "C")
    return _Record(kind) if isinstance(kind, RecordKind) else getattr(types, kind.replace("bool", "boolean"))


@extending.register_model(_Record)
class _RecordModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, record: _Record) -> None:
        super().__init__(manager, record, _ADDRESSES)


@extending.infer_getattr
class _Fields(AttributeTemplate):
    key = _Record

    def generic_resolve(self, record: _Record, name: str) -> Any:
        return _type_of(record.kind.field(name)[0]) if name in record.kind.names else None


def _global_pointer(builder: Any, address: Any, target: Any) -> Any:
    return builder.addrspacecast(builder.inttoptr(address, target.as_pointer(_GLOBAL)), target.as_pointer())


def _array(context: Any, builder: Any, kind: ArrayKind, words: list, own: Any) -> Any:
    (address, *shape), itemsize = words, np.dtype(kind.dtype).itemsize
    strides, item = [_WORD(itemsize)], context.get_data_type(_type_of(kind.dtype))
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    if kind.own:
        data = builder.bitcast(builder.gep(own, [address]), item.as_pointer())
    else:
        data = _global_pointer(builder, address, item)
    array = context.make_array(_type_of(kind))(context, builder)
    populate_array(array, data, shape, strides, itemsize, None)
    return array._getvalue()


def _constant(builder: Any, address: Any, kind: Any) -> Any:
    """No kernel writes a record, so this load can leave a loop."""
    value = builder.load(_global_pointer(builder, address, kind))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@extending.lower_getattr_generic(_Record)
def _field(context: Any, builder: Any, record: _Record, value: Any, name: str) -> Any:
    (kind, start), first = record.kind.field(name), builder.extract_value(value, 0)
    address = builder.add(first, _WORD(WORD * start))
    if isinstance(kind, RecordKind):
        return builder.insert_value(value, address, 0)
    if isinstance(kind, ArrayKind):
        words = [_constant(builder, address, _WORD)]
        for axis in range(1, kind.ndim + 1):
            words.append(builder.zext(_constant(builder, builder.add(address, _WORD(WORD * axis)), _SHORT), _WORD))
        return _array(context, builder, kind, words, builder.extract_value(value, 1))
    if kind == "float64":
        return _constant(builder, address, ir.DoubleType())
    return context.cast(builder, _constant(builder, address, _SHORT), types.int32, _type_of(kind))


def _reader(kernel: Kernel) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if kernel.on_chip:
            chip = ir.GlobalVariable(builder.module, ir.ArrayType(_BYTE, 0), "on_chip", _SHARED)
            chip.align = 16
            own = builder.addrspacecast(builder.bitcast(chip, _BYTE.as_pointer(_SHARED)), _BYTE.as_pointer())
        else:
            own = _global_pointer(builder, values[1], _BYTE)
        return cgutils.make_anonymous_struct(builder, [values[0], own], _ADDRESSES)

    @extending.intrinsic
    def job_at(_: Any, job: Any, own: Any) -> Any:
        return _Record(kernel.kind)(types.int64, types.int64), build

    return job_at


@extending.intrinsic
def _prefetch(_: Any, array: Any, row: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(array)(context, builder, values[0])
        address = builder.ptrtoint(cgutils.get_item_pointer(context, builder, array, whole, values[1:]), _WORD)
        builder.asm(ir.FunctionType(ir.VoidType(), [_WORD]), "prefetch.global.L1 [$0];", "l", [address], True)
        return context.get_dummy_value()

    return types.void(array, types.int64), build


on_device(prefetch)(lambda array, row: _prefetch(array, row))  # type: ignore[call-arg]


@extending.intrinsic
def _note_time(_: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        now = builder.asm(ir.FunctionType(_WORD, []), "mov.u64 $0, %globaltimer;", "=l", [], side_effect=True)
        builder.store(now, _global_pointer(builder, values[0], _WORD))
        return context.get_dummy_value()

    return types.void(types.int64), build


@cache
def _share(function: Callable) -> None:
    on_device(function)(function)


def _tuned(code: str, lanes: int) -> str:
    """Tell the compiler a worker's lanes, and keep the code small: it has to fit a multiprocessor's cache."""
    code = code.replace(_LANE_REGISTER.format("ntid"), f"add i32 {lanes}, 0")
    code = code.replace(_LANE_REGISTER.format("tid"), "add i32 0, 0") if lanes == 1 else code
    return re.sub(r"^(define .*\))( alwaysinline)?( !dbg.*|)$", r"\1 optsize alwaysinline\3", code, flags=re.MULTILINE)


def library(kernel: Kernel, capability: tuple[int, int], team: int = TEAM) -> Any:
    """Return a kernel as numba-cuda's code library, which gives its LLVM code, PTX and machine code."""
    threads = TEAM if kernel.team else BLOCK
    options = {"cc": capability, "launch_bounds": (threads, _REGISTERS // kernel.registers // threads)}
    with short_indices():
        for function in PORTABLE:
            _share(function)
        run = entry(kernel.step, _reader(kernel), _note_time)
        code = compiler._compile_pyfunc_with_fixup(run, (types.int64,) * 4, device=False, abi="numba", **options)[0]
    code._llvm_strs = [_tuned(module, team if kernel.team else 1) for module in code.llvm_strs]
    return code


def ptx_of(code: Any, capability: tuple[int, int]) -> str:
    """The assembler would unroll loops too."""
    return code.get_asm_str(capability).replace(".address_size 64", '.address_size 64\n.pragma "nounroll";', 1)


def assembled(ptx: str, capability: tuple[int, int]) -> bytes:
    linker = driver._Linker(cc=capability)
    linker.add_ptx(ptx.encode())
    return bytes(linker.complete().code)


def machine_code(kernel: Kernel, capability: tuple[int, int]) -> tuple[bytes, bytes]:
    """Return a kernel's name, and its cubin."""
    kept, settings = KernelCache(kernel.step), (*kernel[1:], capability, version("numba-cuda"))
    if (body := kept.read(*settings)) is None:
        code = library(kernel, capability)
        body = code._entry_name.encode() + b"\0" + assembled(ptx_of(code, capability), capability)
        kept.write(body, *settings)
    name, _, cubin = body.partition(b"\0")
    return name, cubin
