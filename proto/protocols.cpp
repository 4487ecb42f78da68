#include "proto/protocols.hpp"

#include "proto/names.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// The protocol that a message seems to be of, by its first bytes.
std::optional<Protocol> likely_protocol(Bytes first_part) {
  const std::string_view head = text_of(first_part).substr(0, 1024);
  const auto holds = [&](std::string_view word) { return head.find(word) != std::string_view::npos; };
  if (head.starts_with("\xD9\xD9\xF7") || holds("\x70series_unique_id")) return Protocol::stream_v2;
  if (holds("\"htype\"")) return Protocol::stream_v1;
  if (holds("\"type\"") && holds("\"series\"")) return Protocol::native;
  return std::nullopt;
}

std::unique_ptr<Parser> make_plain_parser(Protocol protocol, const ParserOptions& options) {
  if (protocol == Protocol::stream_v2) return make_stream_v2_parser(options);
  if (protocol == Protocol::stream_v1) return make_stream_v1_parser(options);
  return make_native_parser(options);
}

/// Wraps a parser, and names the right protocol in the error if a message seems to be of another one.
class DiagnosingParser final : public Parser {
 public:
  DiagnosingParser(Protocol protocol, const ParserOptions& options)
      : protocol_(protocol), parser_(make_plain_parser(protocol, options)) {}

  Message parse(std::span<const Bytes> parts) override {
    if (parts.empty()) throw InputError("a message has no parts");
    try {
      return parser_->parse(parts);
    } catch (const InputError&) {
      const std::optional<Protocol> likely = likely_protocol(parts[0]);
      if (!likely || *likely == protocol_) throw;
      throw InputError("a message looks like {}, but the input's protocol is {}", name_of(*likely),
                       name_of(protocol_));
    }
  }

 private:
  Protocol protocol_;
  std::unique_ptr<Parser> parser_;
};

}  // namespace

std::unique_ptr<Parser> make_parser(Protocol protocol, const ParserOptions& options) {
  return std::make_unique<DiagnosingParser>(protocol, options);
}

std::unique_ptr<Encoder> make_encoder(Protocol protocol, const ParserOptions& options) {
  if (protocol == Protocol::stream_v2) return make_stream_v2_encoder(options);
  if (protocol == Protocol::stream_v1) return make_stream_v1_encoder(options);
  return make_native_encoder(options);
}

}  // namespace scatterd
