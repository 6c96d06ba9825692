"""A command's first import: Ctrl-C during the slow imports after it ends in one line.

It acts only when the importer is the program being run. `one_line_errors` then takes over.
"""

import os
import signal
import sys
import threading


def _quit(*_: object) -> None:
    """An exception would not do: inside an extension's import, it can be lost or become a crash."""
    os.write(2, b"Interrupted.\n")
    os._exit(130)


def quit_on_interrupt(on: bool) -> None:
    """A handler of the user's own stays, as does a shell's order to ignore Ctrl-C."""
    usual = signal.default_int_handler
    replaceable = signal.getsignal(signal.SIGINT) in (usual, _quit)
    if replaceable and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, _quit if on else usual)


def _imported_by_a_command() -> bool:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    name = frame.f_globals.get("__name__")
    starting = sys.argv[:1] == ["-m"] and any(a.startswith(f"{name}.") for a in sys.orig_argv)
    return name == "__main__" or (name == "experiments" and starting)


if _imported_by_a_command():
    quit_on_interrupt(True)
