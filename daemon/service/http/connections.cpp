#include "daemon/service/http/connections.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>

#include "daemon/base/numbers.hpp"

namespace scatterd {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_clients = 256;
constexpr std::size_t most_head_bytes = 32 << 10;
constexpr std::size_t most_reply_bytes = 32 * mebibyte;  // Of all replies that wait, beside the latest.
constexpr Clock::duration patience = 10s;

bool would_block(ssize_t result) {
  return result < 0 && (errno == EAGAIN || errno == EINTR);
}

}  // namespace

Connections::Connections(Descriptor listener, std::size_t threads, std::function<void(Exchange&)> serve)
    : listener_(std::move(listener)),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      serve_(std::move(serve)),
      servers_(threads) {
  fcntl(listener_, F_SETFL, O_NONBLOCK);
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

Connections::~Connections() {
  thread_.request_stop();
  eventfd_write(wake_, 1);
}

void Connections::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) wait_and_move_on(true);
  for (Clock::time_point last = Clock::now() + 1s;; wait_and_move_on(false)) {
    if (being_served_ > 0) last = Clock::now() + 1s;
    clients_.remove_if([](const Client& client) { return client.phase != Phase::sending; });
    if (being_served_ == 0 && (clients_.empty() || Clock::now() > last)) return;
  }
}

void Connections::wait_and_move_on(bool accepts) {
  std::vector<pollfd> sockets{{wake_, POLLIN, 0}, {accepts ? listener_ : -1, POLLIN, 0}};
  for (const Client& client : clients_)
    sockets.push_back(
        {client.exchange.socket, client.phase == Phase::sending ? short{POLLOUT} : short{POLLIN}, 0});
  poll(sockets.data(), sockets.size(), clients_.empty() ? -1 : 250);
  auto polled = sockets.begin() + 2;
  for (Client& client : clients_) {
    if (polled++->revents != 0) {
      client.phase == Phase::sending ? send(client) : receive(client);
    } else if (Clock::now() > client.deadline) {
      client.phase = Phase::over;
    }
  }
  clients_.remove_if([](const Client& client) { return client.phase == Phase::over; });
  if (eventfd_t count = 0; eventfd_read(wake_, &count) == 0) {
    const std::lock_guard lock(mutex_);
    being_served_ -= served_.size();
    clients_.splice(clients_.end(), served_);
  }
  if (sockets[1].revents != 0) accept_clients();
  drop_surplus();
}

// Only a few are taken at once, so that each is heard before later ones can crowd it out.
void Connections::accept_clients() {
  for (std::size_t taken = 0; taken < most_clients / 16; ++taken) {
    Descriptor socket(accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket < 0) {
      if (errno == EMFILE || errno == ENFILE) std::this_thread::sleep_for(10ms);
      return;
    }
    clients_.push_back({{std::move(socket)}, Phase::receiving, Clock::now() + patience});
  }
}

void Connections::receive(Client& client) {
  Exchange& exchange = client.exchange;
  std::array<char, 16384> bytes{};
  const ssize_t count = recv(exchange.socket, bytes.data(), bytes.size(), 0);
  if (count <= 0 && !would_block(count)) client.phase = Phase::over;
  if (count <= 0 || client.phase == Phase::closing) return;
  exchange.received.append(bytes.data(), count);
  exchange.has_head = exchange.received.find("\r\n\r\n") != std::string::npos;
  if (!exchange.has_head && exchange.received.size() < most_head_bytes) return;
  client.phase = Phase::over;
  if (being_served_ == most_clients) return;
  ++being_served_;
  servers_.start([this, taken = std::make_shared<Exchange>(std::move(exchange))] {
    serve_(*taken);
    taken->received = std::string();
    const std::lock_guard lock(mutex_);
    served_.push_back({std::move(*taken), Phase::sending, Clock::now() + patience});
    eventfd_write(wake_, 1);
  });
}

void Connections::send(Client& client) {
  Exchange& exchange = client.exchange;
  const std::string_view rest = std::string_view(exchange.reply).substr(client.sent);
  const ssize_t count = ::send(exchange.socket, rest.data(), rest.size(), MSG_NOSIGNAL);
  if (count < 0 && !would_block(count)) client.phase = Phase::over;
  if (count < 0) return;
  client.sent += count;
  client.deadline = Clock::now() + patience;
  if (client.sent < exchange.reply.size()) return;
  // Closing with bytes unread would reset the connection, and the client could lose the reply.
  std::string().swap(exchange.reply);
  shutdown(exchange.socket, SHUT_WR);
  client.phase = Phase::closing;
}

void Connections::drop_surplus() {
  while (clients_.size() > most_clients) clients_.pop_front();
  std::size_t newer_bytes = 0;
  for (auto client = clients_.rbegin(); client != clients_.rend(); ++client) {
    if (client->phase == Phase::sending && newer_bytes > most_reply_bytes) client->phase = Phase::over;
    newer_bytes += client->exchange.reply.size();
  }
  clients_.remove_if([](const Client& client) { return client.phase == Phase::over; });
}

}  // namespace scatterd
