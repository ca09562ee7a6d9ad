#pragma once

#include <atomic>

#include "common/core/file.h"
#include "tests/support/loopback_server.h"

namespace dart::test {

/// Serves each folder under `root` as a public S3 bucket. Listings come one key to a page.
class S3Server {
 public:
  explicit S3Server(fs::path root);

  [[nodiscard]] std::string url() const { return http.url() + "/{bucket}"; }
  [[nodiscard]] size_t downloads() const { return http.requests(".DAT").size(); }

  std::atomic<int> damaged_downloads{0};  ///< how many more arrive with a byte changed

 private:
  Response answer(const Request& request);

  fs::path root_;

 public:
  LoopbackServer http;
};

}  // namespace dart::test
