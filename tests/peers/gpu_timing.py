"""Times training and forecasting on a GPU beside PyTorch. Run as a program, it is PyTorch's forecast."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
from dart_torch import Downscaler, dart_loss, read_tensors, train_step
from gpu_study import DEVICE

MIXED = DEVICE == "cuda"
EPOCHS = 8 if MIXED else 3
MODELS = {
    "paper": {"arch": "dart", "patience": 100},
    "coarse": {"arch": "dart", "grid": "coarse", "patience": 100},
    "spw": {"from": "paper", "ensemble": "spw", "sigma": 0.05, "members": 10},
}


def load_model(work, name):
    card = json.loads((work / f"models/{name}/model.json").read_text())
    model = Downscaler(card)
    model.network.load_state_dict(read_tensors(work / f"models/{name}/weights.safetensors")[0])
    return model.to(DEVICE, memory_format=torch.channels_last)


def load_arrays(files):
    return torch.from_numpy(np.stack([np.load(file) for file in files])).to(DEVICE)


def pytorch_epochs(work, name, compiled):
    """The seconds of each, with all data on the card, bfloat16, channels last and the fused AdamW."""
    (coarse, kelvin), val = (
        [load_arrays(sorted(work.glob(f"dataset/{split}/*_{kind}.npy"))) for kind in ("coarse", "target")]
        for split in ("train", "val")
    )
    kelvin, val[1] = kelvin.nan_to_num(232), val[1].nan_to_num(232)
    torch.backends.cudnn.benchmark = True
    model = load_model(work, name)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def loss_of(x, y):
        return dart_loss(model(x, MIXED), y, model.card)

    if compiled:
        torch.compiler.reset()
        loss_of = torch.compile(loss_of, mode="reduce-overhead")
    while True:
        start = time.perf_counter()
        model.train()
        for batch in torch.randint(len(coarse), [len(coarse)], device=DEVICE).split(8):
            train_step(model, optimiser, coarse[batch], kelvin[batch], loss_of)
        model.eval()
        with torch.no_grad():
            float(sum(loss_of(x, y).clone() for x, y in zip(val[0].split(8), val[1].split(8), strict=True)))
        yield time.perf_counter() - start


def spread(seconds):
    return f"{np.median(seconds):.3f} s ({min(seconds):.3f} to {max(seconds):.3f})"


def time_training(study, name):
    log = study.run("train", name, DEVICE, "--force", epochs=EPOCHS)
    ends = [seconds for seconds, line in log if "val loss" in line]
    ours = np.diff(ends)[1:]  # the second epoch still records a graph
    print(f"time   {name}, an epoch: {spread(ours)}; the first ends {ends[0]:.1f} s after the start")
    for peer in ["eager", "compiled"] if MIXED else ["eager"]:
        epochs = pytorch_epochs(study.work, name, peer == "compiled")
        first, _, *theirs = (next(epochs) for _ in range(5 if MIXED else 3))
        ratio = np.median(theirs) / np.median(ours)
        print(f"       {peer} PyTorch: {spread(theirs)}, {ratio:.2f}x; its first takes {first:.1f} s")


def time_forecasts(study, name):
    """Whole commands, from the start of the process to the last file."""
    scenes = study.work / ("dataset/val" if name == "spw" else "samples")
    ours, theirs = [], []
    for turn in range(3 if MIXED else 1):
        out = study.folder / f"{name}-{turn}"
        ours.append(study.run("predict", name, DEVICE, "--samples", scenes, "--out", out / "ours")[-1][0])
        start = time.perf_counter()
        subprocess.run([sys.executable, __file__, study.work, name, scenes, out / "theirs"], check=True)
        theirs.append(time.perf_counter() - start)
    count = len(list(scenes.glob("*_coarse.npy")))
    ratio = np.median(theirs) / np.median(ours)
    print(
        f"time   {name}, forecasting {count} scenes: {spread(ours)}; PyTorch {spread(theirs)}, {ratio:.2f}x"
    )


@torch.inference_mode()
def pytorch_forecast(work, name, scenes, out):
    settings = MODELS[name]
    model = load_model(work, settings.get("from", name)).eval()
    files = sorted(scenes.glob("*_coarse.npy"))
    coarse = load_arrays(files)
    clean = [weight.clone() for weight in model.parameters()]
    members = []
    for _ in range(settings.get("members", 1)):
        for weight, stored in zip(model.parameters(), clean, strict=True) if "sigma" in settings else []:
            weight.copy_(stored * (1 + settings["sigma"] * torch.randn_like(stored)))
        members.append(torch.cat([model(batch).sum(1) for batch in coarse.split(32)]))
    kelvin = (torch.stack(members, 1) * model.card["target_std"] + model.card["target_mean"]).cpu().numpy()
    out.mkdir()
    for file, values in zip(files, kelvin, strict=True):
        np.save(out / file.name, values.squeeze())


if __name__ == "__main__":
    pytorch_forecast(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4]))
