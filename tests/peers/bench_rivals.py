"""Each stage's work as a careful Python user would do it. `pool` has one process to a core."""

import json
import subprocess
import warnings
from functools import cache, partial

import dask
import numpy as np
import satpy_reader
import torch
import xarray as xr
from bench_inputs import LATITUDES, LONGITUDES
from dart_torch import Downscaler, dart_loss, train_step
from matplotlib.figure import Figure
from product import stamp
from safetensors.torch import load_file, save_file
from scores.categorical import BinaryContingencyManager
from scores.continuous import rmse

CHANNELS = ["ivt", "t500", "t850", "rh700", "w500"]
PIXELS = {}


def start_worker():
    dask.config.set(scheduler="synchronous")
    warnings.simplefilter("ignore")


def decode_scene(out, files):
    scene = satpy_reader.load(files, 8)
    if scene.shape not in PIXELS:
        PIXELS[scene.shape] = satpy_reader.pixels(scene, LATITUDES, LONGITUDES)
    kelvin = satpy_reader.sample(scene, *PIXELS[scene.shape])
    xr.DataArray(kelvin, {"latitude": LATITUDES, "longitude": LONGITUDES}, name="tbb").to_netcdf(
        out / f"{files[0].stem}.nc"
    )


def decode(study, pool, out):
    slots = sorted({file.parent for file in study.folder.glob("himawari/**/*.bz2")})
    pool.map(partial(decode_scene, out), [sorted(slot.iterdir()) for slot in slots], 1)


def filter_steps(path, steps):
    with xr.open_dataset(path) as catalog:
        inside = catalog.shapemap.isel(time=steps).sel(lat=slice(27, 20), lon=slice(88, 93)) > 0
        return inside.time.values[inside.any(["ens", "lev", "lat", "lon"])]


def catalog(study, pool, out, steps):
    found = pool.map(
        partial(filter_steps, study.folder / "catalog.nc"), [slice(s, s + 50) for s in range(0, steps, 50)], 1
    )
    (out / "events.txt").write_text(
        "".join(f"{np.datetime64(time, 's')}\n" for time in np.concatenate(found))
    )
    assert (out / "events.txt").read_text() == (study.work / "events/events.txt").read_text()


def era5_month(out, path):
    with xr.open_dataset(path) as fields:
        levels = {
            name: fields[name[0]].sel(pressure_level=int(name[-3:]), drop=True) for name in CHANNELS[1:]
        }
        xr.Dataset({"ivt": np.hypot(fields.viwve, fields.viwvn), **levels}).to_netcdf(out / path.name)


def era5(study, pool, out):
    pool.map(partial(era5_month, out), study.folder.glob("era5/*.nc"), 1)


def missing_share(path):
    with xr.open_dataset(path) as scene:
        return f"{path.name},{np.isnan(scene.tbb.values).mean()}\n"


def manifest(study, pool, out):
    (out / "manifest.csv").write_text(
        "".join(pool.map(missing_share, sorted(study.work.glob("himawari/*.nc"))))
    )


@cache
def month_of(path):
    return xr.load_dataset(path)[CHANNELS].to_array()


def regrid_sample(work, out, row):
    coarse = month_of(work / row["era5_path"]).sel(time=row["timestamp"])
    name = out / stamp(row["timestamp"])
    np.save(f"{name}_coarse.npy", coarse.values)
    np.save(
        f"{name}_predictor.npy", coarse.interp(latitude=LATITUDES, longitude=LONGITUDES).values.astype("f4")
    )
    with xr.open_dataset(work / row["satellite_path"]) as scene:
        np.save(f"{name}_target.npy", scene.tbb.values)


def regrid(study, pool, out):
    pool.map(partial(regrid_sample, study.work, out), study.table("manifest/manifest.csv"))


def sum_samples(samples, rows):
    sums, climatology, shares = np.zeros((3, 6)), np.zeros((351, 251)), []
    for row in rows:
        target = np.load(samples / f"{stamp(row['timestamp'])}_target.npy")
        shares.append([np.count_nonzero(target <= threshold) / target.size for threshold in (230, 220, 210)])
        if row["split"] == "train":
            climatology += np.nan_to_num(target)
            for channel, values in enumerate(
                [*np.load(samples / f"{stamp(row['timestamp'])}_predictor.npy"), target]
            ):
                values = values[~np.isnan(values)].astype(float)
                sums[:, channel] += values.size, values.sum(), values @ values
    return sums, climatology, shares


def normalize(study, pool, out):
    rows = study.table("dataset/split.csv")
    parts = pool.map(partial(sum_samples, study.work / "samples"), [rows[first::8] for first in range(8)], 1)
    count, total, squares = sum(part[0] for part in parts)
    np.save(out / "stats.npy", [total / count, np.sqrt(squares / count - (total / count) ** 2)])
    for row in rows:
        (out / row["split"]).mkdir(exist_ok=True)
        for kind in ("predictor", "target", "coarse"):
            name = f"{stamp(row['timestamp'])}_{kind}.npy"
            (out / row["split"] / name).symlink_to(f"../../samples/{name}")


def examples(study, split):
    return torch.from_numpy(study.stack("samples/{}_coarse.npy", split)[:, 1:]), torch.from_numpy(
        study.stack("samples/{}_target.npy", split)
    )


def model_of(study, name):
    card = json.loads((study.work / f"models/{name}/model.json").read_text())
    return Downscaler(card).to(memory_format=torch.channels_last)


def train(study, pool, out, name="coarse"):
    model = model_of(study, name)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    coarse, kelvin = examples(study, "train")
    for batch in torch.multinomial(0.1 + (kelvin <= 220).float().mean((1, 2)), len(kelvin), True).split(8):
        train_step(model, optimiser, coarse[batch], kelvin[batch])
    model.eval()
    with torch.no_grad():
        for coarse, kelvin in zip(*(part.split(8) for part in examples(study, "val")), strict=True):
            dart_loss(model(coarse), kelvin, model.card)
    save_file({key: value.contiguous() for key, value in model.network.state_dict().items()}, out / "weights")


@torch.inference_mode()
def predict(study, pool, out, name="coarse"):
    model = model_of(study, name).eval()
    model.network.load_state_dict(load_file(study.work / f"models/{name}/weights.safetensors"))
    for split in ("val", "test"):
        coarse = torch.from_numpy(study.stack("samples/{}_coarse.npy", split)[:, 1:])
        kelvin = (
            scene
            for batch in coarse.split(8)
            for scene in model(batch).sum(1) * model.card["target_std"] + model.card["target_mean"]
        )
        for when, scene in zip(study.stamps(split), kelvin, strict=True):
            np.save(out / f"{when}.npy", scene.numpy())


def quantiles(study, files):
    values = np.sort(study.stack(files, "val"), None)
    return values[np.linspace(0, values.size - 1, 2001).astype(int)]


def calibrate(study, pool, out):
    np.save(
        out / "map.npy",
        pool.map(partial(quantiles, study), ["predictions/coarse/val/{}.npy", "samples/{}_target.npy"]),
    )


def calibrated(study, forecast):
    knots = np.loadtxt(study.work / "calibration/coarse/quantile_map.csv", delimiter=",", skiprows=1)
    return np.interp(forecast, *knots.T).astype("f4")


def score_variant(study, variant):
    """Pooled scores of all pixels, with no intervals or references."""
    forecast = study.stack("predictions/coarse/test/{}.npy", "test")
    forecast = xr.DataArray(forecast if variant == "raw" else calibrated(study, forecast))
    observed = xr.DataArray(study.stack("samples/{}_target.npy", "test"))
    tables = [
        BinaryContingencyManager(*((a <= limit).astype("f4") for a in (forecast, observed))).transform()
        for limit in (230, 220, 210)
    ]
    return [float(rmse(forecast, observed))] + [float(table.critical_success_index()) for table in tables]


def verify(study, pool, out):
    np.save(out / "scores.npy", pool.map(partial(score_variant, study), ["raw", "calibrated"]))


def report(study, pool, out):
    """The case studies' maps alone, with their axes and colour bars."""
    observed = study.stack("samples/{}_target.npy", "test")
    for index in np.argsort((observed <= 220).mean((1, 2)))[[-1, -len(observed) // 4, len(observed) // 2]]:
        forecast = calibrated(
            study, np.load(study.work / f"predictions/coarse/test/{study.stamps('test')[index]}.npy")
        )
        figure = Figure(figsize=(9, 4))
        for axes, values in zip(
            figure.subplots(1, 3),
            [observed[index], forecast, 2 * (forecast <= 220) + (observed[index] <= 220)],
            strict=True,
        ):
            figure.colorbar(axes.imshow(values, extent=(88, 93, 20, 27)))
        figure.savefig(out / f"{index}.png")


def hash_files(files):
    subprocess.run(["sha256sum", *files], stdout=subprocess.DEVNULL, check=True)


def checksums(study, pool, out):
    """Of the artifacts and their sources."""
    files = [path for path in study.folder.rglob("*.*") if path.is_file() and not path.is_symlink()]
    pool.map(hash_files, [files[first::16] for first in range(16)], 1)
