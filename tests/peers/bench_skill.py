"""Benchmarks of the baselines, the scores, ensembles and forecasts."""

import time
from functools import partial

import bench_inputs
import cfgrib
import classical_sklearn as peer
import eccodes
import numpy as np
import open_data
import xarray as xr
from bench_timing import compare, print_row, time_ours
from product import Study
from safetensors.numpy import load_file, save_file
from scores.categorical import BinaryContingencyManager
from scores.probability import crps_for_ensemble
from scores.spatial import fss_2d
from sklearn.linear_model import LinearRegression

FILES = ["--forecast", "f.npy", "--observed", "o.npy", "--out", "work"]


def half_of(study, half):
    return (np.array_split(np.load(study.folder / name, "r"), 2)[half] for name in ("f.npy", "o.npy"))


def csi_and_fss(study, half):
    forecast, observed = (xr.DataArray(np.array(a), dims=("scene", "y", "x")) for a in half_of(study, half))
    for limit in (230, 220, 210):
        BinaryContingencyManager(
            *((a <= limit).astype("f4") for a in (forecast, observed))
        ).transform().critical_success_index()
        for side in (5, 25, 51):
            fss_2d(
                forecast,
                observed,
                event_threshold=limit,
                window_size=(side, side),
                spatial_dims=("y", "x"),
                threshold_operator=np.less_equal,
            )


def fair_crps(study, half):
    forecast, observed = (np.array(a) for a in half_of(study, half))
    crps_for_ensemble(
        xr.DataArray(forecast, dims=("scene", "member", "y", "x")),
        xr.DataArray(observed, dims=("scene", "y", "x")),
        "member",
        method="fair",
    )


def scores(pool, folder):
    study, random = Study(folder), np.random.default_rng(0)
    for work, shape, score, metrics in [
        ("CSI and FSS, 150 scenes", (150, 351, 251), csi_and_fss, "csi,fss_5,fss_25,fss_51"),
        ("CRPS, 30 scenes of 10 members", (30, 10, 351, 251), fair_crps, "crps"),
    ]:
        np.save(folder / "f.npy", random.normal(230, 12, shape).astype("f4"))
        np.save(folder / "o.npy", random.normal(230, 12, (shape[0], 351, 251)).astype("f4"))
        compare(
            pool,
            study,
            work,
            "scores",
            lambda study, pool, _, score=score: pool.map(partial(score, study), [0, 1]),
            "verify",
            *FILES,
            "--metrics",
            metrics,
            repeats=2,
        )


def mos_rows(study, rows):
    matrices = peer.cubic_matrices(study)
    predictors = matrices[0][rows] @ study.stack("samples/{}_coarse.npy", "train") @ matrices[1].T
    targets = np.stack(
        [np.load(study.work / f"samples/{s}_target.npy", "r")[rows] for s in study.stamps("train")]
    )
    for row, column in np.ndindex(targets.shape[1:]):
        LinearRegression().fit(predictors[:, :, row, column], targets[:, row, column])


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def baselines(pool, folder):
    study = Study(folder)
    bench_inputs.write_sources(study, 1500, signal=True)
    study.run("run", "normalize")
    mos = ["--set", "models={m: {arch: mos}}"]
    compare(
        pool,
        study,
        "Fit MOS, 1200 scenes",
        "scikit-learn",
        lambda study, pool, _: pool.map(partial(mos_rows, study), np.array_split(np.arange(351), 8), 1),
        "baseline",
        *mos,
        repeats=1,
    )

    # A fifth of the trees, on fewer scenes, to keep the peer to a minute.
    few = ["--set", "split={val: 0.95, test: 0.01, gap_hours: 0}"]
    study.run("normalize", *few)
    forest = [*few, "--set", "models={m: {arch: forest, forest: {trees: 20}}}"]
    fit = partial(peer.fit_forest, trees=20)
    sampled_method(
        study, "forest", forest, peer.forest_features, 500_000, fit, (15, 150), lambda *work: list(map(*work))
    )
    sampled_method(
        study,
        "SVR",
        [*few, "--set", "models={m: {arch: svr}}"],
        peer.plain_features,
        5000,
        peer.Svr,
        (2,),
        pool.map,
    )


def sampled_method(study, name, settings, features, pixels, fit, scenes, apply):
    predict, seconds = timed(lambda: fit(*peer.sample(study, features, pixels)))
    print_row(f"Fit the {name}", time_ours(study, "baseline", *settings), "scikit-learn", seconds)
    for count in scenes:
        stamps = study.stamps("val")[:count]
        tables = (features(np.load(study.work / f"samples/{stamp}_predictor.npy")) for stamp in stamps)
        _, seconds = timed(partial(apply, predict, tables))
        ours = time_ours(study, "predict", *settings, *(f"--only={stamp}" for stamp in stamps))
        print_row(f"Forecast with the {name}, {count} scenes", ours, "scikit-learn", seconds)


def perturb_with_numpy(study, pool, out):
    weights, random = load_file(study.folder / "w.safetensors"), np.random.default_rng(0)
    for member in range(4):
        save_file(
            {name: w * (1 + 0.01 * random.standard_normal(w.shape, "f4")) for name, w in weights.items()},
            out / str(member),
        )


def ensembles(pool, folder):
    study = Study(folder)
    bench_inputs.write_sources(study, 300)
    models = ["--set", "models.spw={from: coarse, sigma: 0.03}"]
    study.run("run", "tune", *models)
    plain = min(time_ours(study, "predict", "--model", "coarse") for _ in range(2))
    print_row(
        "Ten SPW members, 60 scenes",
        min(time_ours(study, "predict", "--model", "spw", *models) for _ in range(2)),
        f"ten plain passes, {plain[1]:.0f} MB",
        10 * plain[0],
    )
    save_file({f"w{index}": np.ones(5_000_000, "f4") for index in range(10)}, folder / "w.safetensors")
    compare(
        pool,
        study,
        "`dart-perturb`, 4 members of 200 MB",
        "NumPy",
        perturb_with_numpy,
        "perturb",
        "w.safetensors",
        "--out",
        "out",
        "--members",
        "4",
        repeats=1,
    )


def read_with_cfgrib(path):
    for dataset in cfgrib.open_datasets(path, indexpath=""):
        dataset.sel(latitude=slice(28, 19), longitude=slice(87, 94)).load()


def forecast(pool, folder):
    """Global fields at 0.25 degrees, with noise so that they pack like real ones."""
    study, random = Study(folder), np.random.default_rng(0)
    bench_inputs.write_sources(study, 60)
    study.run("run", "calibrate")
    (folder / "run").mkdir()
    handles = [
        open_data.packed(name, level, 0, 0, 0.25)
        for name, level in [("t", 500), ("t", 850), ("r", 700), ("w", 500)]
    ]
    for handle in handles:
        values = eccodes.codes_get_values(handle)
        eccodes.codes_set_values(
            handle, values + 0.002 * np.ptp(values) * random.normal(size=values.size) / 8
        )
    for lead in range(0, 241, 6):
        for handle in handles:
            eccodes.codes_set(handle, "step", lead)
        (folder / f"run/{lead}.grib2").write_bytes(b"".join(map(eccodes.codes_get_message, handles)))
    source = ["--set", "forecast={path: run, gate: false}"]
    compare(
        pool,
        study,
        "Read 41 steps of global GRIB",
        "cfgrib",
        lambda study, pool, _: pool.map(read_with_cfgrib, study.folder.glob("run/*.grib2")),
        "nwp",
        *source,
        repeats=2,
    )
    print_row("`dart-run forecast`, those ten days", time_ours(study, "run", "forecast", *source))
