"""Ending with the parent process, however that ends."""

import os
import threading


def exit_with_stdin() -> None:
    """The kernel closes a dead parent's end of the pipe, even after `kill -9`."""

    def watch() -> None:
        try:
            while os.read(0, 4096):
                pass
        finally:
            os._exit(0)

    threading.Thread(target=watch, name="lifeline", daemon=True).start()
