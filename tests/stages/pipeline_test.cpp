#include <catch2/catch_test_macros.hpp>
#include <set>

#include "tests/support/cds_server.h"
#include "tests/support/s3_server.h"
#include "tests/support/sandbox.h"

namespace dart::test {

TEST_CASE_METHOD(Sandbox,
                 "The whole DAG gives the same bytes from files, from services, and from failing services") {
  synthesize(30, "2019-11-27");
  CHECK(must({"dart-run"}).says("report/index.html"));
  CHECK(read("work/report/index.html").contains("These data are synthetic"));

  CdsServer cds;
  S3Server s3(*this / "archive/himawari");
  variables["CDSAPI_KEY"] = kTestKey;
  variables["DART_SET"] = fmt::format(
      "era5={{source: cds, url: '{}'}}\nhimawari={{source: noaa, url: '{}'}}\n"
      "network={{first_wait_s: 0.002, timeout_s: 1, tries: 12}}",
      cds.url(), s3.url());
  must({"dart-run", "--set", "workdir=served"});
  // But for the files that credit the services.
  const auto data_in = [&](const char* folder) {
    auto files = artifacts(folder);
    std::erase_if(files, [](const auto& file) {
      return std::set<fs::path>{"model.json", "span.json", "provenance.json", "index.html"}.contains(
          fs::path(file.first).filename());
    });
    return files;
  };
  CHECK(data_in("served") == data_in("work"));

  cds.set({.most_fields = 150, .mishaps = true});
  for (LoopbackServer* server : {&cds.api, &cds.downloads, &s3.http}) server->fail_share(0.2);
  s3.damaged_downloads = 4;
  must({"dart-run", "--set", "workdir=shaky"});
  CHECK(artifacts("shaky") == artifacts("served"));
}

TEST_CASE_METHOD(Sandbox, "Threads, shards and plain make change no data artifact") {
  synthesize();
  must({"dart-run", "normalize", "--threads", "1"});
  variables["DART_SET"] = "workdir=sharded";
  for (const std::string stage : {"catalog", "era5", "himawari", "manifest", "regrid", "normalize"}) {
    const bool per_item = stage == "era5" || stage == "himawari" || stage == "regrid";
    for (const char* shard : per_item ? std::vector{"2/3", "0/3", "1/3"} : std::vector<const char*>{})
      must({"dart-" + stage, "--shard", shard});
    if (!per_item) must({"dart-" + stage, "--threads", "5"});
  }
  CHECK(artifacts("sharded") == artifacts());
  variables["DART_SET"] = "workdir=made";
  must({"make", "-f", DART_BIN_DIR "/../share/dart/Makefile.pipeline", "normalize"});
  CHECK(artifacts("made") == artifacts());
}

TEST_CASE_METHOD(Sandbox, "A rerun redoes what changed and nothing else, in a moved folder too") {
  synthesize();
  must({"dart-run"});
  const auto first = artifacts();
  fs::rename(*this / "work", *this / "moved");
  variables["DART_SET"] = "workdir=moved";
  const Result idle = must({"dart-run"});
  CHECK_FALSE((idle.says("made") || idle.says("done")));

  fs::remove(*this / "moved/samples/20191207_0000_target.npy");
  flip_byte(*this / "moved/himawari/20191207_0600.nc");
  const Result repair = must({"dart-run"});
  CHECK((repair.says("scenes: done") && repair.says("samples: done") &&
         repair.says("dart-train: tiny: current")));
  CHECK(artifacts("moved") == first);

  const Result retrained = must({"dart-run", "--set", "models.tiny.beta=2"});
  CHECK((retrained.says("samples: all 30 current") && retrained.says("dart-train: tiny: done")));
}

TEST_CASE_METHOD(Sandbox, "A time without an image is excluded with its reason, and reaches no later stage") {
  synthesize();
  must({"dart-run", "normalize"});
  fs::remove_all(*this / "archive/himawari/noaa-himawari8/AHI-L1b-FLDK/2019/12/07/0600");
  must({"dart-run", "normalize"});
  const auto excluded = csv("work/manifest/excluded.csv");
  REQUIRE(excluded.size() == 1);
  CHECK((excluded[0].at("timestamp") == "2019-12-07T06:00:00" &&
         excluded[0].at("reason").starts_with("no image")));
  CHECK(run({"find", "work/samples", "work/dataset", "-name", "20191207_0600*"}).log.empty());
}

TEST_CASE_METHOD(Sandbox, "A dry run writes nothing") {
  synthesize(5);
  CHECK(must({"dart-run", "--dry-run"}).says("would make 5 of 5"));
  CHECK_FALSE(has("work"));
}

TEST_CASE_METHOD(Sandbox, "The paper's study says at once what to get") {
  const LoopbackServer unused([](const Request&) { return Response{500, ""}; });
  fs::copy_file(DART_SOURCE_DIR "/pipeline.yaml", *this / "pipeline.yaml");
  CHECK(run({"dart-run", "--set", "era5.url=" + unused.url(), "--set", "himawari.url=" + unused.url()}) ==
        Refusal{{"doi.org/10.25346/S6/ZSW7UN", ".cdsapirc", "how-to-api"}});
  CHECK(unused.requests().empty());
}

TEST_CASE_METHOD(Sandbox, "Users' text stays text in the report") {
  synthesize();
  must({"dart-run", "--set", "note=<script>alert(1)</script>"});
  const std::string page = read("work/report/index.html");
  CHECK_FALSE(page.contains("<script"));
  CHECK(page.contains("&lt;script&gt;alert(1)"));
}

}  // namespace dart::test
