"""The interpreter's settings for a process that serves."""

import ctypes
import gc
import platform

from httpx2 import _decoders

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # from glibc's malloc.h


def tune_for_many_threads() -> None:
    gc.collect()  # or what start-up has left, such as the migrations' models, would be frozen too
    gc.freeze()  # spares each collection a walk over everything that was imported
    gc.set_threshold(20_000)  # most objects die with their request, uncollected
    _decoders.MAX_DECODE_CHUNK_SIZE = 64 * 1024  # each thread that reads a compressed reply holds a few
    if platform.libc_ver()[0] == "glibc":
        # By default it keeps a heap for every few threads, and large buffers in them, and returns little.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_ARENA_MAX, 1)
        libc.mallopt(_M_MMAP_THRESHOLD, 256 * 1024)
        libc.malloc_trim(0)
