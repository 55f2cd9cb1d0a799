"""Starts threads that their starter can do without."""

from __future__ import annotations

import threading


def started(thread: threading.Thread) -> bool:
    """False if the process has no thread to spare, or is ending. A caller can always finish alone."""
    try:
        thread.start()
    except RuntimeError:
        if thread.ident is not None:  # It came from a signal handler.
            raise
        return False
    return True
