#include <catch2/catch_test_macros.hpp>

#include "tests/support/sandbox.h"

namespace dart::test {

TEST_CASE_METHOD(Sandbox, "A sweep names one model for each combination, and refuses what is not one") {
  const auto models = [&](const std::string& yaml, Words more = {}) {
    write("pipeline.yaml", "models: " + yaml);
    more.insert(more.begin(), {"dart-run", "models"});
    return run(more);
  };
  CHECK(models("{a: {sweep: {seed: [0, 1], loss: [mse], beta: [1.2]}}, b: {arch: forest, sweep: "
               "{forest.depth: [3], inputs: [[ivt, w500]]}}}")
            .log == "a-beta1.2-mse-seed0\na-beta1.2-mse-seed1\nb-depth3-ivt_w500\n");
  CHECK(models("{a: {sweep: {seed: [0, 1]}}, b: {}}", {"--model", "a"}).log == "a-seed0\na-seed1\n");
  CHECK(models("{a: {sweep: {sead: [0]}}}") == Refusal{{"models.a.sead", "models.a.seed"}});
  CHECK(models("{a: {sweep: {seed: 3}}}") == Refusal{{"list of values"}});
  CHECK(models("{a: {seed: 1, sweep: {seed: [0]}}}") == Refusal{{"both set and swept"}});
  CHECK(models("{a: {arch: mos, sweep: {beta: [1, 2]}}}") == Refusal{{"no effect"}});
  CHECK(models("{a: {sweep: {seed: [0]}}, a-seed0: {}}") == Refusal{{"two models"}});
  const std::string ten = "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]";
  CHECK(models(fmt::format("{{a: {{sweep: {{seed: {0}, beta: {0}, width: {0}, epochs: {0}}}}}}}", ten)) ==
        Refusal{{"limit of 1000"}});
}

TEST_CASE_METHOD(Sandbox, "Every example expands, with the paper's number of models") {
  for (const auto& [name, count] :
       {std::pair("baselines", 11), {"architectures", 4 * 3}, {"beta", 9 * 3}, {"ablation", 21 * 3}}) {
    const Result result = must(
        {"dart-run", "models", "--config", fmt::format("{}/docs/examples/{}.yaml", DART_SOURCE_DIR, name)});
    CHECK(std::ranges::count(result.log, '\n') == count);
  }
}

TEST_CASE_METHOD(Sandbox, "Networks and baselines share one DAG, which the audit accepts") {
  synthesize();
  variables["DART_SET"] =
      "models.old={sweep: {arch: [mos, forest]}, forest: {trees: 3, pixels: 500}}\nmodels.net={arch: "
      "light-cnn, grid: coarse, width: 2, epochs: 1}";
  must({"dart-run", "train", "--model", "old"});
  CHECK(has("work/models/old-forest/weights.safetensors"));
  CHECK_FALSE(has("work/models/net"));
  CHECK(run({"dart-train", "--model", "old-mos"}) == Refusal{{"dart-baseline"}});
  must({"dart-run"});
  CHECK(csv("work/report/tables/ranking.csv").size() == 4 + 2);
  CHECK(run({"dart-audit"}) == 0);
  for (const char* stage : {"baseline", "verify", "report"})
    CHECK(run({"dart-audit", "replay", "--stage", stage}) == Refusal{{" 0 different, 0 not replayable"}, 0});
}

TEST_CASE_METHOD(
    Sandbox, "A model serves another region only when it is borrowed, and never on scenes that it has seen") {
  synthesize();
  must({"dart-run", "train", "--set", "models.mos={arch: mos}"});
  const auto borrow = [&](const std::string& folder, const std::string& west_and_east,
                          const std::string& model) {
    must({"dart-synth", "--out", folder, "--scenes", "20", "--start", "2019-12-07", "--set",
          "region={north: 23, south: 21, step: 0.05, " + west_and_east + "}"});
    return run({"dart-run", "--config", folder + "/pipeline.yaml", "--set", "split.gap_hours=0", "--set",
                "models={guest: {borrow: ../work/models/" + model + "}}"});
  };
  REQUIRE(borrow("far", "west: 100, east: 101", "tiny") == 0);
  CHECK((read("far/work/models/guest/weights.safetensors") == read("work/models/tiny/weights.safetensors")));
  CHECK(read("far/work/report/index.html")
            .contains("guest was trained in another study, on latitudes 21.5 to 23"));
  CHECK(run({"dart-audit", "--config", "far/pipeline.yaml"}) == 0);
  CHECK(borrow("far", "west: 100, east: 101", "mos") == Refusal{{"serves no other"}});
  CHECK(borrow("near", "west: 90, east: 91", "tiny") == Refusal{{"may have seen the held-out scenes"}});
}

}  // namespace dart::test
