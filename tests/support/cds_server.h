#pragma once

#include <map>
#include <string>

#include "common/core/json.h"
#include "common/core/time.h"
#include "tests/support/loopback_server.h"

namespace dart::test {

/// Speaks the Climate Data Store's retrieve API, and serves the synthetic weather of the small region. Files
/// come from a second port, as they come from another host.
class CdsServer {
 public:
  struct Rules {
    bool licence_accepted = true;
    bool terms_accepted = true;
    int failed_polls = 0;  ///< in a row, with 502
    size_t most_fields = 60000;
    int most_queued = 100;
    bool holds_jobs = false;  ///< they stay queued
    bool zips = false;        ///< one member a variable
    Time newest = Time::max();
    Time preliminary_from = Time::max();
    bool fails_without_data = false;  ///< as a job, and not at submission
    int cut_downloads = 0;
    int corrupt_replies = 0;
    bool ignores_ranges = false;
    bool mishaps = false;  ///< some jobs fail, are rejected, are dismissed or expire
  };

  CdsServer();

  void set(const Rules& rules);
  [[nodiscard]] std::string url() const { return api.url() + "/api"; }
  [[nodiscard]] size_t submissions() const { return api.requests("/execution").size(); }

 private:
  struct Job {
    std::string dataset;
    Json inputs;
    std::string fate;  ///< the status that it ends in, or "expired"
    std::string reason;
    int polls = 0;
  };

  Response answer(const Request& request);
  Response submit(const std::string& dataset, const Json& inputs);
  Response results(const std::string& id);
  Response download(const Request& request);
  [[nodiscard]] Json document(const std::string& id) const;

  Rules rules_;
  std::map<std::string, Job> jobs_;
  std::map<std::string, std::string> files_;

 public:
  LoopbackServer api;
  LoopbackServer downloads;
};

}  // namespace dart::test
