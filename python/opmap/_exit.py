"""Python ends a daemon thread at exit by unwinding it, which aborts in native code. So such calls are ended first."""

import atexit
import contextlib
import os
import threading
from collections.abc import Iterator


class DaemonCalls:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.changed = threading.Condition()
        self.count = 0
        self.is_exiting = False

    def stop_if_exiting(self) -> None:
        if self.is_exiting and threading.current_thread().daemon:
            raise SystemExit

    @contextlib.contextmanager
    def counted(self) -> Iterator[None]:
        step = int(threading.current_thread().daemon)
        with self.changed:
            self.stop_if_exiting()
            self.count += step
        try:
            yield
        finally:
            with self.changed:
                self.count -= step
                self.changed.notify_all()

    def end_all(self) -> None:
        with self.changed:
            self.is_exiting = True
            self.changed.wait_for(lambda: self.count == 0)


daemon_calls = DaemonCalls()
atexit.register(daemon_calls.end_all)
os.register_at_fork(after_in_child=daemon_calls.forget)
