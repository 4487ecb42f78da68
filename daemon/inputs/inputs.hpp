#pragma once

#include <functional>
#include <memory>

#include "scatterd/config.hpp"

namespace scatterd {

/// Makes the process reuse the memory of large messages, which ZeroMQ takes from malloc one by one; faulting
/// fresh pages in costs more than receiving them. Inputs does this itself.
void keep_message_memory();

/// The config's PULL sockets, each read by a thread of its own.
class Inputs {
 public:
  struct Handlers {
    std::function<void(const Message&, std::size_t input)> take;  ///< Its waiting pushes back on the sender.
    std::function<void(std::string_view reason)> reject;
    /// The name that was given for the file of this open series, or nothing. It may be unset.
    std::function<std::string(const std::string& series)> given_file;
  };

  /// `shape` is that of the frames, if known; it sets how many messages may wait in a socket. Throws
  /// InputError if an address cannot be used.
  Inputs(const Config& config, std::optional<Shape> shape, Handlers handlers);

  /// Takes in what has arrived by now, and then closes the sockets.
  ~Inputs();

  /// How long, in all, every input has been read and empty.
  double quiet_seconds() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace scatterd
