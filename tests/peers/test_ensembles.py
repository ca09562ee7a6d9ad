"""Making ensembles, and calibrating them."""

import json

import numpy as np
import pytest
import torch
from dart_torch import Downscaler
from safetensors.torch import load_file, save_file


def members(study, name, split="test"):
    return study.stack(f"predictions/{name}/{split}/{{}}.npy", split)


def test_spw_members_are_pytorchs_forecasts_with_dart_perturbs_weights(ensembles, study):
    weights = ensembles.work / "models/net-seed0/weights.safetensors"
    study.run(
        "perturb",
        weights,
        "--out",
        "out",
        "--pattern",
        "encoder",
        "--sigma",
        0.1,
        "--first",
        2,
        "--members",
        1,
    )
    card = json.loads(weights.with_name("model.json").read_text())
    model = Downscaler(card).eval()
    model.network.load_state_dict(load_file(study.folder / "out/member-002.safetensors"))
    with torch.no_grad():
        parts = model(torch.from_numpy(ensembles.stack("samples/{}_coarse.npy", "test")[:, 1:]))
    np.testing.assert_allclose(
        members(ensembles, "fixed")[:, 2], parts.sum(1) * card["target_std"] + card["target_mean"], atol=2e-3
    )


def test_the_search_picks_by_its_rule(ensembles):
    rows = ensembles.table("ensembles/spw/search.csv")
    assert {row["phase"] for row in rows} == {"1", "2", "2b", "3", "3b"}
    first = max((row for row in rows if row["phase"] == "1"), key=lambda row: float(row["crpss"]))
    for row in (row for row in rows if row["phase"] == "2"):
        rescaled = float(first["sigma"]) * np.sqrt(int(first["tensors"]) / int(row["tensors"]))
        assert float(row["sigma"]) == pytest.approx(rescaled, rel=0.01)
    tied = [row for row in rows if row["tied"] == "1"]
    assert max(rows, key=lambda row: float(row["crpss"] or "-inf")) in tied
    pick = min(tied, key=lambda row: abs(np.log(float(row["ssr_mean"]))))
    stored = json.loads((ensembles.work / "ensembles/spw/ensemble.json").read_text())
    assert (pick["picked"], stored["group"], stored["sigma"]) == ("1", pick["group"], float(pick["sigma"]))

    errors = members(ensembles, "spw", "val") - ensembles.stack("samples/{}_target.npy", "val")[:, None]
    crps = abs(errors).mean() - abs(errors[:, :, None] - errors[:, None]).sum((1, 2)).mean() / (2 * 10 * 9)
    assert float(pick["crps"]) == pytest.approx(crps, rel=1e-4)


def test_the_rivals_are_what_they_say(ensembles):
    plain = [members(ensembles, f"net-seed{seed}") for seed in range(3)]
    assert (members(ensembles, "seeds") == np.stack(plain, 1)).all()
    noise = members(ensembles, "noise") - plain[0][:, None]
    errors = members(ensembles, "net-seed0", "val") - ensembles.stack("samples/{}_target.npy", "val")
    for lag in (1, 8):
        steps = [np.sqrt(np.mean((a[..., lag:] - a[..., :-lag]) ** 2)) for a in (noise, errors)]
        assert steps[0] == pytest.approx(steps[1], rel=0.1)
    assert np.sqrt(np.mean(noise**2)) == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.1)
    scores = ensembles.scores("scores/crps/scores.csv")
    assert scores["crps"] < 0.85 * ensembles.scores("scores/net-seed0/scores.csv")["mae"]
    assert "stand-in" in (ensembles.work / "scores/fixed-inputs/notes.txt").read_text()
    assert (
        0
        < json.loads((ensembles.work / "ensembles/fixed-inputs/ensemble.json").read_text())["weights_share"]
        < 1
    )


def test_calibration_repairs_too_little_spread_and_a_bias(study, ensembles):
    study.share_data(ensembles)
    study.configure(models={"m": {"ensemble": "crps"}})
    random = np.random.default_rng(0)
    for split in ("val", "test"):
        (study.work / f"predictions/m/{split}").mkdir(parents=True)
        for stamp in study.stamps(split):
            signal = random.normal(228, 8, (31, 31))
            np.save(study.work / f"samples/{stamp}_target.npy", random.normal(signal, 6).astype("f4"))
            np.save(
                study.work / f"predictions/m/{split}/{stamp}.npy",
                random.normal(signal + 5, 1, (20, 31, 31)).astype("f4"),
            )
    study.run("calibrate")
    study.run("verify")
    assert study.scores("scores/m/scores.csv")["ssr"] < 0.2
    calibrated = study.scores("scores/m/scores.csv", "calibrated")
    assert calibrated["ssr"] == pytest.approx(1, abs=0.06)
    assert calibrated["crps"] == pytest.approx(6 / np.sqrt(np.pi), rel=0.03)  # a perfect forecast's
    assert calibrated["crps"] == pytest.approx(calibrated["crps_empirical"], rel=0.005)
    assert calibrated["bias", 220] == pytest.approx(1, abs=0.1)
    rows = [
        row
        for row in study.table("scores/m/curves.csv")
        if (row["variant"], row["threshold_k"], row["x"]) == ("calibrated", "220", "0.3")
    ]
    assert {row["metric"]: float(row["value"]) for row in rows}["reliability_observed"] == pytest.approx(
        0.3, abs=0.04
    )


TYPES = [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2]


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_dart_perturb_rounds_every_type_as_pytorch_does(study, dtype):
    torch.manual_seed(0)
    spared = {
        "bn.running_var": torch.rand(9),
        "steps": torch.arange(5),
        "eps": torch.tensor(0.1),
        "head.weight": torch.rand(3),
        "input_std": torch.rand(2),
    }
    weight = torch.randn(500, 301).to(dtype)
    for name, values in {"ones": torch.ones(500, 301, dtype=torch.float64), "typed": weight}.items():
        save_file({"net.weight": values, **spared}, study.folder / f"{name}.safetensors", {"format": "pt"})
        study.run(
            "perturb",
            f"{name}.safetensors",
            "--out",
            name,
            "--sigma",
            0.4,
            "--members",
            2,
            "--exclude",
            "head",
        )
    factors, other = (
        load_file(study.folder / f"ones/member-00{m}.safetensors")["net.weight"] for m in (1, 0)
    )
    noise = (factors.flatten() - 1) / 0.4
    assert [noise.mean(), noise.std(), (noise**4).mean() / 3] == pytest.approx([0, 1, 1], abs=0.02)
    assert abs(np.corrcoef(factors.flatten(), other.flatten())[0, 1]) < 0.01
    member = load_file(study.folder / "typed/member-001.safetensors")
    assert all(torch.equal(member[name], values) for name, values in spared.items())
    ours, theirs = member["net.weight"].double(), (weight.double() * factors).to(dtype).double()
    assert torch.isclose(ours, theirs, rtol=1e-6, atol=1e-6).double().mean() > 0.999


@pytest.mark.parametrize(
    ("name", "dtype"), [("F8_E4M3FNUZ", torch.float8_e4m3fnuz), ("F8_E5M2FNUZ", torch.float8_e5m2fnuz)]
)
def test_dart_perturb_takes_the_types_that_have_no_negative_zero(study, name, dtype):
    codes = torch.arange(256, dtype=torch.uint8).repeat(40)
    header = json.dumps(
        {"w": {"dtype": name, "shape": [len(codes)], "data_offsets": [0, len(codes)]}}
    ).encode()
    (study.folder / "typed").write_bytes(len(header).to_bytes(8, "little") + header + codes.numpy().tobytes())
    save_file({"w": torch.ones(len(codes))}, study.folder / "ones")
    for file in ("typed", "ones"):
        study.run("perturb", file, "--out", f"{file}-out", "--sigma", 0.6, "--members", 1)
    theirs = codes.view(dtype).float() * load_file(study.folder / "ones-out/member-000.safetensors")["w"]
    theirs = theirs.clamp(-torch.finfo(dtype).max, torch.finfo(dtype).max).to(dtype).view(torch.uint8)
    assert (study.folder / "typed-out/member-000.safetensors").read_bytes()[
        -len(codes) :
    ] == theirs.numpy().tobytes()


def test_dart_perturb_takes_complex_weights_and_refuses_clearly(study):
    save_file(
        {"a": torch.ones(20000, dtype=torch.complex64), "b": torch.ones(3)}, study.folder / "w.safetensors"
    )
    study.run(
        "perturb",
        "w.safetensors",
        "--out",
        "out",
        "--members",
        1,
        "--sigma",
        0.1,
        "--pattern",
        "a",
        "--rescale",
    )
    noise = load_file(study.folder / "out/member-000.safetensors")["a"] - 1
    assert [noise.real.std(), noise.imag.std()] == pytest.approx([0.1, 0.1], rel=0.03)
    assert "matches no" in study.run("perturb", "w.safetensors", "--out", "out", "--pattern", "c", status=2)
    assert "replace the checkpoint" in study.run(
        "perturb", "out/member-000.safetensors", "--out", "out", status=2
    )
    (study.folder / "cut").write_bytes((study.folder / "w.safetensors").read_bytes()[:-1])
    assert "cut short" in study.run("perturb", "cut", "--out", "out", status=2)
