"""How Python becomes fast machine code. It knows no physics, and no other package touches Numba's or LLVM's internals.

jit           the two decorators, `kernel` and `jitted`; `lowering` sets their rules, and `linking` joins their code
dispatch      a kernel's first call; `cache` keeps its code
structs       named tuples by address
simd, rows    vector registers, and operations on rows of numbers with them; `min_plus` is the trigger's
lanes         arithmetic on those registers, for one track in each lane
vectors       three-vectors as tuples
generators    NumPy's random generators by address
instructions  bit counts, atomics and the cycle counter
memory        alignment and prefetching
threads       `parallel_for` in compiled code
"""
