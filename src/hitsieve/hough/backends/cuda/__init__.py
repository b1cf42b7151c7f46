"""Finding on a GPU: from an event's columns to the candidates of each pass.

backend            runs a pass for one event, and again if it needs more room
measuring          local coordinates, which stay on the device for all passes
sorting, voting    a pass's steps up to the fired cells, a kernel each
seeding, growing   and from there to the candidates; `counting` orders their output and notices full buffers
plan               a pass's tables and arrays in device memory; `tables` works out the seeds'
job                runs steps as one CUDA graph, on one of a few streams
rows               the operations on rows, shared among the threads of a warp
records            how kernels find their arguments
runtime            all that imports numba-cuda. It compiles the CPU's jitted functions for the device

Choosing among the candidates and the final fit are the host's.
"""

from hitsieve.support.errors import UnfitMachineError, import_extra


def require_gpu() -> None:
    import_extra("numba_cuda", "cuda")
    if not import_extra("hitsieve.hough.backends.cuda.runtime", "cuda").is_available():
        raise UnfitMachineError(
            "the cuda backend found no NVIDIA GPU with a driver for CUDA 13: see whether nvidia-smi lists one, "
            "or use --backend cpu"
        )
