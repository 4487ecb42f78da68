// The parser and the encoder of each protocol, for make_parser and make_encoder to choose from.
#pragma once

#include "proto/encoder.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

std::unique_ptr<Parser> make_native_parser(const ParserOptions& options);
std::unique_ptr<Parser> make_stream_v1_parser(const ParserOptions& options);
std::unique_ptr<Parser> make_stream_v2_parser(const ParserOptions& options);

std::unique_ptr<Encoder> make_native_encoder(const ParserOptions& options);
std::unique_ptr<Encoder> make_stream_v1_encoder(const ParserOptions& options);
std::unique_ptr<Encoder> make_stream_v2_encoder(const ParserOptions& options);

/// An encoder with a `write` for each kind of message.
class TypedEncoder : public Encoder {
 public:
  std::vector<Parts> encode(const Message& message) final {
    return std::visit([this](const auto& typed) { return this->write(typed); }, message);
  }

 private:
  virtual std::vector<Parts> write(const StartMessage& start) = 0;
  virtual std::vector<Parts> write(const FramesMessage& message) = 0;
  virtual std::vector<Parts> write(const EndMessage& end) = 0;
  static std::vector<Parts> write(const ValuesMessage& /*late*/) {
    throw InputError("this sender gives values only with their frames");
  }
};

}  // namespace scatterd
