"""Clocks, memory and the table that they are printed in."""

import ctypes
import gc
import math
import statistics
import sys
import time
from pathlib import Path

import pyarrow

NAIVELY = str(Path(sys.executable).with_name("naively"))


def seconds(work, budget=2.0, fewest=3):
    """The median wall time of warm runs."""
    work()
    times = []
    while len(times) < fewest or (sum(times) < budget and len(times) < 1000):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def resident_megabytes(field):
    """VmRSS or VmHWM of this process, as Linux reports it."""
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def added_megabytes(work):
    """How far the work raises resident memory above where it starts."""
    # Memory that was freed but not returned would be reused unseen.
    gc.collect()
    pyarrow.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident_megabytes("VmRSS")
    work()
    return resident_megabytes("VmHWM") - before


def geometric_mean(values):
    return math.exp(statistics.fmean(map(math.log, values)))


def print_table(header, rows):
    print("| " + " | ".join(header) + " |")
    print("|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
