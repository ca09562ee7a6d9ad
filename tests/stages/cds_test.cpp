#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <set>

#include "common/core/parallel.h"
#include "common/fields/gridded_artifacts.h"
#include "tests/support/cds_server.h"
#include "tests/support/sandbox.h"

namespace dart::test {
namespace {

struct WithCds : Sandbox {
  CdsServer cds;

  WithCds() { write(".cdsapirc", fmt::format("url: {}\nkey: {}\n", cds.url(), kTestKey)); }

  void ask_for(const Words& times) {
    study(times, fmt::format("region: {}\nera5: {{url: '{}'}}\nnetwork: {{first_wait_s: 0.005}}",
                             kSmallRegion, cds.url()));
  }

  /// The artifacts of a run against a server with no quirks.
  std::map<std::string, std::string> clean_artifacts() {
    cds.set({});
    for (const char* stage : {"dart-catalog", "dart-era5"}) must({stage, "--set", "workdir=clean"});
    return artifacts("clean");
  }
};

const Words kTwoMonths{"2020-01-30T06:00", "2020-01-31T18:00", "2020-02-01T00:00"};

}  // namespace

TEST_CASE_METHOD(WithCds, "Each month is one request a dataset, and the key goes to the CDS alone") {
  ask_for(kTwoMonths);
  CHECK(must({"dart-era5", "--dry-run"}).says("4 requests"));
  CHECK(cds.api.requests().empty());
  const Result result = must({"dart-era5"});
  REQUIRE(cds.submissions() == 4);
  const Json inputs = Json::parse(cds.api.requests("pressure-levels/execution").at(0).body)["inputs"];
  CHECK(inputs["area"] == Json{24, 88, 20.5, 91.5});
  CHECK(inputs["pressure_level"] == Json{"500", "700", "850"});
  CHECK(read_era5_outline(*this / "work/era5/2020-01.nc").times ==
        std::vector{parse_time(kTwoMonths[0]), parse_time(kTwoMonths[1])});
  for (const Request& request : cds.downloads.requests()) CHECK(request.token.empty());
  CHECK_FALSE(result.says(kTestKey));
  CHECK(run({"grep", "-r", "-e", kTestKey, "-e", "signature", "work"}) == 1);
}

TEST_CASE_METHOD(WithCds, "Kept replies spare every request that was made before") {
  ask_for(kTwoMonths);
  must({"dart-era5"});
  const auto first = artifacts();
  fs::remove_all(*this / "work/era5");
  must({"dart-era5"});
  must({"dart-era5", "--force"});
  CHECK(artifacts() == first);
  must({"dart-era5", "--set", "era5.variables=[t700]"});
  CHECK(cds.submissions() == 4);
  ask_for({kTwoMonths[0], kTwoMonths[1], kTwoMonths[2], "2020-03-01T00:00"});
  must({"dart-era5"});
  CHECK(cds.submissions() == 6);
  CHECK(run({"dart-era5", "--set", "region.north=25"}) == Refusal{{"another workdir", "--force"}});
  CHECK(cds.submissions() == 6);
}

TEST_CASE_METHOD(WithCds, "With files first, only what they lack is fetched") {
  synthesize(3, "2020-01-31T06:00");
  ask_for({"2020-01-31T06:00", "2020-02-01T00:00"});
  must({"dart-era5", "--set", "era5={source: [files, cds], path: archive/era5/2020-01-levels.nc}"});
  CHECK(cds.api.requests("pressure-levels/execution").size() == 1);
  CHECK(cds.api.requests("single-levels/execution").size() == 2);
  CHECK(read_era5_step(*this / "work/era5/2020-01.nc", {"ivt", "w500"}, 0).values ==
        (clean_artifacts(), read_era5_step(*this / "clean/era5/2020-01.nc", {"ivt", "w500"}, 0).values));
}

TEST_CASE_METHOD(WithCds, "Field case 3: a zip of several members, or of one, is read") {
  ask_for(kTwoMonths);
  cds.set({.zips = true});
  must({"dart-era5"});
  CHECK(artifacts() == clean_artifacts());
  cds.set({.zips = true});
  must({"dart-era5", "--set", "era5.variables=[t300]"});
  CHECK(read_era5_outline(*this / "work/era5/2020-02.nc").predictors.at(0).name == "t300");
}

TEST_CASE_METHOD(WithCds,
                 "Field case 4: a missing licence or a wrong key stops at once, with the page to visit") {
  ask_for(kTwoMonths);
  cds.set({.licence_accepted = false});
  CHECK(run({"dart-era5", "--set", "era5.parallel_requests=1"}) == Refusal{{"tab=download#manage-licences"}});
  CHECK(cds.submissions() == 1);
  variables["CDSAPI_KEY"] = "wrong";
  CHECK(run({"dart-era5", "--set", "era5.parallel_requests=1"}) ==
        Refusal{{"refused the key", "how-to-api"}});
  CHECK(cds.submissions() == 2);
  variables["CDSAPI_KEY"] = "1234:old-style";
  CHECK(run({"dart-era5"}) == Refusal{{"closed in 2024"}});
}

TEST_CASE_METHOD(WithCds,
                 "Field case 4: a cut download is resumed, whether or not the server honours the range") {
  ask_for(kTwoMonths);
  cds.set({.cut_downloads = 4, .ignores_ranges = GENERATE(false, true)});
  must({"dart-era5"});
  const auto requests = cds.downloads.requests();
  CHECK(std::ranges::count_if(requests, [](const Request& request) { return !request.range.empty(); }) >= 4);
  CHECK(artifacts() == clean_artifacts());
}

TEST_CASE_METHOD(WithCds, "A corrupt reply is asked for again, and not kept") {
  ask_for(kTwoMonths);
  cds.set({.corrupt_replies = 2});
  must({"dart-era5"});
  CHECK(cds.submissions() == 6);
  CHECK(artifacts() == clean_artifacts());
}

TEST_CASE_METHOD(WithCds, "Field case 5: all months pass a queue that holds two") {
  ask_for({"2020-01-01", "2020-02-01", "2020-03-01", "2020-04-01", "2020-05-01", "2020-06-01"});
  cds.set({.most_queued = 2});
  must({"dart-era5", "--set", "era5.parallel_requests=6"});
  CHECK(cds.submissions() > 12);
  CHECK(artifacts() == clean_artifacts());
}

TEST_CASE_METHOD(WithCds, "Field case 6: a request that costs too much is split") {
  write("pipeline.yaml", fmt::format("region: {}\nperiod: {{start: 2020-01-01, end: 2020-01-10}}\nera5: "
                                     "{{url: '{}'}}\nnetwork: {{first_wait_s: 0.005}}",
                                     kSmallRegion, cds.url()));
  cds.set({.most_fields = 100});
  must({"dart-run", "era5"});
  CHECK(read_era5_outline(*this / "work/era5/2020-01.nc").times.size() == 40);
  CHECK(artifacts() == clean_artifacts());
}

TEST_CASE_METHOD(
    WithCds,
    "Times that are trimmed, too recent or preliminary are listed, and asked for again only on --refresh") {
  ask_for(kTwoMonths);
  const Time first = parse_time(kTwoMonths[0]);
  cds.set({.newest = first, .preliminary_from = first});
  must({"dart-era5"});
  CHECK(read_era5_outline(*this / "work/era5/2020-01.nc").preliminary == std::vector{true});
  CHECK(csv("work/era5/2020-01.absent.csv").at(0).at("timestamp") == "2020-01-31T18:00:00");
  CHECK(csv("work/era5/2020-02.absent.csv").at(0).at("reason").starts_with("no ERA5: the CDS says"));
  cds.set({});
  must({"dart-era5"});
  CHECK(cds.submissions() == 4);
  must({"dart-era5", "--refresh"});
  must({"dart-era5", "--refresh"});
  CHECK(cds.submissions() == 8);
  CHECK(artifacts() == clean_artifacts());
}

TEST_CASE_METHOD(WithCds,
                 "A job with no data is final for a time that is too recent, and a fault for an old one") {
  ask_for({kTwoMonths[0]});
  cds.set({.newest = parse_time("2019-01-01"), .fails_without_data = true});
  CHECK(run({"dart-era5"}) == Refusal{{"MARS returned no data", "run again later"}, 75});
  CHECK_FALSE(has("work/era5"));
  cds.set({});
  must({"dart-era5"});
  CHECK(has("work/era5/2020-01.nc"));

  const Time today = std::chrono::floor<std::chrono::days>(now());
  ask_for({iso(today)});
  cds.set({.newest = today - std::chrono::days{5}, .fails_without_data = true});
  CHECK(must({"dart-era5"}).says("is left out"));
  CHECK(csv("work/era5/" + month_of(today) + ".absent.csv").size() == 1);
}

TEST_CASE_METHOD(WithCds, "An outage longer than the tries of one request is sat out") {
  ask_for({kTwoMonths[0]});
  cds.set({.failed_polls = 20});
  must({"dart-era5", "--set", "network.tries=3", "--set", "era5.parallel_requests=1"});
  CHECK(cds.submissions() == 2);
  CHECK(has("work/era5/2020-01.nc"));
}

TEST_CASE_METHOD(WithCds, "Terms that are not accepted are named") {
  ask_for(kTwoMonths);
  cds.set({.terms_accepted = false});
  CHECK(run({"dart-era5"}) == Refusal{{"accept its terms of use"}});
}

TEST_CASE_METHOD(WithCds, "A restart picks up queued jobs and does not queue them again") {
  ask_for(kTwoMonths);
  cds.set({.holds_jobs = true});
  const Process first = start({"dart-era5"});
  const auto all_polled = [&] {
    std::set<std::string> jobs;
    for (const Request& request : cds.api.requests("/jobs/")) jobs.insert(request.path);
    return jobs.size() == 4;
  };
  while (!all_polled()) pause(0.01);
  ::kill(first.id, SIGKILL);
  CHECK(first.wait() == 128 + SIGKILL);
  cds.set({});
  must({"dart-era5"});
  CHECK(cds.submissions() == 4);
  CHECK(has("work/era5/2020-02.nc"));
}

TEST_CASE_METHOD(WithCds, "A CDS that is down gives status 75, and excludes nothing") {
  ask_for(kTwoMonths);
  cds.api.fail_share(1);
  CHECK(run({"dart-run", "era5", "--set", "network.tries=1"}) == Refusal{{"run again later"}, 75});
  CHECK_FALSE(has("work/era5"));
}

}  // namespace dart::test
