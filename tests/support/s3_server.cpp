#include "tests/support/s3_server.h"

#include "common/core/error.h"
#include "common/core/sha256.h"

namespace dart::test {
namespace {

// Tokens are opaque, and hold characters that a client must encode.
constexpr std::string_view kTokenStart = "1+/&=";

Response missing(const char* code) { return {404, fmt::format("<Error><Code>{}</Code></Error>", code)}; }

std::string etag_of(const fs::path& file) { return '"' + sha256_of_file(file).substr(0, 32) + '"'; }

Response list(const fs::path& bucket, std::map<std::string, std::string> query) {
  const std::string& token = query["continuation-token"];
  if (query["list-type"] != "2" || (!token.empty() && !token.starts_with(kTokenStart)))
    return {400, "<Error><Code>InvalidArgument</Code></Error>"};
  const std::string after = token.empty() ? "" : token.substr(kTokenStart.size());
  std::vector<std::string> keys;
  for (const fs::path& file : find_files({bucket}, "bucket")) {
    const std::string key = file.lexically_relative(bucket);
    if (key.starts_with(query["prefix"]) && key > after) keys.push_back(key);
  }
  std::string xml = fmt::format(
      R"(<?xml version="1.0" encoding="UTF-8"?><ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">)"
      "<IsTruncated>{}</IsTruncated>",
      keys.size() > 1);
  if (keys.size() > 1) xml += "<NextContinuationToken>1+/&amp;=" + keys[0] + "</NextContinuationToken>";
  if (!keys.empty()) {
    xml += fmt::format("<Contents><Key>{}</Key><Size>{}</Size><ETag>{}</ETag></Contents>", keys[0],
                       fs::file_size(bucket / keys[0]), etag_of(bucket / keys[0]));
  }
  return {200, xml + "</ListBucketResult>"};
}

}  // namespace

S3Server::S3Server(fs::path root)
    : root_(std::move(root)), http([this](const Request& request) { return answer(request); }) {}

Response S3Server::answer(const Request& request) {
  const fs::path path = root_ / request.path.substr(1);
  if (request.query.contains("list-type"))
    return fs::exists(path) ? list(path, request.query) : missing("NoSuchBucket");
  if (!fs::is_regular_file(path)) return missing("NoSuchKey");
  Response response{200, read_file(path), {{"ETag", etag_of(path)}}};
  if (const int left = damaged_downloads--; left > 0) response.body[60 + left] ^= 0x55;
  return response;
}

}  // namespace dart::test
