#include "daemon/stats/server.hpp"

#include <httplib.h>

#include <charconv>
#include <thread>

#include "daemon/stats/metrics.hpp"
#include "daemon/stats/profile_table.hpp"
#include "daemon/stats/report.hpp"
#include "proto/error.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

constexpr int most_waiters = 32;
constexpr int spare_threads = 8;  // for the other routes, however many wait
constexpr int backlog = 128;
constexpr double wait_slice_s = 0.1;
constexpr double longest_wait_s = 86400;
constexpr std::string_view series_route = "/series/";
constexpr const char* plain_text = "text/plain; charset=utf-8";
constexpr const char* json_text = "application/json";

struct Reply {
  int status;
  std::string body;
  const char* type = plain_text;
};

std::optional<double> wait_of(const httplib::Request& request) {
  if (!request.has_param("wait")) return 0.0;
  const std::string text = request.get_param_value("wait");
  double seconds = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (error != std::errc() || stop != text.data() + text.size()) return std::nullopt;
  return seconds >= 0 && seconds <= longest_wait_s ? std::optional(seconds) : std::nullopt;
}

/// A place among those who wait for a series.
class Seat {
 public:
  explicit Seat(std::atomic<int>& taken) : taken_(taken), number_(++taken) {}
  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;
  ~Seat() { --taken_; }

  bool granted() const { return number_ <= most_waiters; }

 private:
  std::atomic<int>& taken_;
  int number_;
};

class Routes {
 public:
  explicit Routes(const StatusSource& source) : source_(source) {}

  Reply answer(const httplib::Request& request) {
    const std::string& path = request.path;
    if (request.method != "GET" && request.method != "HEAD") return {405, "only GET is served\n"};
    if (path == "/stats") {
      return {200, stats_json(source_.status(), source_.trouble(), recent_problems()), json_text};
    }
    if (path == "/profile") return {200, profile_table(source_.status().profile)};
    if (path == "/metrics") {
      return {200, prometheus_metrics(source_.status(), source_.trouble().empty()),
              "text/plain; version=0.0.4; charset=utf-8"};
    }
    if (path == "/healthz") {
      const std::string trouble = source_.trouble();
      return trouble.empty() ? Reply{200, "ok\n"} : Reply{503, trouble + '\n'};
    }
    if (path.starts_with(series_route)) return series(path.substr(series_route.size()), wait_of(request));
    return {path == "/" ? 200 : 404,
            "scatterd serves /stats, /profile, /metrics, /healthz and /series/NAME\n"};
  }

  void release_waiters() { stopping_ = true; }

 private:
  Reply series(const std::string& name, std::optional<double> wait_s) {
    if (!wait_s) return {400, fmt::format("wait must be a number of seconds from 0 to {}\n", longest_wait_s)};
    const auto start = Clock::now();
    std::optional<SeriesStatus> found = source_.series(name, 0);
    const auto keep_waiting = [&] {
      return !(found && found->reason) && !stopping_ && seconds_since(start) < *wait_s;
    };
    if (keep_waiting()) {
      const Seat seat(waiters_);
      if (!seat.granted()) return {429, fmt::format("{} requests are waiting already\n", most_waiters)};
      while (keep_waiting()) {
        found = source_.series(name, std::clamp(*wait_s - seconds_since(start), 0.0, wait_slice_s));
      }
    }
    if (!found) return {404, fmt::format("no series is named {}\n", quoted_text(name))};
    return {200, series_json(*found), json_text};
  }

  const StatusSource& source_;
  std::atomic<int> waiters_ = 0;
  std::atomic<bool> stopping_ = false;
};

void bind(httplib::Server& server, const StatsConfig& config) {
  int listener = -1;
  // The library's default, SO_REUSEPORT, would let two daemons share a port without a word.
  server.set_socket_options([&](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    listener = socket;
  });
  errno = 0;
  if (!server.bind_to_port(config.host, config.port)) {
    throw InputError("stats.listen: cannot listen on {}:{}: {}", config.host, config.port,
                     listener < 0 ? "no such host" : std::generic_category().message(errno));
  }
  server.set_socket_options(nullptr);
  listen(listener, backlog);  // the library's own backlog is 5
}

}  // namespace

struct StatsServer::State {
  explicit State(const StatusSource& source) : routes(source) {}

  Routes routes;
  httplib::Server server;
  std::atomic<bool> ended = false;
  std::thread thread;
};

StatsServer::StatsServer(const StatsConfig& config, const StatusSource& source)
    : state_(std::make_unique<State>(source)) {
  State& state = *state_;
  httplib::Server& server = state.server;
  server.new_task_queue = [] { return new httplib::ThreadPool(most_waiters + spare_threads); };
  // An open connection holds a thread, and holds up the shutdown.
  server.set_keep_alive_max_count(1).set_keep_alive_timeout(1).set_read_timeout(1).set_write_timeout(2);
  server.set_tcp_nodelay(true);
  server.set_default_headers({{"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}});
  server.set_pre_routing_handler([&state](const httplib::Request& request, httplib::Response& response) {
    const Reply reply = state.routes.answer(request);
    response.status = reply.status;
    response.set_content(reply.body, reply.type);
    return httplib::Server::HandlerResponse::Handled;
  });
  bind(server, config);
  state.thread = std::thread([&state] {
    if (!state.server.listen_after_bind()) log_error("the stats are no longer served: accepting failed");
    state.ended = true;
  });
  // Stopping a server that does not run yet has no effect.
  while (!server.is_running() && !state.ended) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

StatsServer::~StatsServer() {
  state_->routes.release_waiters();
  state_->server.stop();
  state_->thread.join();
}

}  // namespace scatterd
