"""Says how long an engine will take to encode a context, once that is plainly long."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

log = logging.getLogger("pfnrt")

SECONDS_TO_JUDGE = 1.0
SECONDS_FOR_A_BAR, SECONDS_FOR_A_LINE = 5.0, 60.0
LINES = 10  # of a log, at most


def _in_words(seconds: float) -> str:
    return f"about {seconds:.0f} s" if seconds < 100 else f"about {seconds / 60:.0f} min"


@contextmanager
def encoding_report() -> Iterator[Callable[[float], None]]:
    """What takes the share that is done. A terminal gets a bar, and anything else a log."""
    started, logged, bar = time.monotonic(), -1, None

    def report(done: float) -> None:
        nonlocal logged, bar
        elapsed = time.monotonic() - started
        if elapsed < SECONDS_TO_JUDGE or not 0 < done < 1:
            return
        total = elapsed / done
        text = f"Encoding the training rows: {done:.0%} done, {_in_words(total - elapsed)} left"
        if sys.stderr and sys.stderr.isatty() and total > SECONDS_FOR_A_BAR:
            if bar is None:
                from pfnrt.support.progress import progress_bar  # a prediction must not need rich

                bar = stack.enter_context(progress_bar())
                bar.add_task(text, total=1)
            bar.update(bar.task_ids[0], description=text, completed=done)
        elif total > SECONDS_FOR_A_LINE and int(done * LINES) > logged:
            logged = int(done * LINES)
            log.warning("%s", text)

    with ExitStack() as stack:
        yield report
