"""The report, products and audit of synthetic studies that are not of brightness temperature."""

import base64
import hashlib
import html
import json
import re
import shutil
import subprocess
import warnings

import numpy as np
import pytest
import rasterio
import shapely
import xarray as xr
from product import Study
from quantity_fixtures import RAIN, SEA, START


@pytest.fixture(params=["rained", "risen"])
def learnt(request):
    return request.getfixturevalue(request.param)


def product_of(study):
    return xr.load_dataset(study.products / "forecast.nc", decode_timedelta=False)


def words_of(page):
    return html.unescape(
        re.sub(r"<style>.*?</style>|<script>.*?</script>|<[^>]*>", " ", page.read_text(), flags=re.S)
    )


def colours_of(svg):
    """Of a figure's first map: (H, W, 3)."""
    png = base64.b64decode(re.search('class="field"[^>]*base64,([^"]*)', svg)[1])
    with warnings.catch_warnings(action="ignore"), rasterio.MemoryFile(png) as memory, memory.open() as image:
        table = image.colormap(1)
        return np.array([[table[index][:3] for index in row] for row in image.read(1)])


def test_pages_speak_of_the_quantity_alone(learnt):
    case = learnt.case
    report, page = words_of(learnt.work / "report/index.html"), words_of(learnt.products / "index.html")
    for words in (report, page):
        foreign = r"\bK\b|(?i:kelvin|cold|warm|cloud|himawari|band|parallax|satellite|paper|\bnan\b)"
        assert not re.findall(foreign, words)
        assert f"{'≥' if case is RAIN else '≤'} {case.headline:g} {case.quantity['units']}" in words
    assert (
        f"at or {'above' if case is RAIN else 'below'} {case.headline:g} {case.quantity['units']}." in report
    )
    assert "Districts that are not assessed: Sea." in page
    assert [row["model"] for row in learnt.table("report/tables/baselines.csv")] == ["ridge"]
    ranking = {row["model"]: row for row in learnt.table("report/tables/ranking.csv")}
    observed = learnt.stack("samples/{}_target.npy", "test")
    share = case.reaches(observed[~np.isnan(observed)], case.headline).mean()
    assert float(ranking["No skill: every pixel an event"]["csi"]) == pytest.approx(share)
    # However small the units are, an error keeps its digits.
    error = float(ranking["ridge"]["raw_rmse"])
    assert any(float(number) == pytest.approx(error, rel=0.01) for number in re.findall(r"\d+\.\d+", report))


def test_maps_colour_the_events_and_leave_the_sea_out(learnt):
    case = learnt.case
    (figure, *_) = sorted(learnt.work.glob("report/figures/case-*-observed.svg"))
    observed = np.load(learnt.work / f"samples/{figure.name.split('-')[1]}_target.npy")
    colours = colours_of(figure.read_text())
    assert (colours[:, :3] == 205).all()
    if case is RAIN:
        np.testing.assert_array_equal((colours == 255).all(-1), observed < 0.1)
    else:
        land = ~np.isnan(observed)
        assert (np.diff(colours.sum(-1)[land][np.argsort(observed[land])]) >= 0).all()
    outcomes = colours_of(figure.with_name(figure.name.replace("observed", "outcome")).read_text())
    hit_or_miss = (outcomes == 45).all(-1) | (outcomes == (213, 94, 0)).all(-1)
    assert hit_or_miss.any()
    np.testing.assert_array_equal(hit_or_miss, case.reaches(observed, case.headline))


def test_rasters_are_named_for_the_quantity_and_stay_in_its_range(learnt):
    case, product = learnt.case, product_of(learnt)
    members = product[case.name + "_members"]
    assert members.units == case.quantity["units"]
    assert members.attrs.get("standard_name") == ("lwe_precipitation_rate" if case is RAIN else None)
    assert members.min() >= case.quantity.get("least", 0)
    for name in (case.name, *case.probabilities.values()):
        assert product[name].isnull().sum() == product[name][SEA].isnull().sum() == product[name][SEA].size
    with rasterio.open(learnt.products / f"geotiff/{case.name}_20200501_0000.tif") as file:
        assert (file.units, "VIEW" in file.tags()) == ((members.units,), False)
        np.testing.assert_array_equal(file.read(1), members[0, 0])
    with rasterio.open(learnt.products / "geotiff/probability_20200501_0000.tif") as file:
        np.testing.assert_array_equal(file.read(), [product[name][0] for name in case.probabilities.values()])
    for rule in json.loads((learnt.work / "calibration/noise/ensemble.json").read_text())["rules"]:
        counts = case.reaches(members, rule[case.column]).sum("member")
        expected = np.where(members[0].isnull(), np.nan, np.take(rule["probabilities"], counts.values))
        np.testing.assert_allclose(product[case.probabilities[rule[case.column]]], expected, rtol=1e-6)
    checked = subprocess.run(
        ["compliance-checker", "--test=cf:1.8", learnt.products / "forecast.nc"],
        capture_output=True,
        text=True,
    )
    assert "All tests passed" in checked.stdout


@pytest.mark.parametrize("with_margin", [False, True])
def test_warnings_lie_on_the_pixels_that_reach_each_threshold(learnt, tmp_path, with_margin):
    case = learnt.case
    margin = with_margin * (1 if case is RAIN else 0.00002)
    study = Study(shutil.copytree(learnt.folder, tmp_path / "copy", symlinks=True))
    study.model = "ridge"
    study.forecast("--run", START, "--set", f"forecast.warning_margin_k={margin:f}")
    field = product_of(study)[case.name][0]
    y, x = np.meshgrid(field.latitude, field.longitude, indexing="ij")
    features = json.loads((study.products / "warnings.geojson").read_text())["features"]

    def covered(*wanted):
        shapes = [
            shapely.geometry.shape(feature["geometry"])
            for feature in features
            if tuple(feature["properties"][key] for key in ("status", "lead_hours", case.column)) == wanted
        ]
        return shapely.contains_xy(shapely.union_all(shapes), x, y)

    for threshold in case.probabilities:
        # A margin may go past 0, and a dry pixel is still no warning.
        level = max(threshold - margin, 1e-30) if case is RAIN else threshold + margin
        np.testing.assert_array_equal(covered("warning", 0, threshold), case.reaches(field, level))
        np.testing.assert_array_equal(covered("not assessed", 0, threshold), field.isnull())
    assert 0 < covered("warning", 0, case.headline).sum() < field.count()

    rows = [
        r for r in study.table(study.products / "districts.csv") if float(r[case.column]) == case.headline
    ]
    assert [row["status"] for row in rows] == [
        *("not assessed", "warning", "warning"),
        *("not assessed", "partly assessed", "no warning"),
    ]


def test_the_audit_passes_and_replays(learnt):
    assert "no faults" in learnt.run("audit")
    assert "no faults" in learnt.run("audit", "--workdir", learnt.run_folder)
    assert "seen.nc" in learnt.run("audit", "show", "work/samples/20200101_0000_target.npy")
    replayed = learnt.run("audit", "replay", "--sample", 12)
    assert "observations/" in replayed
    assert "0 within tolerance, 0 different, 0 not replayable" in replayed


def forge(record, change):
    """Changes a record, and seals it again."""
    content = json.loads(record.read_text()) | {"self_sha256": "0" * 64}
    change(content)
    text = json.dumps(content, indent=1)
    record.write_text(text.replace("0" * 64, hashlib.sha256(text.encode()).hexdigest()))


def entry_of(study, label):
    return {"path": label, "sha256": hashlib.sha256((study.work / label).read_bytes()).hexdigest()}


def test_the_audit_judges_on_the_scale_of_the_quantity(learnt, tmp_path):
    study = Study(shutil.copytree(learnt.folder, tmp_path / "copy", symlinks=True))
    name = study.stamps("test")[0]
    label = f"predictions/ridge/test/{name}.npy"
    true = np.load(study.work / label)
    size = np.nanmax(abs(np.load(study.work / "dataset/climatology.npy")))

    def rewrite(values):
        np.save(study.work / label, values.astype("f4"))
        record = study.work / f"records/predict/ridge/test/{name}.json"
        forge(record, lambda content: content.update(outputs=[entry_of(study, label)]))

    rewrite(true + 5e-5 * size)
    assert "1 within tolerance" in study.run("audit", "replay", "--stage", "predict")
    rewrite(true + 0.1 * size)
    assert "1 different" in study.run("audit", "replay", "--stage", "predict", status=1)
    rewrite(true * 0 - 1)
    assert f"{label}: /min = -1 is outside" in study.run("audit", status=1)
    assert "part at predict" in study.run("audit", "diff", study.work, learnt.work, status=1)


def test_percentiles_may_read_training_samples_only(learnt, tmp_path):
    study = Study(shutil.copytree(learnt.folder, tmp_path / "copy", symlinks=True))
    study.run("normalize", "--set", "verify.thresholds=[p90]")
    seen = entry_of(study, f"samples/{study.stamps('val')[0]}_target.npy")
    assert "fitted to" not in study.run("audit", status=1)  # the report is stale now
    forge(study.work / "records/normalize/percentiles.json", lambda content: content["inputs"].append(seen))
    assert "percentiles.json: it was fitted to" in study.run("audit", status=1)


def test_models_of_different_quantities_do_not_share_a_run(learnt, tmp_path):
    study = Study(shutil.copytree(learnt.folder, tmp_path / "copy", symlinks=True))
    card = json.loads((study.work / "models/ridge/model.json").read_text())
    card["quantity"]["name"] = "hail"
    (study.work / "models/ridge/model.json").write_text(json.dumps(card))
    assert "'ridge' forecasts hail" in study.run("nwp", "--run", START, status=2)


def test_a_daily_model_says_when_it_is_used_at_another_hour(rained, tmp_path):
    study = Study(shutil.copytree(rained.folder, tmp_path / "copy", symlinks=True))
    study.model = "ridge"
    weather = xr.load_dataset(study.folder / "weather.nc")
    for hours in (0, 12):
        weather.assign_coords(time=weather.time + np.timedelta64(hours, "h")).to_netcdf(study.folder / "r.nc")
        study.forecast(
            "--set", "period.every_hours=24", "--set", "forecast={source: files, path: r.nc, hours: 24}"
        )
        assert ("at 00:00 UTC only" in product_of(study).comment) == (hours == 12)
