"""Benchmarks with no peer: how each command grows with its input, and how soon the coarse grid learns."""

import os
import shutil
from pathlib import Path

import bench_inputs
from bench_timing import print_row, time_ours
from product import ROOT, Study

DATA_STAGES = ("catalog", "era5", "himawari", "manifest", "regrid", "normalize")
MODELS = {
    "coarse": {"grid": "coarse", "epochs": 1},
    "mos": {"arch": "mos"},
    "noise": {"from": "coarse", "ensemble": "noise"},
}


def time_upkeep(study, label):
    study.run("run")
    for name, command in [
        ("`dart-run` with nothing to do", ["run"]),
        ("`dart-run status`", ["run", "status"]),
        ("`dart-audit`", ["audit"]),
    ]:
        print_row(f"{name}, {label}", time_ours(study, *command, force=False))


def time_everything(folder, scenes, degrees):
    study, label = Study(folder), f"{scenes} scenes of {degrees[0]}° × {degrees[1]}°"
    bench_inputs.write_sources(study, scenes, degrees=degrees)
    study.change(models=MODELS, forecast={"source": "era5", "gate": False})
    for stage in (*DATA_STAGES, "train", "baseline", "tune"):
        print_row(f"`dart-{stage}`, {label}", time_ours(study, stage))
    study.run("run", "verify", "--model", "mos")
    for stage in ("predict", "calibrate", "verify"):
        for model in ("coarse", "noise"):
            print_row(f"`dart-{stage}`, {model}, {label}", time_ours(study, stage, "--model", model))
    print_row(f"`dart-report`, {label}", time_ours(study, "report"))
    time_upkeep(study, label)
    run = ["--model", "noise", "--run", "2016-01-01"]
    print_row(f"`dart-run forecast`, {label}", time_ours(study, "run", "forecast", *run))
    print_row(f"`dart-export`, {label}", time_ours(study, "export", *run))
    shutil.rmtree(folder)


def area(pool, folder):
    for degrees in ((7, 5), (22, 16)):
        time_everything(folder / "study", 150, degrees)


def samples(pool, folder):
    """On a quarter of the paper's region, for which it needs 16 GB of disk."""
    for scenes in (1500, 15000):
        time_everything(folder / "study", scenes, (3.5, 2.5))


def models(pool, folder):
    study = Study(folder)
    bench_inputs.write_sources(study, 1500, degrees=(3.5, 2.5))
    for count in (3, 30):
        sweep = {"beta": [1 + step / 10 for step in range(count // 3)], "seed": [0, 1, 2]}
        study.change(models={"m": {"grid": "coarse", "width": 8, "epochs": 1, "sweep": sweep}})
        time_upkeep(study, f"{count} models")
        print_row(f"`dart-report`, {count} models", time_ours(study, "report"))


def yardstick(pool, folder):
    """On the cloud tiles in DART_TEST_DATA, whose scores are not forecast skill. Times add up over epochs."""
    study = Study(folder)
    (folder / "cloud-tiles").symlink_to(Path(os.environ["DART_TEST_DATA"]).resolve() / "cloud-tiles")
    shutil.copy(ROOT / "docs/examples/cloud-tiles.yaml", folder / "pipeline.yaml")
    study.change(workdir="work").run("run", "normalize")
    coarse = [(f"coarse-{seed}", {"grid": "coarse", "seed": seed}, [1]) for seed in range(3)]
    for name, settings, stops in [*coarse, ("paper", {}, [1, 2, 3, 4])]:
        seconds = 0
        for epochs in stops:
            study.change(models={name: settings | {"epochs": epochs}})
            more, peak = time_ours(study, "train", force=False)
            seconds += more
            study.run("run", "verify")
            csi = study.scores(f"scores/{name}/scores.csv", "calibrated")["csi", 220]
            print_row(f"{name}, {epochs} epochs, calibrated CSI {csi:.4f}", (seconds, peak))
