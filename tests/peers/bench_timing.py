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


def time_ours(study, stage, *arguments, force=True):
    """Seconds and peak megabytes."""
    start = time.perf_counter()
    command = [BIN / f"dart-{stage}", "--quiet", *(["--force"] if force else []), *arguments]
    process = subprocess.Popen(command, cwd=study.folder, stdout=subprocess.DEVNULL)
    # The child's own high-water mark: the figure from wait4 starts at this large process's size.
    status, peak_kb = Path(f"/proc/{process.pid}/status"), 0
    while True:
        peak_kb = max(
            [peak_kb, *(int(line.split()[1]) for line in status.read_text().splitlines() if "VmHWM" in line)]
        )
        if process.poll() is not None:
            break
        time.sleep(0.002)
    assert process.returncode == 0
    return time.perf_counter() - start, peak_kb / 1024


def compare(pool, study, work, peer, rival, stage, *arguments, repeats=3):
    ours, theirs = [], []
    for _ in range(repeats):
        os.sync()
        ours.append(time_ours(study, stage, *arguments))
        out = Path(tempfile.mkdtemp(dir=study.folder))
        os.sync()
        start = time.perf_counter()
        rival(study, pool, out)
        theirs.append(time.perf_counter() - start)
        shutil.rmtree(out)
    print_row(work, min(ours), peer, min(theirs))
