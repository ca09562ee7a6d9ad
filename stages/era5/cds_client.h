#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <variant>
#include <vector>

#include "common/http/http.h"
#include "common/settings/cds_account.h"
#include "stages/era5/cds_request.h"

namespace dart {

struct CdsReply {
  std::string bytes;  ///< NetCDF, GRIB or zip
  std::string url;    ///< without its signature
  std::string etag;
  std::string no_data;  ///< the service's words, if it has none of the selection
};

/// ERA5 has no gaps. So whether these words of the CDS, that it has no data, are a fault of its own.
bool is_false_absence(const std::string& words, const CdsRequest& request, Time asked);

/// A client of the Climate Data Store's retrieve API. Safe from any thread.
class CdsClient {
 public:
  CdsClient(CdsAccount account, const NetworkSettings& network)
      : account_(std::move(account)), network_(network) {}

  /// One reply, or several if the request had to be split. The ids of queued jobs are kept in the folder
  /// `memory`, where a later call finds them. Throws AccessError for a wrong key or a missing licence, and
  /// TryLater.
  std::vector<CdsReply> retrieve(const CdsRequest& request, const fs::path& memory);

 private:
  /// Why a job gave no file.
  struct Setback {
    enum class Kind : char { kTooCostly, kNoData, kQueueFull, kFailed, kLost };
    Kind kind;
    std::string text;
  };

  struct Answer {
    long status;
    Json body;
  };

  /// Sits out an outage, which may last hours.
  [[nodiscard]] HttpReply fetch_patiently(const HttpRequest& request) const;
  [[nodiscard]] Answer call(const std::string& path, std::optional<std::string> json = {}) const;
  [[nodiscard]] std::string words_of(const Answer& answer) const;
  [[nodiscard]] std::optional<Setback> lack_of_data(const Answer& answer, const CdsRequest& request) const;
  [[noreturn]] void refuse(const Answer& answer, const CdsRequest& request) const;
  [[nodiscard]] std::variant<std::string, Setback> submit(const CdsRequest& request) const;
  [[nodiscard]] std::optional<Setback> await(const std::string& job, const CdsRequest& request) const;
  [[nodiscard]] std::variant<CdsReply, Setback> collect(const std::string& job,
                                                        const CdsRequest& request) const;
  std::variant<CdsReply, Setback> attempt(const CdsRequest& request, const fs::path& id_file);
  std::vector<CdsReply> retrieve_halves(const CdsRequest& request, const fs::path& memory);

  /// The fewest fields that this dataset has refused as too costly, now counting `refused`.
  size_t too_many_fields(const std::string& dataset, size_t refused = SIZE_MAX);

  CdsAccount account_;
  NetworkSettings network_;
  mutable std::atomic<bool> has_answered_{false};
  mutable std::atomic<bool> has_given_up_{false};
  std::atomic<size_t> delivered_{0};
  std::atomic<int> running_{0};
  std::mutex mutex_;
  std::map<std::string, size_t> too_many_;
};

}  // namespace dart
