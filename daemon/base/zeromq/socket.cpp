#include "daemon/base/zeromq/socket.hpp"

#include <malloc.h>

#include <array>
#include <cstring>
#include <zmq_addon.hpp>

#include "daemon/base/log.hpp"
#include "daemon/base/numbers.hpp"
#include "daemon/base/passing_fault.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/time.hpp"

namespace scatterd {
namespace {

constexpr const char* monitor_address = "inproc://monitor";

/// Repeats a send or receive that a signal interrupts. Returns false if it would block or has timed out.
template <class Call>
bool transfer(Call call) {
  while (call() < 0) {
    if (errno == EAGAIN) return false;
    if (errno != EINTR) throw zmq::error_t();
  }
  return true;
}

Multipart receive_from(zmq::socket_t& socket, zmq::recv_flags flags) {
  Multipart message;
  do {
    zmq::message_t part;
    if (!transfer([&] { return zmq_msg_recv(part.handle(), socket.handle(), static_cast<int>(flags)); }))
      return {};
    message.push_back(std::move(part));
  } while (message.back().more());
  return message;
}

/// Answers one request of ZAP (ZeroMQ's RFC 27), without which CURVE admits any client that knows the
/// server's public key. Its parts are version, request id, domain, address, identity, mechanism and key.
void authenticate(zmq::socket_t& handler, const std::set<std::string>& allowed) {
  Multipart request = receive_from(handler, zmq::recv_flags::none);
  request.resize(7);
  std::array<char, 41> key{};
  if (request[5].to_string_view() == "CURVE" && request[6].size() == 32)
    zmq_z85_encode(key.data(), request[6].data<std::uint8_t>(), 32);
  const bool known = allowed.contains(key.data());
  if (!known) {
    log_warning("a peer at {} is refused: its key {} is not in access.allowed",
                quoted_text(request[3].to_string_view()), key.data());
  }
  const std::string_view status = known ? "200" : "400";
  const std::array reply{zmq::str_buffer("1.0"), zmq::buffer(request[1].to_string_view()),
                         zmq::buffer(status),    zmq::const_buffer(),
                         zmq::const_buffer(),    zmq::const_buffer()};
  zmq::send_multipart(handler, reply);
}

std::jthread start_authenticator(zmq::context_t& context, const std::set<std::string>& allowed) {
  zmq::socket_t socket(context, zmq::socket_type::rep);
  socket.set(zmq::sockopt::linger, 0);
  socket.bind("inproc://zeromq.zap.01");
  return std::jthread([handler = std::move(socket), allowed]() mutable {
    while (handler) {
      try {
        authenticate(handler, allowed);
      } catch (const zmq::error_t& error) {
        if (error.num() == ETERM) handler.close();
      }
    }
  });
}

}  // namespace

std::vector<Bytes> views_of(const Multipart& message) {
  std::vector<Bytes> views;
  views.reserve(message.size());
  for (const zmq::message_t& part : message) views.push_back(bytes_of(part.to_string_view()));
  return views;
}

void keep_message_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 * mebibyte);
  mallopt(M_TRIM_THRESHOLD, 64 * mebibyte);
}

Socket::Socket(zmq::socket_type type, const SocketOptions& options) : socket_(context_, type) {
  const bool receives = type == zmq::socket_type::pull || type == zmq::socket_type::sub;
  if (receives) socket_.set(zmq::sockopt::rcvhwm, options.queue_messages);
  if (!receives) socket_.set(zmq::sockopt::sndhwm, options.queue_messages);
  socket_.set(zmq::sockopt::sndtimeo, options.timeout_ms);
  socket_.set(zmq::sockopt::rcvtimeo, options.timeout_ms);
  socket_.set(zmq::sockopt::linger, options.linger_ms);
  socket_.set(zmq::sockopt::maxmsgsize, options.max_part_bytes);
  socket_.set(zmq::sockopt::immediate, options.immediate);
  // TCP's keep-alive finds dead peers. ZeroMQ's own heartbeats cannot be used: under back-pressure they cut
  // the connection or abort the process.
  socket_.set(zmq::sockopt::tcp_keepalive, 1);
  socket_.set(zmq::sockopt::tcp_keepalive_idle, 20);
  socket_.set(zmq::sockopt::tcp_keepalive_intvl, 5);
  if (const auto& keys = options.client_keys) {
    socket_.set(zmq::sockopt::curve_serverkey, keys->server);
    socket_.set(zmq::sockopt::curve_publickey, keys->own.public_key);
    socket_.set(zmq::sockopt::curve_secretkey, keys->own.secret_key);
  }
  if (const auto& keys = options.server_keys) {
    socket_.set(zmq::sockopt::curve_server, true);
    socket_.set(zmq::sockopt::curve_secretkey, keys->own.secret_key);
    authenticator_ = start_authenticator(context_, keys->allowed);
  }
}

void Socket::open(const Endpoint& endpoint, std::string_view role) {
  socket_.set(zmq::sockopt::ipv6, endpoint.address.find('[') != std::string::npos);
  try {
    endpoint.bind ? socket_.bind(endpoint.address) : socket_.connect(endpoint.address);
  } catch (const zmq::error_t& error) {
    const bool malformed = error.num() == EINVAL || error.num() == EPROTONOSUPPORT;
    const std::string cause = fmt::format("cannot {} {} for {}: {}", endpoint.bind ? "bind" : "connect to",
                                          endpoint.address, role, error.what());
    if (malformed) throw InputError("{}; an address is like tcp://127.0.0.1:9999", cause);
    throw PassingFault("{}", cause);
  }
}

bool Socket::close_within(double seconds) {
  const Clock::time_point start = Clock::now();
  socket_.set(zmq::sockopt::linger, static_cast<int>(1e3 * seconds) + 2);
  socket_.close();
  context_.close();
  return seconds_since(start) < seconds;
}

bool Socket::send(Multipart& message, zmq::send_flags flags) {
  for (zmq::message_t& part : message) {
    const int all_flags = static_cast<int>(flags) | (&part == &message.back() ? 0 : ZMQ_SNDMORE);
    const bool sent = transfer([&] { return zmq_msg_send(part.handle(), socket_.handle(), all_flags); });
    // A later part fails only if the peer has left. ZeroMQ then discards the rest, but must be given it.
    if (!sent && &part == &message.front()) return false;
  }
  return true;
}

Multipart Socket::receive(zmq::recv_flags flags) {
  return receive_from(socket_, flags);
}

SocketMonitor::SocketMonitor(Socket& socket, int types)
    : socket_(socket), events_(socket.context_, zmq::socket_type::pair) {
  if (zmq_socket_monitor(socket.raw().handle(), monitor_address, types) != 0) throw zmq::error_t();
  events_.set(zmq::sockopt::linger, 0);
  events_.set(zmq::sockopt::rcvhwm, 0);  // A full queue of events would stall the I/O thread.
  events_.connect(monitor_address);
}

// An event for a monitor that has closed would block the I/O thread for good, so the events stop first.
SocketMonitor::~SocketMonitor() {
  zmq_socket_monitor(socket_.raw().handle(), nullptr, 0);
}

std::optional<SocketMonitor::Event> SocketMonitor::next() {
  const Multipart message = receive_from(events_, zmq::recv_flags::dontwait);
  if (message.empty()) return std::nullopt;
  std::uint16_t type = 0;
  int descriptor = -1;
  std::memcpy(&type, message[0].data(), sizeof type);
  std::memcpy(&descriptor, message[0].data<char>() + sizeof type, sizeof descriptor);
  return Event{type, descriptor};
}

}  // namespace scatterd
