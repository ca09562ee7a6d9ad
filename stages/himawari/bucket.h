#pragma once

#include <expected>
#include <string>
#include <vector>

#include "common/settings/study.h"

namespace dart {

struct BucketObject {
  std::string key;
  std::string etag;
  size_t size = 0;
};

/// Why a listing was answered with HTTP 404.
enum class NotListed : char {
  kNoSuchBucket,  ///< as S3 itself says
  kUnexplained,   ///< a proxy's or another server's page, which says nothing of the bucket
};

/// An S3 bucket that anyone may read.
struct Bucket {
  std::string url;
  NetworkSettings network;

  /// Every object whose key starts with `prefix`. Throws for any refusal but a 404.
  [[nodiscard]] std::expected<std::vector<BucketObject>, NotListed> list(const std::string& prefix) const;

  [[nodiscard]] std::string download(const BucketObject& object) const;
  [[nodiscard]] std::string url_of(const BucketObject& object) const { return url + "/" + object.key; }
};

}  // namespace dart
