#include <atomic>

#include "common/core/log.h"
#include "common/http/http.h"
#include "stages/nwp/open_data_layout.h"
#include "stages/nwp/source.h"

namespace dart {
namespace {

constexpr std::chrono::hours kBetweenRuns{6};
constexpr std::chrono::days kOldestLatest{4};
constexpr int kLastFineLeadHours = 144;  // then steps are of 6 hours
constexpr int kLongestLeadHours = 360;

/// A mirror answers, and does not have a file.
class Absent : public TryLater {
 public:
  using TryLater::TryLater;
};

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
    for (int lead = 0; lead <= settings_.hours; lead += settings_.every_hours) {
      if (lead <= kLastFineLeadHours || lead % 6 == 0) times.push_back(start_ + std::chrono::hours{lead});
    }
    return times;
  }

  void each_member(Time time, Outputs& out, const std::function<void(const Fields&)>& use) const override {
    const auto lead = static_cast<int>((time - start_) / std::chrono::hours{1});
    // Offsets hold for one mirror's file only. The next mirror goes on from the member that failed.
    int done = 0;
    from_some_mirror(start_, lead, [&](const std::string& root, const NetworkSettings& network) {
      const Messages messages = read_indexes(root, start_, lead, network);
      const int count = settings_.source.ends_with("-ens")
                            ? std::min(std::max(messages.rbegin()->first + 1, 2), settings_.members)
                            : 1;
      for (; done < count; ++done) {
        if (!messages.contains(done)) throw InputError("{} lacks member {}", describe(start_, lead), done);
        use(fetch_member(root, network, messages.at(done), time, done, out));
      }
    });
  }

 private:
  [[nodiscard]] std::string describe(Time start, int lead) const {
    return fmt::format("step +{} h of the {} run of {}", lead, settings_.source, iso(start));
  }

  /// All mirrors are tried briefly before any is waited for. One that has served is tried first from then on.
  void from_some_mirror(Time start, int lead,
                        const std::function<void(const std::string&, const NetworkSettings&)>& work) const {
    const std::vector<std::string>& roots = settings_.url;
    std::set<size_t> absent;
    std::string failure;
    for (const int tries : roots.size() > 1 ? std::vector{std::min(2, network_.tries), network_.tries}
                                            : std::vector{network_.tries}) {
      for (size_t turn = 0, first = serving_; turn < roots.size(); ++turn) {
        const size_t mirror = (first + turn) % roots.size();
        if (absent.contains(mirror)) continue;
        try {
          work(roots[mirror], {tries, network_.first_wait_s, network_.timeout_s});
          serving_ = mirror;
          return;
        } catch (const Absent&) {
          absent.insert(mirror);
        } catch (const TryLater& error) {
          failure = error.what();
        }
      }
      if (!absent.empty() && searching_) break;
    }
    if (!absent.empty())
      throw Absent("{} is not published{}", describe(start, lead),
                   failure.empty() ? "" : " on the mirrors that answer");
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
      if (!fetch({.url = root + "/" + file + ".index", .is_sound = is_index}, network).ok())
        throw Absent("no index");
    }
    return messages;
  }

  /// The newest run whose last step is out. Steps are published in order.
  Time find_latest() {
    const Time newest = now() - now().time_since_epoch() % kBetweenRuns;
    const auto last = static_cast<int>((times().back() - start_) / std::chrono::hours{1});
    searching_ = true;
    for (Time start = newest; start >= newest - kOldestLatest; start -= kBetweenRuns) {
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
                                    const std::map<Term, Message>& at_hand, Time time, int member,
                                    Outputs& out) const {
    const bool gated = order_.wide && member == 0;
    std::vector<Term> predictors = order_.near.predictors;
    if (gated) predictors.push_back(order_.wide->predictors.front());
    std::optional<Term> lacking;
    const std::set<Term> terms = terms_to_fetch(predictors, at_hand, lacking);
    if (lacking) {
      throw InputError(
          "{} has no {}{}, nor the fields to derive it from; use another source, or a model without it",
          describe(start_, static_cast<int>((time - start_) / std::chrono::hours{1})), lacking->describe(),
          member > 0 ? fmt::format(" for member {}", member) : "");
    }
    const auto scratch = std::make_shared<const TemporaryFolder>();
    const fs::path path = scratch->path() / "download.grib2";
    FileWriter file(path);
    for (const Term& term : terms) {
      const Message& message = at_hand.at(term);
      const std::string url = root + "/" + message.file + ".grib2";
      const HttpReply reply = fetch(
          {.url = url,
           .size = message.length,
           .offset = message.offset,
           .is_sound =
               [](const std::string& body) { return body.starts_with("GRIB") && body.ends_with("7777"); }},
          network);
      if (!reply.ok()) throw Absent("no file");
      file.write(reply.body);
      out.downloaded(fmt::format("{}#bytes={}", public_url(url), message.offset), reply.etag,
                     reply.body.size());
    }
    file.finish();
    const auto index = [&](const Wanted& wanted) {
      return FieldIndex(wanted, {path}).only(time, start_, std::nullopt);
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
