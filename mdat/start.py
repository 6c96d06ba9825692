"""A command's first import: Ctrl-C during the slow imports after it ends in one line.

It acts only when the program being run has the line `import mdat.start`, or is a study, and so
not in a user's program that imports a command. `one_line_errors` then takes over.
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


def _a_command_is_starting() -> bool:
    if sys.argv[:1] == ["-m"]:  # as it is while `python -m` imports the module's package
        return sys.orig_argv[-len(sys.argv)].removeprefix("-m").startswith("experiments.")
    program = getattr(sys.modules.get("__main__"), "__file__", None)
    if not (program and os.path.isfile(program)):
        return False
    with open(program, "rb") as source:
        return any(line.split()[:2] == [b"import", b"mdat.start"] for line in source)


if _a_command_is_starting():
    quit_on_interrupt(True)
