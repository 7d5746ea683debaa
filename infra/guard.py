"""`python -m infra.guard COMMAND...` runs a program that is not ours as a `Child`.

When the parent is done or gone, the program is asked to stop, and then killed with all its descendants.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

from . import child


def main(command: list[str]) -> None:
    pipe, over = child.reserve_output(), threading.Event()
    signal.signal(
        signal.SIGINT, signal.SIG_DFL
    )  # A shell's background job ignores it, and so would the program.
    program = psutil.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)

    def wait_for_parent() -> None:
        child.serve(pipe, str(program.pid))
        over.set()

    threading.Thread(target=wait_for_parent, daemon=True).start()
    while program.poll() is None and not over.wait(0.2):
        pass
    descendants = []
    with suppress(psutil.Error):
        descendants = program.children(recursive=True)
        program.terminate()
        program.wait(child.GUARD_PATIENCE - 5)
    for process in descendants:
        with suppress(psutil.Error):
            process.kill()
    with suppress(ProcessLookupError):
        os.killpg(program.pid, signal.SIGKILL)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1:])
