#include <catch2/catch.hpp>

#include "proto/codecs/codecs.hpp"
#include "scatterd/errors.hpp"
#include "tests/reference/reduction.hpp"
#include "tests/support/rig.hpp"
#include "tools/scatter/export/byte_offset_compressor.hpp"

namespace scatterd::test {
namespace {

using Catch::Matchers::Contains;

void require_decoded(Rig& rig, const FrameFormat& format, const std::vector<Stream>& streams,
                     const std::vector<Stream>& expected) {
  const DenseFrames& dense = rig.load(format, streams);
  for (std::size_t i = 0; i < streams.size(); ++i) {
    CAPTURE(i, rig.device.tuning().offset_lanes, name_of(format.dtype), name_of(format.encoding),
            format.shape.pixels());
    INFO(rig.errors[i]);
    REQUIRE(rig.errors[i].empty());
    REQUIRE((rig.frame_at(dense, i) == expected[i]));
  }
}

struct Sample {
  Stream stream, pixels;
};

/// The share `wide` of the values is escaped. With `nasty`, their bytes are mostly those that escapes are
/// made of.
Sample byte_offset_sample(std::mt19937& random, const FrameFormat& format, double wide, bool nasty) {
  std::vector<std::int64_t> differences;
  std::vector<int> widths;
  Stream pixels;
  std::uint64_t value = 0;
  while (differences.size() < format.shape.pixels()) {
    const int width = std::bernoulli_distribution(wide)(random) ? 2 << random() % 3 : 1;
    std::uint64_t bits = 0;
    for (int i = 0; i < width; ++i)
      bits = bits << 8 | (nasty && random() % 8 != 0 ? random() % 2 * 0x80 : random() % 256);
    if (width < 8 && bits == std::uint64_t{1} << (8 * width - 1)) continue;  // that is the next escape
    differences.push_back(static_cast<std::int64_t>(bits << (64 - 8 * width)) >> (64 - 8 * width));
    widths.push_back(width);
    value += differences.back();
    for (std::size_t i = 0; i < size_of(format.dtype); ++i)
      pixels.push_back(static_cast<std::uint8_t>(value >> 8 * i));
  }
  return {reference::byte_offset_stream(differences, widths), pixels};
}

}  // namespace

TEST_CASE("byte-offset streams decode exactly, whatever their escapes", "[kernels]") {
  for (const auto& device : devices()) {
    Rig rig(*device);
    std::mt19937 random(1);
    for (const Shape shape : {Shape{1, 1}, Shape{3, 5}, Shape{64, 32}, Shape{171, 233}}) {
      for (const Dtype dtype : {Dtype::int32, Dtype::uint16, Dtype::int8}) {
        const FrameFormat format{shape, dtype, Encoding::byte_offset};
        std::vector<Stream> streams, expected;
        for (const double wide : {0.0, 0.002, 0.3, 1.0}) {
          for (const bool nasty : {false, true}) {
            Sample sample = byte_offset_sample(random, format, wide, nasty);
            streams.push_back(std::move(sample.stream));
            expected.push_back(std::move(sample.pixels));
          }
        }
        require_decoded(rig, format, streams, expected);
      }
    }
  }
}

TEST_CASE("a byte-offset stream of nothing but 0x80 decodes, though no part of it can be read alone",
          "[kernels]") {
  const FrameFormat format{{201, 301}, Dtype::int32, Encoding::byte_offset};
  std::vector<double> values(format.shape.pixels());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = -32640.0 * static_cast<double>(i + 1);
  for (const auto& device : devices()) {
    Rig rig(*device);
    require_decoded(rig, format, {Stream(3 * values.size(), 0x80)}, {pixels_of(values, Dtype::int32)});
  }
}

TEST_CASE("a bad byte-offset stream fails alone and names the cause", "[kernels]") {
  const FrameFormat format{{70, 90}, Dtype::int32, Encoding::byte_offset};
  std::mt19937 random(2);
  const Sample good = byte_offset_sample(random, format, 0.1, false);
  const auto with_tail = [&](const Stream& tail) {
    Stream stream = good.stream;
    stream.insert(stream.end(), tail.begin(), tail.end());
    return stream;
  };
  const Sample shorter = byte_offset_sample(random, {{69, 90}, Dtype::int32}, 0.1, false);
  for (const auto& device : devices()) {
    Rig rig(*device);
    const DenseFrames& dense = rig.load(
        format,
        {shorter.stream, with_tail(Stream(30000, 1)), good.stream, with_tail({0x80, 0}), {}, good.stream});
    CHECK_THAT(rig.errors[0], Contains("truncated: it holds 6210 pixels") && Contains("70 x 90"));
    CHECK_THAT(rig.errors[1], Contains("overlong: it holds 36300 pixels"));
    CHECK_THAT(rig.errors[3], Contains("truncated inside a value"));
    CHECK_THAT(rig.errors[4], Contains("truncated"));
    for (const std::size_t i : {2, 5}) {
      CHECK(rig.errors[i].empty());
      CHECK((rig.frame_at(dense, i) == good.pixels));
    }
  }
}

TEST_CASE("bslz4 decodes with every length of last block and leftover", "[kernels]") {
  for (const auto& device : devices()) {
    Rig rig(*device);
    std::mt19937 random(3);
    for (const Dtype dtype : {Dtype::uint8, Dtype::uint16, Dtype::uint32}) {
      for (std::uint32_t pixels = 1; pixels <= 129; ++pixels) {
        const FrameFormat format{{1, pixels}, dtype, Encoding::bslz4};
        const Stream frame = textured(random, format.decoded_bytes());
        require_decoded(rig, format, {encode_frame(format, frame, 64 * size_of(dtype))}, {frame});
      }
    }
  }
}

TEST_CASE("LZ4 and Zstandard decode in every framing, with blocks of any size side by side", "[kernels]") {
  for (const auto& device : devices()) {
    Rig rig(*device);
    std::mt19937 random(4);
    for (const Encoding encoding : {Encoding::bslz4, Encoding::lz4, Encoding::lz4_block, Encoding::bszstd}) {
      for (const Dtype dtype : {Dtype::uint8, Dtype::int16, Dtype::float32}) {
        const FrameFormat format{{263, 283}, dtype, encoding};
        Stream noise(format.decoded_bytes());
        for (std::uint8_t& byte : noise) byte = static_cast<std::uint8_t>(random());
        std::vector<Stream> streams, expected;
        for (const std::size_t block : {96, 8160, 8192, 8224, 65536, 1 << 20}) {
          for (const Stream& frame :
               {textured(random, noise.size()), random_counts(random, format, 0.01, 0.001), noise}) {
            streams.push_back(encode_frame(format, frame, block));
            expected.push_back(frame);
          }
        }
        require_decoded(rig, format, streams, expected);
      }
    }
  }
}

TEST_CASE("nearly empty blocks decode, and fail alone when damaged", "[kernels]") {
  for (const auto& device : devices()) {
    Rig rig(*device);
    std::mt19937 random(9);
    for (const Dtype dtype : {Dtype::uint8, Dtype::uint16, Dtype::uint32}) {
      const FrameFormat format{{8, 1031}, dtype, Encoding::bslz4};
      std::vector<Stream> streams, expected;
      for (const double lit : {0.0, 0.002, 0.01, 0.04}) {
        for (const double brightest : {1, 15, 16}) {
          std::vector<double> values = values_of(random_counts(random, format, lit, 0), dtype);
          for (double& value : values) value = std::min(value, brightest);
          streams.push_back(encode_frame(format, expected.emplace_back(pixels_of(values, dtype))));
        }
      }
      require_decoded(rig, format, streams, expected);
      for (Stream& stream : streams)
        stream[16 + random() % (stream.size() - 16)] ^= static_cast<std::uint8_t>(1 << random() % 8);
      const DenseFrames& dense = rig.load(format, streams);
      for (std::size_t i = 0; i < streams.size(); ++i) {
        if (rig.errors[i].empty()) REQUIRE((rig.frame_at(dense, i) == decode_frame(format, streams[i])));
      }
    }
  }
}

TEST_CASE("a damaged LZ4 stream decodes as on the host or fails alone", "[kernels]") {
  for (const auto& device : devices()) {
    Rig rig(*device);
    std::mt19937 random(5);
    std::size_t refused_by_device = 0;
    for (const std::size_t block : {2048, 1 << 17}) {
      const FrameFormat format{{190, 181}, Dtype::uint16, Encoding::bslz4};
      const Stream frame = random_counts(random, format, 0.02, 0);
      std::vector<Stream> streams(81, encode_frame(format, frame, block));
      for (std::size_t i = 1; i < streams.size(); i += 2) {
        streams[i][16 + random() % (streams[i].size() - 16)] =
            static_cast<std::uint8_t>(i % 4 == 1 ? 0xFF : random());
      }
      const DenseFrames& dense = rig.load(format, streams);
      for (std::size_t i = 0; i < streams.size(); ++i) {
        CAPTURE(i, block, rig.errors[i]);
        if (rig.errors[i].empty()) {
          REQUIRE((rig.frame_at(dense, i) == decode_frame(format, streams[i])));
        } else {
          REQUIRE(i % 2 == 1);
          refused_by_device += rig.errors[i].find("is corrupt") != std::string::npos ? 1 : 0;
        }
      }
    }
    CHECK(refused_by_device > 20);
  }
}

TEST_CASE("the device compresses as the host does", "[kernels]") {
  for (const auto& device : devices()) {
    Rig rig(*device);
    ByteOffsetCompressor compressor(rig.queue);
    std::mt19937 random(6);
    for (const Dtype dtype : std::span(all_dtypes).first(6)) {
      const FrameFormat raw{{157, 211}, dtype};
      std::vector<double> steps(raw.shape.pixels());
      for (double& value : steps) {
        constexpr std::array<double, 12> edges{0,    0,    0,     0,     127,    128,
                                               -127, -128, 32767, 32768, -32768, -2147483648.0};
        value = edges.at(random() % edges.size());
      }
      const std::vector<Stream> frames{random_counts(random, raw, 0.5, 0.01),
                                       textured(random, raw.decoded_bytes()), pixels_of(steps, dtype)};
      const std::vector<Bytes> streams = compressor.compress(rig.load(raw, frames));
      for (std::size_t i = 0; i < frames.size(); ++i) {
        CAPTURE(i, name_of(dtype));
        REQUIRE(std::ranges::equal(streams[i],
                                   encode_frame({raw.shape, dtype, Encoding::byte_offset}, frames[i])));
      }
    }
    CHECK_THROWS_AS(compressor.compress(rig.load({{1, 1}, Dtype::float32}, {Stream(4)})), InputError);
  }
}

}  // namespace scatterd::test
