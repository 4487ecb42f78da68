#pragma once

#include <memory>
#include <vector>

#include "daemon/config/keys.hpp"
#include "proto/encoder.hpp"
#include "scatterd/time.hpp"

namespace scatterd {

class PushSocket;

struct SenderOptions {
  Protocol protocol = Protocol::native;
  std::vector<Endpoint> links;  ///< Messages go to them in turn.
  double rate = 0;              ///< Frames a second; 0 for as fast as the receiver takes them.
  std::size_t queue_bytes = std::size_t{256} << 20;
  ParserOptions names;  ///< Of the per-frame values, and of the Stream V2 channel.
  std::optional<ClientKeys> keys;
};

/// Gives the format in which `protocol` carries a frame: in its own encoding if it can, or else as bslz4. The
/// detectors' protocols have only unsigned pixels; throws InputError for floats there.
FrameFormat carried_format(Protocol protocol, const FrameFormat& format);

/// Turns a frame into its `carried_format`; negative pixels become all ones. Throws InputError.
std::vector<std::uint8_t> converted_frame(const FrameFormat& from, Bytes data, const FrameFormat& to);

/// Sends messages as a detector does, and never drops one. Frames are not copied, except for Stream V2, whose
/// messages have one part. Only one thread may use it. Its calls wait for the receivers without a limit; once
/// the process is `interrupted`, they throw std::runtime_error after a few seconds without progress.
class Sender {
 public:
  /// Throws InputError for an address that cannot be used.
  explicit Sender(const SenderOptions& options);

  /// Drops what is not sent yet: call `finish` first.
  ~Sender();

  Protocol protocol() const { return options_.protocol; }
  double rate() const { return options_.rate; }

  /// Waits for a receiver on every link at first, for the frames' turn at the set rate, and for room in the
  /// queue. The frames must be in their `carried_format`. Their data must stay valid while `owner` is held,
  /// or without one until `finish` returns or the sender is gone.
  void send(const Message& message, const std::shared_ptr<const void>& owner = {});

  /// Waits until every byte has reached a receiver's machine. Throws std::runtime_error if a receiver went
  /// away in mid-stream, since what was on its way to it is lost.
  void finish();

 private:
  struct SendQueue;

  template <class Done>
  void wait_until(Done done);
  void poll_links(bool mid_stream);
  void pace(std::size_t frames);
  void push(Parts parts, const std::shared_ptr<const void>& owner);

  SenderOptions options_;
  std::unique_ptr<Encoder> encoder_;
  std::shared_ptr<SendQueue> queue_;
  std::vector<std::unique_ptr<PushSocket>> links_;
  std::size_t messages_ = 0;
  bool in_series_ = false;
  std::string lost_link_;
  Clock::time_point due_, last_poll_;
};

}  // namespace scatterd
