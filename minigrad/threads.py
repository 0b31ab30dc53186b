"""How many threads minigrad computes with."""

import operator
import os

MOST_THREADS = 256


def _default() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    limit = int(asked) if asked.isdecimal() and int(asked) > 0 else MOST_THREADS
    return min(cores or 1, limit, MOST_THREADS)


count = _default()


def get_num_threads() -> int:
    return count


def set_num_threads(threads: int) -> None:
    """Set the number of threads for compiled functions and for NumPy's matrix products."""
    from threadpoolctl import threadpool_limits

    global count
    if not 1 <= operator.index(threads) <= MOST_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MOST_THREADS}, not {threads}")
    count = operator.index(threads)
    threadpool_limits(count, user_api="blas")
