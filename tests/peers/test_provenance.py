"""A forecast uses no damaged or mismatched model, and the audit of a copy checks the copy."""

import json
import shutil

import pytest
from product import Study


def flip(path):
    """One bit near the end, which leaves most files readable."""
    data = bytearray(path.read_bytes())
    data[-5] ^= 1
    path.write_bytes(data)


@pytest.fixture
def forecaster(small):
    """Its work folder holds only what the manual says to copy."""
    for path in small.work.iterdir():
        if path.name not in ("models", "ensembles", "calibration"):
            shutil.rmtree(path)
    small.model = "noisy"
    return small


def test_every_copied_file_is_checked_before_anything_is_fetched(forecaster):
    files = [*forecaster.work.glob("models/mos/*"), *forecaster.work.glob("calibration/noisy/*")]
    files += [forecaster.work / "ensembles/noisy" / name for name in ("ensemble.json", "noise.npy")]
    assert len(files) == 9
    for path in files:
        sound = path.read_bytes()
        for harm in (flip, lambda path: path.write_bytes(path.read_bytes()[:-1]), lambda path: path.unlink()):
            harm(path)
            assert path.name in forecaster.forecast(status=2)
            path.write_bytes(sound)
    assert not (forecaster.work / "forecasts").exists()
    assert "warning" not in forecaster.forecast()


def test_a_calibration_serves_only_the_model_that_it_was_fitted_to(forecaster):
    calibrations = forecaster.work / "calibration"
    shutil.copy(calibrations / "noisy/ensemble.json", calibrations / "mos")
    forecaster.model = "mos"
    assert "ensemble.json" in forecaster.forecast(status=2)
    sound = shutil.copytree(calibrations / "mos", forecaster.folder / "sound")
    shutil.copytree(calibrations / "noisy", calibrations / "mos", dirs_exist_ok=True)
    assert "other parts" in forecaster.forecast(status=2)
    shutil.copytree(sound, calibrations / "noisy", dirs_exist_ok=True)
    (calibrations / "noisy/ensemble.json").unlink()
    forecaster.model = "noisy"
    assert "has changed since it was calibrated" in forecaster.forecast(status=2)


@pytest.mark.parametrize("setting", ["input_noise=1", "members=4"])
def test_a_calibration_serves_only_its_ensemble_settings(forecaster, setting):
    assert setting.split("=")[0] in forecaster.forecast("--set", f"models.noisy.{setting}", status=2)
    assert not list(forecaster.work.rglob("forecast.nc"))


def test_a_run_is_not_exported_with_a_later_models_calibration(small):
    small.run("run", "calibrate", "--model", "mos", "--set", "split.val=0.3")
    assert "has changed since it forecast" in small.run("export", "--model", "mos", status=2)


def test_a_damaged_forecast_is_not_exported(small):
    path = min(small.work.glob("forecasts/2*/predictions/mos/**/*.npy"))
    flip(path)
    assert path.name in small.run("export", "--model", "mos", status=2)


def test_damaged_weights_forecast_no_folder_of_samples(small):
    shutil.rmtree(small.work / "records")
    flip(small.work / "models/mos/weights.safetensors")
    log = small.run("predict", "--model", "mos", "--samples", "work/samples", "--out", "out", status=2)
    assert "weights.safetensors is damaged" in log
    assert "weights.safetensors is damaged" in small.run("predict", "--model", "mos", status=2)


def test_a_lead_times_calibration_is_checked(hindcasted, tmp_path):
    study = Study(shutil.copytree(hindcasted.folder, tmp_path / "copy", symlinks=True))
    path = min(study.work.glob("calibration/*/*/day-*/quantile_map.csv"))
    flip(path)
    assert str(path) in study.run("run", "forecast", "--model", path.parts[-4], status=2)


def test_the_first_releases_calibration_is_checked_by_its_record(data, tmp_path):
    shutil.unpack_archive(data / "format-1-study.tar.gz", tmp_path, filter="data")
    old = Study(tmp_path / "study")
    old.model = "dart-ensemble"
    path = old.work / "calibration/dart-ensemble/quantile_map.csv"
    flip(path)
    assert path.name in old.forecast(status=2)
    flip(path)
    assert "input_noise" in old.forecast("--set", "models.dart-ensemble.input_noise=1", status=2)
    shutil.rmtree(old.work / "records")
    assert "no hashes to check" in old.forecast()
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-20]))
    assert "quantile_map.csv is cut short" in old.forecast(status=2)


@pytest.mark.parametrize("arguments", [[], ["--workdir", "work"]])
def test_the_audit_of_a_copy_checks_the_copys_sources(small, tmp_path, arguments):
    small.run("run", "manifest")
    copy = Study(shutil.copytree(small.folder, tmp_path / "copy", symlinks=True))
    for name in ("catalog.nc", "era5/2019-11-levels.nc"):
        (small.folder / name).write_text("the original has moved on")
    assert "Not checked" not in copy.run("audit", *arguments)
    assert (
        json.loads(copy.run("audit", "replay", "--stage", "era5", "--json", "--quiet", *arguments))["counts"][
            "identical"
        ]
        > 0
    )
    image = min(copy.folder.rglob("*.bz2"))
    flip(image)
    assert f"{image} has changed" in copy.run("audit", *arguments, status=1)


def test_the_audit_of_a_copy_follows_a_renamed_source_folder(small):
    """The forecast's folder has a file of the same name."""
    (small.folder / "era5").rename(small.folder / "reanalysis")
    small.change(era5={"path": "reanalysis"})
    assert "Not checked" not in small.run("audit")
    source = small.folder / "reanalysis/2019-11-levels.nc"
    flip(source)
    assert f"{source} has changed" in small.run("audit", status=1)


def test_the_audit_of_a_copied_run_checks_the_copys_model(small):
    weights = small.work / "models/mos/weights.safetensors"
    [run] = small.work.glob("forecasts/2*")
    assert "Not checked" not in small.run("audit", "--workdir", run)
    flip(weights)
    assert f"{weights} has changed" in small.run("audit", "--workdir", run, status=1)
