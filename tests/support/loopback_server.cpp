#include "tests/support/loopback_server.h"

#include <httplib.h>

#include <array>
#include <thread>

#include "common/core/random.h"

namespace dart::test {
namespace {

void send(Response answer, httplib::Response& out) {
  // Left unset, the status becomes 206 for a request with a range.
  if (answer.status != 200 || answer.ignores_range) out.status = answer.status;
  for (const auto& [name, value] : answer.headers) out.set_header(name, value);
  const char* type = answer.body.starts_with('{') ? "application/json" : "application/octet-stream";
  if (answer.cut_after == SIZE_MAX) {
    out.set_content(std::move(answer.body), type);
    return;
  }
  out.set_content_provider(answer.body.size(), type,
                           [answer](size_t offset, size_t length, httplib::DataSink& sink) {
                             sink.write(&answer.body[offset], std::min(answer.cut_after, length / 2));
                             return false;
                           });
}

}  // namespace

struct LoopbackServer::Engine {
  httplib::Server server;
  std::thread thread;
};

LoopbackServer::LoopbackServer(std::function<Response(const Request&)> answer)
    : answer_(std::move(answer)), engine_(std::make_unique<Engine>()) {
  const auto handle = [this](const httplib::Request& in, httplib::Response& out) {
    bool silent = false;
    send(answer_or_fail({in.method,
                         in.path,
                         {in.params.begin(), in.params.end()},
                         in.get_header_value("PRIVATE-TOKEN"),
                         in.get_header_value("Range"),
                         in.body,
                         in.get_header_value("Authorization")},
                        silent),
         out);
    if (silent) std::this_thread::sleep_for(std::chrono::milliseconds{2500});
  };
  engine_->server.Get(".*", handle).Post(".*", handle).set_tcp_nodelay(true).set_keep_alive_timeout(1);
  // As a proxy, it is asked for a tunnel, which no route takes.
  engine_->server.set_pre_routing_handler([handle](const httplib::Request& in, httplib::Response& out) {
    if (in.method != "CONNECT") return httplib::Server::HandlerResponse::Unhandled;
    handle(in, out);
    return httplib::Server::HandlerResponse::Handled;
  });
  url_ = "http://127.0.0.1:" + std::to_string(engine_->server.bind_to_any_port("127.0.0.1"));
  engine_->thread = std::thread([this] { engine_->server.listen_after_bind(); });
  engine_->server.wait_until_ready();
}

LoopbackServer::~LoopbackServer() {
  engine_->server.stop();
  engine_->thread.join();
}

std::vector<Request> LoopbackServer::requests(std::string_view part) const {
  const auto held = lock();
  std::vector<Request> found = requests_;
  std::erase_if(found, [&](const Request& request) { return !request.path.contains(part); });
  return found;
}

void LoopbackServer::fail_share(double share) {
  const auto held = lock();
  fail_share_ = share;
}

Response LoopbackServer::answer_or_fail(const Request& request, bool& silent) {
  const auto held = lock();
  requests_.push_back(request);
  if (uniform_draw(requests_.size()) >= fail_share_) return answer_(request);
  constexpr std::array kStatuses{503, 500, 429, 502, 504, 408};
  const size_t kind = faults_++ % (2 * kStatuses.size());
  if (kind % 2 == 0) {
    Response refusal{kStatuses.at(kind / 2), "<Error><Code>SlowDown</Code></Error>"};
    if (faults_ == 5) refusal.headers["Retry-After"] = "1";
    return refusal;
  }
  Response response = answer_(request);
  silent = faults_ == 8;
  response.ignores_range = kind == 3;
  const bool is_document = response.body.starts_with('{') || response.body.starts_with('<');
  if (is_document && response.status < 300 && kind % 4 == 1) {
    response.body.resize(response.body.size() / 2);
  } else {
    response.cut_after = response.body.size() / 3;
  }
  return response;
}

}  // namespace dart::test
