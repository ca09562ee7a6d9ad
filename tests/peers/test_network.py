import json

import numpy as np
import pytest
import torch
from dart_torch import Downscaler, dart_loss, group, read_probe, relative_error
from safetensors.torch import load_file
from unets_torch import NETWORKS, structural_loss


@pytest.mark.parametrize(
    ("grid", "loss", "beta", "width", "batch", "threads", "parameters", "cells"),
    [
        ("target", "tiered", 1.2, 32, 2, 2, 11_348_530, 0),
        ("coarse", "tiered", 1.2, 32, 8, 2, 680_390, 16),
        ("coarse", "tiered", 1.2, 32, 8, 61, 680_390, 0),  # more threads than the deepest maps have tiles
        ("coarse", "mse", 2, 32, 2, 2, 680_390, 0),
        ("coarse", "tiered", 1.2, 12, 3, 3, 96_915, 3),  # channels that fill no vector
    ],
)
def test_one_step_agrees_with_pytorch(
    finished, study, grid, loss, beta, width, batch, threads, parameters, cells
):
    study.share_data(finished)
    holed = study.work / f"samples/{study.stamps('train')[0]}_target.npy"
    kelvin = np.load(holed)
    kelvin[40:90, 10:200] = np.nan
    np.save(holed, kelvin)
    study.configure(
        device="cpu",
        models={
            "m": {
                "grid": grid,
                "loss": loss,
                "beta": beta,
                "width": width,
                "batch_size": batch,
                "learning_rate": 1e-4,
                "cell_features": cells,
            }
        },
    )
    study.run("train", "--probe", "probe.safetensors", "--threads", threads)
    probe, card = read_probe(study.folder / "probe.safetensors")

    model = Downscaler(card)
    assert cells or sum(parameter.numel() for parameter in model.parameters()) == parameters
    model.network.load_state_dict(group(probe, "before."))
    parts = model(probe["coarse"])
    value = dart_loss(parts, probe["target"], card, beta, loss == "tiered", masked=True)
    value.backward()
    named = dict(model.network.named_parameters())
    assert relative_error(probe["parts"], parts) < 1e-4
    assert relative_error(probe["loss"], value) < 1e-4
    assert relative_error(group(probe, "gradient."), {name: p.grad for name, p in named.items()}) < 5e-3

    # From our gradients: Adam's first step is the sign of each, which rounding flips near zero.
    for name, parameter in named.items():
        parameter.grad = probe["gradient." + name].clone()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
    torch.optim.AdamW(model.parameters(), 1e-4, weight_decay=0.01).step()
    state = model.network.state_dict()
    for name, ours in group(probe, "after.").items():
        torch.testing.assert_close(
            ours, state[name], atol=2e-7 if name in named else 1e-4, rtol=1e-6, msg=name
        )


def test_trained_weights_predict_the_same_in_pytorch(finished):
    card = json.loads((finished.work / "models/dart-coarse/model.json").read_text())
    model = Downscaler(card).eval()
    model.network.load_state_dict(load_file(finished.work / "models/dart-coarse/weights.safetensors"))
    with torch.no_grad():
        parts = model(torch.from_numpy(finished.stack("samples/{}_coarse.npy", "val")[:, 1:]))
    ours = finished.stack("predictions/dart-coarse/val/{}.npy", "val")
    np.testing.assert_allclose(ours, parts.sum(1) * card["target_std"] + card["target_mean"], atol=1e-3)

    losses = [float(row["val_loss"]) for row in finished.table("models/dart-coarse/history.csv")]
    truth = torch.from_numpy(finished.stack("samples/{}_target.npy", "val"))
    assert float(dart_loss(parts, truth, card)) == pytest.approx(min(losses), rel=1e-4)


@pytest.mark.parametrize(
    ("arch", "loss", "parameters"),
    [
        ("unet", "structural", 21_348_929),
        ("attention-unet", "tiered", 21_407_330),
        ("resnet-unet", "mse", 41_528_577),
        ("light-cnn", "structural", 1_117_761),
    ],
)
def test_the_other_networks_agree_with_pytorch(study, arch, loss, parameters):
    region = "region={north: 23, south: 22.16, west: 89, east: 89.68}"  # 43 x 35, so that maps are resized
    study.run("synth", "--out", ".", "--scenes", 20, "--start", "2020-01-01", "--set", region)
    study.run("run", "normalize", "--set", "split.gap_hours=0")
    holed = study.work / f"samples/{study.stamps('train')[0]}_target.npy"
    np.save(holed, np.where(np.arange(35) < 9, np.nan, np.load(holed)).astype("f4"))
    study.run(
        "train", "--probe", "probe", "--set", f"models={{m: {{arch: {arch}, loss: {loss}, batch_size: 3}}}}"
    )
    probe, card = read_probe(study.folder / "probe")

    model = Downscaler(card, NETWORKS[arch])
    assert sum(parameter.numel() for parameter in model.parameters()) == parameters
    model.network.load_state_dict(group(probe, "before."))
    forecast, kelvin = model(probe["coarse"])[:, 0], probe["target"]
    truth = (kelvin - card["target_mean"]) / card["target_std"]
    weights = torch.where(kelvin <= 210, 25, torch.where(kelvin <= 220, 10, 1)) if loss == "tiered" else 1
    errors = (weights * (forecast - truth.nan_to_num()) ** 2)[~kelvin.isnan()]
    value = structural_loss(forecast, truth) if loss == "structural" else errors.mean()
    value.backward()
    assert relative_error(probe["parts"][:, 0], forecast) < 1e-4
    assert relative_error(probe["loss"], value) < 1e-4
    gradients = {name: parameter.grad for name, parameter in model.network.named_parameters()}
    assert relative_error(group(probe, "gradient."), gradients) < 2e-2
