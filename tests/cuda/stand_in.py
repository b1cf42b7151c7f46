"""A stand-in for a GPU that checks what the simulator cannot: the code that numba-cuda generates.

Each kernel is compiled as for a real launch, down to PTX for sm_90. Its LLVM code is then compiled again for the host,
and run one thread after another, the last first, on host memory.
"""

import ctypes
import re
from functools import cache
from itertools import product
from time import perf_counter
from types import SimpleNamespace

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.cuda import dispatcher

from hitsieve.hough.backends.cuda import runtime

PTX = {}  # by the name of a step
_REGISTER = re.compile(r'declare i32 @"llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.(\w)"\(\)')
_REGISTER_AS_GLOBAL = r"""
@\1_\2 = global i32 0
define i32 @"llvm.nvvm.read.ptx.sreg.\1.\2"() {
  %value = load i32, ptr @\1_\2
  ret i32 %value
}
"""
_LIBDEVICE = """
declare i64 @llvm.cttz.i64(i64, i1)
define i32 @__nv_ffsll(i64 %word) {
  %zeros = call i64 @llvm.cttz.i64(i64 %word, i1 false)
  %short = trunc i64 %zeros to i32
  %place = add i32 %short, 1
  ret i32 %place
}
"""


def _for_host(code):
    code = re.sub(r"^target .*$", "", code, flags=re.MULTILINE).replace("ptx_kernel ", "")
    code = _REGISTER.sub(_REGISTER_AS_GLOBAL, code)
    code = re.sub(r"__nv_(?!ffsll)", "", code.replace("llvm.nvvm.read.ptx.sreg.", "read."))  # libm has the rest
    return llvm.parse_assembly(re.sub(r"^!nvvm.*$", "", code, flags=re.MULTILINE))


@cache
def _compiled(kernel):
    compiled = dispatcher._Kernel(kernel.py_func, (numba.int64[::1],))
    PTX[kernel.py_func.__name__] = compiled.inspect_asm((9, 0))
    module = llvm.parse_assembly(_LIBDEVICE)
    for code in dict.fromkeys(compiled._codelibrary.llvm_strs):
        module.link_in(_for_host(code))
    engine = llvm.create_mcjit_compiler(module, llvm.Target.from_default_triple().create_target_machine(opt=0))
    engine.finalize_object()
    return engine, ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 7)(engine.get_function_address(compiled.entry_name))


def _launch(kernel, jobs, count, threads, stream):
    with runtime._LAUNCHING:
        (engine, run), blocks = _compiled(kernel), runtime.threads_for(threads) // runtime.BLOCK
        for job, block, thread in product(*(reversed(range(size)) for size in (count, blocks, runtime.BLOCK))):
            registers = {"ctaid_y": job, "ctaid_x": block, "tid_x": thread, "nctaid_x": blocks, "ntid_x": runtime.BLOCK}
            for name, value in registers.items():
                ctypes.c_int32.from_address(engine.get_global_value_address(name)).value = value
            run(0, 0, len(jobs), 8, jobs.ctypes.data, len(jobs), 8)


class _DeviceArray(np.ndarray):
    @property
    def __cuda_array_interface__(self):
        return self.__array_interface__

    def copy_to_device(self, source, stream):
        self[:] = source

    def copy_to_host(self, target=None, stream=0):
        target = np.empty(len(self), self.dtype) if target is None else target
        target[:] = self
        return target


def _dirty(size, dtype):
    """Fresh memory holds anything, and no step may count on zeros."""
    return np.full(size, 0x7B7B7B7B7B7B7B7B, dtype)


def install(patch):
    """`patch` is a pytest.MonkeyPatch."""
    device = SimpleNamespace(compute_capability=(9, 0))
    patch.setattr(dispatcher, "get_current_device", lambda: device)
    patch.setattr(numba.cuda.cudadrv.devices, "get_context", lambda: SimpleNamespace(device=device))
    patch.setattr(runtime._api, "device_array", lambda size, dtype: _dirty(size, dtype).view(_DeviceArray))
    patch.setattr(runtime._api, "pinned_array", _dirty)
    replacements = {
        "BLOCK": 3,
        "MAX_BLOCKS": 2,
        "launch": _launch,
        "is_available": lambda: True,
        "new_stream": object,
        "wait_for": lambda stream: None,
        "mark": lambda stream: perf_counter(),
        "seconds_between": lambda earlier, later: later - earlier,
    }
    for name, value in replacements.items():
        patch.setattr(runtime, name, value)
