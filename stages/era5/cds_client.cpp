#include "stages/era5/cds_client.h"

#include <algorithm>

#include "common/core/log.h"
#include "common/core/parallel.h"
#include "common/core/text.h"
#include "common/sources/field_files.h"

namespace dart {
namespace {

constexpr double kLongestPollS = 120;
constexpr double kQuietWaitS = 60;
constexpr int kTriesOfAFailedJob = 3;  // each costs a turn in the queue

std::string text_at(const Json& object, const char* key) {
  return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
}

bool mentions(const std::string& text, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(
      phrases, [folded = lower(text)](std::string_view phrase) { return folded.contains(phrase); });
}

bool says_too_recent(const std::string& text) {
  return mentions(text, {"available yet", "yet available", "date available", "available date",
                         "newest available", "latest available", "too recent"});
}

bool says_no_data(const std::string& text) {
  return says_too_recent(text) ||
         mentions(text, {"returned no data", "nodataerror", "there is no data", "no data is available",
                         "no data available", "no data for", "no data match", "none of the data"});
}

/// A reply is kept for good, so it must be readable first.
bool is_readable(const std::string& bytes, const CdsRequest& request) {
  const TemporaryFolder scratch;
  write_atomically(scratch.path() / "reply", bytes);
  const FieldFilter asked{
      request.area,
      [&](const FieldSource& source) { return request.quantities.contains(quantity_of(source)); },
      [](const auto&, const auto&) { return true; }};
  try {
    for (const Field& field : scan_fields(scratch.path() / "reply", asked, scratch.path())) field.read();
    return true;
  } catch (const InputError&) {
    return false;
  }
}

/// It goes into addresses, so it may hold nothing that would change their meaning.
bool is_job_id(std::string_view id) {
  return !id.empty() && std::ranges::all_of(id, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
  });
}

}  // namespace

bool is_false_absence(const std::string& words, const CdsRequest& request, Time asked) {
  constexpr Time kFirstWholeDay = std::chrono::sys_days{std::chrono::year{1940} / 1 / 2};
  constexpr std::chrono::days kLongestDelay{10};  // it is usually 5
  const auto day = [&](int number) { return request.month + std::chrono::days{number - 1}; };
  return !words.empty() && !says_too_recent(words) && day(*request.days.rbegin()) >= kFirstWholeDay &&
         day(*request.days.begin()) < asked - kLongestDelay;
}

HttpReply CdsClient::fetch_patiently(const HttpRequest& request) const {
  for (int round = 1;; ++round) {
    try {
      HttpReply reply = fetch(request, network_);
      has_answered_ = true;
      has_given_up_ = false;
      return reply;
    } catch (const TryLater& error) {
      // A host that has never answered is more likely a wrong address, or a node that is offline.
      if (stop_requested() || (dynamic_cast<const Unreachable*>(&error) != nullptr && !has_answered_)) throw;
      if (has_given_up_ || round >= network_.tries * network_.tries) {
        has_given_up_ = true;
        throw;
      }
      if (round == 1)
        inform("the CDS is failing; waiting for it. It is safe to stop: a later run picks the jobs up");
      pause(backoff_s(network_, network_.tries + 1));
    }
  }
}

CdsClient::Answer CdsClient::call(const std::string& path, std::optional<std::string> json) const {
  // Addresses are built here, and never taken from a reply's links, so that the key goes to this host only.
  const HttpReply reply = fetch_patiently(
      {.url = account_.url + "/retrieve/v1/" + path,
       .json = std::move(json),
       .secret_header = "PRIVATE-TOKEN: " + account_.key,
       .is_sound = [](const std::string& body) { return Json::parse(body, nullptr, false).is_object(); }});
  return {reply.status, Json::parse(reply.body, nullptr, false)};
}

std::string CdsClient::words_of(const Answer& answer) const {
  std::string words = text_at(answer.body, "title");
  for (const char* key : {"detail", "traceback"}) {
    if (const std::string more = text_at(answer.body, key); !more.empty()) words += ": " + more;
  }
  for (size_t at = 0; (at = words.find(account_.key, at)) != std::string::npos; at += 3)
    words.replace(at, account_.key.size(), "***");
  return words.empty() ? fmt::format("HTTP {}", answer.status) : excerpt(words, 600);
}

std::optional<CdsClient::Setback> CdsClient::lack_of_data(const Answer& answer,
                                                          const CdsRequest& request) const {
  const std::string all = answer.body.dump();
  if (answer.status != 400 || !says_no_data(all)) return std::nullopt;
  if (!is_false_absence(all, request, now())) return Setback{Setback::Kind::kNoData, words_of(answer)};
  return Setback{Setback::Kind::kFailed,
                 words_of(answer) + " ERA5 has no gaps, so the fault is the service's"};
}

void CdsClient::refuse(const Answer& answer, const CdsRequest& request) const {
  if (answer.status == 401) {
    throw AccessError("the CDS refused the key ({}). Copy yours from {}/how-to-api into ~/.cdsapirc",
                      words_of(answer), kCdsSite);
  }
  if (answer.status == 403 && mentions(words_of(answer), {"policies", "terms of use"})) {
    throw AccessError(
        "the CDS says: {}\n  Log in at {}, accept its terms of use and its privacy statement, and run again",
        words_of(answer), kCdsSite);
  }
  if (mentions(text_at(answer.body, "title"), {"licence", "license"})) {
    throw AccessError(
        "the CDS says: {}\n  Accept the licence at {}/datasets/{}?tab=download#manage-licences and run again",
        words_of(answer), kCdsSite, request.dataset());
  }
  if (answer.status == 400) {
    throw InputError("the CDS refused the request for {} ({}); check era5.variables and the region",
                     month_of(request.month), words_of(answer));
  }
  throw AccessError("{} answered '{}' for {}; check the url in ~/.cdsapirc or era5.url",
                    public_url(account_.url), words_of(answer), request.dataset());
}

std::variant<std::string, CdsClient::Setback> CdsClient::submit(const CdsRequest& request) const {
  const Answer answer =
      call("processes/" + request.dataset() + "/execution", Json{{"inputs", request.inputs()}}.dump());
  if (answer.status / 100 == 2) {
    std::string job = text_at(answer.body, "jobID");
    if (is_job_id(job)) return job;
    return Setback{Setback::Kind::kLost, "the CDS named no job"};
  }
  if (mentions(text_at(answer.body, "title"), {"cost limit"}))
    return Setback{Setback::Kind::kTooCostly, words_of(answer)};
  if (auto lack = lack_of_data(answer, request)) return std::move(*lack);
  refuse(answer, request);
}

std::optional<CdsClient::Setback> CdsClient::await(const std::string& job, const CdsRequest& request) const {
  for (double wait_s = network_.first_wait_s;; wait_s = std::min(1.5 * wait_s, kLongestPollS)) {
    const Answer answer = call("jobs/" + job);
    // A remembered job may have expired, or be another account's. A proxy's refusal is no JSON.
    if ((answer.status == 403 && answer.body.is_object()) || answer.status == 404)
      return Setback{Setback::Kind::kLost, words_of(answer)};
    if (answer.status != 200) refuse(answer, request);
    const std::string status = text_at(answer.body, "status");
    if (status == "successful" || status == "failed" || status == "rejected") return std::nullopt;
    if (status != "accepted" && status != "running")
      return Setback{Setback::Kind::kLost, "the job is " + excerpt(status)};
    if (wait_s > kQuietWaitS && wait_s < kLongestPollS) {
      inform("{} of {} is still {}. It is safe to stop: a later run picks the job up",
             month_of(request.month), request.dataset(), status == "accepted" ? "queued" : status);
    }
    pause(wait_s);
  }
}

std::variant<CdsReply, CdsClient::Setback> CdsClient::collect(const std::string& job,
                                                              const CdsRequest& request) const {
  using enum Setback::Kind;
  const std::string path = "jobs/" + job + "/results";
  Answer answer = call(path);
  for (int tries = 1; tries < network_.tries && mentions(text_at(answer.body, "title"), {"not ready"});
       ++tries) {
    pause(backoff_s(network_, tries));
    answer = call(path);
  }
  if (answer.status == 400) {
    const std::string all = answer.body.dump();
    if (mentions(all, {"cost limit", "too large"})) return Setback{kTooCostly, words_of(answer)};
    if (mentions(text_at(answer.body, "title"), {"rejected"})) return Setback{kQueueFull, words_of(answer)};
    return lack_of_data(answer, request).value_or(Setback{kFailed, words_of(answer)});
  }
  if (answer.status == 404) return Setback{kLost, words_of(answer)};
  if (answer.status != 200) refuse(answer, request);

  const Json asset =
      answer.body.contains("/asset/value"_json_pointer) ? answer.body["asset"]["value"] : Json();
  if (text_at(asset, "href").empty() || !asset.value("file:size", Json()).is_number_unsigned()) {
    return Setback{kLost, "the results name no file"};
  }
  const std::string url = resolve_url(account_.url + "/retrieve/v1/" + path, text_at(asset, "href"));
  HttpReply file = fetch_patiently(
      {.url = url, .size = asset["file:size"].get<size_t>(), .is_sound = [](const std::string& body) {
         return !format_of(body).empty();
       }});
  if (!file.ok()) return Setback{kLost, fmt::format("{} answered HTTP {}", public_url(url), file.status)};
  if (!is_readable(file.body, request)) return Setback{kFailed, "the reply is corrupt"};
  return CdsReply{std::move(file.body), public_url(url), file.etag, ""};
}

std::variant<CdsReply, CdsClient::Setback> CdsClient::attempt(const CdsRequest& request,
                                                              const fs::path& id_file) {
  std::string job = fs::exists(id_file) ? read_file(id_file) : "";
  if (!is_job_id(job)) {
    if (request.field_count() >= too_many_fields(request.dataset()))
      return Setback{Setback::Kind::kTooCostly, ""};
    auto submitted = submit(request);
    if (auto* setback = std::get_if<Setback>(&submitted)) return std::move(*setback);
    job = std::get<std::string>(submitted);
    write_atomically(id_file, job);
  }
  ++running_;
  const std::shared_ptr<void> until_done(nullptr, [this](void*) { --running_; });
  auto lost = await(job, request);
  auto result = lost ? std::move(*lost) : collect(job, request);
  if (std::holds_alternative<Setback>(result)) fs::remove(id_file);
  return result;
}

std::vector<CdsReply> CdsClient::retrieve(const CdsRequest& request, const fs::path& memory) {
  using enum Setback::Kind;
  int failures = 0;
  int failed_jobs = 0;
  size_t delivered = delivered_;
  for (int round = 1;; ++round) {
    auto result = attempt(request, memory / request.digest());
    if (auto* reply = std::get_if<CdsReply>(&result)) {
      ++delivered_;
      return {std::move(*reply)};
    }
    const auto& [kind, text] = std::get<Setback>(result);
    if (kind == kNoData) {
      warn("{} of {} is left out, until --refresh: {}", month_of(request.month), request.dataset(), text);
      return {{.no_data = text}};
    }
    if (kind == kTooCostly) return retrieve_halves(request, memory);
    // A queue that our own jobs fill, or that is moving, is no fault: wait for a turn.
    const size_t before = std::exchange(delivered, delivered_.load());
    if (kind == kQueueFull && delivered != before) failures = 0;
    if (kind != kQueueFull || running_ == 0) ++failures;
    if (kind == kFailed) ++failed_jobs;
    if (failures >= network_.tries || failed_jobs >= kTriesOfAFailedJob) {
      throw TryLater("{} of {}: {}; run again later", month_of(request.month), request.dataset(), text);
    }
    pause(backoff_s(network_, round));
  }
}

std::vector<CdsReply> CdsClient::retrieve_halves(const CdsRequest& request, const fs::path& memory) {
  const std::vector<CdsRequest> halves = request.halves();
  if (halves.empty())
    throw AccessError("the CDS finds even one field too costly; shrink the region or era5.margin");
  too_many_fields(request.dataset(), request.field_count());
  std::vector<CdsReply> replies = retrieve(halves[0], memory);
  std::ranges::move(retrieve(halves[1], memory), std::back_inserter(replies));
  return replies;
}

size_t CdsClient::too_many_fields(const std::string& dataset, size_t refused) {
  const std::scoped_lock lock(mutex_);
  size_t& least = too_many_.try_emplace(dataset, SIZE_MAX).first->second;
  return least = std::min(least, refused);
}

}  // namespace dart
