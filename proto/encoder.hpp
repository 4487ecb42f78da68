#pragma once

#include "scatterd/messages.hpp"

namespace scatterd {

/// One part of a message: bytes of its own, or a view of a frame's data, which is not copied.
using Part = std::variant<std::string, Bytes>;
using Parts = std::vector<Part>;

/// Writes the messages of one stream, in the form that the Parser of its protocol reads.
class Encoder {
 public:
  virtual ~Encoder() = default;

  /// Gives one ZeroMQ message, or one for each frame where the protocol has no other way. Throws
  /// InputError for a frame that the protocol cannot carry.
  virtual std::vector<Parts> encode(const Message& message) = 0;
};

std::unique_ptr<Encoder> make_encoder(Protocol protocol, const ParserOptions& options);

}  // namespace scatterd
