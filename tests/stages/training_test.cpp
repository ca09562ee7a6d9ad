#include <catch2/catch_test_macros.hpp>
#include <csignal>

#include "common/core/parallel.h"
#include "tests/support/sandbox.h"

namespace dart::test {
namespace {

struct WithDataset : Sandbox {
  WithDataset() {
    synthesize();
    must({"dart-run", "normalize"});
    variables["DART_SET"] = "models.tiny.halve_rate_every=2";
  }

  Result train(int epochs, Words more = {}) {
    more.insert(more.begin(),
                {"dart-train", "--threads", "1", "--set", fmt::format("models.tiny.epochs={}", epochs)});
    return run(more);
  }
};

}  // namespace

TEST_CASE_METHOD(WithDataset, "Field case 10: a resumed run ends as an unbroken one does") {
  REQUIRE(train(4) == 0);
  const auto unbroken = artifacts();
  const std::string state = read("work/checkpoints/tiny.safetensors");
  CHECK(csv("work/models/tiny/history.csv").at(3).at("learning_rate") == "0.005");
  REQUIRE(train(3) == 0);
  CHECK(train(4) == Refusal{{"resuming", "after epoch 3"}, 0});
  CHECK(artifacts() == unbroken);
  CHECK((read("work/checkpoints/tiny.safetensors") == state));

  REQUIRE(train(3) == 0);
  flip_byte(*this / "work/checkpoints/tiny.safetensors");
  CHECK(train(4) == Refusal{{"damaged"}, 0});
  CHECK(artifacts() == unbroken);
}

TEST_CASE_METHOD(WithDataset, "Training that is signalled or killed resumes to the same weights") {
  variables["DART_SET"] = "models.tiny.patience=1000";
  REQUIRE(train(100) == 0);
  const auto unbroken = artifacts();
  for (const int signal : {SIGUSR1, SIGKILL}) {
    const Process process =
        start({"dart-train", "--force", "--threads", "1", "--set", "models.tiny.epochs=100"});
    while (!read_file(process.log).contains("epoch 2,")) pause(0.001);
    ::kill(process.id, signal);
    CHECK(process.wait() == (signal == SIGKILL ? 128 + SIGKILL : 75));
    CHECK(train(100) == Refusal{{"resuming"}, 0});
    CHECK(artifacts() == unbroken);
  }
}

TEST_CASE_METHOD(WithDataset, "A loss that turns NaN stops training, and keeps the best weights") {
  REQUIRE(train(2) == 0);
  const std::string weights = read("work/models/tiny/weights.safetensors");
  CHECK(train(2, {"--set", "models.tiny.learning_rate=1e30"}) == Refusal{{"NaN", "learning_rate"}, 1});
  CHECK((read("work/models/tiny/weights.safetensors") == weights));
  // A decay past 2 / rate multiplies the weights at each step, so they overflow only after some epochs.
  CHECK(train(200, {"--set",
                    "models.tiny={grid: coarse, width: 4, batch_size: 4, learning_rate: 0.22, weight_decay: "
                    "10, patience: 200, halve_rate_every: 0}"}) == Refusal{{"NaN", "are kept"}, 1});
  CHECK(run({"dart-predict"}) == Refusal{{"did not finish", "NaN"}, 0});
}

TEST_CASE_METHOD(WithDataset, "The paper's network has the paper's size, and its loss falls") {
  variables["DART_SET"] =
      "models.big={arch: dart, epochs: 3, batch_size: 6, sampler: uniform}\nregion.step=0.04";
  must({"dart-run", "train", "--model", "big"});
  CHECK(json("work/models/big/model.json")["parameters"] == 11'348'530);
  const auto history = csv("work/models/big/history.csv");
  CHECK(std::stod(history.at(2).at("train_loss")) < std::stod(history.at(0).at("train_loss")));
}

TEST_CASE_METHOD(WithDataset, "Forecasts do not depend on threads or folder, and never score seen times") {
  must({"dart-run", "predict", "--threads", "1"});
  must({"dart-predict", "--samples", "work/dataset/test", "--out", "elsewhere", "--threads", "3"});
  CHECK(artifacts("elsewhere") == artifacts("work/predictions/tiny/test"));
  must({"dart-run", "normalize", "--set", "workdir=swapped", "--set",
        "era5.variables=[ivt, t850, t500, rh700, w500]"});
  must({"dart-predict", "--samples", "swapped/dataset/test", "--out", "reordered"});
  CHECK(artifacts("reordered") == artifacts("elsewhere"));
  must({"cp", "-rL", "swapped/dataset/test", "bare"});
  CHECK(run({"dart-predict", "--samples", "bare", "--out", "refused"}) == Refusal{{"t500", "grids.json"}});
  must({"dart-normalize", "--set", "split.test=0.4"});
  CHECK(run({"dart-predict"}) == Refusal{{"rerun dart-train"}});
}

TEST_CASE_METHOD(WithDataset, "Settings that cannot train are refused before any work") {
  variables["CUDA_VISIBLE_DEVICES"] = "";
  CHECK(train(1, {"--set", "device=cuda"}) == Refusal{{"CUDA cannot be used"}});
  CHECK(train(1, {"--set", "models.tiny.levels=4"}) == Refusal{{"too small", "levels"}});
  CHECK(train(1, {"--set", "models.tiny.inputs=[q850]"}) == Refusal{{"q850", "era5.variables"}});
}

}  // namespace dart::test
