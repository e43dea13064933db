"""The ranks of an mpi4py communicator, or one process."""

from typing import Any

import numpy as np


class Ranks:
    """As a context manager, it makes an error on one rank an error on all, so that none waits."""

    def __init__(self, comm: Any) -> None:
        self.comm = comm

    def join(self) -> object | None:
        """What a Session takes."""
        if self.comm is None:
            return None
        try:
            from krait import _mpi
        except ImportError as error:
            raise ImportError(
                f"this Krait has no MPI; install it where an MPI is installed: {error}"
            ) from error
        return _mpi.join(self.comm.py2f())

    def sum_before(self, count: int) -> int:
        return 0 if self.comm is None else int(self.comm.exscan(count) or 0)

    def largest(self, sizes: Any) -> Any:
        """The largest of each entry of a NumPy array, or of a number, over all ranks."""
        return sizes if self.comm is None else self.comm.allreduce(sizes, op=np.maximum)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.comm is None:
            return
        messages = self.comm.allreduce([f"rank {self.comm.rank}: {error}"] if error else [])
        if messages and not error:
            raise ValueError(messages[0])


ALONE = Ranks(None)
