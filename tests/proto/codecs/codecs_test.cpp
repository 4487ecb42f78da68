#include "proto/codecs/codecs.hpp"

#include <catch2/catch.hpp>
#include <random>

#include "proto/codecs/cbf.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

using Catch::Contains;
using Buffer = std::vector<std::uint8_t>;

template <class T>
Buffer buffer_of(const std::vector<T>& values) {
  const Bytes bytes = bytes_of(std::span(values));
  return {bytes.begin(), bytes.end()};
}

/// Runs of small numbers and of noise, with many bytes that look like escapes.
Buffer random_pixels(const FrameFormat& format, std::mt19937& random) {
  Buffer pixels(format.decoded_bytes());
  const std::uint32_t mask = std::array<std::uint32_t, 3>{0x01, 0x80, 0xFF}.at(random() % 3);
  for (std::uint8_t& byte : pixels) byte = static_cast<std::uint8_t>(random() & mask);
  return pixels;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  REQUIRE(text.find(from) != std::string::npos);
  return text.replace(text.find(from), from.size(), to);
}

TEST_CASE("every encoding gives back every frame, and refuses one of another length") {
  std::mt19937 random(1);
  const Encoding encoding = GENERATE(Encoding::raw, Encoding::byte_offset, Encoding::bslz4, Encoding::lz4,
                                     Encoding::lz4_block, Encoding::events, Encoding::bszstd);
  for (const Dtype dtype :
       {Dtype::uint8, Dtype::int8, Dtype::uint16, Dtype::int16, Dtype::uint32, Dtype::int32}) {
    for (std::uint32_t columns = 1; columns < 80; ++columns) {
      CAPTURE(name_of(encoding), name_of(dtype), columns);
      const FrameFormat format{{1, columns}, dtype, encoding};
      const Buffer pixels = random_pixels(format, random);
      Buffer encoded = encode_frame(format, pixels, 32 * size_of(dtype));
      REQUIRE(decode_frame(format, encoded) == pixels);
      REQUIRE_THROWS_AS(decode_frame(format, Bytes(encoded).first(random() % encoded.size())), InputError);
      encoded.push_back(0);
      REQUIRE_THROWS_AS(decode_frame(format, encoded), InputError);
    }
  }
}

TEST_CASE("a garbled stream gives an error or a frame of the right size") {
  std::mt19937 random(2);
  const FrameFormat format{{9, 31},
                           Dtype::uint16,
                           GENERATE(Encoding::byte_offset, Encoding::bslz4, Encoding::lz4, Encoding::bszstd)};
  int refused = 0;
  for (int trial = 0; trial < 500; ++trial) {
    Buffer encoded = encode_frame(format, random_pixels(format, random), 128);
    encoded[random() % encoded.size()] = static_cast<std::uint8_t>(random());
    try {
      const Buffer pixels = decode_frame(format, encoded);
      REQUIRE(pixels.size() == format.decoded_bytes());
    } catch (const InputError&) {
      ++refused;
    }
  }
  CHECK(refused > 0);
}

TEST_CASE("byte_offset takes the narrowest form, and wraps as fabio does") {
  const auto encoded = [](const std::vector<std::int32_t>& values) {
    const FrameFormat format{checked_shape(1, values.size()), Dtype::int32, Encoding::byte_offset};
    Buffer stream = encode_frame(format, buffer_of(values));
    CHECK(decode_frame(format, stream) == buffer_of(values));
    return stream;
  };
  CHECK(encoded({127, 0, -128}) == Buffer{0x7F, 0x81, 0x80, 0x80, 0xFF});
  CHECK(encoded({32767, -1}) == Buffer{0x80, 0xFF, 0x7F, 0x80, 0, 0x80, 0, 0x80, 0xFF, 0xFF});
  CHECK(encoded({INT32_MAX, INT32_MIN}) == Buffer{0x80, 0, 0x80, 0xFF, 0xFF, 0xFF, 0x7F, 1});
  CHECK(encoded({INT32_MIN}) == Buffer{0x80, 0, 0x80, 0, 0, 0, 0x80, 0, 0, 0, 0x80, 0xFF, 0xFF, 0xFF, 0xFF});
  CHECK_THROWS_WITH(decode_frame({{1, 1}, Dtype::float32, Encoding::byte_offset}, Buffer{1}),
                    Contains("cannot hold float32"));
}

TEST_CASE("CBF files as various programs write them") {
  const FrameFormat format{{1, 2}, Dtype::int32, Encoding::byte_offset};
  const Buffer data{5, 0xFF};
  const std::string file(text_of(make_cbf({format, data})));
  const std::size_t data_end = file.find("\x05\xFF") + data.size();

  std::string with_lf = file;
  std::erase(with_lf, '\r');
  for (const std::string& variant : {
           file,
           with_lf,
           file.substr(file.find("_array_data.data")),
           file.substr(0, data_end),
           replaced(file, "Padding: 0", "Padding: 4095").insert(data_end + 3, 4095, '\0'),
           replaced(file, "X-Binary-ID: 1", "Content-MD5: bm90IGNoZWNrZWQ="),
           replaced(file, "X-Binary-Size: 2", "x-binary-size:\r\n\t   2 "),
           replaced(file, "signed 32-bit integer", "signed 32-bit\r\n integer"),
           replaced(file, "signed 32-bit integer", "signed 64-bit integer"),
           replaced(file, ";\r\n     conversions=\"x-CBF_BYTE_OFFSET\"", "; conversions=X-CBF_BYTE_OFFSET"),
           replaced(file, "data_frame", "data_frame\r\n# X-Binary-Size: 9"),
       }) {
    CAPTURE(variant);
    const CbfImage image = parse_cbf(bytes_of(variant));
    CHECK(image.format == format);
    CHECK(text_of(image.data) == text_of(data));
  }

  for (std::size_t size = 0; size < data_end; ++size) {
    REQUIRE_THROWS_WITH(parse_cbf(bytes_of(file).first(size)), Contains("truncated"));
  }
  const auto parse = [&](std::string_view from, std::string_view to) {
    parse_cbf(bytes_of(replaced(file, from, to)));
  };
  CHECK_THROWS_WITH(parse("BYTE_OFFSET", "PACKED"), Contains("x-cbf_packed"));
  CHECK_THROWS_WITH(parse("Elements: 2", "Elements: 4"), Contains("4 elements"));
  CHECK_THROWS_WITH(parse("Size: 2", "Size: -2"), Contains("not a whole number"));
  CHECK_THROWS_WITH(parse("Second-Dimension: 1", "Second-Dimension: 9999999999"), Contains("limit"));
  CHECK_THROWS_WITH(parse("Size-Fastest", "Other"), Contains("no X-Binary-Size-Fastest-Dimension"));
  CHECK_THROWS_WITH(parse("signed 32-bit integer", "complex"), Contains("complex"));
  CHECK_THROWS_WITH(parse_cbf(bytes_of(file + file)), Contains("several binary sections"));
}

}  // namespace
}  // namespace scatterd
