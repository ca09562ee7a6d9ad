import json

import classical_sklearn as peer
import numpy as np
import pytest
from product import Study, box
from sklearn.linear_model import LinearRegression


@pytest.fixture(scope="module")
def tiles(tmp_path_factory, data):
    """A corner of the cloud tiles, with some pixels missing."""
    study = Study(tmp_path_factory.mktemp("tiles")).configure(
        (data / "cloud-tiles/events.txt").read_text().split()[:500],
        region=box(21, 20, 88, 88.8),
        era5={"path": str(data / "cloud-tiles/predictors.nc")},
        himawari={"path": str(data / "cloud-tiles/imagery.nc")},
        models={
            "m": {
                "forest": {"pixels": 30000, "trees": 50},
                "svr": {"pixels": 2500},
                "sweep": {"arch": ["mos", "bicubic", "forest", "svr"]},
            }
        },
    )
    study.run("run", "regrid")
    holed = min(study.work.glob("samples/*_target.npy"))
    np.save(holed, np.where(np.arange(41) < 9, np.nan, np.load(holed)).astype("f4"))
    for stage in ("normalize", "baseline", "predict"):
        study.run(stage)
    return study


def cubic(study, split):
    rows, columns = peer.cubic_matrices(study)
    return rows @ study.stack("samples/{}_coarse.npy", split) @ columns.T


def test_mos_and_bicubic_are_scikit_learns_least_squares(tiles):
    train, test, truth = (
        cubic(tiles, "train"),
        cubic(tiles, "test"),
        tiles.stack("samples/{}_target.npy", "train"),
    )
    ours = tiles.stack("predictions/m-mos/test/{}.npy", "test")
    for row, column in [(0, 0), (50, 40), (17, 3), (31, 22), (49, 1)]:
        kept = ~np.isnan(truth[:, row, column])
        line = LinearRegression().fit(train[kept, :, row, column], truth[kept, row, column])
        np.testing.assert_allclose(ours[:, row, column], line.predict(test[:, :, row, column]), atol=2e-3)

    kept = ~np.isnan(truth)
    best = np.argmax([abs(np.corrcoef(train[:, channel][kept], truth[kept])[0, 1]) for channel in range(5)])
    line = LinearRegression().fit(train[:, best][kept, None], truth[kept])
    ours = tiles.stack("predictions/m-bicubic/test/{}.npy", "test")
    np.testing.assert_allclose(ours.ravel(), line.predict(test[:, best].reshape(-1, 1)), atol=2e-3)
    card = json.loads((tiles.work / "models/m-bicubic/model.json").read_text())
    assert card["choice"]["predictor"] == card["inputs"][best]


@pytest.mark.parametrize(
    ("arch", "features", "pixels", "fit"),
    [
        ("forest", peer.forest_features, 30000, lambda x, y: peer.fit_forest(x, y, 50)),
        ("svr", peer.plain_features, 2500, peer.Svr),
    ],
    ids=["forest", "svr"],
)
def test_sampled_methods_come_within_two_percent_of_scikit_learn(tiles, arch, features, pixels, fit):
    predict = fit(*peer.sample(tiles, features, pixels))
    theirs = predict(
        np.concatenate([features(x)[::7] for x in tiles.stack("samples/{}_predictor.npy", "test")])
    )
    ours, truth = (
        tiles.stack(files, "test").reshape(-1, 51 * 41)[:, ::7].ravel()
        for files in (f"predictions/m-{arch}/test/{{}}.npy", "samples/{}_target.npy")
    )
    assert np.sqrt(np.nanmean((ours - truth) ** 2)) == pytest.approx(
        np.sqrt(np.nanmean((theirs - truth) ** 2)), rel=0.02
    )
    assert np.polyfit(theirs, ours, 1)[0] == pytest.approx(1, abs=0.15)


def test_fits_do_not_depend_on_threads(tiles):
    before = {path: path.read_bytes() for path in tiles.work.glob("models/*/*")}
    tiles.run("baseline", "--force", "--threads", 3)
    assert all(path.read_bytes() == content for path, content in before.items())
