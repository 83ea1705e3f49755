"""Workers that end with the command, even if it was killed."""

import os
import threading
import time
from functools import cache


@cache
def end_with(parent: int) -> None:
    """If that process started this one, end when it does."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.getppid() == parent:
        threading.Thread(target=watch, daemon=True).start()
