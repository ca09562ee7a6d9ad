"""Times one of our executables, alone or in turn with a peer."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from product import BIN


def print_row(work, ours, peer="", seconds=None):
    theirs = f"{seconds:.3f} s | {seconds / ours[0]:.1f}×" if peer else "|"
    print(f"| {work} | {ours[0]:.3f} s | {ours[1]:.0f} MB | {peer} | {theirs} |", flush=True)


def megabytes(process, measure):
    """0 once the process has ended."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(measure)) / 1024


def time_ours(study, stage, *arguments, force=True):
    """Seconds and peak megabytes."""
    start = time.perf_counter()
    command = [BIN / f"dart-{stage}", "--quiet", *(["--force"] if force else []), *arguments]
    process = subprocess.Popen(command, cwd=study.folder, stdout=subprocess.DEVNULL)
    # The child's own high-water mark: the figure from wait4 starts at this large process's size.
    peak = 0
    while True:
        peak = max(peak, megabytes(process.pid, "VmHWM"))
        if process.poll() is not None:
            break
        time.sleep(0.002)
    assert process.returncode == 0
    return time.perf_counter() - start, peak


def compare(pool, study, work, peer, rival, stage, *arguments, repeats=3, weigh=False):
    """With `weigh`, also gives what the peer adds to the memory of this process."""
    ours, theirs = [], []
    Path("/proc/self/clear_refs").write_text("5")  # starts the high-water mark again
    before = megabytes("self", "VmRSS")
    for _ in range(repeats):
        os.sync()
        ours.append(time_ours(study, stage, *arguments))
        out = Path(tempfile.mkdtemp(dir=study.folder))
        os.sync()
        start = time.perf_counter()
        rival(study, pool, out)
        theirs.append(time.perf_counter() - start)
        shutil.rmtree(out)
    if weigh:
        peer += f", {megabytes('self', 'VmHWM') - before:.0f} MB"
    print_row(work, min(ours), peer, min(theirs))
