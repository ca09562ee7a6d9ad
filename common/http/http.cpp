#include "common/http/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <random>

#include "common/core/log.h"
#include "common/core/parallel.h"
#include "common/core/text.h"

namespace dart {
namespace {

constexpr size_t kLargestDocument = 32'000'000;
constexpr size_t kLargestDownload = 2'000'000'000;
constexpr double kLongestBackoffS = 120;
constexpr curl_off_t kLongestRetryAfterS = 900;
constexpr int kTriesOfARefusal = 3;

/// One try.
struct Transfer {
  CURLcode code = CURLE_OK;
  HttpReply reply;
  size_t most_bytes = 0;
  std::string content_range;
  curl_off_t retry_after_s = 0;
};

/// One a thread, so that its connections are reused.
CURL* thread_handle() {
  [[maybe_unused]] static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  thread_local const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> kHandle{curl_easy_init(),
                                                                                 curl_easy_cleanup};
  curl_easy_reset(kHandle.get());
  return kHandle.get();
}

size_t receive(char* data, size_t /*one*/, size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  if (transfer.reply.body.size() + size > transfer.most_bytes || stop_requested()) return 0;
  transfer.reply.body.append(data, size);
  return size;
}

std::string reply_header(CURL* curl, const char* name) {
  curl_header* header = nullptr;
  return curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value : "";
}

/// The curl program reads these variables; its library does not.
void trust_as_curl_does(CURL* curl) {
  const std::string bundle = environment("CURL_CA_BUNDLE");
  const std::string file = bundle.empty() ? environment("SSL_CERT_FILE") : bundle;
  const std::string folder = environment("SSL_CERT_DIR");
  if (!file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, file.c_str());
  if (bundle.empty() && !folder.empty()) curl_easy_setopt(curl, CURLOPT_CAPATH, folder.c_str());
}

Transfer try_once(const HttpRequest& request, const NetworkSettings& network, const HttpReply& partial) {
  CURL* curl = thread_handle();
  Transfer transfer;
  transfer.most_bytes = std::max(kLargestDocument, request.size.value_or(0));
  if (request.size) transfer.reply.body.reserve(*request.size);

  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers{nullptr, curl_slist_free_all};
  const auto add_header = [&](const std::string& line) {
    headers.reset(curl_slist_append(headers.release(), line.c_str()));
  };
  if (!request.secret_header.empty()) add_header(request.secret_header);
  if (request.offset) {
    add_header(fmt::format("Range: bytes={}-{}", *request.offset, *request.offset + *request.size - 1));
    transfer.most_bytes = std::max<size_t>(*request.size, 65536);
  } else if (!partial.body.empty()) {
    add_header(fmt::format("Range: bytes={}-", partial.body.size()));
    if (!partial.etag.empty()) add_header("If-Range: " + partial.etag);
  }
  if (request.json) {
    add_header("Content-Type: application/json");
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.json->c_str());
  }
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "dart-pipeline/" DART_VERSION);
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, request.secret_header.empty() ? 1L : 0L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, long{network.timeout_s});
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, long{network.timeout_s});
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 1L << 18);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  trust_as_curl_does(curl);

  transfer.code = curl_easy_perform(curl);
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &transfer.reply.status);
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &transfer.retry_after_s);
  transfer.reply.etag = reply_header(curl, "ETag");
  transfer.content_range = reply_header(curl, "Content-Range");

  // To curl, a proxy that will not open a tunnel is a broken connection. Waiting would not mend it.
  long tunnel = 0;
  curl_easy_getinfo(curl, CURLINFO_HTTP_CONNECTCODE, &tunnel);
  if (tunnel == 403 || tunnel == 407) return {.reply = {tunnel, "the proxy refused to connect", ""}};
  return transfer;
}

void refuse_hopeless(CURLcode code, const std::string& url) {
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    throw AccessError("{}: {}. Behind a proxy that inspects TLS, name its certificate in CURL_CA_BUNDLE",
                      public_url(url), curl_easy_strerror(code));
  }
  if (code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_TOO_MANY_REDIRECTS) {
    throw AccessError("{}: {}; check the url setting", public_url(url), curl_easy_strerror(code));
  }
}

/// Adds what arrived to the download so far. Bytes are appended only when the server says that they
/// continue the same file; a whole file replaces them, and anything else starts over.
void extend(HttpReply& partial, Transfer& transfer) {
  const bool continues = transfer.content_range.starts_with(fmt::format("bytes {}-", partial.body.size())) &&
                         (transfer.reply.etag.empty() || transfer.reply.etag == partial.etag);
  if (transfer.reply.status != 206) {
    partial = std::move(transfer.reply);
  } else if (continues) {
    partial.body += transfer.reply.body;
  } else {
    partial = {};
  }
}

bool is_transient(long status) { return status == 408 || status == 429 || (status >= 500 && status != 501); }

using Url = std::unique_ptr<CURLU, decltype(&curl_url_cleanup)>;

std::string text_of(const Url& url) {
  char* text = nullptr;
  curl_url_get(url.get(), CURLUPART_URL, &text, 0);
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text != nullptr ? text : "(a malformed address)";
}

Url parsed_url(const std::string& text) {
  Url url{curl_url(), curl_url_cleanup};
  curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0);
  return url;
}

}  // namespace

HttpReply fetch(const HttpRequest& request, const NetworkSettings& network) {
  if (request.size > kLargestDownload) {
    throw InputError("{} is over the limit of {} for one download", public_url(request.url),
                     format_bytes(kLargestDownload));
  }
  HttpReply partial;
  size_t furthest = 0;
  bool answered = false;
  for (int failures = 1;; ++failures) {
    Transfer transfer = try_once(request, network, partial);
    refuse_hopeless(transfer.code, request.url);
    const long status = transfer.reply.status;
    answered |= status != 0;
    std::string problem = transfer.code != CURLE_OK ? curl_easy_strerror(transfer.code) : "";

    if (transfer.reply.ok() && request.offset) {
      const bool exact = status == 206 &&
                         transfer.content_range.starts_with(fmt::format("bytes {}-", *request.offset)) &&
                         transfer.reply.body.size() == *request.size;
      if (exact && (!request.is_sound || request.is_sound(transfer.reply.body)))
        return std::move(transfer.reply);
      problem = status == 206 ? "the reply is cut short or garbled" : "it does not serve byte ranges";
    } else if (transfer.reply.ok()) {
      extend(partial, transfer);
      const size_t got = partial.body.size();
      if (request.size && got < *request.size) {
        problem = fmt::format("the download broke off at {} of {} bytes", got, *request.size);
        // A try that got a good deal further than any before it is no failure of the service.
        if (got > furthest + *request.size / 100) failures = 0;
        furthest = std::max(furthest, got);
      } else if ((request.size ? got == *request.size : problem.empty()) &&
                 (!request.is_sound || request.is_sound(partial.body))) {
        return partial;
      } else {
        if (problem.empty()) problem = "the reply is garbled";
        partial = {};
      }
    } else if (problem.empty()) {
      const bool bad_resume = status == 416 && !partial.body.empty();
      const bool may_pass = std::ranges::contains(request.passing, status) &&
                            failures < std::min(kTriesOfARefusal, network.tries);
      if (!is_transient(status) && !bad_resume && !may_pass) return std::move(transfer.reply);
      if (bad_resume) partial = {};
      problem = fmt::format("HTTP {}", status);
    }

    if (failures >= network.tries || transfer.retry_after_s > kLongestRetryAfterS) {
      const std::string message =
          fmt::format("{}: {}, after {} tries; run again later", public_url(request.url), problem, failures);
      if (!answered) throw Unreachable("{}", message);
      throw TryLater("{}", message);
    }
    const double wait_s = std::max(backoff_s(network, failures), static_cast<double>(transfer.retry_after_s));
    if (wait_s > 5)
      inform("{}: {}; trying again in {}", public_url(request.url), problem, format_duration(wait_s));
    pause(wait_s);
  }
}

double backoff_s(const NetworkSettings& network, int failures) {
  thread_local std::minstd_rand jitter{std::random_device{}()};
  const double doubled = std::ldexp(network.first_wait_s, std::clamp(failures - 1, 0, 8));
  return std::min(doubled, kLongestBackoffS) * std::uniform_real_distribution(0.5, 1.0)(jitter);
}

std::string percent_encoded(const std::string& text) {
  const std::unique_ptr<char, decltype(&curl_free)> encoded(curl_easy_escape(nullptr, text.c_str(), 0),
                                                            curl_free);
  return encoded.get();
}

std::string resolve_url(const std::string& base, const std::string& reference) {
  const Url url = parsed_url(base);
  curl_url_set(url.get(), CURLUPART_URL, reference.c_str(), 0);
  return text_of(url);
}

std::string public_url(const std::string& url) {
  const Url parts = parsed_url(url);
  for (const CURLUPart part : {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY, CURLUPART_FRAGMENT}) {
    curl_url_set(parts.get(), part, nullptr, 0);
  }
  return text_of(parts);
}

}  // namespace dart
