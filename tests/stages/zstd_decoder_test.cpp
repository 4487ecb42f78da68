// The Zstandard kernel against libzstd, which writes the blocks and judges the damaged ones.
#include <zstd.h>

#include <catch2/catch.hpp>

#include "proto/codecs/codecs.hpp"
#include "tests/support/rig.hpp"

namespace scatterd::test {
namespace {

/// A way to write a block, beside the level.
enum class Style : std::uint8_t { plain, checksum, flushed, several_frames };
constexpr std::array styles{Style::plain, Style::checksum, Style::flushed, Style::several_frames};

Stream zstd_frame(Bytes bytes, int level, Style style) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, style == Style::plain ? 0 : 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_windowLog, 19);
  Stream frame(2 * bytes.size() + 100);
  ZSTD_outBuffer out{frame.data(), frame.size(), 0};
  // A frame that is flushed states no size, and has many blocks that may use the tables of the one before.
  const std::size_t step = style == Style::flushed ? 1500 : bytes.size();
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    ZSTD_inBuffer in{&bytes[at], std::min(step, bytes.size() - at), 0};
    const ZSTD_EndDirective ending = at + step < bytes.size() ? ZSTD_e_flush : ZSTD_e_end;
    REQUIRE(ZSTD_compressStream2(context.get(), &out, &in, ending) == 0);
  }
  frame.resize(out.pos);
  return frame;
}

Stream zstd_block(Bytes bytes, int level, Style style) {
  if (style != Style::several_frames) return zstd_frame(bytes, level, style);
  const std::size_t split = bytes.size() / 3 + 1;
  Stream block = zstd_frame(bytes.first(split), level, style);
  const Stream skippable{0x57, 0x2A, 0x4D, 0x18, 3, 0, 0, 0, 'a', 'b', 'c'};
  for (const Stream& part : {skippable, zstd_frame(bytes.subspan(split), level, style), skippable})
    block.insert(block.end(), part.begin(), part.end());
  return block;
}

/// A frame of 8-bit pixels in one block, whose bit planes are given.
FrameFormat format_of(std::size_t bytes) {
  return {{1, to_u32(bytes)}, Dtype::uint8, Encoding::bszstd};
}

Stream chunk_of(const Stream& block, std::size_t bytes) {
  Stream chunk(4);
  for (const std::size_t number : {bytes, bytes, block.size()}) {
    for (const int shift : {24, 16, 8, 0}) chunk.push_back(static_cast<std::uint8_t>(number >> shift));
  }
  chunk.insert(chunk.end(), block.begin(), block.end());
  return chunk;
}

/// Contents that lead libzstd to each kind of block, of literals and of table.
std::vector<Stream> contents(std::mt19937& random, std::size_t bytes) {
  const auto made = [&](auto next) {
    Stream content;
    while (content.size() < bytes) content.push_back(static_cast<std::uint8_t>(next(content)));
    return content;
  };
  std::geometric_distribution<int> few(0.4), many(0.03);
  std::vector<Stream> all{
      textured(random, bytes),
      Stream(bytes, 7),
      made([&](const Stream&) { return random(); }),
      made([&](const Stream&) { return few(random); }),
      made([&](const Stream&) { return many(random); }),
      made([&](const Stream&) { return random() % 50 == 0 ? 1 << random() % 8 : 0; }),
      made([&](const Stream& before) { return before.size() % 9 == 0 ? random() : before.size() % 9; }),
  };
  // A text of short words has a sequence for nearly every word.
  const Stream words = all[2];
  std::size_t at = 0;
  all.push_back(made([&](const Stream& before) {
    at = before.size() % 4 == 0 ? random() % 200 * 4 : at + 1;
    return words[at % bytes];
  }));
  // After the first block, this one has a single literal again and again.
  all.push_back(made([&](const Stream& before) {
    if (before.size() < 1500) return words[before.size()];
    at = before.size() % 50 == 0 ? random() % 1400 : at + 1;
    return before.size() % 50 == 0 ? std::uint8_t{9} : words[at];
  }));
  return all;
}

/// Most of the headers and tables are near a block's start, and the sequences are near its end.
Stream damaged(std::mt19937& random, Stream block) {
  const std::size_t at =
      random() % (random() % 3 == 0 ? block.size() : std::min<std::size_t>(block.size(), 60));
  block[random() % 2 == 0 ? at : block.size() - 1 - at] ^=
      static_cast<std::uint8_t>(random() % 2 == 0 ? 1 << random() % 8 : random());
  if (random() % 20 == 0) block.resize(random() % block.size());
  return block;
}

struct Damage {
  std::size_t refused = 0, unnoticed = 0;
};

/// Decodes so many damaged `copies` of a block of each content and style, and the sound block after each.
Damage decode_damaged(std::size_t bytes, int copies) {
  std::mt19937 random(2);
  Rig rig(*devices().front());
  const FrameFormat format = format_of(bytes);
  Damage damage;
  for (const Stream& content : contents(random, bytes)) {
    for (const Style style : styles) {
      const Stream block = zstd_block(content, style == Style::checksum ? 16 : 3, style);
      const Stream sound = chunk_of(block, bytes), pixels = decode_frame(format, sound);
      std::vector<Stream> chunks;
      for (int i = 0; i < copies; ++i)
        chunks.insert(chunks.end(), {chunk_of(damaged(random, block), bytes), sound});
      const DenseFrames& dense = rig.load(format, chunks);
      for (std::size_t i = 0; i < chunks.size(); ++i) {
        CAPTURE(bytes, style, i, rig.errors[i]);
        if (!rig.errors[i].empty()) {
          REQUIRE(i % 2 == 0);
          ++damage.refused;
        } else if (const Stream frame = rig.frame_at(dense, i); frame != pixels) {
          REQUIRE(style == Style::plain);  // The others have a checksum.
          REQUIRE((frame == decode_frame(format, chunks[i])));
          ++damage.unnoticed;
        }
      }
    }
  }
  return damage;
}

}  // namespace

TEST_CASE("the device decodes Zstandard of every level and style exactly", "[kernels][zstd]") {
  std::mt19937 random(1);
  for (const std::size_t bytes : {8, 40, 248, 1000, 8192, 70'000, 300'000}) {
    std::vector<Stream> chunks;
    for (const Stream& content : contents(random, bytes)) {
      for (const int level : {-5, 1, 3, 7, 16}) {
        for (const Style style : styles) {
          if (bytes > 8192 && random() % 4 != 0) continue;
          chunks.push_back(chunk_of(zstd_block(content, level, style), bytes));
        }
      }
    }
    Rig rig(*devices().front());
    const DenseFrames& dense = rig.load(format_of(bytes), chunks);
    for (std::size_t i = 0; i < chunks.size(); ++i) {
      CAPTURE(bytes, i, rig.errors[i]);
      REQUIRE(rig.errors[i].empty());
      REQUIRE((rig.frame_at(dense, i) == decode_frame(format_of(bytes), chunks[i])));
    }
  }
}

TEST_CASE("a damaged block of Zstandard decodes as libzstd has it, or fails alone", "[kernels][zstd]") {
  const Damage damage = decode_damaged(GENERATE(248, 4000), 200);
  CHECK(damage.refused > 5000);
  CHECK(damage.unnoticed > 200);
}

// This is few enough for Oclgrind.
TEST_CASE("some blocks of Zstandard of every kind decode, or fail alone", "[kernels][zstd]") {
  CHECK(decode_damaged(3200, 1).refused > 20);
}

}  // namespace scatterd::test
