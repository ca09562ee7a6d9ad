#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/loopback_server.h"
#include "tests/support/sandbox.h"

namespace dart::test {

TEST_CASE_METHOD(Sandbox,
                 "Every program has help with an example, a version, and status 2 for a wrong flag") {
  for (const fs::path& program : find_files({DART_BIN_DIR}, "bin")) {
    CHECK(run({program, "--help"}) == Refusal{{"Example:", "--dry-run", "--threads"}, 0});
    CHECK(run({program, "--version"}) == Refusal{{DART_VERSION}, 0});
    CHECK(run({program, "--no-such-flag"}) == Refusal{{"--no-such-flag"}});
  }
}

TEST_CASE_METHOD(Sandbox, "A wrong setting is named, with its fix") {
  const auto [yaml, words] = GENERATE(table<std::string, Words>({
      {"regoin: {north: 3}", {"regoin", "region"}},
      {"models: {a: {epoch: 3}}", {"models.a.epoch", "epochs"}},
      {"region: {north: 10}", {"region.north", "region.south"}},
      {"region: {step: fine}", {"region.step", "fine"}},
      {"region: {north: 80, south: -80, step: 0.001}", {"limit"}},
      {"himawari: {band: 3}", {"himawari.band", "7"}},
      {"period: {start: 01/02/2020}", {"period.start", "01/02/2020"}},
      {"models: {'../x; rm': {}}", {"not a valid name"}},
      {"region: {north: 27\n", {"pipeline.yaml", "line"}},
      {"models:\n  m:\nepochs: 2", {"models.NAME.epochs"}},
      {"device: cpu\ndevice: cuda", {"device", "twice"}},
      {"\n{device: cpu},", {"line 2", "stray ','"}},
      {"himawari: {path: 'http://127.0.0.1:9/images'}", {"himawari.path", "not an address"}},
  }));
  write("pipeline.yaml", yaml);
  CHECK(run({"dart-catalog"}) == Refusal{words});
}

TEST_CASE_METHOD(Sandbox, "A file that sets nothing is refused, and is not the paper's study") {
  for (const char* yaml :
       {"", " \r\n", "# later\n", "---\n", "---\n...\n", "null", "~", "\xEF\xBB\xBF", "{}", "models:"}) {
    write("pipeline.yaml", yaml);
    CHECK(run({"dart-run", "models", "--set", "device=cpu"}) == Refusal{{"pipeline.yaml", "empty"}});
  }
}

TEST_CASE_METHOD(Sandbox, "Aliases and sweeps cannot multiply a small file into all the memory") {
  const auto listed = [](const std::string& item, size_t count) {
    return fmt::format("[{}]", fmt::join(Words(count, item), ","));
  };
  const auto limited = [&](const Words& arguments) {
    Words command{"sh", "-c", R"(ulimit -v 500000; exec dart-run models "$@")", "sh"};
    command.append_range(arguments);
    return run(command);
  };
  const std::string text(100'000, 'x');
  for (const std::string& yaml : {
           fmt::format("note: &a {}\nreport: {{cases: {}}}", text, listed("*a", 50'000)),
           fmt::format("a: &a\n  ? {}\n  : 1\nb: {}", text, listed("*a", 40'000)),
           fmt::format("a: &a {{k: {}}}\nb: {{<<: {}}}", text, listed("*a", 40'000)),
           fmt::format("note: &a {}\nmodels: {{m: {{inputs: {}, sweep: {{seed: {}}}}}}}", text,
                       listed("*a", 30), listed("1", 1000)),
           std::string("a: &a [*a]"),
       }) {
    write("pipeline.yaml", yaml);
    CHECK(limited({}) == Refusal{{"limit"}});
  }
  write("pipeline.yaml", "device: cpu");
  CHECK(limited({"--set", fmt::format("report.cases=[&a {}, {}]", text, listed("*a", 9000))}) ==
        Refusal{{"--set", "limit"}});
  CHECK(limited({"--set", fmt::format("{}=1", fmt::join(Words(60'000, "a"), "."))}) ==
        Refusal{{"unknown setting"}});
}

TEST_CASE_METHOD(Sandbox, "Of sections that are merged, a model's own keys win, and then the earlier") {
  write("pipeline.yaml", R"(models:
  a: &a {sweep: {seed: [1]}}
  b: &b {sweep: {seed: [2]}}
  c: {<<: [*b, *a]}
  d: {<<: *a, sweep: {seed: [3]}}
)");
  CHECK(must({"dart-run", "models"}).log == "a-seed1\nb-seed2\nc-seed2\nd-seed3\n");
}

TEST_CASE_METHOD(Sandbox, "Of two keys in .cdsapirc the last counts, as it does for cdsapi") {
  const LoopbackServer cds([](const Request&) { return Response{401, "{}"}; });
  write(".cdsapirc", fmt::format("url: {0}/api/v2\nkey: 123:old\n\nurl: {0}/api\nkey: new\n", cds.url()));
  study({"2020-01-01"}, "");
  CHECK(run({"dart-era5"}) == 2);
  CHECK(cds.requests().at(0).token == "new");
}

TEST_CASE_METHOD(Sandbox, "Make runs from a prefix, and on a study, in a folder of any name") {
  const fs::path folder = *this / R"(a\b [1] 5% $x $(y) #z 'q' "r": *;)";
  write(folder / "times.txt", "2020-01-01");
  write(folder / "pipeline.yaml", "catalog: {times: times.txt}");
  const fs::path makefile = folder / "share/dart/Makefile.pipeline";
  write(makefile, read_file(DART_SOURCE_DIR "/Makefile.pipeline"));
  fs::create_directory(folder / "bin");
  for (const char* name : {"dart-run", "dart-catalog"})
    fs::copy_file(fs::path(DART_BIN_DIR) / name, folder / "bin" / name);
  const std::string config = folder / "pipeline.yaml";
  for (const Words& command : {Words{folder / "bin/dart-run", "catalog", "--config", config},
                               Words{"make", "-f", makefile, "catalog", "DART_CONFIG=" + config}}) {
    must(command);
    CHECK(read(folder / "work/events/events.txt").contains("2020-01-01"));
    fs::remove_all(folder / "work");
  }
}

TEST_CASE_METHOD(Sandbox, "Tiers may share a weight, and a loss is the same under its other name") {
  write("pipeline.yaml", "models: {m: {tier_weights: [10, 10]}}");
  CHECK(run({"dart-run", "models"}) == 0);
  CHECK(run({"dart-run", "models", "--set", "models.m.sweep.loss=[tiered, aggressive]"}) ==
        Refusal{{"one model"}});
}

TEST_CASE_METHOD(Sandbox, "A list of times reads the same however it was saved") {
  const std::string text =
      GENERATE(as<std::string>{}, "2023-08-07T12:00:00\n2023-08-07T18:00:00",
               "\xEF\xBB\xBFtime\r\n2023-08-07 18:00\r\n\r\n2023-08-07 12:00\r\n2023-08-07 12:00\r\n",
               "# storms\n2023-08-07T12:00Z\n 2023-08-08T00:00+06:00 \n",
               "id,time,place\n1,\"2023-08-07 12:00:00\",\"Chittagong, port\"\n2,2023-08-07 18:00:00,Dhaka\n",
               "20230807_1200\n20230807_1800\n", "time\r2023-08-07 12:00\r2023-08-07 18:00\n",
               "time,date\n12:00,2023-08-07\n18:00,2023-08-07\n",
               "2023-08-07T12:00,\"a note\nof two lines\"\n2023-08-07T18:00,\n");
  write("times.csv", text);
  write("pipeline.yaml",
        "\xEF\xBB\xBF"
        "catalog:\r\n  times: times.csv\r\n");
  REQUIRE(run({"dart-catalog"}) == 0);
  CHECK(read("work/events/events.txt") == "2023-08-07T12:00:00\n2023-08-07T18:00:00\n");
}

TEST_CASE_METHOD(Sandbox, "An ambiguous or impossible time is refused by its line") {
  write("pipeline.yaml", "catalog: {times: times.txt}");
  for (const std::string bad : {"07/08/2023 12:00", "2023-02-30T00:00"}) {
    write("times.txt", "2023-08-07T12:00\n" + bad + "\n");
    CHECK(run({"dart-catalog"}) == Refusal{{"times.txt", "line 2", bad}});
  }
}

TEST_CASE_METHOD(Sandbox, "A catalog in pieces, and a region from a vector file, give the same events") {
  synthesize(12);
  must({"dart-catalog"});
  const std::string events = read("work/events/events.txt");
  CHECK(std::ranges::count(events, '\n') == 12);
  const std::string whole = read("archive/catalog.nc");
  for (size_t part = 0; part < 11; ++part)
    write(fmt::format("served[1].nc.part{}", part + 1),
          whole.substr(part * (whole.size() / 11 + 1), whole.size() / 11 + 1));
  write("area.geojson",
        R"({"type": "Polygon", "coordinates": [[[89, 21.5], [90.5, 22], [90, 23], [89, 21.5]]]})");
  write(
      "pipeline.yaml",
      "workdir: other\ncatalog: {path: 'served[1].nc'}\nregion: {path: area.geojson, step: 0.05, margin: 0}");
  must({"dart-catalog"});
  CHECK(artifacts("other") == artifacts());
  fs::remove(*this / "served[1].nc.part5");
  CHECK(run({"dart-catalog"}) == Refusal{{"part5", "missing"}});
}

TEST_CASE_METHOD(Sandbox, "The settings' schema and the references are those of the code") {
  must({DART_SOURCE_DIR "/scripts/references.sh", DART_BIN_DIR, "."});
  for (const char* file : {"data-schema/pipeline.schema.json", "docs/settings.md", "docs/commands.md"})
    CHECK(read(file) == read_file(fs::path(DART_SOURCE_DIR) / file));
}

TEST_CASE_METHOD(Sandbox, "dart-synth leaves other people's files alone") {
  write("pipeline.yaml", "mine");
  CHECK(run({"dart-synth", "--out", "."}) == Refusal{{"other files"}});
  CHECK(read("pipeline.yaml") == "mine");
}

}  // namespace dart::test
