"""Ctrl-C ends a command at once, though Python heeds it only between calls of compiled code."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from hitsieve.support.files import abandon_partial_files

_GRACE = 1.0  # seconds for the main thread to tidy up by itself
_SHOW_CURSOR = "\x1b[?25h\n"  # which a progress bar hides


@contextmanager
def ending_on_interrupt() -> Iterator[None]:
    """After Ctrl-C in the block, exit with status 130. No thread is waited for, and no partial file is left."""
    interrupted = threading.Event()

    def interrupt(number: int, frame: FrameType | None) -> None:
        interrupted.set()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a shell's background job ignores it
        signal.signal(signal.SIGINT, interrupt)
    heard, told = socket.socketpair()
    told.setblocking(False)
    earlier = signal.set_wakeup_fd(told.fileno())
    threading.Thread(target=_watch, args=[heard], daemon=True).start()
    try:
        yield
    finally:
        if interrupted.is_set():
            _end()
        signal.set_wakeup_fd(earlier)
        told.close()


def _watch(heard: socket.socket) -> None:
    with heard:
        while number := heard.recv(1):
            if number[0] == signal.SIGINT:
                time.sleep(_GRACE)
                _end()


def _end() -> None:
    with suppress(BaseException):  # such as a second Ctrl-C
        abandon_partial_files()
        sys.stdout.flush()
        print(_SHOW_CURSOR * sys.stderr.isatty(), end="", file=sys.stderr, flush=True)
    os._exit(128 + signal.SIGINT)
