#include "daemon/service/http/server.hpp"

#include <httplib.h>

#include "daemon/base/files.hpp"
#include "daemon/base/log.hpp"
#include "daemon/base/passing_fault.hpp"
#include "daemon/config/keys.hpp"
#include "daemon/service/http/exchange_stream.hpp"
#include "daemon/service/http/status_routes.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr int max_waiters = 32;
constexpr int spare_threads = 12;  // These serve the other routes while requests wait.
constexpr int backlog = 128;

/// The request that this thread is serving. httplib does not pass it on to the handlers.
thread_local const ExchangeStream* stream_in_hand = nullptr;

class Router {
 public:
  Router(std::vector<HttpRoute> routes, std::string token)
      : routes_(std::move(routes)), token_(std::move(token)) {}

  /// Returns nothing if the request is allowed but its body must be read first.
  std::optional<Reply> answer(const httplib::Request& request, std::optional<std::string> body) {
    try {
      const HttpRoute& route = route_for(request);
      if (route.method != "GET") check_token(request);
      if (route.method != "GET" && !body && has_body(request)) return std::nullopt;
      return route.answer({request.path, request.params, std::move(body).value_or(""), room_,
                           [] { return stream_in_hand->has_client_left(); }});
    } catch (const Reply& refusal) {
      return refusal;
    } catch (const InputError& error) {
      return Reply{400, std::string(error.what()) + '\n'};
    } catch (const std::exception& error) {
      return Reply{500, std::string(error.what()) + '\n'};
    }
  }

  WaitingRoom& room() { return room_; }

 private:
  const HttpRoute& route_for(const httplib::Request& request) const {
    const std::string method = request.method == "HEAD" ? "GET" : request.method;
    for (const HttpRoute& route : routes_) {
      const std::string_view path = route.path;
      const bool matches = path.ends_with('*') ? request.path.starts_with(path.substr(0, path.size() - 1))
                                               : request.path == path;
      if (matches && route.method == method) return route;
    }
    throw Reply{method == "GET" ? 404 : 405, "there is no such route; /openapi.json lists them\n"};
  }

  void check_token(const httplib::Request& request) const {
    if (token_.empty())
      throw Reply{403, "nothing can be changed, since the config has no access.token_file\n"};
    constexpr std::string_view scheme = "bearer ";
    const std::string given = request.get_header_value("Authorization");
    if (lowercase(given).starts_with(scheme) && is_same_secret(token_, trimmed(given.substr(scheme.size()))))
      return;
    log_warning("a request from {} to change something is refused: it lacks the token", request.remote_addr);
    throw Reply{401, "this needs the header Authorization: Bearer TOKEN\n"};
  }

  /// Throws a Reply unless the body is plain and of a stated length, since httplib bounds no other kind.
  static bool has_body(const httplib::Request& request) {
    if (request.has_header("Transfer-Encoding") || request.has_header("Content-Encoding") ||
        request.is_multipart_form_data()) {
      throw Reply{411, "send the body as it is, with a Content-Length\n"};
    }
    const auto bytes = request.get_header_value<std::uint64_t>("Content-Length");
    if (bytes > max_text_bytes) throw Reply{413, fmt::format("the limit is {} bytes\n", max_text_bytes)};
    return bytes > 0;
  }

  const std::vector<HttpRoute> routes_;
  const std::string token_;
  WaitingRoom room_{max_waiters};
};

void send(Reply reply, httplib::Response& response) {
  response.status = reply.status;
  if (reply.status == 401) response.set_header("WWW-Authenticate", "Bearer");
  response.set_header("Content-Type", reply.type);
  for (const auto& [name, value] : reply.headers) {
    response.headers.erase(name);
    response.set_header(name, value);
  }
  response.body = std::move(reply.body);
}

void attach(Router& router, httplib::Server& server) {
  server.set_pre_routing_handler([&router](const httplib::Request& request, httplib::Response& response) {
    // The library would compress a reply for a browser, with Brotli at a cost of seconds.
    const_cast<httplib::Request&>(request).headers.erase("Accept-Encoding");
    std::optional<Reply> reply = router.answer(request, std::nullopt);
    if (!reply) return httplib::Server::HandlerResponse::Unhandled;
    send(*std::move(reply), response);
    return httplib::Server::HandlerResponse::Handled;
  });
  const auto with_body = [&router](const httplib::Request& request, httplib::Response& response,
                                   const httplib::ContentReader& read) {
    std::string body;
    const bool whole =
        read([&](const char* data, std::size_t size) { return !body.append(data, size).empty(); });
    send(whole ? router.answer(request, std::move(body)).value() : Reply{400, "the body is cut short\n"},
         response);
  };
  server.Put(".*", with_body).Post(".*", with_body).Delete(".*", with_body);
}

Descriptor listen_on(httplib::Server& server, const StatsConfig& config) {
  int listener = -1;
  // The library's default, SO_REUSEPORT, would let two daemons share a port without an error.
  server.set_socket_options([&](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    listener = socket;
  });
  server.set_tcp_nodelay(true);
  errno = 0;
  if (!server.bind_to_port(config.host, config.port)) {
    throw PassingFault("stats.listen: cannot listen on {}:{}: {}", config.host, config.port,
                       listener < 0 ? "no such host" : std::generic_category().message(errno));
  }
  server.set_socket_options(nullptr);
  listen(listener, backlog);  // The library's own backlog is 5.
  return Descriptor(listener);
}

}  // namespace

/// httplib reads and answers each request. Its own loop is not used, since that gives each connection a
/// thread, however slow its client is.
struct StatsServer::Impl : httplib::Server {
  Impl(const StatsConfig& config, std::vector<HttpRoute> routes, std::string token)
      : router(std::move(routes), std::move(token)) {
    set_default_headers({{"Cache-Control", "no-store"},
                         {"X-Content-Type-Options", "nosniff"},
                         {"Content-Security-Policy",
                          "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'"}});
    attach(router, *this);
    connections.emplace(listen_on(*this, config), max_waiters + spare_threads,
                        [this](Exchange& exchange) { serve(exchange); });
  }

  void serve(Exchange& exchange) {
    ExchangeStream stream(exchange, router.room());
    stream_in_hand = &stream;
    try {
      bool closed = false;
      process_request(stream, true, closed, nullptr);
    } catch (const std::exception& error) {
      log_warning("a request is not answered: {}", error.what());
    }
    stream_in_hand = nullptr;
  }

  Router router;
  std::optional<Connections> connections;
};

StatsServer::StatsServer(const StatsConfig& config, const StatusSource& source, std::vector<HttpRoute> more,
                         std::string token) {
  std::ranges::move(status_routes(source), std::back_inserter(more));
  impl_ = std::make_unique<Impl>(config, std::move(more), std::move(token));
}

StatsServer::StatsServer(const StatsConfig& config, std::vector<HttpRoute> routes, std::string token)
    : impl_(std::make_unique<Impl>(config, std::move(routes), std::move(token))) {}

StatsServer::~StatsServer() {
  impl_->router.room().close();
}

}  // namespace scatterd
