"""Fetching and reading forecast runs."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import numpy as np
import open_data
import pytest
import xarray as xr
from forecast_fixtures import write_districts
from open_data import Mirror


def test_an_ensemble_run_arrives_by_ranges_under_faults(forecasted):
    run = json.loads((forecasted.run_folder / "run.json").read_text())
    assert (run["members"], [step["assessed"] for step in run["steps"]]) == (3, [True, False, True, False])
    assert all(asked for path, asked in forecasted.requests if path.endswith(".grib2"))
    # Four inputs of three members, and the gate's fields of the control alone.
    assert len({request for request in forecasted.requests if request[1]}) == 4 * (4 * 3 + 4 * 3 + 1)
    with xr.open_dataset(forecasted.run_folder / "fields/20260701_1800_members.nc") as fields:
        nodes = fields.w500[0].sel(latitude=[22.5, 22], longitude=[89.5, 90])
        expected = [open_data.field("w", 500, 12, member, [22.5, 22], [89.5, 90]) for member in range(3)]
        np.testing.assert_allclose(nodes, expected, atol=1e-4)
    files = [
        path for path in forecasted.run_folder.rglob("*.*") if not {"records", "cache"} & set(path.parts)
    ]
    assert f"Checked {len(files)} artifacts" in forecasted.run("audit", "--workdir", forecasted.run_folder)


def test_latest_is_the_newest_whole_run_and_old_runs_are_pruned(study, ensembles):
    now = datetime.now(UTC).replace(tzinfo=None, minute=0, second=0, microsecond=0)
    newest = now - timedelta(hours=now.hour % 6 + 6)
    with Mirror(newest) as mirror:
        study.operate(ensembles, "fixed", source="aifs", url=mirror.url, hours=6, keep=2)
        for hours in (18, 12):
            study.forecast("--run", (newest - timedelta(hours=hours)).isoformat())
        assert f"step +6 h of the aifs run of {newest.isoformat()} is not published" in study.forecast()
        kept = [f"{newest - timedelta(hours=hours):%Y%m%d_%H%M}_aifs" for hours in (12, 6)]
        assert sorted(path.name for path in study.work.glob("forecasts/*_aifs")) == kept
        assert "derived from q and t" in (study.products / "index.html").read_text()
        mirror.requests.clear()
        study.forecast()
        assert not any(asked for _, asked in mirror.requests)
        assert "step +6 h" in study.forecast("--run", newest.isoformat(), status=75)
        assert not list(study.work.glob(f"forecasts/{newest:%Y%m%d_%H%M}_aifs/products"))


def test_what_a_run_or_a_model_lacks_is_named(study, ensembles):
    with Mirror(lacking=("w", "6")) as mirror:
        study.operate(ensembles, "net-seed0", source="aifs-ens", url=mirror.url, hours=6)
        assert "step +6 h of the aifs-ens run of 2026-01-01T00:00:00 has no w at 500 hPa" in study.forecast(
            "--run", "2026-01-01", status=2
        )
        assert "was trained on latitudes 21.5 to 23" in study.forecast("--set", "region.north=24", status=2)
        assert "its settings name t500" in study.forecast("--set", "models.net.inputs=t500", status=2)
        assert "00, 06, 12 and 18" in study.forecast("--run", "2026-01-01T03:00", status=2)


@pytest.mark.parametrize(
    ("index", "source", "run", "path", "said"),
    [
        (
            "ifs-20231201-0h",
            "ifs",
            "2023-12-01",
            "/20231201/00z/0p4-beta/oper/20231201000000-0h-oper-fc.index",
            "no w at 500 hPa",
        ),
        (
            "aifs-single-20250301-6h",
            "aifs",
            "2025-03-01",
            "/20250301/00z/aifs-single/0p25/oper/20250301000000-0h-oper-fc.index",
            "byte ranges",
        ),
    ],
)
def test_real_indexes(study, ensembles, data, index, source, run, path, said):
    text = (data / f"forecasts/{index}.index").read_bytes()
    with Mirror(index=text) as mirror:
        study.operate(ensembles, "net-seed0", source=source, url=mirror.url, hours=0)
        assert said in study.forecast("--run", run, status=2 if source == "ifs" else 75)
    assert mirror.requests[0][0] == path
    if source == "aifs":  # it has no r, so the first field asked for is q
        entry = next(
            e for e in map(json.loads, text.splitlines()) if (e["param"], e.get("levelist")) == ("q", "700")
        )
        assert mirror.requests[1][1] == f"bytes={entry['_offset']}-{entry['_offset'] + entry['_length'] - 1}"


def test_the_real_gfs_file_goes_through_to_every_product(study, ensembles, data):
    write_districts(study.folder / "d.geojson")
    study.operate(
        ensembles,
        "crps",
        path=str(data / "forecasts/gfs-20110110-12z-f120.grib2"),
        label="gfs",
        districts="d.geojson",
    )
    study.forecast()
    assert study.run_folder.name == "20110110_1200_gfs"
    with xr.open_dataset(study.run_folder / "fields/20110115_1200.nc") as fields:
        point = fields.sel(latitude=22.5, longitude=90).squeeze()
        assert [point.t500, point.rh700, point.w500] == pytest.approx([264.3, 21.0, -0.11], abs=0.006)
    names = {path.name for path in study.products.rglob("*.*")}
    assert names == {
        "forecast.nc",
        "index.html",
        "warnings.geojson",
        "districts.csv",
        "tbb_20110115_1200.tif",
        "probability_20110115_1200.tif",
    }
    assert (
        "t850 far outside the training range" in (study.products / "index.html").read_text()
    )  # January, for a model of a warm sea
    page = (study.products / "index.html").read_text()
    assert "no step at +0, +6" in page
    assert "the gate is off" in page
    assert "region.path gives" in study.forecast("--set", "region={path: d.geojson, step: 0.05}", status=2)
    study.forecast("--set", "forecast.gate=", "--set", "catalog=")  # the model knows that it needs one
    assert {row["status"] for row in study.table(study.products / "districts.csv")} == {"not assessed"}


def test_a_forecast_of_training_fields_is_the_training_prediction(study, ensembles):
    first = ensembles.stamps("test")[0]
    study.operate(ensembles, "spw", path=str(ensembles.folder / "era5"), hours=0).forecast("--run", first)
    ours = (study.run_folder / f"predictions/spw/forecast/{first}.npy").read_bytes()
    assert ours == (ensembles.work / f"predictions/spw/test/{first}.npy").read_bytes()


def test_the_detector_lists_events_and_compares_them_with_a_catalog(detected):
    assert (detected.work / "events/events.txt").read_text() == "2020-01-01T00:00:00\n"
    counts = {row["metric"]: row["value"] for row in detected.table("events/agreement.csv")}
    assert [counts[key] for key in ("both", "detector_only", "catalog_only", "neither", "csi")] == [
        "1",
        "0",
        "1",
        "3",
        "0.5",
    ]


def test_a_hindcast_scores_by_lead_and_its_calibration_is_used(hindcasted):
    rows = hindcasted.table("hindcasts/scores/noise/warm/by_lead.csv")
    assert {int(row["lead_hours"]) for row in rows} == set(range(0, 49, 6))
    assert "would flatter it" in hindcasted.run(
        "run", "hindcast", "--model", "noise", "--run", "2020-01-02..2020-01-03", status=2
    )

    forecasts, images = [], []
    for start in (hindcasted.work / "hindcasts/runs_warm.txt").read_text().split()[::4]:
        hindcasted.forecast("--run", start)
        with xr.open_dataset(hindcasted.products / "forecast.nc") as product:
            assert "reanalysis only" in product.comment  # these fields name no run
            forecasts.append(product.tbb_members.mean("member").values)
            images += [
                np.load(hindcasted.work / f"hindcasts/samples/{stamp}_target.npy")
                for stamp in product.time.dt.strftime("%Y%m%d_%H%M").values
            ]
    assert np.concatenate(forecasts).mean() == pytest.approx(np.mean(images), abs=1)
    assert "hindcast scenes of day" in (hindcasted.products / "index.html").read_text()
    hindcasted.forecast("--run", start, "--set", "models.noise.seed=1")
    assert "hindcast scenes" not in (hindcasted.products / "index.html").read_text()


def test_a_hindcast_comes_after_the_calibration_of_a_baseline(study):
    study.run("synth", "--out", ".", "--scenes", 40, "--start", "2020-01-01", "--set", "region.step=0.1")
    settings = ["--set", "models={mos: {arch: mos}}", "--set", "split={val: 0.3, test: 0.1}"]
    study.run("run", "calibrate", *settings)
    seen = study.stamps("val")[1]
    assert "would flatter it" in study.run("run", "hindcast", "--run", f"{seen}..{seen}", *settings, status=2)


def test_a_hindcast_does_not_forget_an_earlier_run_whose_source_has_gone(study, hindcasted):
    shutil.copytree(hindcasted.folder, study.folder, symlinks=True, dirs_exist_ok=True)
    listed = study.work / "hindcasts/runs_warm.txt"
    before = listed.read_text()
    fields = xr.load_dataset(study.folder / "warm.nc")
    fields.isel(valid_time=slice(12, None)).to_netcdf(study.folder / "warm.nc")
    last = before.split()[-1]
    log = study.run(
        "run", "hindcast", "--model", "noise", "--run", f"{last}..{last}", *hindcasted.arguments, status=2
    )
    assert "was in an earlier hindcast" in log
    assert listed.read_text() == before
