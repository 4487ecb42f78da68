#pragma once

#include <httplib.h>
#include <netdb.h>
#include <poll.h>

#include <array>

#include "daemon/service/http/connections.hpp"
#include "daemon/service/http/route.hpp"

namespace scatterd {

/// Lets httplib read an Exchange's request and write its reply. Only a body is read from the socket, and only
/// a request with the token gets that far.
class ExchangeStream final : public httplib::Stream {
 public:
  ExchangeStream(Exchange& exchange, const WaitingRoom& room) : exchange_(exchange), room_(room) {}

  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  int socket() const override { return exchange_.socket; }

  ssize_t read(char* to, std::size_t size) override {
    constexpr int longest_silence_ms = 1000;
    constexpr double longest_body_s = 30;
    if (const std::size_t count = exchange_.received.copy(to, size, taken_); count > 0) {
      taken_ += count;
      return static_cast<ssize_t>(count);
    }
    if (!exchange_.has_head || room_.is_closed() || seconds_since(started_) > longest_body_s) return -1;
    // The client may be waiting for a "100 Continue".
    const std::string said = std::exchange(exchange_.reply, {});
    if (!said.empty()) send(socket(), said.data(), said.size(), MSG_NOSIGNAL);
    pollfd request{socket(), POLLIN, 0};
    return poll(&request, 1, longest_silence_ms) > 0 ? recv(socket(), to, size, 0) : -1;
  }

  ssize_t write(const char* bytes, std::size_t size) override {
    exchange_.reply.append(bytes, size);
    return static_cast<ssize_t>(size);
  }

  void get_remote_ip_and_port(std::string& ip, int& /*port*/) const override {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    auto* any = reinterpret_cast<sockaddr*>(&address);
    std::array<char, NI_MAXHOST> host{};
    if (getpeername(socket(), any, &size) == 0 &&
        getnameinfo(any, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) == 0)
      ip = host.data();
  }
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}

  bool has_client_left() const {
    pollfd request{socket(), POLLRDHUP, 0};
    return poll(&request, 1, 0) > 0;
  }

 private:
  Exchange& exchange_;
  const WaitingRoom& room_;
  const Clock::time_point started_ = Clock::now();
  std::size_t taken_ = 0;
};

}  // namespace scatterd
