#pragma once

#include <atomic>
#include <map>

#include "daemon/base/descriptor.hpp"
#include "daemon/base/zeromq/socket.hpp"

namespace scatterd {

/// Logs an input's senders as they come and go, on a thread of its own. ZeroMQ cuts a link after a protocol
/// error, such as a part that is too large, and does not say so; this finds out.
class LinkWatch {
 public:
  /// It must be made before `socket` opens.
  LinkWatch(Socket& socket, InputConfig input);

  /// Says, once, that the link of an input that connects was cut. ZeroMQ does not make such a link again.
  bool take_cut() { return is_cut_.exchange(false); }

 private:
  void watch(const std::stop_token& stop);
  void note(SocketMonitor::Event event);
  void report_cut() const;

  const InputConfig input_;
  SocketMonitor monitor_;
  int listener_ = -1;
  /// A duplicate of each sender's descriptor, if the input binds. It tells which side has ended the link.
  std::map<int, Descriptor> senders_;
  bool is_disconnected_ = false;  ///< The link is lost, and ZeroMQ has not tried it again.
  std::atomic<bool> is_cut_ = false;
  std::jthread thread_;
};

}  // namespace scatterd
