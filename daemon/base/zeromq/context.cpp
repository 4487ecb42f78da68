#include "daemon/base/zeromq/context.hpp"

#include <array>
#include <zmq_addon.hpp>

#include "daemon/base/log.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

/// ZAP (ZeroMQ's RFC 27): version, request id, domain, address, identity, mechanism, and the client's key.
void answer(zmq::socket_t& handler, const std::set<std::string>& allowed) {
  std::vector<zmq::message_t> request;
  if (!zmq::recv_multipart(handler, std::back_inserter(request))) return;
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

}  // namespace

CurveContext::CurveContext(std::optional<ServerKeys> keys, int io_threads)
    : keys_(std::move(keys)), context_(io_threads) {
  if (!keys_) return;
  zmq::socket_t socket(context_, zmq::socket_type::rep);
  socket.set(zmq::sockopt::linger, 0);
  socket.bind("inproc://zeromq.zap.01");
  checker_ = std::jthread([handler = std::move(socket), allowed = keys_->allowed]() mutable {
    while (handler) {
      try {
        answer(handler, allowed);
      } catch (const zmq::error_t& error) {
        if (error.num() == ETERM) handler.close();
      }
    }
  });
}

CurveContext::~CurveContext() {
  context_.shutdown();
}

void CurveContext::guard(zmq::socket_t& socket) const {
  if (!keys_) return;
  socket.set(zmq::sockopt::curve_server, true);
  socket.set(zmq::sockopt::curve_secretkey, keys_->own.secret_key);
}

void present_keys(zmq::socket_t& socket, const std::optional<ClientKeys>& keys) {
  if (!keys) return;
  socket.set(zmq::sockopt::curve_serverkey, keys->server);
  socket.set(zmq::sockopt::curve_publickey, keys->own.public_key);
  socket.set(zmq::sockopt::curve_secretkey, keys->own.secret_key);
}

}  // namespace scatterd
