"""Times each stage beside its Python peer, on the same cores and synthetic files.

Ours is a whole process: start-up, hashing and records are included. The peer is warm, with its imports done.
Arguments pick among catalog, decode, observe, stages, upkeep, network, scores, baselines, ensembles, forecast
and rain, which run by default, and area, samples, models and yardstick.
"""

import multiprocessing
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import bench_inputs
import bench_observe
import bench_rain
import bench_rivals
import bench_scale
import bench_skill
from bench_timing import compare, print_row, time_ours
from product import Study

CORES = len(os.sched_getaffinity(0))
LONG = ("area", "samples", "models", "yardstick")


def catalog(pool, folder):
    for steps in (100, 2000):
        study = Study(folder / str(steps))
        bench_inputs.write_catalog(study.folder / "catalog.nc", steps)
        period = {"start": "2016-01-01", "end": str(bench_inputs.six_hourly(steps)[-1])}
        study.configure(catalog={"path": "catalog.nc"}, period=period)
        compare(
            pool,
            study,
            f"Filter a catalog, {steps} steps",
            "xarray",
            partial(bench_rivals.catalog, steps=steps),
            "catalog",
        )


def decode(pool, folder):
    for layout, start, scenes in [
        ("two segments", 2020, 2),
        ("two segments", 2020, 40),
        ("a whole disk", 2018, 8),
    ]:
        study = Study(folder / f"{start}-{scenes}")
        study.run("synth", "--out", ".", "--busy", "--scenes", scenes, "--start", f"{start}-01-01")
        study.run("catalog")
        compare(
            pool, study, f"Decode from {layout}, {scenes} scenes", "satpy", bench_rivals.decode, "himawari"
        )


def stages(pool, folder):
    peers = {
        "era5": "xarray",
        "manifest": "xarray",
        "regrid": "xarray",
        "normalize": "NumPy",
        "train": "PyTorch",
        "predict": "PyTorch",
        "calibrate": "NumPy",
        "verify": "scores",
        "report": "Matplotlib",
    }
    for scenes in (100, 1500):
        study = Study(folder / str(scenes))
        bench_inputs.write_sources(study, scenes)
        study.run("run", "himawari")
        for stage, peer in peers.items():
            if stage == "report":
                print_row(f"`dart-verify` with every score, {scenes} scenes", time_ours(study, "verify"))
            repeats = 1 if scenes > 100 and stage in ("regrid", "train") else 3
            compare(
                pool,
                study,
                f"`dart-{stage}`, {scenes} scenes",
                peer,
                getattr(bench_rivals, stage),
                stage,
                *(["--metrics", "events,rmse"] if stage == "verify" else []),
                repeats=repeats,
            )


def upkeep(pool, folder):
    study = Study(folder)
    bench_inputs.write_sources(study, 1500)
    study.run("run")
    print_row("`dart-run` with nothing to do, 1500 scenes", time_ours(study, "run", force=False))
    print_row("`dart-run status`, 1500 scenes", time_ours(study, "run", "status", force=False))
    compare(pool, study, "`dart-audit`, 1500 scenes", "sha256sum", bench_rivals.checksums, "audit", repeats=1)


def network(pool, folder):
    study = Study(folder)
    bench_inputs.write_sources(study, 64)
    settings = [
        "--set",
        "models={paper: {arch: dart, epochs: 1}}",
        "--set",
        "split={val: 0.125, test: 0.25, gap_hours: 0}",
    ]
    study.run("run", "normalize", *settings)
    for stage in ("train", "predict"):
        rival = partial(getattr(bench_rivals, stage), name="paper")
        compare(
            pool,
            study,
            f"`dart-{stage}`, the paper's network, 64 scenes",
            "PyTorch",
            rival,
            stage,
            *settings,
            repeats=1,
            weigh=stage == "train",
        )


def main(names):
    groups = {group.__name__: group for group in (catalog, decode, stages, upkeep, network)}
    groups["observe"] = bench_observe.observe
    groups |= {name: getattr(bench_scale, name) for name in LONG}
    groups |= {name: getattr(bench_skill, name) for name in ("scores", "baselines", "ensembles", "forecast")}
    groups["rain"] = bench_rain.rain  # last, since it prints a table of its own
    print(f"{CORES} cores\n\n| Work | Ours | Memory | Peer | Its time | Ratio |\n|---|--:|--:|---|--:|--:|")
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = (
        "1"  # for the workers, which fill the cores
    )
    with multiprocessing.get_context("spawn").Pool(CORES, bench_rivals.start_worker) as pool:
        del os.environ["OMP_NUM_THREADS"], os.environ["OPENBLAS_NUM_THREADS"]
        for name in names or [name for name in groups if name not in LONG]:
            with tempfile.TemporaryDirectory() as folder:
                groups[name](pool, Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
