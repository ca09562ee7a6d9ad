import json
import shutil

import numpy as np
import pytest
import torch
from dart_torch import Downscaler, dart_loss, group, read_probe, relative_error
from safetensors.torch import load_file


@pytest.mark.parametrize(
    ("grid", "loss", "beta", "parameters"),
    [
        ("target", "tiered", 1.2, 11_348_530),
        ("coarse", "tiered", 1.2, 680_390),
        ("coarse", "mse", 2, 680_390),
    ],
)
def test_one_step_agrees_with_pytorch(finished, study, grid, loss, beta, parameters):
    for folder in ("samples", "dataset"):
        shutil.copytree(finished.work / folder, study.work / folder, symlinks=True)
    holed = study.work / f"samples/{study.stamps('train')[0]}_target.npy"
    kelvin = np.load(holed)
    kelvin[40:90, 10:200] = np.nan
    np.save(holed, kelvin)
    study.configure(device="cpu", models={"m": {"grid": grid, "loss": loss, "beta": beta, "batch_size": 2}})
    study.run("train", "--probe", "probe.safetensors")
    probe, card = read_probe(study.folder / "probe.safetensors")

    model = Downscaler(card)
    assert sum(parameter.numel() for parameter in model.parameters()) == parameters
    model.network.load_state_dict(group(probe, "before."))
    parts = model(probe["coarse"])
    value = dart_loss(parts, probe["kelvin"], card, beta, loss == "tiered", masked=True)
    value.backward()
    named = dict(model.network.named_parameters())
    assert relative_error(probe["parts"], parts) < 1e-4
    assert relative_error(probe["loss"], value) < 1e-5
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
