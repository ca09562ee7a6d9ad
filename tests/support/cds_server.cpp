#include "tests/support/cds_server.h"

#include <zip.h>

#include <algorithm>

#include "common/core/sha256.h"
#include "common/core/text.h"
#include "stages/synth/netcdf_files.h"
#include "tests/support/sandbox.h"

namespace dart::test {
namespace {

constexpr int kPollsToFinish = 2;
constexpr Box kStormyBox{23, 21.5, 89, 90.5};

Response problem(int status, const std::string& title, const std::string& detail = "",
                 const char* field = "detail") {
  return {status, Json{{"type", title}, {"title", title}, {"status", status}, {field, detail}}.dump()};
}

Words list_of(const Json& inputs, const char* key) {
  const Json value = inputs.value(key, Json::array());
  return value.is_array() ? value.get<Words>() : Words{value};
}

CdsContent content_of(const Json& inputs) {
  const std::map<std::string, std::string> names{
      {"temperature", "t"},
      {"relative_humidity", "r"},
      {"vertical_velocity", "w"},
      {"vertical_integral_of_eastward_water_vapour_flux", "viwve"},
      {"vertical_integral_of_northward_water_vapour_flux", "viwvn"}};
  const Json& area = inputs.at("area");
  CdsContent content{.grid = Grid::regular({area[0], area[2], area[1], area[3]}, 0.25)};
  for (const std::string& name : list_of(inputs, "variable")) content.quantities.push_back(names.at(name));
  for (const std::string& level : list_of(inputs, "pressure_level"))
    content.levels_hpa.push_back(std::stod(level));
  std::ranges::sort(content.levels_hpa, std::greater());
  for (const std::string& day : list_of(inputs, "day")) {
    for (const std::string& clock : list_of(inputs, "time")) {
      const auto time = try_parse_time(fmt::format("{}-{}-{}T{}", list_of(inputs, "year").at(0),
                                                   list_of(inputs, "month").at(0), day, clock));
      if (time) content.times.push_back(time->time);
    }
  }
  return content;
}

std::string zipped(const CdsContent& content) {
  const TemporaryFolder scratch;
  const fs::path path = scratch.path() / "reply.zip";
  zip_t* zip = zip_open(path.c_str(), ZIP_CREATE, nullptr);
  for (const std::string& quantity : content.quantities) {
    CdsContent part = content;
    part.quantities = {quantity};
    write_atomically(scratch.path() / quantity, cds_file(part, 0, kStormyBox));
    zip_file_add(zip, ("data_" + quantity + ".nc").c_str(),
                 zip_source_file(zip, (scratch.path() / quantity).c_str(), 0, -1), 0);
  }
  zip_close(zip);
  return read_file(path);
}

}  // namespace

CdsServer::CdsServer()
    : api([this](const Request& request) { return answer(request); }),
      downloads([this](const Request& request) { return download(request); }) {}

void CdsServer::set(const Rules& rules) {
  const auto held = api.lock();
  rules_ = rules;
}

Json CdsServer::document(const std::string& id) const {
  const Job& job = jobs_.at(id);
  const std::string self = url() + "/retrieve/v1/jobs/" + id;
  std::string status = job.polls == 0 ? "accepted" : "running";
  if (job.polls >= kPollsToFinish) status = job.fate == "expired" ? "successful" : job.fate;
  const std::string created = "2025-01-01T00:00:00.000000";
  return {
      {"processID", job.dataset},
      {"type", "process"},
      {"jobID", id},
      {"status", status},
      {"created", created},
      {"updated", created},
      {"links", {{{"href", self}, {"rel", "monitor"}}, {{"href", self + "/results"}, {"rel", "results"}}}},
      {"metadata", {{"log", Json::array()}, {"request", {{"ids", job.inputs}}}}}};
}

Response CdsServer::answer(const Request& request) {
  if (request.path == "/api/catalogue/v1/messages") return {200, R"({"messages": []})"};
  if (request.token.empty()) return problem(401, "permission denied", "authentication required");
  if (request.token != kTestKey) return problem(401, "Authentication failed", "operation not allowed");
  const auto parts = split(request.path, "/");  // "", api, retrieve, v1, kind, name, action
  if (parts.size() < 6) return problem(404, "not found");
  const std::string name(parts[5]);
  if (parts[4] == "processes") {
    if (!name.starts_with("reanalysis-era5-")) return problem(404, "process not found");
    return request.method == "POST" ? submit(name, Json::parse(request.body).at("inputs"))
                                    : Response{200, Json{{"id", name}}.dump()};
  }
  if (!jobs_.contains(name)) return problem(404, "job not found");
  if (parts.size() > 6) return results(name);
  if (rules_.failed_polls-- > 0) return {502, "<html>Bad Gateway</html>"};
  if (!rules_.holds_jobs) ++jobs_[name].polls;
  return {200, document(name).dump()};
}

Response CdsServer::submit(const std::string& dataset, const Json& inputs) {
  const CdsContent content = content_of(inputs);
  const bool has_data = content.times.front() <= rules_.newest;
  if (!has_data && !rules_.fails_without_data) {
    return problem(400, "invalid request",
                   "None of the data you have requested is available yet. The latest date available is " +
                       iso(rules_.newest));
  }
  if (content.times.size() * content.quantities.size() * std::max<size_t>(content.levels_hpa.size(), 1) >
      rules_.most_fields) {
    return problem(403, "cost limits exceeded", "Your request is too large, please reduce your selection.");
  }
  if (!rules_.terms_accepted)
    return problem(403, "permission denied", "user didn't accept all required site policies");
  if (!rules_.licence_accepted) {
    return problem(
        403, "required licences not accepted",
        fmt::format("please visit {}/datasets/{}?tab=download#manage-licences", api.url(), dataset));
  }
  Job job{dataset, inputs, has_data ? "successful" : "failed",
          "MARS returned no data, please check your selection."};
  const auto queued = std::ranges::count_if(jobs_, [](const auto& other) {
    return other.second.fate == "successful" && other.second.polls < kPollsToFinish;
  });
  if (queued >= rules_.most_queued) job.fate = "rejected";
  if (rules_.mishaps && jobs_.size() % 3 == 1) {
    job.fate = Words{"failed", "rejected", "dismissed", "expired"}[jobs_.size() / 3 % 4];
    job.reason = "The worker was lost.";
  }
  const std::string id = fmt::format("00000000-0000-4000-8000-{:012}", jobs_.size());
  jobs_[id] = job;
  return {201, document(id).dump(), {{"Location", url() + "/retrieve/v1/jobs/" + id}}};
}

Response CdsServer::results(const std::string& id) {
  const Job& job = jobs_.at(id);
  if (job.polls < kPollsToFinish) return problem(404, "job results not ready");
  if (job.fate == "expired") return problem(404, "results expired");
  if (job.fate == "failed") return problem(400, "The job has failed", job.reason, "traceback");
  if (job.fate == "rejected") {
    return problem(400, "The job has been rejected", "Number of queued requests is temporarily limited.",
                   "traceback");
  }
  if (!files_.contains(id)) {
    CdsContent content = content_of(job.inputs);
    std::erase_if(content.times, [&](Time time) { return time > rules_.newest; });
    content.preliminary_from = rules_.preliminary_from;
    files_[id] = rules_.zips ? zipped(content) : cds_file(content, 0, kStormyBox);
    if (rules_.corrupt_replies-- > 0) std::fill(files_[id].begin() + 500, files_[id].end(), 'x');
  }
  const Json asset{{"type", "application/netcdf"},
                   {"href", downloads.url() + "/" + id + ".nc?signature=hidden"},
                   {"file:size", files_[id].size()}};
  return {200, Json{{"asset", {{"value", asset}}}}.dump()};
}

Response CdsServer::download(const Request& request) {
  const auto held = api.lock();
  const std::string& file = files_.at(fs::path(request.path).stem());
  return {200,
          file,
          {{"ETag", '"' + sha256(file).substr(0, 32) + '"'}},
          rules_.cut_downloads-- > 0 ? file.size() / 3 : SIZE_MAX,
          rules_.ignores_ranges};
}

}  // namespace dart::test
