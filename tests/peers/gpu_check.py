"""gpu_check.py BIN [checks] [timings]: checks a GPU's results against the CPU's, and times it beside PyTorch.

The samples are synthetic. Without a GPU it rehearses the same steps on the CPU, on a small grid.
"""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import gpu_timing
import numpy as np
import torch
from dart_torch import group, read_probe, relative_error
from gpu_study import CHANNELS, DEVICE, Study

THREADS = ("--threads", "2")
NETWORKS = {
    "paper": {"arch": "dart", "width": 16},
    "coarse": {"arch": "dart", "grid": "coarse", "cell_features": 16, "whole_map": 12},
    "odd-width": {"arch": "dart", "width": 6, "levels": 3, "loss": "mse"},
    "crps": {"arch": "dart", "grid": "coarse", "ensemble": "crps", "members": 3},
    "unet": {"arch": "unet", "width": 8, "loss": "structural"},
    "attention-unet": {"arch": "attention-unet", "width": 16, "levels": 2},
    "resnet-unet": {"arch": "resnet-unet", "width": 8, "levels": 2},
    "light-cnn": {"arch": "light-cnn", "width": 16},
}
NETWORKS = {name: network | {"inputs": CHANNELS} for name, network in NETWORKS.items()}
ENSEMBLES = {
    "spw": {"from": "paper", "sigma": 0.05, "group": "all", "members": 3, "refresh_every": 2},
    "spw-activations": {"from": "coarse", "sigma": 0.1, "group": "coarse-wide", "input_noise": 0.1},
    "noise": {"from": "coarse", "ensemble": "noise", "members": 3},
    "seeds": {"from": ["paper", "coarse"], "ensemble": "seeds"},
}
# Relative errors of one step: of its outputs and loss, of all gradients together, and of the worst kernel's.
STEP_LIMITS = {"float32": (1e-4, 1e-2, 3e-2), "bfloat16": (5e-2, 2e-1, 7e-1)}


def check_step(study, name):
    def probe(device, precision):
        study.run("train", name, device, *THREADS, "--probe", "probe", precision=precision)
        return read_probe(study.folder / "probe")[0]

    cpu = probe("cpu", "float32")
    theirs = group(cpu, "gradient.")
    for precision, (outputs, gradients, each) in STEP_LIMITS.items():
        other = probe(DEVICE, precision)
        ours = group(other, "gradient.")
        kernels = [key for key, gradient in theirs.items() if gradient.dim() == 4 and gradient.any()]
        statistics = {
            key: value for key, value in cpu.items() if key.startswith("after") and "running" in key
        }
        yield (
            f"{precision} outputs",
            max(relative_error(other[k], cpu[k]) for k in ("parts", "loss")),
            outputs,
        )
        yield f"{precision} running statistics", relative_error(other, statistics), outputs
        yield f"{precision} gradients", relative_error(ours, theirs), gradients
        yield f"{precision} worst kernel", max(relative_error(ours[k], theirs[k]) for k in kernels), each


def losses(study, name, device, *arguments, epochs=3, precision="float32", **more):
    settings = {"epochs": epochs, "precision": precision, "halve_rate_every": 1}
    study.run("train", name, device, *THREADS, *arguments, **settings, **more)
    return np.loadtxt(study.work / f"models/{name}/history.csv", delimiter=",", skiprows=1)[:, 1:3]


def largest_change(one, other):
    return float(abs(one / other - 1).max())


def check_training(study, name):
    """Three epochs, so that full and short batches are each run plainly, recorded and replayed."""
    cpu = losses(study, name, "cpu")
    yield "losses of three epochs", largest_change(losses(study, name, DEVICE, "--force"), cpu), 5e-3
    mixed = losses(study, name, DEVICE, precision="bfloat16")
    yield "losses in bfloat16", largest_change(mixed, cpu), 5e-2
    if name != "coarse":
        return
    streamed = losses(study, name, DEVICE, "--force", environment={"DART_GPU_DATA_MB": "0"})
    yield "losses when streaming", largest_change(streamed, cpu), 5e-3
    losses(study, name, DEVICE, "--force", epochs=2)
    yield "losses when resumed", largest_change(losses(study, name, DEVICE), cpu), 5e-3


def check_forecasts(study, name):
    def forecasts(device, *arguments):
        study.run("predict", name, device, *THREADS, "--force", *arguments)
        return np.stack([np.load(file) for file in sorted(study.work.glob(f"predictions/{name}/test/*.npy"))])

    sources = np.atleast_1d(ENSEMBLES[name]["from"]) if name in ENSEMBLES else [name]
    for source in sources:
        study.run("train", source, "cpu", *THREADS, epochs=3)
    if name in ENSEMBLES:
        study.run("tune", name, DEVICE, *THREADS)
    cpu, together = forecasts("cpu"), forecasts(DEVICE)
    yield "forecasts, in kelvin", float(abs(together - cpu).max()), 0.1
    if together.ndim == 4:
        last = max(study.work.glob("dataset/test/*")).name[:13]
        yield "a scene's members alone", float(abs(forecasts(DEVICE, "--only", last) - together).max()), 0


def report(study, check, name):
    try:
        results = list(check(study.copy(f"{check.__name__}-{name}"), name))
    except RuntimeError as error:
        return [f"FAILED {name}: {error}"]
    return [
        f"{'ok' if error <= limit else 'FAILED':6} {name}, {what}: {error:.2g} (limit {limit:g})"
        for what, error, limit in results
    ]


def run_checks(programs, folder):
    # Odd rows and columns at most levels, and a short last batch.
    study = Study(programs, folder, NETWORKS | ENSEMBLES, 44, 0.08 if DEVICE == "cuda" else 0.16)
    checks = [(check, name) for check in (check_training, check_step, check_forecasts) for name in NETWORKS]
    checks += [(check_forecasts, name) for name in ENSEMBLES]
    lines = []
    with ThreadPoolExecutor(min(max(len(os.sched_getaffinity(0)) // 2, 1), 8)) as pool:
        for done in as_completed([pool.submit(report, study, *check) for check in checks]):
            print(*done.result(), sep="\n")
            lines += done.result()
    failed = sum(line.startswith("FAILED") for line in lines)
    print(f"{len(lines) - failed} checks passed, and {failed} failed")
    return failed == 0


def run_timings(programs, folder):
    study = Study(programs, folder, gpu_timing.MODELS, *((640, 0.02) if DEVICE == "cuda" else (20, 0.16)))
    for name in ("coarse", "paper"):
        gpu_timing.time_training(study, name)
    study.run("tune", "spw", DEVICE)
    for name in gpu_timing.MODELS:
        gpu_timing.time_forecasts(study, name)


def main():
    programs, parts = Path(sys.argv[1]).resolve(), sys.argv[2:] or ["checks", "timings"]
    if not {"checks", "timings"}.issuperset(parts):
        sys.exit("dart-gpu-check takes `checks`, `timings`, or nothing for both")
    sys.stdout.reconfigure(line_buffering=True)
    print(torch.cuda.get_device_name() if DEVICE == "cuda" else "NO GPU: this is only a rehearsal on the CPU")
    with tempfile.TemporaryDirectory() as scratch:
        passed = "checks" not in parts or run_checks(programs, Path(scratch) / "small")
        if "timings" in parts:
            run_timings(programs, Path(scratch) / "large")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
