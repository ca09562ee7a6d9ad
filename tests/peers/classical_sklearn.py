"""The classical baselines on SciPy and scikit-learn, from the method's description."""

import json

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicHermiteSpline
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR


def cubic_matrix(source, target):
    sign = np.sign(source[1] - source[0])
    source, nodes = sign * np.array(source), np.eye(len(source))
    return CubicHermiteSpline(source, nodes, np.gradient(nodes, source, axis=0))(sign * np.array(target))


def cubic_matrices(study):
    grids = json.loads((study.work / "samples/grids.json").read_text())
    return [
        cubic_matrix(grids["coarse"][axis], grids["target"][axis]) for axis in ("latitudes", "longitudes")
    ]


def forest_features(predictors):
    """(C, H, W) to (pixels, 3 C)."""
    x = predictors.astype(float)
    count, total, squares = (
        ndimage.uniform_filter(a, (1, 5, 5), mode="constant") for a in (np.ones_like(x), x, x * x)
    )
    deviation = np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))
    return np.concatenate([x, total / count, deviation]).reshape(3 * len(x), -1).T.astype("f4")


def plain_features(predictors):
    return predictors.reshape(len(predictors), -1).T


def sample(study, features, pixels, seed=0):
    """Uniform, which fills equal quantile bins equally."""
    random, stamps, rows = np.random.default_rng(seed), study.stamps("train"), []
    for stamp in stamps:
        target = np.load(study.work / f"samples/{stamp}_target.npy").ravel()
        chosen = random.choice(target.size, -(-pixels // len(stamps)), replace=False)
        rows.append(
            (features(np.load(study.work / f"samples/{stamp}_predictor.npy"))[chosen], target[chosen])
        )
    x, y = (np.concatenate(part) for part in zip(*rows, strict=True))
    kept = np.sort(random.permutation(np.flatnonzero(~np.isnan(y)))[:pixels])
    return x[kept], y[kept]


def fit_forest(x, y, trees=100):
    model = RandomForestRegressor(
        trees, max_depth=20, min_samples_leaf=5, max_features="sqrt", n_jobs=-1, random_state=0
    )
    return model.fit(x, y).predict


class Svr:
    def __init__(self, x, y):
        self.x_scale, self.y_scale = (x.mean(0), x.std(0)), (y.mean(), y.std())
        grid = {"C": [0.1, 1, 10], "epsilon": [0.1, 0.2], "gamma": ["scale", 0.01]}
        self.model = GridSearchCV(SVR(), grid, cv=3, scoring="neg_mean_squared_error", n_jobs=-1)
        self.model.fit((x - x.mean(0)) / x.std(0), (y - y.mean()) / y.std())

    def __call__(self, x):
        return self.model.predict((x - self.x_scale[0]) / self.x_scale[1]) * self.y_scale[1] + self.y_scale[0]
