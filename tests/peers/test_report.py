import csv
from xml.etree import ElementTree

import browser
import numpy as np
import pytest
from product import Study

NOTE = '=1+1 <script>alert(1)</script> <!--figure roc--> {{ band }} & "quotes"'
INSPECT = """return {
  overflow: document.documentElement.scrollWidth - window.innerWidth,
  addresses: all("[src], [href]").map((e) => (e.getAttribute("src") || e.getAttribute("href")).slice(0, 5)),
  scripts: all("script").length,
  note: document.querySelector(".note").innerText,
  verdict: document.querySelector(".verdict").innerText,
  figures: Object.fromEntries(all("figure").map((f) => [f.id, f.querySelector("svg").clientWidth])),
  coast: document.querySelector(".coast").getTotalLength(),
}"""


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("studied"))
    region = "region={north: 23, south: 21.5, west: 89, east: 90.5, step: 0.05}"
    study.run("synth", "--out", ".", "--scenes", 200, "--start", "2020-01-01", "--set", region)
    models = """models={
      mos: {arch: mos, sweep: {inputs: [[ivt, w500], [ivt], [w500]]}},
      dart: {grid: coarse, width: 4, epochs: 2, learning_rate: 0.01, sweep: {beta: [1, 2], seed: [0, 1]}}}"""
    study.run("run", "--set", " ".join(models.split()), "--set", f"note={NOTE}", "--set", "split.test=0.4")
    return study


@pytest.mark.parametrize("width", [360, 1400])
def test_the_page_loads_in_chromium(studied, tmp_path, width):
    seen = browser.evaluate(studied.work / "report/index.html", width, INSPECT, tmp_path)
    assert seen["overflow"] <= 0
    assert set(seen["addresses"]) == {"data:", "#sect"}
    assert seen["scripts"] == 0
    assert seen["note"].splitlines()[0] == NOTE
    assert "The best of 5 models" in seen["verdict"]
    assert "more than no skill" in seen["verdict"]
    assert seen["coast"] > 200
    assert {"similarity-trap", "performance-diagram", "roc", "fss", "beta-trade-off", "rarity"} <= set(
        seen["figures"]
    )
    assert any(name.endswith("-extreme") for name in seen["figures"])
    assert min(seen["figures"].values()) > 200
    files = list(studied.work.glob("report/figures/*.svg"))
    assert {path.stem for path in files} == set(seen["figures"])
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in files)


def counts(study, name):
    """Hits, and hits with both errors, of each episode."""
    sums = {}
    for row in study.table(f"scores/{name}/scenes.csv"):
        if (row["variant"], row["threshold_k"]) == ("calibrated", "220"):
            wrong = int(row["misses"]) + int(row["false_alarms"])
            sums[row["episode"]] = sums.get(row["episode"], 0) + np.array([0, wrong]) + int(row["hits"])
    return np.array(list(sums.values()))


def test_tables_hold_seed_spreads_and_paired_differences(studied):
    ranking = {row["model"]: row for row in studied.table("report/tables/ranking.csv")}
    seeds = [
        studied.scores(f"scores/dart-beta2-seed{seed}/scores.csv", "calibrated")["csi", 220]
        for seed in (0, 1)
    ]
    assert float(ranking["dart-beta2"]["csi"]) == pytest.approx(np.mean(seeds))
    assert float(ranking["dart-beta2"]["csi_seed_sd"]) == pytest.approx(np.std(seeds, ddof=1))

    rows = {row["predictor"]: row for row in studied.table("report/tables/leave-one-out.csv")}
    assert rows["w500"]["finding"].startswith("useful")
    without, full = counts(studied, "mos-w500"), counts(studied, "mos-ivt_w500")
    draws = np.random.default_rng(0).integers(0, len(full), (4000, len(full)))
    changes = np.divide(*without[draws].sum(1).T) - np.divide(*full[draws].sum(1).T)
    assert float(rows["ivt"]["change"]) == pytest.approx(np.divide(*without.sum(0)) - np.divide(*full.sum(0)))
    width = float(rows["ivt"]["change_high"]) - float(rows["ivt"]["change_low"])
    assert 0.95 < width / np.ptp(np.percentile(changes, [2.5, 97.5])) < 1.6  # widened for the few episodes
    for path in studied.work.glob("report/tables/*.csv"):
        assert len({len(row) for row in csv.reader(path.read_text().splitlines())}) == 1
