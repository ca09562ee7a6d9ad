#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/settings/study.h"

namespace dart {

/// No try of a request got any answer: the address is wrong, or this machine has no way to it.
class Unreachable : public TryLater {
 public:
  using TryLater::TryLater;
};

struct HttpReply {
  long status = 0;
  std::string body;
  std::string etag;

  [[nodiscard]] bool ok() const { return status >= 200 && status < 300; }
};

struct HttpRequest {
  std::string url;
  std::optional<std::string> json = {};  ///< posted if there is one
  std::string secret_header = {};        ///< with one, no redirect is followed, so it reaches no other host

  /// For a download: its size. A transfer that breaks off is then resumed.
  std::optional<size_t> size = {};

  /// With a size: only the bytes from here on. Any other answer than just those is a failed try.
  std::optional<size_t> offset = {};
  /// Whether the body of a successful reply is sound. If not, the request is tried again.
  std::function<bool(const std::string&)> is_sound = {};
  /// Statuses that this service gives at random. They count as a refusal only after a few tries.
  std::vector<long> passing = {};
};

/// Sends the request until the answer is one that waiting would not change, and returns it, a refusal too.
/// Throws TryLater when the tries are spent. Proxies and certificates are set as for curl.
HttpReply fetch(const HttpRequest& request, const NetworkSettings& network);

/// The wait after `failures` failures: doubling, capped and jittered.
double backoff_s(const NetworkSettings& network, int failures);

std::string percent_encoded(const std::string& text);

/// `reference`, which may be relative, as seen from `base`.
std::string resolve_url(const std::string& base, const std::string& reference);

/// Without the password and the query, where signatures travel: fit for a log or a record.
std::string public_url(const std::string& url);

}  // namespace dart
