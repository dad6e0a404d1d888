"""Run one of the two commands until its standard input closes, so that it cannot outlive its parent."""

import os
import signal
import sys
import threading
from importlib import import_module


def _stop_with_parent() -> None:
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    import_module(sys.argv.pop(1)).main()
