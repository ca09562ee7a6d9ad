#include "stages/era5/kept_replies.h"

#include <algorithm>

#include "common/core/text.h"
#include "common/settings/cds_account.h"
#include "common/sources/field_files.h"
#include "stages/era5/cds_client.h"

namespace dart {
namespace {

constexpr const char* kFolder = "cds";

std::vector<CdsRequest> requests_for(const std::vector<Needs>& months, const Box& area) {
  std::vector<CdsRequest> requests;
  for (const Needs& needs : months) {
    std::map<bool, CdsRequest> by_dataset;
    for (const auto& [time, terms] : needs) {
      for (const Term& term : terms)
        by_dataset.try_emplace(term.level_hpa > 0, CdsRequest{.area = area}).first->second.add(time, term);
    }
    for (const auto& entry : by_dataset) requests.push_back(entry.second);
  }
  return requests;
}

void keep(const std::vector<CdsReply>& replies, const fs::path& stem, Outputs& out) {
  for (size_t part = 0; part < replies.size(); ++part) {
    const CdsReply& reply = replies[part];
    if (reply.bytes.empty()) {
      out.note("no_data", reply.no_data);
      continue;
    }
    out.write(fmt::format("{}-{}.{}", stem.string(), part + 1, format_of(reply.bytes)), reply.bytes);
    out.downloaded(reply.url, reply.etag, reply.bytes.size());
  }
  out.protect();
}

}  // namespace

KeptReplies::KeptReplies(Stage& stage, const Box& area) : stage_(stage), area_(area) { load(); }

void KeptReplies::load() {
  answered_.clear();
  taken_names_.clear();
  const Ledger ledger = stage_.ledger();
  for (const std::string& name : ledger.names(kFolder)) {
    const Json record = ledger.record(name);
    if (record.is_null() || !ledger.damaged_output(record).empty()) continue;
    taken_names_.insert(name);
    Answered answered{record["settings"], {}, record.value("/notes/no_data"_json_pointer, "")};
    const auto asked = try_parse_time(record.value("/run/finished"_json_pointer, ""));
    if (!cds_grid(answered.request.area).covers(area_) ||
        (asked && is_false_absence(answered.no_data, answered.request, asked->time)))
      continue;
    for (const Json& output : record["outputs"])
      answered.files.push_back(stage_.layout().root / output["path"].get<std::string>());
    answered_[answered.request.month].push_back(std::move(answered));
  }
}

const std::vector<KeptReplies::Answered>& KeptReplies::of_month(Time time) const {
  static const std::vector<Answered> kNone;
  const auto found = answered_.find(month_start(time));
  return found == answered_.end() ? kNone : found->second;
}

Needs KeptReplies::never_asked(const Needs& needs) const {
  Needs rest;
  for (const auto& [time, terms] : needs) {
    for (const Term& term : terms) {
      const auto includes = [&, at = time](const Answered& answered) {
        return answered.request.includes(at, term);
      };
      if (std::ranges::none_of(of_month(time), includes)) rest[time].insert(term);
    }
  }
  return rest;
}

std::vector<fs::path> KeptReplies::files_for(const Needs& needs) const {
  std::vector<fs::path> files;
  if (needs.empty()) return files;
  for (const Answered& answered : of_month(needs.begin()->first)) {
    const bool helps = std::ranges::any_of(needs, [&](const auto& need) {
      return std::ranges::any_of(
          need.second, [&](const Term& term) { return answered.request.includes(need.first, term); });
    });
    if (helps) files.insert(files.begin(), answered.files.begin(), answered.files.end());
  }
  return files;
}

std::string KeptReplies::no_data_at(Time time, const Term& term) const {
  std::string words;
  for (const Answered& answered : of_month(time)) {
    if (answered.request.includes(time, term)) words = answered.no_data;
  }
  return words;
}

void KeptReplies::fetch(const std::vector<Needs>& months) {
  const std::vector<CdsRequest> requests = requests_for(months, area_);
  if (requests.empty() || Stage::is_replay()) return;
  const Study& study = stage_.study();

  if (stage_.arguments().dry_run) {
    size_t fields = 0;
    for (const CdsRequest& request : requests) fields += request.field_count();
    inform(
        "ahead: {} requests for {} fields, about {}", requests.size(), fields,
        format_bytes(static_cast<double>(fields * element_count(cds_grid(area_).shape()) * sizeof(float))));
  }
  CdsClient client(stage_.arguments().dry_run ? CdsAccount{} : find_cds_account(study.era5), study.network);

  const fs::path memory = study.workdir / "cache";
  std::vector<Job> jobs;
  for (const CdsRequest& request : requests) {
    // Asking again, for what was absent or preliminary, must not replace the first answer.
    std::string name;
    for (int round = 1; name.empty() || taken_names_.contains(name); ++round) {
      name = fmt::format("{}/{}-{:03}-{}", kFolder, month_of(request.month), round, request.digest());
    }
    jobs.push_back({.name = name, .settings = request, .make = [&, name](Outputs& out) {
                      keep(client.retrieve(request, memory / name), study.workdir / "downloads" / name, out);
                    }});
  }
  stage_.run("CDS requests", jobs, study.era5.parallel_requests);
  load();
  for (const Job& job : jobs) {
    if (taken_names_.contains(job.name)) fs::remove_all(memory / job.name);
  }
}

}  // namespace dart
