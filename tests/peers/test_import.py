import json
import shutil

import numpy as np
import pytest
from product import Study
from scipy.interpolate import RegularGridInterpolator

LATITUDES, LONGITUDES = np.linspace(27, 20, 29), np.linspace(88, 93, 21)
POINTS = tuple(np.meshgrid(np.linspace(27, 20, 351), np.linspace(88, 93, 251), indexing="ij"))
STAMPS = {
    "train": [f"202101{day:02}_0600" for day in range(1, 10)],
    "val": ["20211115_0600", "20230319_0600"],
    "test": ["20230319_1200", "20230807_1200", "20231217_0600"],
}


@pytest.fixture
def shared(study):
    """A data set in the authors' layout. Gives the coarse fields behind it."""
    random, coarse = np.random.default_rng(0), {}
    for split, stamps in STAMPS.items():
        (study.folder / "data" / split).mkdir(parents=True)
        for stamp in stamps:
            coarse[stamp] = random.normal([300, 268, 290, 60, 0], [40, 2, 2, 8, 0.3], (29, 21, 5))
            fine = RegularGridInterpolator((LATITUDES, LONGITUDES), coarse[stamp])(POINTS)
            np.save(
                study.folder / f"data/{split}/{stamp}_predictor.npy",
                np.moveaxis(fine, 2, 0).astype("f4", order="C"),
            )
            np.save(study.folder / f"data/{split}/{stamp}_target.npy", (230 + 30 * fine[..., 4]).astype("f4"))
    return coarse


def test_the_authors_data_set_keeps_its_split_and_meets_the_published_figures(study, shared):
    assert "cuts through a weather episode" in study.run("import", "data", "--out", "study")
    imported = Study(study.folder / "study")
    imported.run("run", "--set", "models={mos: {arch: mos}, dart: {grid: coarse, width: 2, epochs: 1}}")
    for split, stamps in STAMPS.items():
        assert imported.stamps(split) == stamps
        for stamp in stamps:
            recovered = np.load(imported.work / f"samples/{stamp}_coarse.npy")
            np.testing.assert_allclose(recovered, np.moveaxis(shared[stamp], 2, 0), rtol=1e-6, atol=1e-6)
            target = f"{split}/{stamp}_target.npy"
            assert (
                np.load(imported.work / "dataset" / target) == np.load(study.folder / "data" / target)
            ).all()
    published = {row["model"]: row["published_csi"] for row in imported.table("report/tables/published.csv")}
    assert published == {"dart": "0.273", "mos": "0"}
    page = (imported.work / "report/index.html").read_text()
    assert "2023-08-07 12:00 UTC: a named case" in page
    assert "2023-08-07 18:00 is not in the test split" in page
    assert json.loads((imported.work / "models/mos/model.json").read_text())["parameters"] == 6 * 351 * 251


def test_what_cannot_be_imported_is_refused_by_its_cause(study, shared):
    path = study.folder / "data/val/20211115_0600_predictor.npy"
    sound = np.load(path)
    for values, cause in [
        (sound[:4], "has the shape"),
        (sound - sound.mean((1, 2), keepdims=True), "physical units"),
        (np.roll(sound, 5, 1), "not a bilinear interpolation"),
    ]:
        np.save(path, values)
        assert cause in study.run("import", "data", "--out", "study", status=2)
    assert not (study.folder / "study/pipeline.yaml").exists()
    path.unlink()
    assert "is missing" in study.run("import", "data", "--out", "study", status=2)
    shutil.rmtree(study.folder / "data/val")
    shutil.copytree(study.folder / "data/test", study.folder / "data/val")
    assert "overlap in time" in study.run("import", "data", "--out", "study", status=2)
