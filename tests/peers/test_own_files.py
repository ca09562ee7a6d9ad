"""No command changes a file that it did not write, or takes its own output for a source."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from product import BIN, Study

MINE = "mine\n"
SAMPLE = "20191101_0000"


def put(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(MINE)
    return path


def are_kept(*paths):
    return all(path.read_text() == MINE for path in paths)


OUT = {
    "verify": (
        "scores.csv",
        ["--forecast", f"work/samples/{SAMPLE}_target.npy", "--observed", "work/dataset/climatology.npy"],
    ),
    "perturb": ("member-000.safetensors", ["work/models/mos/weights.safetensors", "--members", 1]),
    "predict": (
        f"{SAMPLE}.npy",
        ["--model", "mos", "--samples", "work/samples", "--only", "2019-11-01T00:00"],
    ),
}


@pytest.mark.parametrize("program", OUT)
def test_out_keeps_a_file_of_the_users_and_an_edited_output(small, program):
    name, arguments = OUT[program]
    arguments = [*arguments, "--out", "out"]
    path = put(small.folder / "out" / name)
    assert name in small.run(program, *arguments, "--force", status=2)
    assert are_kept(path)

    path.unlink()
    small.run(program, *arguments)
    written = path.read_bytes()
    put(path)
    assert "--force" in small.run(program, *arguments, status=2)
    assert are_kept(path)
    small.run(program, *arguments, "--force")
    assert path.read_bytes() == written
    assert are_kept(small.folder / "out/cache/replaced" / name)


def test_a_stage_replaces_no_file_or_link_without_a_record(small):
    events = put(small.folder / "other/events/events.txt")
    assert "events.txt is in the way" in small.run("catalog", "--set", "workdir=other", status=2)
    assert are_kept(events) and os.listdir(events.parent) == ["events.txt"]
    events.unlink()
    events.symlink_to("nowhere")
    small.run("catalog", "--set", "workdir=other", status=2)
    assert events.is_symlink()

    sample = put(small.work / f"dataset/val/{SAMPLE}_target.npy")
    (small.work / "records/normalize/split.json").unlink()
    link = small.work / f"dataset/train/{SAMPLE}_target.npy"
    link.unlink()
    put(link)
    small.run("normalize", status=2)
    assert are_kept(sample, link)


def test_outputs_are_known_as_ours_after_their_records_are_deleted(small):
    small.run("catalog", "--force")
    events = small.work / "events/events.txt"
    assert "2019-11-01" in events.read_text()
    shutil.rmtree(small.work / "records")
    small.run("catalog", "--set", "period.start=2019-11-02")
    assert "2019-11-01" not in events.read_text()

    shutil.rmtree(small.work / "records")
    put(events)
    assert "events.txt is in the way" in small.run("catalog", status=2)
    assert are_kept(events)


def test_a_forecast_replaces_no_file_without_a_record(small):
    [run] = small.work.glob("forecasts/2*")
    page = run / "products/mos/index.html"
    for path in (small.work / "forecasts/latest_files.txt", run / "run.json", page):
        shutil.rmtree(small.work / "forecasts")
        put(path)
        assert path.name in small.run("run", "forecast", "--model", "mos", status=2)
        assert are_kept(path)


def test_a_repair_sets_the_changed_file_aside(small):
    events = small.work / "events/events.txt"
    written = events.read_text()
    for kept in ("events.txt", "events.txt.1"):
        put(events)
        assert kept in small.run("catalog")
        assert events.read_text() == written and are_kept(small.work / "cache/replaced/events" / kept)


@pytest.mark.parametrize("first_time", [True, False])
def test_a_job_that_was_killed_as_it_published_runs_again_without_complaint(small, first_time):
    record = small.work / "records/catalog/events.json"
    before = record.read_bytes()
    small.run("catalog", "--set", "period.start=2019-11-02")
    record.rename(record.with_name(".events.json.dart.partial"))
    if not first_time:
        record.write_bytes(before)
    assert "warning" not in small.run("catalog", "--set", "period.start=2019-11-03")
    assert os.listdir(record.parent) == ["events.json"]
    assert (small.work / "events/events.txt").read_text().startswith("2019-11-03")


@pytest.mark.parametrize("rehash", [[], ["--rehash"]])
def test_a_job_whose_record_is_cut_short_still_replaces_its_outputs(small, rehash):
    os.truncate(small.work / "records/catalog/events.json", 100)
    small.run("run", "catalog", *rehash, "--set", "period.start=2019-11-03")
    assert (small.work / "events/events.txt").read_text().startswith("2019-11-03")


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_no_output_is_its_own_input(small, link):
    small.run("perturb", "work/models/mos/weights.safetensors", "--out", "out", "--members", 1)
    member = small.folder / "out/member-000.safetensors"
    written = member.read_bytes()
    link(member, small.folder / "alias.safetensors")
    small.run("perturb", "alias.safetensors", "--out", "out", "--members", 1, "--force", status=2)
    assert member.read_bytes() == written
    assert "an input" in small.run("catalog", "--set", "catalog={times: work/events/events.txt}", status=2)


@pytest.mark.parametrize("setting", ["workdir=.", "era5.path=."])
def test_sources_may_share_a_folder_with_the_outputs(small, setting):
    if setting == "era5.path=.":
        for name in ("himawari", "nwp", "records", "cache"):
            shutil.rmtree(small.folder / name)
        (small.folder / "catalog.nc").unlink()
    else:
        small.run("run", "manifest", "--set", setting)
        assert "current" in small.run("himawari", "--set", setting)
    assert "months: current" in small.run("era5", "--set", setting)


@pytest.mark.parametrize("ran_before", [False, True])
def test_a_source_that_lies_where_a_stage_writes_is_kept(small, ran_before):
    if ran_before:
        small.run("run", "era5", "--set", "workdir=.")
    source = (small.folder / "era5/2019-11-levels.nc").rename(small.folder / "era5/2019-11.nc")
    before = source.read_bytes()
    assert "2019-11.nc" in small.run("run", "era5", "--force", "--set", "workdir=.", status=2)
    assert source.read_bytes() == before


def test_prune_and_rehash_remove_only_what_is_as_it_was_written(small):
    names = [
        "scores/mos/notes.txt",
        "scores/mos/scenes.csv",
        "predictions/mos/test/best.npy",
        f"samples/{SAMPLE}_predictor.npy",
        "checkpoints/notes.json",
        "checkpoints/mos.safetensors",
        "records/regrid/samples/notes.json",
        "records/studies/notes.json",
        "cache/hashes/mine.tsv",
        "cache/catalog/mine.nc",
        "scores/.download.partial",
    ]
    mine = [put(small.work / name) for name in names]
    ours = put(small.work / "scores/.scores.csv.dart.partial")
    for path in (mine[-1], ours):
        os.utime(path, (0, 0))
    link = small.work / "dataset/train/mine.npy"
    link.symlink_to("../climatology.npy")

    small.run("run", "prune", "--set", "models={other: {arch: bicubic}}")
    small.run("run", "catalog", "--rehash", "--force")
    assert are_kept(*mine) and link.is_symlink() and not ours.exists()
    assert set(small.work.glob("scores/mos/**/*.*")) == set(mine[:2])
    assert list(small.work.glob("samples/*_predictor.npy")) == [mine[3]]
    assert os.listdir(small.work / "predictions/mos/test") == ["best.npy"]
    small.run("regrid")
    assert are_kept(mine[6])


def test_keep_leaves_what_was_added_to_an_old_run_or_edited_in_it(small):
    [old] = small.work.glob("forecasts/2*")
    mine = {put(old / "products/mos/bulletin.txt"), put(old / "products/mos/index.html")}
    start = np.datetime64(json.loads((old / "run.json").read_text())["start"]) + np.timedelta64(1, "D")
    small.run("run", "forecast", "--model", "mos", "--run", start, "--set", "forecast.keep=1")
    assert are_kept(*mine)
    assert set(old.rglob("*")) == mine | {old / "products", old / "products/mos"}


def test_a_second_synthesis_keeps_replaced_data(study):
    arguments = ["--out", ".", "--set", "region={north: 23, south: 22, west: 89, east: 90, step: 0.1}"]
    study.run("synth", *arguments, "--scenes", 2)
    catalog = put(study.folder / "catalog.nc")
    image = put(max(study.folder.rglob("*.bz2")))
    assert "catalog.nc" in study.run("synth", *arguments, "--scenes", 1, status=2)
    assert are_kept(catalog, image)


def test_init_sets_the_old_settings_aside_when_forced(study):
    put(study.folder / "pipeline.yaml")
    study.run("run", "init", "--force")
    assert are_kept(study.folder / "pipeline.yaml.old")
    assert "models:" in (study.folder / "pipeline.yaml").read_text()


def test_no_password_is_stored_or_logged(small):
    address = "http://me:Pa@s/sW0rd@127.0.0.1:9/x"
    log = ""
    for key in ("era5.url", "himawari.url", "forecast.url", "note"):
        log += small.run("catalog", "--force", "--set", f"{key}={address}")
    for key in ("catalog.path", "era5.source", "period.start"):
        log += small.run("catalog", "--set", f"{key}={address}", status=2)
    # An address of another kind is taken for a path.
    path = "forecast.path=" + address.replace("http", "ftp")
    log += small.run("catalog", "--force", "--set", path)
    log += small.run("run", "forecast", "--set", path, status=2)
    log += small.run("run", "forecast", "--model", "mos", "--set", f"note={address}")
    log += small.run("catalog", address, status=2)
    assert "127.0.0.1" in log and "sW0rd" not in log
    assert not [path for path in small.work.rglob("*") if path.is_file() and b"sW0rd" in path.read_bytes()]


@pytest.mark.parametrize("name", ["study [2024]", "a*", "what?", "a\\b"])
def test_a_folder_that_exists_is_never_a_pattern(small, name):
    decoys = [small.folder.with_name(decoy) for decoy in ("study 2", "ab", "whats")]
    for decoy in decoys:
        put(decoy / "era5 [x]/decoy.nc")
    moved = Study(small.folder.rename(small.folder.with_name(name)))
    (moved.folder / "era5").rename(moved.folder / "era5 [x]")
    for pattern in ("era5 [x]/*.nc", "era5 [x]*/2019-1[0-2]-*.nc"):
        assert "months: current" in moved.run("era5", "--set", f"era5.path='{pattern}'")


def test_a_full_disk_behind_the_standard_output_is_an_error(study):
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [BIN / "dart-run", "models"],
            cwd=study.configure(note="any").folder,
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert result.returncode == 1 and "standard output: No space left" in result.stderr
