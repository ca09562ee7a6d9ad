"""Skill and time on the real rain of the Balearic Islands, beside a ridge regression and DeepESD."""

import copy
import os
import shutil
import time
from pathlib import Path

import numpy as np
import torch
import xarray as xr
from bench_timing import time_ours
from product import ROOT, Study
from sklearn.linear_model import RidgeCV
from torch import nn

THRESHOLDS = (1, 10, 20)
SEEDS = (0, 1, 2)


def read_pairs(folder):
    """For each split: the predictors, standardised at each node, and the rain of the land cells."""
    rain = xr.open_dataset(folder / "rain.nc").rain.stack(cell=("lat", "lon")).dropna("cell", how="all")
    fields = xr.open_dataset(folder / "predictors.nc").drop_vars("tp").to_dataarray().transpose("time", ...)
    fields = fields.dropna("time")
    rain = rain.sel(time=fields.time)
    spans = [slice(None, "2006-12-30"), slice("2007-01-01", "2008-06-29"), slice("2008-07-01", None)]
    train = fields.sel(time=spans[0])
    fields = (fields - train.mean("time")) / train.std("time")
    return [(fields.sel(time=span).values, rain.sel(time=span).values) for span in spans]


def calibrated_ets(val_forecast, val_rain, forecast, rain):
    """A quantile map says yes as often as the event happened in the validation split."""
    scores = []
    for threshold in THRESHOLDS:
        said = forecast >= np.quantile(val_forecast, (val_rain < threshold).mean())
        seen = rain >= threshold
        chance = said.sum() * seen.mean()
        scores.append(((said & seen).sum() - chance) / ((said | seen).sum() - chance))
    return scores


def fair_crps(members, rain):
    members, count = np.sort(members, 0), len(members)
    ranks = (2 * np.arange(count) + 1 - count) / (count * (count - 1))
    return float(np.abs(members - rain).mean() - np.tensordot(ranks, members, 1).mean())


def ridge(train, val, test, seed):
    model = RidgeCV(np.logspace(-1, 4, 11)).fit(train[0].reshape(len(train[0]), -1), np.log1p(train[1]))
    return [model.predict(fields.reshape(len(fields), -1)) for fields, _ in (val, test)], None


def deep_esd(train, val, test, seed):
    """After Bano-Medina et al. (2020): three convolutions, then a dense layer to Bernoulli-gammas."""
    torch.manual_seed(seed)
    train, val, test = (
        [torch.from_numpy(np.ascontiguousarray(a)) for a in split] for split in (train, val, test)
    )
    layers = []
    for inputs, outputs in [(train[0].shape[1], 50), (50, 25), (25, 10)]:
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU()]
    dense = nn.Linear(10 * train[0][0, 0].numel(), 3 * train[1].shape[1])
    model = nn.Sequential(*layers, nn.Flatten(), dense).to(memory_format=torch.channels_last)

    def distribution(fields):
        odds, shape, scale = model(fields).chunk(3, 1)
        return odds, torch.distributions.Gamma(shape.exp(), (-scale).exp(), validate_args=False)

    def loss(fields, rain):
        odds, amounts = distribution(fields)
        wet = (rain > 0).float()
        occurrence = nn.functional.binary_cross_entropy_with_logits(odds, wet)
        return occurrence - (wet * amounts.log_prob(rain.clamp(min=0.05))).mean()

    optimiser = torch.optim.Adam(model.parameters(), 1e-4, fused=True)
    least, best, waited = np.inf, None, 0
    while waited < 30:
        for batch in torch.randperm(len(train[0])).split(100):
            optimiser.zero_grad()
            loss(train[0][batch], train[1][batch]).backward()
            optimiser.step()
        with torch.no_grad():
            value, waited = float(loss(*val)), waited + 1
        if value < least:
            least, best, waited = value, copy.deepcopy(model.state_dict()), 0
    model.load_state_dict(best)
    with torch.no_grad():
        forecasts = [distribution(fields) for fields, _ in (val, test)]
    odds, amounts = forecasts[1]

    def draw():
        return (amounts.sample((100,)) * (torch.rand(100, *odds.shape) < odds.sigmoid())).numpy()

    return [(odds.sigmoid() * amounts.mean).numpy() for odds, amounts in forecasts], draw


def print_skill(name, runs):
    """Each run has its seconds, its ETS at each threshold, and its CRPS."""
    seconds, *ets, crps = np.array(runs).T
    cells = [f"{values.mean():.3f} ({values.min():.3f} to {values.max():.3f})" for values in (*ets, crps)]
    print(
        f"| {name} | {seconds.mean():.1f} s | {' | '.join(cells).replace('nan (nan to nan)', '')} |",
        flush=True,
    )


def run_ours(study, model, seed):
    """The time is that of fitting, and of forecasting the validation and test days."""
    choice = ["--model", model, "--set", f"models.{model}.seed={seed}"]
    maker = "baseline" if model == "ridge" else "train"
    seconds = sum(time_ours(study, stage, *choice)[0] for stage in (maker, "predict"))
    study.run("run", "verify", *choice)
    rows = [
        row
        for row in study.table(f"scores/{model}/scores.csv")
        if (row["variant"], row["cohort"], row["aggregate"]) == ("calibrated", "all", "pooled")
    ]
    ets = [float(row["value"]) for row in rows if row["metric"] == "ets"]
    crps = [float(row["value"]) for row in rows if row["metric"] == "crps" and "ensemble" in model]
    return [seconds, *ets, *(crps or [np.nan])]


def rain(pool, folder):
    if not os.environ.get("DART_TEST_DATA"):
        print("\nThe rain benchmark is skipped: DART_TEST_DATA is not set.")
        return
    data = Path(os.environ["DART_TEST_DATA"]).resolve() / "balearic-rain"
    study = Study(folder)
    (folder / "balearic-rain").symlink_to(data)
    shutil.copy(ROOT / "docs/examples/balearic-rain.yaml", folder / "pipeline.yaml")
    study.change(workdir="work")
    start = time.perf_counter()
    study.run("run")
    study.run("run", "forecast", "--model", "dart-ensemble", "--run", "2010-10-08T00:00")
    print(f"| Balearic rain, to a report and a forecast | {time.perf_counter() - start:.1f} s | | | | |")

    print("\n| Model | Time | ETS, 1 mm | 10 mm | 20 mm | CRPS (mm) |\n|---|--:|--:|--:|--:|--:|")
    for model, seeds in [("dart", SEEDS), ("dart-ensemble", SEEDS), ("ridge", SEEDS[:1])]:
        print_skill(f"`{model}`", [run_ours(study, model, seed) for seed in seeds])
    train, val, test = read_pairs(data)
    for name, peer, seeds in [
        ("Ridge, scikit-learn", ridge, SEEDS[:1]),
        ("DeepESD, PyTorch", deep_esd, SEEDS),
    ]:
        runs = []
        for seed in seeds:
            start = time.perf_counter()
            (val_forecast, forecast), draw = peer(train, val, test, seed)
            seconds = time.perf_counter() - start
            crps = fair_crps(draw(), test[1]) if draw else np.nan
            runs.append([seconds, *calibrated_ets(val_forecast, val[1], forecast, test[1]), crps])
        print_skill(name, runs)
