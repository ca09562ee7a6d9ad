#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <ranges>

#include "common/core/sha256.h"
#include "common/fields/gridded_artifacts.h"
#include "tests/support/s3_server.h"
#include "tests/support/sandbox.h"
#include "tests/support/small_hsd.h"

namespace dart::test {
namespace {

/// Two whole disks, and then two scenes in segments.
struct WithBuckets : Sandbox {
  S3Server s3{*this / "archive/himawari"};
  const fs::path last = *this / "archive/himawari/noaa-himawari8/AHI-L1b-FLDK/2019/12/10/0600";
  const fs::path last_segment = last / "HS_H08_20191210_0600_B08_FLDK_R20_S0410.DAT.bz2";

  WithBuckets() {
    synthesize(4, "2019-12-09T12:00");
    must({"dart-run", "himawari", "--set", "workdir=local"});
    study({"2019-12-09T12:00", "2019-12-09T18:00", "2019-12-10T00:00", "2019-12-10T06:00"},
          fmt::format("region: {}\nhimawari: {{url: '{}'}}\nnetwork: {{first_wait_s: 0.005}}", kSmallRegion,
                      s3.url()));
  }

  [[nodiscard]] std::string last_reason() const {
    return csv("work/himawari/20191210_0600.absent.csv").at(0).at("reason");
  }
};

}  // namespace

TEST_CASE_METHOD(WithBuckets,
                 "Only the region's segments are fetched, once, and give what local files give") {
  for (const char* other : {"S0210", "S0510"})
    write(last / fmt::format("HS_H08_20191210_0600_B08_FLDK_R20_{}.DAT.bz2", other), "unused");
  CHECK(must({"dart-himawari", "--dry-run"}).says("about 10 requests"));
  CHECK(s3.http.requests().empty());
  must({"dart-himawari"});
  must({"dart-himawari", "--refresh"});
  CHECK(s3.downloads() == 6);
  CHECK(artifacts() == artifacts("local"));
  CHECK(json("work/records/himawari/20191210_0600.json")["downloads"][1]["etag"] ==
        '"' + sha256_of_file(last_segment).substr(0, 32) + '"');
  CHECK(run({"dart-himawari", "--set", "himawari.band=13"}) == Refusal{{"band", "--force"}});
  CHECK(artifacts() == artifacts("local"));
}

TEST_CASE_METHOD(WithBuckets, "The other satellite stands in, and an empty slot waits for --refresh") {
  fs::rename(last, *this / "aside");
  must({"dart-himawari"});
  CHECK(last_reason().starts_with("no image"));
  for (const int number : {3, 4}) {
    const DiskSegment segment{parse_time("2019-12-10T06:00"), 9, 8, number, 10};
    write("archive/himawari/noaa-himawari9/" + segment.key() + ".bz2",
          bzip2_stream(disk_segment(segment, [](int, int) { return 0x0707; })));
  }
  must({"dart-himawari"});
  CHECK_FALSE(has("work/himawari/20191210_0600.nc"));
  must({"dart-himawari", "--refresh"});
  CHECK(read_scene(*this / "work/himawari/20191210_0600.nc").platform == "Himawari-9");
  CHECK_FALSE(has("work/himawari/20191210_0600.absent.csv"));
}

TEST_CASE_METHOD(WithBuckets, "Damage on the line is fetched again; damage at the source is listed") {
  s3.damaged_downloads = 3;
  must({"dart-himawari"});
  CHECK(artifacts() == artifacts("local"));
  fs::resize_file(last_segment, fs::file_size(last_segment) / 2);
  must({"dart-himawari", "--force", "--only", "2019-12-10T06:00"});
  CHECK(last_reason().starts_with("corrupt at the source"));
  fs::remove(last_segment);
  must({"dart-himawari", "--refresh"});
  CHECK(last_reason() == "no image: the bucket lacks segment 4");
}

TEST_CASE_METHOD(WithBuckets, "An empty image gives way to a good one, and is asked for again on --refresh") {
  const auto serve = [&](int satellite, uint16_t count) {
    for (const int number : {3, 4}) {
      const DiskSegment segment{parse_time("2019-12-10T06:00"), satellite, 8, number, 10};
      write(fs::path("archive/himawari") / bucket_name(satellite) / (segment.key() + ".bz2"),
            bzip2_stream(disk_segment(segment, [=](int, int) { return count; })));
    }
  };
  const auto missing = [&] { return read_scene(*this / "work/himawari/20191210_0600.nc").missing_share(); };
  serve(8, 65535);
  must({"dart-himawari"});
  CHECK(missing() == 1);
  serve(9, 0x0707);
  must({"dart-himawari", "--refresh"});
  CHECK(missing() == 0);
  must({"dart-himawari", "--force", "--set", "himawari.path=archive/himawari"});
  CHECK(missing() == 0);
}

TEST_CASE_METHOD(WithBuckets, "Studies share a cache of raw files") {
  for (const char* folder : {"workdir=one", "workdir=two"})
    must({"dart-run", "himawari", "--set", "himawari.cache=raw", "--set", folder});
  CHECK(s3.downloads() == 6);
  CHECK(artifacts("two") == artifacts("local"));

  const fs::path edited = find_files({*this / "raw"}, "").front();
  const std::string original = read_file(edited);
  write(edited, "mine");
  must({"dart-run", "himawari", "--set", "himawari.cache=raw", "--set", "workdir=three"});
  CHECK(read_file(edited) == original);
  CHECK(read("raw/.replaced" / edited.filename()) == "mine");
}

TEST_CASE_METHOD(WithBuckets,
                 "A bucket that is down gives 75, a wrong address 2, and neither excludes a time") {
  CHECK(run({"dart-himawari", "--set", "himawari.url=" + s3.http.url() + "/elsewhere"}) ==
        Refusal{{"himawari.url"}});
  s3.http.fail_share(1);
  CHECK(run({"dart-himawari", "--set", "network.tries=1"}) == 75);
  CHECK_FALSE(has("work/himawari"));
}

TEST_CASE_METHOD(WithBuckets, "A listing that is refused excludes no time") {
  const auto [refusing, refusal, status] = GENERATE(table<std::string, Response, int>({
      {"himawari8", {404, "<html>blocked</html>"}, 75},
      {"himawari9", {404, ""}, 75},
      {"himawari8", {404, "<Error><Code>NoSuchBucket</Code></Error>"}, 2},
      {"himawari8", {403, "<Error><Code>AccessDenied</Code></Error>"}, 2},
      {"himawari9", {401, ""}, 2},
      {"himawari", {404, "<html>not found</html>"}, 2},
  }));
  const LoopbackServer server([&](const Request& request) {
    return request.path.contains(refusing) ? refusal : Response{200, "<ListBucketResult/>"};
  });
  CHECK(run({"dart-himawari", "--set", "himawari.url=" + server.url() + "/{bucket}"}) ==
        Refusal{{fmt::format("HTTP {}", refusal.status), "himawari.url"}, status});
  CHECK_FALSE(has("work/himawari"));
}

TEST_CASE_METHOD(WithBuckets, "What one endpoint lacks is asked of the next") {
  const LoopbackServer empty([](const Request&) { return Response{200, "<ListBucketResult/>"}; });
  must({"dart-himawari", "--set", "himawari.url=" + empty.url()});
  CHECK(last_reason() == "no image: neither bucket has band 8 in this slot");
  must({"dart-himawari"});
  CHECK(artifacts() == artifacts("local"));
}

TEST_CASE_METHOD(Sandbox, "No image of Himawari-9's faulty hours is used, from a bucket or from files") {
  const auto serve = [&](const char* time, int satellite) {
    const DiskSegment segment{parse_time(time), satellite, 8, 3, 10};
    write(fs::path("buckets") / bucket_name(satellite) / segment.key(),
          disk_segment(segment, [](int, int) { return 1800; }));
  };
  const std::map<std::string, std::string> expected{{"2024-11-10T12:00", "Himawari-9"},
                                                    {"2024-11-11T00:00", ""},
                                                    {"2025-10-20T00:00", "Himawari-8"},
                                                    {"2025-11-27T00:00", "Himawari-9"}};
  for (const auto& [time, platform] : expected) {
    serve(time.c_str(), 9);
    if (time > "2025") serve(time.c_str(), 8);
  }
  const S3Server s3(*this / "buckets");
  study(Words(std::from_range, std::views::keys(expected)),
        fmt::format(
            "region: {{north: 25, south: 24, west: 90, east: 91, step: 0.5}}\nhimawari: {{url: '{}', {}}}",
            s3.url(), GENERATE("source: noaa", "path: buckets")));
  must({"dart-himawari"});
  for (const auto& [time, platform] : expected) {
    const fs::path file = *this / fmt::format("work/himawari/{}.nc", stamp(parse_time(time)));
    CHECK((fs::exists(file) ? read_scene(file).platform : "") == platform);
  }
  CHECK(read("work/himawari/20241111_0000.absent.csv").contains("faulty"));
}

TEST_CASE_METHOD(Sandbox, "A scene names the satellite's longitude as its header does") {
  std::string image = small_hsd(parse_time("2020-01-01"), [](int, int) { return 1500; });
  put<double>(image, 332 + 3, 140.75);
  write("in/HS_H08_20200101_0000_B08_FLDK_R20_S0101.DAT", image);
  study({"2020-01-01"}, "region: {north: 0.1, south: -0.1, west: 140.6, east: 140.8}\nhimawari: {path: in}");
  must({"dart-himawari"});
  CHECK(read_scene(*this / "work/himawari/20200101_0000.nc").satellite_longitude == 140.75);
}

TEST_CASE_METHOD(WithBuckets, "A proxy in the environment carries the requests") {
  const LoopbackServer proxy([](const Request&) { return Response{503, ""}; });
  variables["http_proxy"] = proxy.url();
  CHECK(run({"dart-himawari", "--set", "network.tries=1"}) == 75);
  CHECK(s3.http.requests().empty());
  const LoopbackServer closed([](const Request&) { return Response{403, ""}; });
  variables["https_proxy"] = closed.url();
  CHECK(run({"dart-himawari", "--set", "himawari.url=https" + s3.url().substr(4)}) ==
        Refusal{{"HTTP 403", "proxy"}});
  variables["no_proxy"] = "127.0.0.1";
  CHECK(run({"dart-himawari"}) == 0);
}

TEST_CASE_METHOD(Sandbox,
                 "Field case 1: segments join without a step, and swapped or absent ones are refused") {
  const auto name = [](int number) {
    return fmt::format("HS_H08_20230101_0000_B08_FLDK_R20_S{:02}10.DAT", number);
  };
  for (const int number : {3, 4}) {
    write(name(number), disk_segment({parse_time("2023-01-01"), 8, 8, number, 10},
                                     [](int line, int) { return line - 500; }));
  }
  study({"2023-01-01"}, "himawari: {path: 'HS_*'}");
  must({"dart-himawari", "--set", fmt::format("himawari.path=[{}, {}]", name(4), name(3))});
  const Scene scene = read_scene(*this / "work/himawari/20230101_0000.nc");
  for (size_t row = 1; row < 351; ++row) {
    const float fall = scene.map.plane(row - 1)[100] - scene.map.plane(row)[100];
    REQUIRE((fall >= 0 && fall < 0.1F));
  }
  const auto first = artifacts();
  must({"dart-himawari", "--force"});
  CHECK(artifacts() == first);

  fs::rename(*this / name(3), *this / "aside");
  fs::rename(*this / name(4), *this / name(3));
  fs::rename(*this / "aside", *this / name(4));
  CHECK(run({"dart-himawari"}) == Refusal{{"misnamed", "segment 4"}});
  fs::rename(*this / name(4), *this / name(3));
  CHECK(run({"dart-himawari"}) == Refusal{{"needs segment 4"}});
  CHECK(artifacts() == first);
}

TEST_CASE_METHOD(Sandbox,
                 "Field case 2: a filled timeline and an early start are filed under the name's slot") {
  std::string filled = small_hsd(parse_time("2022-12-31T12:00"), [](int, int) { return 1500; });
  put<uint16_t>(filled, 44, 65526);
  write("in/HS_H08_20221231_1200_B08_FLDK_R20_S0101.DAT", filled);
  std::string early = small_hsd(parse_time("2023-01-01"), [](int, int) { return 1500; });
  put<double>(early, 46, 59945 - 2.0 / 86400);
  write("in/HS_H08_20230101_0000_B08_FLDK_R20_S0101.DAT", early);
  study({"2022-12-31T12:00", "2023-01-01"},
        "region: {north: 0.1, south: -0.1, west: 140.6, east: 140.8}\nhimawari: {path: in}");
  must({"dart-himawari"});
  for (const char* slot : {"20221231_1200", "20230101_0000"})
    CHECK(stamp(read_scene(*this / fmt::format("work/himawari/{}.nc", slot)).time) == slot);

  write("in/copy/renamed.bz2", bzip2_stream(early));
  must({"dart-himawari"});
  write("in/copy/renamed.bz2", small_hsd(parse_time("2023-01-01"), [](int, int) { return 1600; }));
  CHECK(run({"dart-himawari"}) == Refusal{{"disagree", "renamed.bz2"}});
}

TEST_CASE_METHOD(Sandbox, "A region across the date line reads the same in either convention") {
  must({"dart-synth", "--out", "archive", "--scenes", "2", "--set",
        "region={north: 1, south: -1, west: 179, east: -179, step: 0.1}"});
  must({"dart-run", "regrid", "--config", "archive/pipeline.yaml"});
  must({"dart-run", "regrid", "--config", "archive/pipeline.yaml", "--set", "region.east=-179", "--set",
        "workdir=other"});
  CHECK(artifacts("archive/work") == artifacts("archive/other"));
  const Scene scene = read_scene(*this / "archive/work/himawari/20191101_0000.nc");
  CHECK(scene.grid.longitudes.back() == 181);
  CHECK(std::ranges::none_of(scene.map.values, [](float value) { return std::isnan(value); }));
}

}  // namespace dart::test
