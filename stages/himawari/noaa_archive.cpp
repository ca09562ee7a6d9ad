#include "stages/himawari/noaa_archive.h"

#include <map>
#include <ranges>

#include "common/core/log.h"
#include "common/core/sha256.h"
#include "common/core/text.h"
#include "common/http/http.h"
#include "common/stage/ownership.h"

namespace dart {
namespace {

/// One layout of one satellite's scan.
struct RemoteScan {
  Bucket bucket;
  HsdName name;
  std::map<int, BucketObject> segments;
};

Bucket bucket_of(int satellite, const Study& study) {
  constexpr std::string_view kPlace = "{bucket}";
  std::string url = study.himawari.url;
  if (const size_t at = url.find(kPlace); at != std::string::npos)
    url.replace(at, kPlace.size(), bucket_name(satellite));
  while (url.ends_with('/')) url.pop_back();
  return {url, study.network};
}

/// Most segments first, since that layout costs the fewest bytes.
std::map<int, RemoteScan, std::greater<>> scans_among(const std::vector<BucketObject>& objects,
                                                      const Bucket& bucket, const std::string& prefix) {
  constexpr size_t kLongestEnding = std::string_view("0110.DAT.bz2").size();
  std::map<int, RemoteScan, std::greater<>> scans;
  for (const BucketObject& object : objects) {
    // Keys become paths in the cache, so only the expected ones pass.
    if (!object.key.starts_with(prefix) || object.key.size() > prefix.size() + kLongestEnding) continue;
    if (const auto name = parse_hsd_name(object.key)) {
      scans.try_emplace(name->segment_count, RemoteScan{bucket, *name, {}})
          .first->second.segments[name->segment] = object;
    }
  }
  return scans;
}

fs::path cached_path(const fs::path& cache, const RemoteScan& scan, int number) {
  return cache / bucket_name(scan.name.satellite) / scan.segments.at(number).key;
}

/// The folder may be the user's own mirror, so a file that differs is set aside.
void keep(const fs::path& cache, const RemoteScan& scan, int number, const std::string& body) {
  const NamedLock held(cache / ".lock", scan.segments.at(number).key);
  const fs::path path = cached_path(cache, scan, number);
  if (is_present(path)) {
    if (fs::is_regular_file(path) && read_file(path) == body) return;
    warn("{} is not what the bucket holds; it is now {}", path,
         move_to_free_name(path, cache / ".replaced" / path.filename()));
  }
  write_atomically(path, body);
}

using Bodies = std::map<int, std::string>;

/// Adds the files that it reads to `bodies`, and the numbers of those that it downloads to `fresh`.
std::optional<Scene> decode(const RemoteScan& scan, const fs::path& cache, HsdSampler& sampler, int threads,
                            Bodies& bodies, std::vector<int>& fresh) {
  const auto open = [&](int number) {
    if (!scan.segments.contains(number)) throw BadImage("the bucket lacks segment {}", number);
    const BucketObject& object = scan.segments.at(number);
    const fs::path kept = cached_path(cache, scan, number);
    std::error_code absent;
    if (!cache.empty() && fs::file_size(kept, absent) == object.size) {
      bodies[number] = read_file(kept);
    } else {
      bodies[number] = object.size == 0 ? "" : scan.bucket.download(object);
      fresh.push_back(number);
    }
    return std::make_unique<HsdFile>(bodies[number], fs::path(object.key).filename());
  };
  return sampler.sample(scan.name, open, threads);
}

SceneOrReason fetch_scan(const RemoteScan& scan, const Study& study, HsdSampler& sampler, Outputs& out) {
  for (const int number : sampler.segments(scan.name.segment_count)) {
    if (!scan.segments.contains(number)) return fmt::format("no image: the bucket lacks segment {}", number);
  }
  const fs::path& cache = study.himawari.cache;
  std::string last_fault;
  for (int attempt = 0; attempt <= study.network.tries; ++attempt) {
    Bodies bodies;
    std::vector<int> fresh;
    try {
      auto scene = decode(scan, attempt == 0 ? cache : fs::path(), sampler, out.threads(), bodies, fresh);
      if (!scene) return "no image: the scan does not reach the region";
      const bool usable = scene->missing_share() <= study.himawari.max_missing;
      for (const auto& [number, body] : bodies) {
        const BucketObject& object = scan.segments.at(number);
        out.downloaded(public_url(scan.bucket.url_of(object)), object.etag, body.size());
        if (!cache.empty() && usable && std::ranges::contains(fresh, number)) keep(cache, scan, number, body);
      }
      return std::move(*scene);
    } catch (const BadImage& error) {
      // Only the same bad bytes twice show that the fault is the source's and not the line's.
      std::string fault = error.what();
      for (const auto& [number, body] : bodies) fault += sha256(body);
      if (fault == std::exchange(last_fault, fault))
        return fmt::format("corrupt at the source: {}", error.what());
    }
  }
  throw TryLater("the files for {} arrive damaged, each time in another way; run again later",
                 iso(scan.name.slot));
}

/// A time is excluded only on the word of the buckets themselves, and of the one that should hold it.
void check_listings(const std::map<int, NotListed>& not_listed, Time time, const Study& study) {
  const int likely = likely_satellite(time);
  if (not_listed.size() == 2) {
    throw AccessError("there is no bucket at {} (HTTP 404); check himawari.url and any proxy",
                      public_url(bucket_of(likely, study).url));
  }
  for (const auto& [satellite, why] : not_listed) {
    const std::string url = public_url(bucket_of(satellite, study).url);
    if (why == NotListed::kUnexplained) {
      throw TryLater(
          "{} answered a listing with HTTP 404; run again later, or check himawari.url and any proxy", url);
    }
    if (satellite == likely)
      throw InputError("there is no bucket at {} (HTTP 404), and the study needs it; check himawari.url",
                       url);
  }
}

}  // namespace

SceneOrReason fetch_scene(Time time, const Study& study, HsdSampler& sampler, Outputs& out) {
  sampler.segments(kDiskSegments);  // refuses a region off the disk before any request
  const int likely = likely_satellite(time);
  std::optional<SceneOrReason> poor;
  std::map<int, NotListed> not_listed;
  for (const int satellite : {likely, likely == 8 ? 9 : 8}) {
    const Bucket bucket = bucket_of(satellite, study);
    const std::string prefix = full_disk_prefix(satellite, time, study.himawari.band);
    const auto objects = bucket.list(prefix);
    if (!objects) {
      not_listed[satellite] = objects.error();
      continue;
    }
    // Or a passing fault would decide which satellite the scene comes from.
    if (std::ranges::contains(std::views::values(not_listed), NotListed::kUnexplained)) break;
    if (was_faulty(satellite, time)) {
      if (!poor) poor = std::string(kFaultyImager);
      continue;
    }
    for (const auto& [count, scan] : scans_among(*objects, bucket, prefix)) {
      SceneOrReason result = fetch_scan(scan, study, sampler, out);
      if (is_usable(result, study.himawari)) return result;
      if (!poor || (std::holds_alternative<Scene>(result) && !std::holds_alternative<Scene>(*poor)))
        poor = std::move(result);
    }
  }
  check_listings(not_listed, time, study);
  return poor.value_or(fmt::format("no image: {} band {} in this slot",
                                   not_listed.empty() ? "neither bucket has" : bucket_name(likely) + " lacks",
                                   study.himawari.band));
}

std::string endpoint_of(const Study& study) { return public_url(bucket_of(8, study).url); }

std::string describe_fetch(const std::vector<Time>& times, HsdSampler& sampler) {
  constexpr double kPackedDiskBytes = 0.4 * 2 * kDiskPixels * kDiskPixels;  // bzip2 leaves about 40%
  size_t requests = 0;
  double bytes = 0;
  for (const Time time : times) {
    const int count = likely_segment_count(time);
    const size_t files = sampler.segments(count).size();
    requests += 1 + files;
    bytes += kPackedDiskBytes * static_cast<double>(files) / count;
  }
  return fmt::format("about {} requests and {}", requests, format_bytes(bytes));
}

}  // namespace dart
