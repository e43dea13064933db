"""One call at a time in each solver, since the library lets go of the GIL."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._is_working = False
        self._is_abandoned = False
        _ALL.add(self)

    def to_read(self) -> threading.RLock:
        """A turn that a solver's own callbacks may take too."""
        if self._is_abandoned:
            raise RuntimeError(
                "another thread was using this solver when the process forked; make a new Solver"
            )
        return self._lock

    @contextmanager
    def to_work(self) -> Iterator[None]:
        with self.to_read():
            if self._is_working:
                raise ValueError("a solver can't solve or be changed during its own solve")
            try:
                self._is_working = True
                yield
            finally:
                self._is_working = False

    def note_fork(self) -> None:
        """A child has none of the other threads, so a turn that one of them holds never ends."""
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._is_abandoned = True


_ALL: weakref.WeakSet[Turns] = weakref.WeakSet()


def _note_fork() -> None:
    for turns in _ALL:
        turns.note_fork()


os.register_at_fork(after_in_child=_note_fork)
