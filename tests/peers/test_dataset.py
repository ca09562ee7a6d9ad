import json

import numpy as np
import pytest
import xarray as xr
from product import stamp


def test_regridding_agrees_with_xarray(finished):
    levels = xr.open_dataset(finished.folder / "era5/2019-12-levels.nc")
    fluxes = xr.open_dataset(finished.folder / "era5/2019-12-fluxes.nc")
    at = [("t", 500), ("t", 850), ("r", 700), ("w", 500)]
    fields = [np.hypot(fluxes.viwve, fluxes.viwvn)]
    fields += [levels[name].sel(pressure_level=level, drop=True) for name, level in at]
    rows, columns = (np.load(finished.work / f"samples/{name}_weights.npy") for name in ("row", "column"))
    for entry in finished.table("manifest/manifest.csv")[::8]:
        coarse = xr.concat([field.sel(valid_time=entry["timestamp"]) for field in fields], "channel")
        theirs = coarse.interp(latitude=np.linspace(27, 20, 351), longitude=np.linspace(88, 93, 251)).values
        sample = finished.work / "samples" / stamp(entry["timestamp"])
        np.testing.assert_allclose(np.load(f"{sample}_predictor.npy"), theirs, rtol=1e-4, atol=1e-6)
        np.testing.assert_allclose(
            rows @ np.load(f"{sample}_coarse.npy") @ columns.T, theirs, rtol=1e-4, atol=1e-6
        )


def test_statistics_agree_with_numpy(finished):
    stats = json.loads((finished.work / "dataset/stats.json").read_text())
    predictors = finished.stack("dataset/train/{}_predictor.npy", "train").astype(float)
    targets = finished.stack("dataset/train/{}_target.npy", "train").astype(float)
    np.testing.assert_allclose(stats["mean"], predictors.mean((0, 2, 3)), rtol=1e-9)
    np.testing.assert_allclose(stats["std"], predictors.std((0, 2, 3)), rtol=1e-9)
    np.testing.assert_allclose(
        [stats["target_mean"], stats["target_std"]], [targets.mean(), targets.std()], rtol=1e-9
    )
    np.testing.assert_allclose(np.load(finished.work / "dataset/climatology.npy"), targets.mean(0), rtol=1e-6)


def test_rarity_agrees_with_numpy(finished):
    rows = finished.table("dataset/rarity.csv")
    assert len(rows) == 9
    for row in rows:
        cold = finished.stack("samples/{}_target.npy", row["split"]) <= float(row["threshold_k"])
        percents = 100 * cold.mean((1, 2))
        ours = [
            float(row[name])
            for name in ("mean_percent", "std_percent", "median_percent", "samples_with_none")
        ]
        assert ours == pytest.approx(
            [percents.mean(), percents.std(), np.median(percents), (percents == 0).sum()], rel=1e-5
        )
