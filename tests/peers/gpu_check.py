"""gpu_check.py BIN: checks GPU results against the CPU's, and times training beside PyTorch.

The samples are synthetic. Without a GPU it rehearses the same steps on the CPU, on a small grid.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from dart_torch import Downscaler, bilinear_matrix, dart_loss, group, read_probe, relative_error, train_step

BIN = Path(sys.argv[1]).resolve()
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SCENES, STEP = (600, 0.02) if DEVICE == "cuda" else (20, 0.16)
STUDY = """
split: {val: 0.1, test: 0.1, gap_hours: 0}
models:
  paper: {arch: dart}
  coarse: {arch: dart, grid: coarse}
"""


def write_samples(work):
    def grid(margin, step):
        return {
            "latitudes": np.arange(27 + margin, 19.999 - margin, -step).round(6).tolist(),
            "longitudes": np.arange(88 - margin, 93.001 + margin, step).round(6).tolist(),
        }

    grids = {"channels": ["t500", "t850", "rh700", "w500"], "coarse": grid(1, 0.25), "target": grid(0, STEP)}
    rows, columns = (
        bilinear_matrix(grids["coarse"][axis], grids["target"][axis]).numpy() for axis in grids["target"]
    )
    times = np.datetime64("2020-01-01T00", "s") + np.timedelta64(6, "h") * np.arange(SCENES)
    for folder in ("samples", "manifest"):
        (work / folder).mkdir(parents=True)
    (work / "samples/grids.json").write_text(json.dumps(grids))
    (work / "manifest/manifest.csv").write_text("timestamp\n" + "".join(f"{when}\n" for when in times))
    random = np.random.default_rng(0)
    for when in times:
        coarse = random.normal(size=(4, 37, 29)).astype("f4")
        predictor = rows @ coarse @ columns.T
        for kind, values in {
            "coarse": coarse,
            "predictor": predictor,
            "target": 232 + 15 * predictor[3],
        }.items():
            np.save(work / f"samples/{when.item():%Y%m%d_%H%M}_{kind}.npy", values)


def run(folder, stage, name, device, *arguments, **settings):
    """Seconds taken."""
    overrides = [
        word for key, value in settings.items() for word in ("--set", f"models.{name}.{key}={value}")
    ]
    command = [BIN / f"dart-{stage}", "--quiet", "--force", "--model", name, "--set", f"device={device}"]
    start = time.perf_counter()
    subprocess.run([*command, *overrides, *arguments], cwd=folder, check=True)
    return time.perf_counter() - start


def within(what, error, limit):
    print(f"{'ok' if error <= limit else 'FAILED':6} {what}: {error:.2g} (limit {limit:g})", flush=True)
    return error <= limit


def check_step(folder, name):
    def probe(device, precision):
        run(folder, "train", name, device, "--probe", "probe", precision=precision, batch_size=4)
        return read_probe(folder / "probe")[0]

    cpu = probe("cpu", "float32")
    for precision, limit, gradient_limit in [("float32", 1e-3, 2e-2), ("bfloat16", 1e-1, 5e-1)]:
        other = probe(DEVICE, precision)
        for key in ("parts", "loss"):
            yield within(f"{name}, {precision}, {key}", relative_error(other[key], cpu[key]), limit)
        yield within(
            f"{name}, {precision}, gradients",
            relative_error(group(other, "gradient."), group(cpu, "gradient.")),
            gradient_limit,
        )


def check_forecasts(folder, name):
    first = min(folder.glob("work/dataset/test/*")).name[:13]
    forecasts = []
    for device in ("cpu", DEVICE):
        run(folder, "predict", name, device, "--only", first)
        forecasts.append(np.load(folder / f"work/predictions/{name}/test/{first}.npy"))
    return within(f"{name}, forecast in kelvin", float(abs(forecasts[0] - forecasts[1]).max()), 0.01)


def pytorch_epoch_seconds(work, name):
    def load(split, kind):
        files = sorted(work.glob(f"dataset/{split}/*_{kind}.npy"))
        return torch.from_numpy(np.stack([np.load(file) for file in files])).to(DEVICE)

    torch.backends.cudnn.benchmark = True
    card = json.loads((work / f"models/{name}/model.json").read_text())
    model = Downscaler(card).to(DEVICE, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    (coarse, kelvin), val = ((load(split, "coarse"), load(split, "target")) for split in ("train", "val"))
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        model.train()
        for batch in torch.randint(len(coarse), [len(coarse)], device=DEVICE).split(8):
            train_step(model, optimiser, coarse[batch], kelvin[batch], DEVICE == "cuda")
        model.eval()
        with torch.no_grad():
            batches = zip(val[0].split(8), val[1].split(8), strict=True)
            float(sum(dart_loss(model(x, DEVICE == "cuda"), y, card) for x, y in batches))
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def main():
    print(torch.cuda.get_device_name() if DEVICE == "cuda" else "NO GPU: this is only a rehearsal on the CPU")
    passed = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "pipeline.yaml").write_text(STUDY)
        write_samples(folder / "work")
        subprocess.run([BIN / "dart-normalize", "--quiet"], cwd=folder, check=True)
        for name in ("coarse", "paper"):
            passed += check_step(folder, name)
            # The difference of two runs leaves out start-up and the choice of kernels.
            short, long = (run(folder, "train", name, DEVICE, epochs=epochs) for epochs in (1, 6))
            ours, theirs = (long - short) / 5, pytorch_epoch_seconds(folder / "work", name)
            print(f"time   {name}, an epoch: ours {ours:.2f} s, PyTorch {theirs:.2f} s, {theirs / ours:.2f}x")
            passed.append(check_forecasts(folder, name))
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
