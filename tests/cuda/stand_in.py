"""A stand-in for a GPU that checks what the simulator cannot: the code that numba-cuda generates.

Each kernel is compiled as for a real launch. Its LLVM code is then compiled again for the host, and run one worker
after another, the last first, on host memory. A team has one lane.
"""

import ctypes
import re
from functools import cache
from itertools import product
from types import SimpleNamespace

import llvmlite.binding as llvm
import numba
from numba.cuda import dispatcher

from hitsieve.hough.backends.cuda import runtime, voting
from hitsieve.hough.backends.cuda.runtime import compiler, simulated

CAPABILITY = 9, 0
_REGISTER = re.compile(r'declare i32 @"llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.(\w)"\(\)')
_REGISTER_AS_GLOBAL = r"""
@\1_\2 = weak global i32 0
define linkonce_odr i32 @"llvm.nvvm.read.ptx.sreg.\1.\2"() {
  %value = load i32, ptr @\1_\2
  ret i32 %value
}
"""
_BETWEEN_LANES = re.compile(r'declare (.*@"llvm\.nvvm\.(?:bar|vote|shfl).*\))')
_LIBDEVICE = """
declare i64 @llvm.cttz.i64(i64, i1)
define i32 @__nv_ffsll(i64 %word) {
  %zeros = call i64 @llvm.cttz.i64(i64 %word, i1 false)
  %short = trunc i64 %zeros to i32
  %place = add i32 %short, 1
  ret i32 %place
}
"""
_FLOAT_ATOMIC = """define linkonce_odr {0} @"\\1"(ptr %place, {0} %value) {{
  %old = atomicrmw fadd ptr %place, {0} %value monotonic
  ret {0} %old
}}"""


def _for_host(code):
    code = re.sub(r"^target .*$", "", code, flags=re.MULTILINE).replace("ptx_kernel ", "")
    code = _BETWEEN_LANES.sub(r"define linkonce_odr \1 { unreachable }", _REGISTER.sub(_REGISTER_AS_GLOBAL, code))
    code = re.sub(r'call i64 asm sideeffect "mov.u64 \$0, %globaltimer;".*', "add i64 0, 0", code)
    code = re.sub(r'call void asm sideeffect "prefetch.*', "", code)
    for kind in ("float", "double"):
        code = re.sub(rf'declare {kind} @"([^"]*atomic[^"]*)".*', _FLOAT_ATOMIC.format(kind), code)
    code = re.sub(r"__nv_(?!ffsll)", "", code.replace("llvm.nvvm.", "nvvm."))  # libm has the rest
    return llvm.parse_assembly(re.sub(r"^!nvvm.*$", "", code, flags=re.MULTILINE))


@cache
def library(kernel):
    return compiler.library(kernel, CAPABILITY, team=1)


@cache
def checked_ptx(kernel):
    """Return a kernel's PTX as a GPU gets it, once that has been assembled."""
    kernel = kernel._replace(on_chip=kernel.step is voting.vote_slices)
    ptx = compiler.ptx_of(compiler.library(kernel, CAPABILITY), CAPABILITY)
    assert compiler.assembled(ptx, CAPABILITY).startswith(b"\x7fELF")
    return ptx


@cache
def _compiled(kernel):
    module = llvm.parse_assembly(_LIBDEVICE)
    for code in dict.fromkeys(library(kernel).llvm_strs):
        module.link_in(_for_host(code))
    engine = llvm.create_mcjit_compiler(module, llvm.Target.from_default_triple().create_target_machine(opt=0))
    engine.finalize_object()
    run = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)(engine.get_function_address(library(kernel)._entry_name))
    return engine, run


class StandIn(simulated.Simulator):
    name, block = "a stand-in", 3

    def __init__(self):
        super().__init__()
        self.kernels = set()  # that have run

    def run(self, launch):
        (engine, run), workers = _compiled(launch.kernel), 1 if launch.kernel.team else self.block
        self.kernels.add(launch.kernel)
        for block, worker in product(reversed(range(launch.blocks)), reversed(range(workers))):
            registers = {"ctaid_x": block, "tid_y": worker, "nctaid_x": launch.blocks, "ntid_y": workers}
            for name, value in registers.items():
                if address := engine.get_global_value_address(name):
                    ctypes.c_int32.from_address(address).value = value
            run(*launch[2:])


_DEVICE = StandIn()


def install(patch):
    """`patch` is a pytest.MonkeyPatch."""
    device = SimpleNamespace(compute_capability=CAPABILITY)
    patch.setattr(dispatcher, "get_current_device", lambda: device)
    patch.setattr(numba.cuda.cudadrv.devices, "get_context", lambda: SimpleNamespace(device=device))
    patch.setattr(runtime, "_opened", [_DEVICE])
