"""Runs the real executables in a scratch folder."""

import csv
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import yaml

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build/bin"


class Study:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.work = self.folder / "work"
        self.folder.mkdir(parents=True, exist_ok=True)

    def configure(self, times=None, **settings):
        if times is not None:
            (self.folder / "times.txt").write_text("".join(f"{np.datetime64(t, 's')}\n" for t in times))
            settings["catalog"] = {"times": "times.txt"}
        (self.folder / "pipeline.yaml").write_text(yaml.safe_dump(settings))
        return self

    def change(self, **settings):
        return self.configure(**yaml.safe_load((self.folder / "pipeline.yaml").read_text()) | settings)

    def run(self, program, *arguments, status=0):
        """The log of a run that must end with this status."""
        result = subprocess.run(
            [BIN / f"dart-{program}", *map(str, arguments)],
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "HOME": str(self.folder)},
            capture_output=True,
            text=True,
        )
        assert result.returncode == status, result.stderr
        return result.stderr + result.stdout

    def table(self, path):
        with open(self.work / path, newline="") as file:
            return list(csv.DictReader(file))

    def score(self, forecast, observed, *arguments):
        """Scores two arrays. Gives the pooled rows by metric and threshold."""
        np.save(self.folder / "f.npy", forecast)
        np.save(self.folder / "o.npy", observed)
        self.run("verify", "--forecast", "f.npy", "--observed", "o.npy", "--out", "work", *arguments)
        return self.scores("scores.csv")

    def scores(self, path, variant="raw", aggregate="pooled"):
        return {
            (row["metric"], int(row["threshold_k"])) if row["threshold_k"] else row["metric"]: float(
                row["value"] or "nan"
            )
            for row in self.table(path)
            if (row["variant"], row["cohort"], row["aggregate"]) == (variant, "all", aggregate)
        }

    def curve(self, metric, threshold="", path="curves.csv"):
        rows = [r for r in self.table(path) if (r["metric"], r["threshold_k"]) == (metric, str(threshold))]
        return np.array([[float(row[key] or "nan") for row in rows] for key in ("x", "value")])

    def operate(self, trained, model, **forecast):
        """A forecaster's folder, with only a trained study's settings, models and calibrations."""
        for folder in ("models", "ensembles", "calibration"):
            shutil.copytree(trained.work / folder, self.work / folder, dirs_exist_ok=True)
        settings = yaml.safe_load((trained.folder / "pipeline.yaml").read_text())
        self.model = model
        return self.configure(
            **settings | {"forecast": {"gate": False} | forecast, "network": {"first_wait_s": 0.001}}
        )

    def forecast(self, *arguments, status=0):
        log = self.run("run", "forecast", "--model", self.model, *arguments, status=status)
        if status == 0:
            self.products = Path(log.rsplit("The forecast is ", 1)[1].strip()).parent
            self.run_folder = self.products.parents[1]
        return log

    def share_data(self, other):
        for folder in ("manifest", "samples", "dataset"):
            shutil.copytree(other.work / folder, self.work / folder, symlinks=True)

    def stamps(self, split):
        rows = self.table("dataset/split.csv")
        return [stamp(row["timestamp"]) for row in rows if row["split"] == split]

    def stack(self, pattern, split):
        return np.stack([np.load(self.work / pattern.format(name)) for name in self.stamps(split)])


def stamp(time):
    return np.datetime64(time, "m").item().strftime("%Y%m%d_%H%M")


def box(north, south, west, east, step=0.02):
    return {"north": north, "south": south, "west": west, "east": east, "step": step}
