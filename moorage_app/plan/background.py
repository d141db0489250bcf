"""Runs a computation on another core."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def in_background(compute: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Start `compute` in a fork, and yield a function that waits for its result.

    A fork has the inputs already, and copying them to a new process would take longer than most
    searches do.
    """
    processes = multiprocessing.get_context("fork")
    receiving, sending = processes.Pipe(duplex=False)

    def run() -> None:
        # Ctrl-C ends the parent, which ends this.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        sending.send(compute())

    process = processes.Process(target=run, daemon=True)
    process.start()
    sending.close()
    try:
        yield receiving.recv
    finally:
        process.kill()
        process.join()
        receiving.close()
