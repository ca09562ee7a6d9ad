#include <catch2/catch_test_macros.hpp>

#include "common/arrays/npy.h"
#include "tests/support/sandbox.h"

namespace dart::test {
namespace {

struct WithModel : Sandbox {
  WithModel() {
    synthesize(40);
    must({"dart-run", "predict"});
    for (const auto& entry : fs::directory_iterator(*this / "work/predictions/tiny/test"))
      scenes.push_back(entry.path().filename());
    std::ranges::sort(scenes);
  }

  Array read_forecast(const std::string& name, size_t scene) const {
    const fs::path path = *this / "work/predictions" / name / "test" / scenes.at(scene);
    return read_npy(path, NpyFile(path).shape());
  }

  /// Of the last test scene.
  Array members(const std::string& settings, Words more = {}) {
    more.insert(more.begin(),
                {"dart-run", "predict", "--model", "e", "--set", "models.e={from: tiny, " + settings + "}"});
    must(more);
    return read_forecast("e", scenes.size() - 1);
  }

  std::vector<fs::path> scenes;
};

bool same(std::span<const float> one, std::span<const float> other) { return std::ranges::equal(one, other); }

}  // namespace

TEST_CASE_METHOD(WithModel,
                 "A member depends on its number and seed alone, and no noise gives the plain forecast") {
  const std::string weights = read("work/models/tiny/weights.safetensors");
  const Array plain = read_forecast("tiny", scenes.size() - 1);
  CHECK(same(members("sigma: 0, members: 2").plane(1), plain.values));
  for (const std::string kind :
       {"group: all", "group: coarse", "group: encoder.1.*, tensors: kernels, input_noise: 0.1",
        "refresh_every: 1"}) {
    INFO(kind);
    const Array few =
        members("sigma: 0.1, members: 2, " + kind, {"--threads", "1", "--only", scenes.back().stem()});
    const Array many = members("sigma: 0.1, members: 5, " + kind, {"--threads", "3"});
    CHECK(same(few.plane(1), many.plane(1)));
    CHECK_FALSE(same(many.plane(1), many.plane(2)));
    CHECK_FALSE(same(many.plane(1), plain.values));
  }
  const Array frozen = members("sigma: 0.1");
  CHECK_FALSE(same(members("sigma: 0.1, refresh_every: 1").plane(0), frozen.plane(0)));
  CHECK_FALSE(same(members("sigma: 0.1, seed: 1").plane(0), frozen.plane(1)));
  CHECK((read("work/models/tiny/weights.safetensors") == weights));
}

TEST_CASE_METHOD(WithModel, "Ensembles are audited and replayed, and a tuned one reads no test scene") {
  variables["DART_SET"] =
      "models.e={from: tiny, tune_scenes: 2}\nmodels.p={arch: dart, ensemble: crps, grid: coarse, width: 2, "
      "epochs: 1, members: 3}";
  must({"dart-run"});
  CHECK(run({"dart-audit"}) == 0);
  for (const char* stage : {"tune", "predict", "calibrate", "verify", "report"})
    CHECK(run({"dart-audit", "replay", "--stage", stage}) == Refusal{{" 0 different, 0 not replayable"}, 0});
  CHECK(run({"dart-train", "--model", "p", "--set", "models.p.members=4"}) == Refusal{{"p: current"}, 0});
  CHECK(run({"dart-tune", "--set", "models.e.group=encodr"}) == Refusal{{"no tensor", "encodr"}});
  CHECK(run({"dart-predict", "--model", "e", "--set", "models.e.sigma=0.123"}) == Refusal{{"dart-tune"}});
}

TEST_CASE_METHOD(Sandbox, "Settings of ensembles that make no sense are refused") {
  for (const auto& [models, words] :
       std::map<std::string, std::string>{{"e: {ensemble: spw}", "needs `from`"},
                                          {"e: {from: nett}", "did you mean 'net'"},
                                          {"e: {members: 5}", "no effect"},
                                          {"e: {from: net, epochs: 3}", "no effect"},
                                          {"e: {from: e}", "an ensemble already"},
                                          {"e: {from: net, ensemble: seeds}", "two models or more"},
                                          {"e: {from: mos}, mos: {arch: mos}", "no weights"}}) {
    write("pipeline.yaml", "models: {net: {}, " + models + "}");
    CHECK(run({"dart-run", "models"}) == Refusal{{words}});
  }
}

}  // namespace dart::test
