"""What the models learn of quantities other than brightness temperature. Synthetic, but for the last test."""

import json
import shutil

import jsonschema
import numpy as np
import pytest
import torch
import xarray as xr
from dart_torch import Downscaler, dart_loss, group, read_probe, relative_error
from product import ROOT, Study, box
from safetensors.numpy import load_file
from sklearn.linear_model import Ridge
from test_schemas import SCHEMAS, describe

TIMES = xr.date_range("2020-01-01", periods=400, freq="6h")
FINE = {"latitude": np.linspace(41, 40, 11), "longitude": np.linspace(10, 11, 11)}
SMALL = {"width": 8, "epochs": 8, "batch_size": 8, "learning_rate": 0.003}


def write_weather(study):
    """A grid of 6 x 6 nodes. Gives its departures from 285 K."""
    nodes = {"time": TIMES, "latitude": np.arange(43.0, 37.9, -1), "longitude": np.arange(8.0, 13.1)}
    random = np.random.default_rng(0)
    weather = xr.DataArray(
        random.normal(size=(len(TIMES), 1, 1)) + random.normal(size=(len(TIMES), 6, 6)), nodes
    )
    (285 + weather).assign_attrs(units="K").to_dataset(name="t2m").to_netcdf(study.folder / "weather.nc")
    return weather


def learn(study, observed, quantity, models, thresholds=None, target="verify", variables=("t2m",)):
    observed.astype("f4").assign_attrs(units="mm").to_dataset(name="seen").to_netcdf(study.folder / "seen.nc")
    study.configure(
        times=TIMES.values,
        region=box(41, 40, 10, 11, 0.1),
        era5={
            "path": ["weather.nc", *(p.name for p in study.folder.glob("hills.nc"))],
            "variables": list(variables),
            "margin": 3,
        },
        observations={"path": "seen.nc", "quantity": quantity},
        split={"val": 0.2, "test": 0.2},
        verify={"draws": 20} | ({"thresholds": thresholds} if thresholds else {}),
        models=models,
    ).run("run", target)
    return study


def showers(study):
    """Rain in tenths of a millimetre, with a sea."""
    fine = write_weather(study).interp(FINE)
    rain = np.expm1(fine - 0.5 + 0.3 * np.random.default_rng(1).normal(size=fine.shape)).clip(0, 300).round(1)
    return rain.where(rain.longitude > 10.15)


EVERY_KIND = {
    "dart": SMALL | {"epochs": 3},
    "tiered": SMALL | {"epochs": 2, "loss": "tiered", "sampler": "weighted"},
    "crps": SMALL | {"epochs": 3, "ensemble": "crps"},
    "noise": {"from": "dart", "ensemble": "noise"},
    "spw": {"from": "dart", "sigma": 0.3},
    "mos": {"arch": "mos"},
    "ridge": {"arch": "ridge"},
}


@pytest.fixture(scope="module")
def rainy(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("rainy"))
    return learn(study, showers(study), "rain", EVERY_KIND, [1, 3, "p99"])


def test_a_mirror_image_has_the_same_event_scores(rainy, study):
    # It states no range and no transform: the pile of zeros tells both.
    learn(study, -showers(study), {"name": "deficit", "event": "below"}, EVERY_KIND, [-1, -3, "p1"])
    for model in EVERY_KIND:
        ours, mirrored = (
            [row for row in side.table(f"scores/{model}/scores.csv") if row["threshold_mm"]]
            for side in (rainy, study)
        )
        assert len(ours) > 100
        for row, other in zip(ours, mirrored, strict=True):
            assert row == other | {"threshold_mm": other["threshold_mm"].removeprefix("-")}, model


def test_percentiles_are_those_of_the_training_split(rainy):
    wanted = np.nanpercentile(rainy.stack("samples/{}_target.npy", "train").astype("f8"), 99)
    thresholds = {float(row["threshold_mm"]) for row in rainy.table("dataset/rarity.csv")}
    assert sorted(thresholds) == pytest.approx([1, 3, wanted], rel=1e-6)


def test_a_threshold_that_every_pixel_reaches_or_none_can_is_refused(rainy, study):
    shutil.copytree(rainy.folder, study.folder, dirs_exist_ok=True, symlinks=True)
    assert "p20 is 0 mm" in study.run("normalize", "--set", "verify.thresholds=[p20]", status=2)
    assert "outside 0 to" in study.run("normalize", "--set", "verify.thresholds=[-1]", status=2)


@pytest.mark.parametrize("model", EVERY_KIND)
def test_forecasts_are_never_negative_and_spare_the_sea(rainy, model):
    forecasts = rainy.stack(f"predictions/{model}/test/{{}}.npy", "test")
    assert np.isnan(forecasts[..., :2]).all()
    assert forecasts[..., 2:].min() == 0


def test_calibration_gives_back_the_dry_share_and_a_bias_of_one(rainy):
    knots = np.loadtxt(rainy.work / "calibration/mos/quantile_map.csv", delimiter=",", skiprows=1)
    forecast, observed = (
        rainy.stack(files, "val")[..., 2:]
        for files in ("predictions/mos/val/{}.npy", "samples/{}_target.npy")
    )
    calibrated = np.interp(forecast, *knots.T).astype("f4")
    assert (calibrated == 0).mean() == pytest.approx((observed == 0).mean(), abs=0.002)
    for threshold in np.float32([0.1, 1, 3]):
        assert (calibrated >= threshold).sum() / (observed >= threshold).sum() == pytest.approx(1, abs=0.01)


def test_ridge_agrees_with_scikit_learn(rainy):
    card = json.loads((rainy.work / "models/ridge/model.json").read_text())
    scale = card["quantity"]["scale"]
    train, test = (
        (rainy.stack("samples/{}_coarse.npy", split).astype("f8").reshape(-1, 36) - card["mean"])
        / card["std"]
        for split in ("train", "test")
    )
    rain = rainy.stack("samples/{}_target.npy", "train")[..., 2:].reshape(len(train), -1)
    fit = Ridge(card["choice"]["penalty"] * len(train)).fit(train, np.log1p(rain / scale))
    ours = rainy.stack("predictions/ridge/test/{}.npy", "test")[..., 2:].reshape(len(test), -1)
    np.testing.assert_allclose(ours, (scale * np.expm1(fit.predict(test))).clip(0), rtol=1e-3, atol=1e-4)

    def generalised_cross_validation(penalty):
        centred = train - train.mean(0)
        hat = 1 / len(train) + centred @ np.linalg.solve(
            centred.T @ centred + penalty * len(train) * np.eye(36), centred.T
        )
        residuals = (np.eye(len(train)) - hat) @ np.log1p(rain / scale)
        return (residuals**2).sum() / (len(train) - hat.trace()) ** 2

    assert card["choice"]["penalty"] == min(
        card["settings"]["ridge"]["penalties"], key=generalised_cross_validation
    )


def test_the_network_and_its_loss_agree_with_pytorch_on_rain(rainy):
    rainy.run("train", "--model", "tiered", "--probe", "probe")
    probe, card = read_probe(rainy.folder / "probe")
    assert card["levels"] == 0
    model = Downscaler(card)
    model.network.load_state_dict(group(probe, "before."))
    rain = torch.from_numpy(rainy.stack("samples/{}_target.npy", "train")[:8])
    p99 = json.loads((rainy.work / "dataset/percentiles.json").read_text())["percentiles"]["p99"]
    truth, background, *tiers = (
        -torch.log1p(torch.as_tensor(mm) / card["quantity"]["scale"]) for mm in (rain, 2, 3, p99)
    )
    loss = dart_loss(
        model(probe["coarse"]),
        truth,
        card,
        masked=True,
        levels=(background, tiers[0] + 1e-6, tiers[1] + 1e-6),
    )
    loss.backward()
    assert relative_error(probe["loss"], loss) < 1e-4
    gradients = {name: parameter.grad for name, parameter in model.network.named_parameters()}
    assert relative_error(group(probe, "gradient."), gradients) < 5e-3


def test_the_files_of_a_study_of_rain_fit_their_schemas(rainy):
    checked = 0
    for schema in SCHEMAS.values():
        for pattern in schema.get("files", []):
            for path in sorted(rainy.work.glob(pattern))[:8]:
                jsonschema.Draft4Validator(schema).validate(describe(path))
                checked += 1
    assert checked > 100


def error_of(study, model):
    forecast, observed = (
        study.stack(files, "test")
        for files in (f"predictions/{model}/test/{{}}.npy", "samples/{}_target.npy")
    )
    return np.sqrt(np.mean((forecast - observed) ** 2))


def test_the_coarse_network_tells_a_mountain_from_a_plain_and_can_still_be_borrowed(study, tmp_path_factory):
    weather = write_weather(study)
    plain = weather.interp(FINE)
    # The mountain is two cells wide, and answers to the weather in a far corner.
    mountain = (abs(plain.latitude - 40.55) < 0.1) & (abs(plain.longitude - 10.55) < 0.1)
    observed = plain + mountain * (3 + 2 * weather[:, 0, 0].drop_vars(["latitude", "longitude"]))
    gusts = {"name": "gust", "event": "above"}
    models = {"dart": SMALL | {"epochs": 15}, "smooth": SMALL | {"epochs": 15, "cell_features": 0}}
    learn(study, observed, gusts, models, target="predict")
    assert error_of(study, "smooth") > 0.65
    assert error_of(study, "dart") < 0.45

    abroad = Study(tmp_path_factory.mktemp("abroad"))
    write_weather(abroad)
    learn(abroad, plain, gusts, {"lent": {"borrow": str(study.work / "models/dart")}}, target="catalog")
    for name in ("weather.nc", "seen.nc"):
        moved = xr.load_dataset(abroad.folder / name)
        moved.assign_coords(longitude=moved.longitude + 20).to_netcdf(abroad.folder / name)
    abroad.change(region=box(41, 40, 30, 31, 0.1)).run("run", "predict")
    assert not any(
        name.startswith("cells.") for name in load_file(abroad.work / "models/lent/weights.safetensors")
    )
    forecast, observed = (
        abroad.stack(files, "test") for files in ("predictions/lent/test/{}.npy", "samples/{}_target.npy")
    )
    assert np.corrcoef(forecast.ravel(), observed.ravel())[0, 1] > 0.8


def test_static_fields_and_the_hour_reach_every_kind_of_model(study):
    plain = write_weather(study).interp(FINE)
    hills = xr.DataArray(np.random.default_rng(2).uniform(0, 2000, (11, 11)), FINE)
    hills.assign_attrs(units="m").to_dataset(name="orography").to_netcdf(study.folder / "hills.nc")
    observed = plain - hills / 200 + 3 * np.cos(plain.time.dt.hour * np.pi / 12)
    inputs = {"inputs": ["t2m", "orography", "hour"]}
    models = {
        "dart": SMALL | inputs,
        "fine": SMALL | inputs | {"grid": "target", "levels": 1},
        "svr": inputs | {"arch": "svr", "svr": {"pixels": 500, "c": 10, "epsilon": 0.1}},
    }
    learn(study, observed, {"name": "warmth", "event": "above"}, models, target="predict")
    # Without the hills the error is 2.9, and without the hour 2.1.
    for model in models:
        assert error_of(study, model) < 1, model
    stored = load_file(study.work / "models/dart/weights.safetensors")
    np.testing.assert_allclose(stored["static.orography.target"], hills, rtol=1e-6)


def test_dart_reads_every_predictor_but_ivt(study):
    study.run(
        "synth",
        "--out",
        ".",
        "--scenes",
        20,
        "--start",
        "2020-01-01",
        "--set",
        "region={north: 23, south: 22, west: 89, east: 90, step: 0.1}",
    )
    models = "models={m: {arch: dart, grid: coarse, width: 4, epochs: 1}}"
    study.run(
        "run",
        "train",
        "--set",
        "split.gap_hours=0",
        "--set",
        models,
        "--set",
        "era5.variables=[ivt, t850, season]",
    )
    assert json.loads((study.work / "models/m/model.json").read_text())["inputs"] == [
        "t850",
        "season_sin",
        "season_cos",
    ]


def test_the_default_network_has_skill_on_real_rain(study, data):
    (study.folder / "balearic-rain").symlink_to(data / "balearic-rain")
    shutil.copy(ROOT / "docs/examples/balearic-rain.yaml", study.folder / "pipeline.yaml")
    study.change(workdir="work").run("run", "verify", "--model", "dart")
    ets = [
        float(row["value"])
        for row in study.table("scores/dart/scores.csv")
        if (row["variant"], row["cohort"], row["aggregate"], row["metric"])
        == ("calibrated", "all", "pooled", "ets")
    ]
    # Above the reanalysis's own rain, by more than seeds differ.
    assert np.all(np.array(ets) > [0.40, 0.27, 0.18]), ets
