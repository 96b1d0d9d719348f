"""The command's process."""

import os
import sys

# Keep freed memory, and ask for huge pages. Faults on small ones take a tenth of a usual study's
# time, and those and their lookups a quarter of one with 100,000 nodes.
ALLOCATOR = {
    "mmap_threshold": 64 << 20,
    "top_pad": 64 << 20,
    "trim_threshold": 256 << 20,
    "hugetlb": 1,
}
TUNABLES = ":".join(f"glibc.malloc.{name}={value}" for name, value in ALLOCATOR.items())


def run() -> int:
    if sys.platform == "linux" and "GLIBC_TUNABLES" not in os.environ:
        os.environ["GLIBC_TUNABLES"] = TUNABLES  # they are read only as a process starts
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    from jaxdmon.cli.main import main

    return main()


if __name__ == "__main__":
    raise SystemExit(run())
