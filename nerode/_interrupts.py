"""Ctrl-C ends the program at once, wherever it is.

`KeyboardInterrupt` cannot promise that. It waits for a kernel to return, Numba's compiler prints it and
goes on, and a library that is being imported may turn it into another error. Only a file that is being
written needs clearing up, as a sweep's workers end with their parent.
"""

import os
import signal
import socket
import sys
import threading
from types import FrameType

from automata._shared.files import write_atomically

_ERASE_LINE_AND_SHOW_CURSOR = b"\r\x1b[K\x1b[?25h"


def exit_on_ctrl_c(status: int) -> None:
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return  # A shell starts its background jobs with the signal ignored.
    # A copy, because stderr is closed off while Graphviz runs.
    terminal = os.dup(2) if os.isatty(2) and os.environ.get("TERM") != "dumb" else None

    def leave_unless_writing(frame: FrameType | None) -> None:
        while frame is not None:
            if frame.f_code is write_atomically.__code__:
                return
            frame = frame.f_back
        try:
            if terminal is not None:
                os.write(terminal, _ERASE_LINE_AND_SHOW_CURSOR)
        finally:
            os._exit(status)

    def handle(number: int, frame: FrameType | None) -> None:
        leave_unless_writing(frame)
        raise KeyboardInterrupt  # The writer removes its draft.

    def watch() -> None:
        """Act for the main thread, which runs no handler while it is in compiled code."""
        while numbers := signals.recv(64):
            # A debugger or the user's own code may have taken the signal over.
            if signal.SIGINT in numbers and signal.getsignal(signal.SIGINT) is handle:
                leave_unless_writing(sys._current_frames().get(main_thread))

    main_thread = threading.get_ident()
    signals, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.detach(), warn_on_full_buffer=False)
    signal.signal(signal.SIGINT, handle)
    threading.Thread(target=watch, daemon=True).start()
