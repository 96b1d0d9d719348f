"""Settings for a whole process, which the command may change and a library may not."""

import atexit
import ctypes
import gc
import os
import platform

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def tune_process() -> None:
    """Call before importing JAX."""
    # Each core already has a thread that waits for its replication.
    os.environ.setdefault("JAX_CPU_ENABLE_ASYNC_DISPATCH", "false")
    # Importing and tracing make many objects and hardly any garbage.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # the last collection would take half a second
    if platform.libc_ver()[0] == "glibc":
        # Keep freed memory. Faulting it in again for each replication takes a tenth of the time.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 64 << 20)
        mallopt(_M_TOP_PAD, 64 << 20)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)
