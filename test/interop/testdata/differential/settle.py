"""Answers each line of input once no other thread in this PID namespace has work to do.

It is a process of its own because a Go program that polls keeps waking its own threads.
"""
import os
import sys
import time

QUIET_SCANS = 3  # one scan can miss work that passes from thread to thread
LIMIT_SECONDS = 5


def is_busy(pid):
    """Reports whether a thread is running, or waits for a CPU or the disk."""
    try:
        for thread in os.listdir(f"/proc/{pid}/task"):
            with open(f"/proc/{pid}/task/{thread}/stat", "rb", buffering=0) as stat:
                if stat.read(100).rpartition(b") ")[2][:1] in (b"R", b"D"):
                    return True
    except OSError:  # it ended during the scan
        return True
    return False


for _ in sys.stdin:
    deadline = time.monotonic() + LIMIT_SECONDS
    quiet = 0
    while quiet < QUIET_SCANS and time.monotonic() < deadline:
        time.sleep(0.005)
        others = (pid for pid in os.listdir("/proc") if pid.isdigit() and int(pid) != os.getpid())
        quiet = 0 if any(map(is_busy, others)) else quiet + 1
    print("done", flush=True)
