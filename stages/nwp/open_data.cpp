#include <atomic>
#include <numeric>

#include "common/core/log.h"
#include "common/http/http.h"
#include "stages/nwp/open_data_layout.h"
#include "stages/nwp/source.h"

namespace dart {
namespace {

constexpr std::chrono::days kOldestLatest{4};
constexpr int kLastFineLeadHours = 144;  // then steps are of 6 hours
constexpr int kLongestLeadHours = 360;

/// A mirror answers, and does not have a file.
class Absent : public TryLater {
 public:
  using TryLater::TryLater;
};

/// A mirror, or a proxy, will not say whether it has a file.
class Refused : public TryLater {
 public:
  using TryLater::TryLater;
};

HttpReply fetch_published(HttpRequest request, const NetworkSettings& network) {
  request.passing = {401};  // ECMWF's servers give it at random
  HttpReply reply = fetch(request, network);
  if (reply.ok()) return reply;
  if (reply.status == 404 || reply.status == 410) throw Absent("no file");
  if (reply.status == 401) throw TryLater("{}: HTTP 401; run again later", public_url(request.url));
  throw Refused("{} is refused with HTTP {}", public_url(request.url), reply.status);
}

/// Whether the open data may give it as a total since the run began.
bool may_accumulate(const Term& term) {
  return is_total(term) || (term.level_hpa == 0 && find_quantity(term.quantity) == nullptr);
}

class OpenData : public Source {
 public:
  OpenData(const Study& study, Order order)
      : settings_(study.forecast), network_(study.network), order_(std::move(order)) {
    if (order_.start && order_.start->time_since_epoch() % kBetweenRuns != std::chrono::hours{0})
      throw InputError("--run {}: runs start at 00, 06, 12 and 18 UTC", iso(*order_.start));
    const int finest = settings_.source.starts_with("aifs") ? 6 : 3;
    if (settings_.every_hours % finest != 0 || settings_.hours > kLongestLeadHours) {
      throw InputError("forecast.every_hours and forecast.hours: {} has steps of {} hours, up to +{} h",
                       settings_.source, finest, kLongestLeadHours);
    }
    start_ = order_.start ? *order_.start : find_latest();
  }

  [[nodiscard]] Time start() const override { return start_; }
  [[nodiscard]] std::vector<fs::path> files(Time /*time*/) const override { return {}; }

  [[nodiscard]] std::vector<Time> times() const override {
    std::vector<Time> times;
    for (const int lead : leads(std::min(settings_.hours, last_lead_hours(settings_.source, start_))))
      times.push_back(start_ + std::chrono::hours{lead});
    return times;
  }

  void each_member(Time time, Outputs& out, const std::function<void(const Fields&)>& use) const override {
    const auto lead = static_cast<int>((time - start_) / std::chrono::hours{1});
    // Offsets hold for one mirror's file only. The next mirror goes on from the member that failed.
    int done = 0;
    from_some_mirror(start_, lead, [&](const std::string& root, const NetworkSettings& network) {
      const Messages messages = read_indexes(root, start_, lead, network);
      const Messages adjacent = std::ranges::any_of(order_.near.predictors, may_accumulate)
                                    ? read_indexes(root, start_, adjacent_lead(lead), network)
                                    : Messages();
      const int count = settings_.source.ends_with("-ens")
                            ? std::min(std::max(messages.rbegin()->first + 1, 2), settings_.members)
                            : 1;
      for (; done < count; ++done) {
        if (!messages.contains(done)) throw InputError("{} lacks member {}", describe(start_, lead), done);
        use(fetch_member(root, network, messages.at(done), adjacent, time, done, out));
      }
    });
  }

 private:
  [[nodiscard]] std::vector<int> leads(int last) const {
    std::vector<int> leads;
    for (int lead = 0; lead <= last; lead += settings_.every_hours) {
      if (lead <= kLastFineLeadHours || lead % 6 == 0) leads.push_back(lead);
    }
    return leads;
  }

  /// The step whose totals are taken from this one's. The start has none, and borrows the next step's.
  [[nodiscard]] int adjacent_lead(int lead) const {
    return std::abs(lead - (lead > kLastFineLeadHours ? 6 : std::gcd(settings_.every_hours, 6)));
  }

  [[nodiscard]] std::string describe(Time start, int lead) const {
    return fmt::format("step +{} h of the {} run of {}", lead, settings_.source, iso(start));
  }

  /// All mirrors are tried briefly before any is waited for. One that has served is tried first from then on.
  void from_some_mirror(Time start, int lead,
                        const std::function<void(const std::string&, const NetworkSettings&)>& work) const {
    const std::vector<std::string>& roots = settings_.url;
    std::set<size_t> absent;
    std::set<size_t> refusing;
    std::string failure;
    for (const int tries : roots.size() > 1 ? std::vector{std::min(2, network_.tries), network_.tries}
                                            : std::vector{network_.tries}) {
      for (size_t turn = 0, first = serving_; turn < roots.size(); ++turn) {
        const size_t mirror = (first + turn) % roots.size();
        if (absent.contains(mirror) || refusing.contains(mirror)) continue;
        try {
          work(roots[mirror], {tries, network_.first_wait_s, network_.timeout_s});
          serving_ = mirror;
          return;
        } catch (const Absent&) {
          absent.insert(mirror);
        } catch (const Refused& error) {
          refusing.insert(mirror);
          failure = error.what();
        } catch (const TryLater& error) {
          failure = error.what();
        }
      }
      if (!absent.empty() && searching_) break;
    }
    if (!absent.empty())
      throw Absent("{} is not published{}", describe(start, lead),
                   failure.empty() ? "" : " on the mirrors that answer, and " + failure);
    if (refusing.size() == roots.size())
      throw AccessError("every mirror refuses {}: {}; check forecast.url and the proxy",
                        describe(start, lead), failure);
    throw TryLater("no mirror serves {}: {}", describe(start, lead), failure);
  }

  [[nodiscard]] Messages read_indexes(const std::string& root, Time start, int lead,
                                      const NetworkSettings& network) const {
    Messages messages;
    for (const std::string& file : step_files(settings_.source, start, lead)) {
      const auto is_index = [&](const std::string& text) {
        Messages added = messages;
        const bool sound = add_index(text, file, added) && !added.empty();
        if (sound) messages = std::move(added);
        return sound;
      };
      fetch_published({.url = root + "/" + file + ".index", .is_sound = is_index}, network);
    }
    return messages;
  }

  /// The newest run whose last step is out. Steps are published in order.
  Time find_latest() {
    const Time newest = now() - now().time_since_epoch() % kBetweenRuns;
    const int last = leads(settings_.hours).back();
    searching_ = true;
    for (Time start = newest; start >= newest - kOldestLatest; start -= kBetweenRuns) {
      if (last > last_lead_hours(settings_.source, start) || !order_.suits_time_of_day(start)) continue;
      try {
        from_some_mirror(start, last, [&](const std::string& root, const NetworkSettings& network) {
          std::ignore = read_indexes(root, start, last, network);
        });
        searching_ = false;
        return start;
      } catch (const Absent& absence) {
        inform("{}", absence.what());
      }
    }
    throw TryLater(
        "no {} run of the last {} days is published to +{} h; lower forecast.hours, or run again later",
        settings_.source, kOldestLatest.count(), last);
  }

  [[nodiscard]] Fields fetch_member(const std::string& root, const NetworkSettings& network,
                                    const std::map<Term, Message>& at_hand, const Messages& adjacent,
                                    Time time, int member, Outputs& out) const {
    const bool gated = order_.wide && member == 0;
    std::vector<Term> predictors = order_.near.predictors;
    if (gated) predictors.push_back(order_.wide->predictors.front());
    std::map<Term, Message> totals =
        adjacent.contains(member) ? adjacent.at(member) : std::map<Term, Message>();
    std::erase_if(totals, [](const auto& entry) { return !may_accumulate(entry.first); });
    std::map<Term, Message> offered = at_hand;
    if (time == start_) offered.insert(totals.begin(), totals.end());
    std::optional<Term> lacking;
    const std::set<Term> terms = terms_to_fetch(predictors, offered, lacking);
    if (lacking) {
      throw InputError(
          "{} has no {}{}, nor the fields to derive it from; use another source, or a model without it",
          describe(start_, static_cast<int>((time - start_) / std::chrono::hours{1})), lacking->describe(),
          member > 0 ? fmt::format(" for member {}", member) : "");
    }
    const auto scratch = std::make_shared<const TemporaryFolder>();
    const fs::path path = scratch->path() / "download.grib2";
    FileWriter file(path);
    const auto download = [&](const Message& message) {
      const std::string url = root + "/" + message.file + ".grib2";
      const HttpReply reply = fetch_published(
          {.url = url,
           .size = message.length,
           .offset = message.offset,
           .is_sound =
               [](const std::string& body) { return body.starts_with("GRIB") && body.ends_with("7777"); }},
          network);
      file.write(reply.body);
      out.downloaded(fmt::format("{}#bytes={}", public_url(url), message.offset), reply.etag,
                     reply.body.size());
    };
    for (const Term& term : terms) {
      if (at_hand.contains(term)) download(at_hand.at(term));
      if (totals.contains(term)) download(totals.at(term));
    }
    file.finish();
    const auto index = [&](const Wanted& wanted) {
      return FieldIndex(wanted, {path}, {time}).only(time, start_, std::nullopt);
    };
    return {index(order_.near), gated ? index(*order_.wide) : FieldIndex(), scratch};
  }

  ForecastSettings settings_;
  NetworkSettings network_;
  Order order_;
  Time start_;
  bool searching_ = false;
  mutable std::atomic<size_t> serving_{0};
};

}  // namespace

std::unique_ptr<Source> open_ecmwf(const Study& study, const Order& order) {
  return std::make_unique<OpenData>(study, order);
}

}  // namespace dart
