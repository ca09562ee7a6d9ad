#include "stages/himawari/bucket.h"

#include <pugixml.hpp>

#include "common/core/text.h"
#include "common/http/http.h"

namespace dart {
namespace {

constexpr int kMostPages = 1000;

std::string error_code(const HttpReply& reply) {
  pugi::xml_document document;
  document.load_buffer(reply.body.data(), reply.body.size());
  return excerpt(document.child("Error").child_value("Code"));
}

[[noreturn]] void refuse(const std::string& url, const HttpReply& reply) {
  const std::string code = error_code(reply);
  throw AccessError("{} answered HTTP {}{}; check himawari.url and any proxy", public_url(url), reply.status,
                    code.empty() ? "" : " " + code);
}

}  // namespace

std::expected<std::vector<BucketObject>, NotListed> Bucket::list(const std::string& prefix) const {
  const std::string first_page = url + "/?list-type=2&prefix=" + percent_encoded(prefix);
  pugi::xml_document document;
  const auto is_listing = [&](const std::string& body) {
    return document.load_buffer(body.data(), body.size()) && !document.child("ListBucketResult").empty();
  };
  std::vector<BucketObject> objects;
  std::string page = first_page;
  for (int count = 0; count < kMostPages; ++count) {
    const HttpReply reply = fetch({.url = page, .is_sound = is_listing}, network);
    if (reply.status == 404) {
      const bool said = count == 0 && error_code(reply) == "NoSuchBucket";
      return std::unexpected(said ? NotListed::kNoSuchBucket : NotListed::kUnexplained);
    }
    if (!reply.ok()) refuse(page, reply);
    const pugi::xml_node result = document.child("ListBucketResult");
    for (const pugi::xml_node entry : result.children("Contents")) {
      objects.push_back(
          {entry.child_value("Key"), entry.child_value("ETag"), entry.child("Size").text().as_ullong()});
    }
    if (!result.child("IsTruncated").text().as_bool()) return objects;
    page = first_page + "&continuation-token=" + percent_encoded(result.child_value("NextContinuationToken"));
  }
  throw TryLater("{}: the listing of {} does not end; run again later", public_url(url), prefix);
}

std::string Bucket::download(const BucketObject& object) const {
  HttpReply reply = fetch({.url = url_of(object), .size = object.size}, network);
  if (reply.status == 404)
    throw TryLater("{} is listed but not served; run again later", public_url(url_of(object)));
  if (!reply.ok()) refuse(url_of(object), reply);
  return std::move(reply.body);
}

}  // namespace dart
