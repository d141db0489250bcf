"""Keeps Python's cycle collector from stopping the server for a pass over the whole cache."""

import gc
import time

# A full pass then comes after some 30,000 new objects, which it visits in a few tens of ms.
_THRESHOLDS = (2000, 2, 2)
_LONG_PASS_SECONDS = 0.01


def shorten_collections() -> None:
    """What survives a long pass is never visited again, and is still freed once unreferenced.

    The cache holds no cycles, so only those of the few requests then in flight are left behind.
    """
    started = 0.0

    def watch(phase: str, details: dict[str, int]) -> None:
        nonlocal started
        if phase == "start":
            started = time.thread_time()
        elif details["generation"] == 2 and time.thread_time() - started > _LONG_PASS_SECONDS:
            gc.freeze()

    gc.set_threshold(*_THRESHOLDS)
    gc.callbacks.append(watch)
