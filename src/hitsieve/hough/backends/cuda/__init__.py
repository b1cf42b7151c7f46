"""A pass on a GPU: vote, fit and ambiguity resolution, for a batch of events at a time.

    backend          joins the events that threads bring into batches, and gives each batch a stream
    job              a pass's tables and an event's buffers in device memory; `tables` works out the seeds'
    voting, finding  the steps of a pass, a kernel each; `counting` orders their output and notices full buffers
    rows             the operations on rows, for a thread that has no vector registers
    records          how kernels find their arguments; `simulated` reads them in the CUDA simulator
    runtime          the only module that imports numba-cuda. It compiles the CPU's jitted functions for the device

Hits get their local coordinates and are sorted on the host, by the thread that brings them.
"""

from hitsieve.support.errors import UnfitMachineError, import_extra


def require_gpu() -> None:
    import_extra("numba_cuda", "cuda")
    if not import_extra("hitsieve.hough.backends.cuda.runtime", "cuda").is_available():
        raise UnfitMachineError(
            "the cuda backend found no NVIDIA GPU with a driver for CUDA 13: see whether nvidia-smi lists one, "
            "or use --backend cpu"
        )
