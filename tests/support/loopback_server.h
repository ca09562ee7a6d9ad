#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace dart::test {

struct Request {
  std::string method;
  std::string path;
  std::map<std::string, std::string> query;
  std::string token;  ///< the PRIVATE-TOKEN header
  std::string range;
  std::string body;
  std::string authorization = {};
};

struct Response {
  int status = 200;
  std::string body;
  std::map<std::string, std::string> headers = {};
  size_t cut_after = SIZE_MAX;  ///< bytes sent before the connection drops
  bool ignores_range = false;
};

/// An HTTP server on a free port of 127.0.0.1, which answers one request at a time.
class LoopbackServer {
 public:
  explicit LoopbackServer(std::function<Response(const Request&)> answer);
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;
  ~LoopbackServer();

  [[nodiscard]] const std::string& url() const { return url_; }

  /// Those so far whose path holds this text.
  [[nodiscard]] std::vector<Request> requests(std::string_view part = "") const;

  /// From now on this share of requests fails, in each way of the transport in turn: 408, 429, 500, 502, 503
  /// and 504, a dropped connection, a garbled document, a silence, and a range that is ignored.
  void fail_share(double share);

  /// Held while a request is answered. Hold it to change what the server knows.
  [[nodiscard]] std::unique_lock<std::mutex> lock() const { return std::unique_lock(mutex_); }

 private:
  struct Engine;

  Response answer_or_fail(const Request& request, bool& silent);

  std::function<Response(const Request&)> answer_;
  mutable std::mutex mutex_;
  std::vector<Request> requests_;
  double fail_share_ = 0;
  size_t faults_ = 0;
  std::string url_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace dart::test
