#include <catch2/catch_test_macros.hpp>

#include "tests/support/sandbox.h"

namespace dart::test {
namespace {

struct WithRun : Sandbox {
  WithRun() {
    synthesize();
    must({"dart-run"});
  }

  /// Each target's entry in the status.
  Json status(Words more = {}) {
    more.insert(more.begin(), {"dart-run", "status", "--json"});
    Json by_target;
    for (const Json& entry : Json::parse(must(more).log)) by_target[entry["target"]] = entry;
    return by_target;
  }
};

}  // namespace

TEST_CASE_METHOD(WithRun, "Status says which stages are stale or failed, how much, and why") {
  for (const Json& entry : status()) CHECK(entry["state"] == "current");
  const Json changed = status({"--set", "models.tiny.beta=2"});
  CHECK(changed["normalize"]["state"] == "current");
  CHECK(changed["train-tiny"]["why"] == "tiny: the setting beta changed from 1.2 to 2.0");
  CHECK(changed["predict-tiny"]["why"] == "waits for train-tiny");

  fs::remove(*this / "work/samples/20191207_0000_target.npy");
  CHECK(must({"dart-run", "status"}) ==
        Refusal{{"stale", "30/31", "20191207_0000_target.npy is missing"}, 0});
  must({"dart-run", "regrid"});

  variables["DART_SET"] = "models.tiny.learning_rate=1e30";
  CHECK(run({"dart-run"}) == 1);
  CHECK(status()["train-tiny"]["state"] == "failed");
  CHECK(must({"dart-run", "status"}).says("NaN"));
}

TEST_CASE_METHOD(WithRun, "An idle run starts no stage, yet misses no change") {
  const auto is_idle = [&] { return must({"dart-run"}).says("everything is current"); };
  CHECK(is_idle());
  const auto first = artifacts();
  flip_byte(*this / "work/scores/tiny/scenes.csv");
  CHECK_FALSE(is_idle());
  fs::remove(*this / "work/dataset/train/20191207_0000_coarse.npy");
  CHECK_FALSE(is_idle());
  CHECK(artifacts() == first);
  fs::remove_all(*this / "archive/himawari/noaa-himawari8/AHI-L1b-FLDK/2019/12/07/0600");
  CHECK_FALSE(is_idle());
  CHECK(is_idle());
  variables["DART_SET"] = "note=new";
  CHECK_FALSE(is_idle());
}

TEST_CASE_METHOD(WithRun, "Forcing redoes the target alone") {
  const Result result = must({"dart-run", "regrid", "--force", "--only", "2019-12-07T06:00"});
  CHECK((result.says("scenes: all 30 current") && result.says("samples: done") &&
         !result.says("dart-normalize")));
  CHECK(run({"dart-run", "regird"}) == Refusal{{"did you mean 'regrid'"}});
}

TEST_CASE_METHOD(WithRun, "Pruning frees the predictors and checkpoints, and causes no rebuild") {
  const auto first = artifacts();
  must({"dart-run", "verify", "--set", "models.old={grid: coarse, width: 2, epochs: 1}"});
  CHECK(must({"dart-run", "prune", "--dry-run"}).says("would free"));
  CHECK(has("work/samples/20191207_0000_predictor.npy"));
  must({"dart-run", "prune"});
  CHECK(run({"find", "work", "-name", "*_predictor.npy", "-o", "-name", "tiny.safetensors", "-o", "-path",
             "*/predictions/old/test/*", "-o", "-path", "*/scores/old/*.csv"})
            .log.empty());
  // Another configuration may forecast with these.
  CHECK((has("work/models/old/weights.safetensors") && has("work/calibration/old/quantile_map.csv")));
  for (const Json& entry : status()) CHECK(entry["state"] == "current");
  CHECK(run({"dart-audit"}) == 0);
  CHECK(must({"dart-run", "--set", "split.gap_hours=12"}).says("samples: all 30 current"));

  must({"dart-run", "regrid", "--force"});
  must({"dart-run"});
  auto restored = artifacts();
  std::erase_if(restored, [](const auto& entry) { return entry.first.contains("/old/"); });
  CHECK(restored == first);
}

TEST_CASE_METHOD(WithRun, "Pruning spares the checkpoint of an unfinished run") {
  must({"dart-train", "--set", "models.tiny.epochs=3"});
  const std::string later = read("work/checkpoints/tiny.safetensors");
  must({"dart-run"});
  write("work/checkpoints/tiny.safetensors", later);
  must({"dart-run", "prune"});
  CHECK(has("work/checkpoints/tiny.safetensors"));
}

TEST_CASE_METHOD(WithRun, "Sources that moved are followed, so that they can still be audited") {
  fs::rename(*this / "archive", *this / "moved");
  variables["DART_SET"] = "catalog.path=moved/catalog.nc\nera5.path=moved/era5\nhimawari.path=moved/himawari";
  CHECK_FALSE(must({"dart-run"}).says("made"));
  CHECK_FALSE(must({"dart-audit"}).says("Not checked"));
  CHECK(must({"dart-audit", "replay", "--stage", "himawari", "--sample", "2"}).says("2 identical"));
}

TEST_CASE_METHOD(Sandbox, "init writes the commented study, and overwrites nothing") {
  must({"dart-run", "init"});
  CHECK(read("pipeline.yaml") == read_file(DART_SOURCE_DIR "/pipeline.yaml"));
  write("pipeline.yaml", "note: mine");
  CHECK(run({"dart-run", "init"}) == Refusal{{"exists"}});
  CHECK(read("pipeline.yaml") == "note: mine");
}

}  // namespace dart::test
