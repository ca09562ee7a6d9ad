#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/settings/study.h"

namespace dart {

struct BucketObject {
  std::string key;
  std::string etag;
  size_t size = 0;
};

/// An S3 bucket that anyone may read.
struct Bucket {
  std::string url;
  NetworkSettings network;

  /// Every object whose key starts with `prefix`. Nothing if there is no such bucket.
  [[nodiscard]] std::optional<std::vector<BucketObject>> list(const std::string& prefix) const;

  [[nodiscard]] std::string download(const BucketObject& object) const;
  [[nodiscard]] std::string url_of(const BucketObject& object) const { return url + "/" + object.key; }
};

}  // namespace dart
