#include <catch2/catch_test_macros.hpp>
#include <cstring>
#include <set>

#include "common/core/seal.h"
#include "common/core/sha256.h"
#include "common/core/text.h"
#include "common/stage/workspace.h"
#include "tests/support/cds_server.h"
#include "tests/support/s3_server.h"
#include "tests/support/sandbox.h"

namespace dart::test {
namespace {

/// A finished study whose data came from the two services.
struct Audited : Sandbox {
  CdsServer cds;
  S3Server s3{*this / "archive/himawari"};

  Audited() {
    synthesize(20, "2019-12-10");
    variables["CDSAPI_KEY"] = kTestKey;
    variables["DART_SET"] = fmt::format(
        "era5={{source: cds, url: '{}'}}\nhimawari={{source: noaa, url: '{}'}}\nnetwork.first_wait_s=0.002",
        cds.url(), s3.url());
    must({"dart-run"});
  }

  Json audit(Words words) {
    words.insert(words.begin(), {"dart-audit", "--json", "--quiet"});
    return Json::parse(run(words).log);
  }

  std::set<std::string> at_fault() {
    const Json found = audit({});
    std::set<std::string> paths;
    for (const Json& fault : found["faults"]) paths.insert(fault["path"].get<std::string>());
    return paths;
  }

  /// Each file with its size, times and inode.
  [[nodiscard]] std::map<std::string, std::string> fingerprints(const fs::path& folder = "work") const {
    std::map<std::string, std::string> all;
    for (const auto& entry : fs::recursive_directory_iterator(*this / folder))
      all[entry.path()] = fingerprint_of(entry);
    return all;
  }

  /// Changes a record so that it still bears a good seal.
  void forge(const std::string& record, const std::function<void(Json&)>& change) const {
    Json content = json("work/records/" + record);
    change(content);
    content[kSealKey] = blank_seal();
    write("work/records/" + record, sealed(json_text(content)));
  }

  /// Changes an output and its record together, as a faulty stage would.
  void rewrite(const std::string& label, const std::string& record, const std::string& bytes) const {
    write("work/" + label, bytes);
    forge(record, [&](Json& content) {
      for (Json& output : content["outputs"]) {
        if (output["path"] == label) output["sha256"] = sha256(bytes);
      }
    });
  }
};

}  // namespace

TEST_CASE_METHOD(Audited, "One flipped byte in any kind of file is found, and its repair redoes one job") {
  CHECK(run({"dart-audit"}) == Refusal{{"no faults"}, 0});
  const auto clean = artifacts();
  std::map<std::string, std::string> by_kind;
  for (const fs::path& file : find_files({*this / "work"}, "work")) {
    std::string label = file.lexically_relative(*this / "work");
    if (fs::is_symlink(file) || label.starts_with("cache") || fs::is_empty(file)) continue;
    if (label.starts_with("records") && !label.starts_with("records/regrid/samples")) continue;
    std::string kind = file.parent_path().string() + file.extension().string();
    if (!label.starts_with("downloads"))
      std::ranges::copy_if(file.stem().string(), std::back_inserter(kind),
                           [](char letter) { return letter > '9'; });
    by_kind[kind] = label;
  }
  CHECK(by_kind.size() >= 29);
  for (const auto& [kind, label] : by_kind) {
    INFO(label);
    const auto before = fingerprints("work/records");
    flip_byte(*this / "work" / label);
    CHECK(run({"dart-audit"}) == Refusal{{"FAULT " + label}, 1});
    if (!label.starts_with("records")) CHECK(at_fault() == std::set{label});
    must({"dart-run", "--rehash"});
    const auto redone = std::ranges::count_if(fingerprints("work/records"), [&](const auto& entry) {
      return entry.first.ends_with(".json") && before.at(entry.first) != entry.second;
    });
    CHECK(redone == (label.starts_with("checkpoints") ? 0 : 1));
    REQUIRE(artifacts() == clean);
  }
  CHECK(run({"dart-audit"}) == 0);
}

TEST_CASE_METHOD(Audited, "Faults that the hashes hide are found: range, schema, stale inputs and leaks") {
  const std::string scene = "20191210_0000";
  const auto with_last_value = [&](const std::string& label, float value) {
    std::string bytes = read("work/" + label);
    std::memcpy(&bytes[bytes.size() - sizeof value], &value, sizeof value);
    rewrite(label, "regrid/samples/" + scene + ".json", bytes);
  };
  with_last_value("samples/" + scene + "_target.npy", 900);
  with_last_value("samples/" + scene + "_coarse.npy", 500);
  rewrite("models/tiny/history.csv", "train/tiny.json", "epoch,loss\n1,2\n");
  CHECK(run({"dart-audit"}) ==
        Refusal{{"/max = 900", "w500 runs from", "history.csv: /columns", "has changed since"}, 1});

  const std::string last = csv("work/dataset/split.csv").back().at("timestamp");
  const std::string held_out = "samples/" + stamp(parse_time(last)) + "_target.npy";
  for (const char* record : {"normalize/statistics.json", "calibrate/tiny.json"}) {
    forge(record, [&](Json& content) {
      content["inputs"].push_back({{"path", held_out}, {"sha256", sha256(read("work/" + held_out))}});
    });
  }
  fs::create_symlink("../../" + held_out, *this / "work/dataset/train" / fs::path(held_out).filename());
  rewrite("dataset/split.csv", "normalize/split.json", read("work/dataset/split.csv") + last + ",train\n");
  CHECK(run({"dart-audit"}) == Refusal{{"stats.json: it was fitted to", "quantile_map.csv: it was fitted to",
                                        "twice", "puts this time in test"},
                                       1});
}

TEST_CASE_METHOD(Audited, "Show, checksums and replay trace a file to its downloads, and write nothing") {
  const auto before = fingerprints();
  const size_t requests = s3.http.requests().size() + cds.api.requests().size();
  CHECK(run({"dart-audit", "show", "work/dataset/train/20191210_0000_target.npy"}) ==
        Refusal{{"shape [31, 31]", "himawari/20191210_0000.nc", "S0410.DAT.bz2", "ETag", cds.downloads.url(),
                 "era5/2019-12.nc"},
                0});
  CHECK(audit({"show", "report/index.html"})["lineage"].size() > 100);
  CHECK(run({"sh", "-c", "dart-audit checksums | (cd work && sha256sum -c)"}) ==
        Refusal{{"report/index.html: OK"}, 0});

  const Json replayed = audit({"replay"});
  for (const Json& artifact : replayed["artifacts"]) {
    const std::string path = artifact["path"];
    INFO(artifact.dump());
    CHECK(artifact["verdict"] ==
          (path.starts_with("himawari") || path.starts_with("downloads") ? "not replayable" : "identical"));
  }
  CHECK(replayed["counts"]["identical"] > 80);
  CHECK(audit({"replay", "--sample", "2", "--stage", "himawari"})["artifacts"].size() == 2);
  must({"dart-audit"});
  CHECK(fingerprints() == before);
  CHECK(s3.http.requests().size() + cds.api.requests().size() == requests);
}

TEST_CASE_METHOD(Audited,
                 "Replay tells a forged result from a rounding difference, and ignores later settings") {
  const std::string name = stamp(parse_time(csv("work/dataset/split.csv").back().at("timestamp")));
  const std::string label = "predictions/tiny/test/" + name + ".npy";
  std::string bytes = read("work/" + label);
  write("pipeline.yaml", "models: {other: {}}");
  for (const auto& [byte, verdict] : {std::pair{4, "within tolerance"}, {2, "different"}}) {
    bytes[bytes.size() - byte] ^= 1;
    rewrite(label, "predict/tiny/test/" + name + ".json", bytes);
    CHECK(audit({"replay", "--stage", "predict"})["counts"][verdict] == 1);
  }
  CHECK(run({"dart-audit", "replay", "--stage", "predict"}) == 1);
}

TEST_CASE_METHOD(Audited, "Diff names the first stage at which two folders part, and by how much") {
  must({"cp", "-a", "work", "copy"});
  CHECK(run({"dart-audit", "diff", "work", "copy"}) == Refusal{{"identical"}, 0});
  must({"dart-run", "--set", "workdir=copy", "--set", "models.tiny.seed=1"});
  CHECK(run({"dart-audit", "diff", "work", "copy"}) ==
        Refusal{{"part at train", "weights.safetensors", "by up to", "seed"}, 1});
  flip_byte(*this / "copy/samples/20191210_0000_target.npy");
  const Json parted = audit({"diff", "work", "copy"});
  CHECK((parted["stage"] == "regrid" && parted["files"].size() == 1 && parted["files"][0]["largest"] > 0));
}

}  // namespace dart::test
