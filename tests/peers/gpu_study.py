"""A study of synthetic samples, for the checks and timings on a GPU node. Needs only torch and numpy."""

import copy
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import torch
from dart_torch import bilinear_matrix

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CHANNELS = ["t500", "t850", "rh700", "w500"]


def grid(margin, step):
    return {
        "latitudes": np.arange(27 + margin, 19.999 - margin, -step).round(6).tolist(),
        "longitudes": np.arange(88 - margin, 93.001 + margin, step).round(6).tolist(),
    }


def write_samples(work, scenes, step):
    grids = {"channels": CHANNELS, "coarse": grid(1, 0.25), "target": grid(0, step)}
    rows, columns = (
        bilinear_matrix(grids["coarse"][axis], grids["target"][axis]).numpy() for axis in grids["target"]
    )
    times = np.datetime64("2020-01-01T00", "s") + np.timedelta64(6, "h") * np.arange(scenes)
    for folder in ("samples", "manifest"):
        (work / folder).mkdir(parents=True)
    (work / "samples/grids.json").write_text(json.dumps(grids))
    (work / "manifest/manifest.csv").write_text("timestamp\n" + "".join(f"{when}\n" for when in times))
    random = np.random.default_rng(0)
    for when in times:
        coarse = random.normal(size=(4, 37, 29)).astype("f4")
        predictor = rows @ coarse @ columns.T
        target = 232 + 15 * predictor[3]
        target[random.integers(len(target))] = np.nan
        for kind, values in {"coarse": coarse, "predictor": predictor, "target": target}.items():
            np.save(work / f"samples/{when.item():%Y%m%d_%H%M}_{kind}.npy", values)


class Study:
    def __init__(self, programs, folder, models, scenes, step):
        self.programs, self.folder = programs, folder
        write_samples(self.work, scenes, step)
        settings = {"split": {"val": 0.1, "test": 0.1, "gap_hours": 0}, "models": models}
        (folder / "pipeline.yaml").write_text(json.dumps(settings))
        subprocess.run([programs / "dart-normalize", "--quiet"], cwd=folder, check=True)

    @property
    def work(self):
        return self.folder / "work"

    def copy(self, name):
        """Models take turns within one work folder, so each check gets its own."""
        other = copy.copy(self)
        other.folder = Path(shutil.copytree(self.folder, f"{self.folder}-{name}", symlinks=True))
        return other

    def run(self, stage, name, device, *arguments, environment=None, **settings):
        """Each line of the log, with the seconds from the start. The last is the end."""
        command = [self.programs / f"dart-{stage}", "--model", name, "--set", f"device={device}", *arguments]
        for key, value in settings.items():
            command += ["--set", f"models.{name}.{key}={value}"]
        variables = os.environ | (environment or {})
        start = time.perf_counter()
        with subprocess.Popen(
            command, cwd=self.folder, env=variables, stderr=subprocess.PIPE, text=True
        ) as job:
            log = [(time.perf_counter() - start, line) for line in job.stderr]
        if job.returncode != 0:
            raise RuntimeError(f"dart-{stage} of {name} on {device}: " + "".join(line for _, line in log))
        return [*log, (time.perf_counter() - start, "")]
