#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "daemon/formats/stack.hpp"

namespace scatterd {
namespace {

thread_local std::string latest_error;

void keep_error(const char*, const char* format, va_list arguments) {
  std::array<char, 256> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  latest_error = text.data();
}

[[noreturn]] void fail() {
  throw InputError("the TIFF is truncated or damaged: {}", latest_error);
}

/// Reads an Extent through libtiff, one page at a time. Only one thread may use it.
class TiffReader {
 public:
  explicit TiffReader(Extent file) : file_(std::move(file)) {
    [[maybe_unused]] static const bool quiet = [] {
      TIFFSetWarningHandler(nullptr);  // detectors write tags of their own
      TIFFSetErrorHandler(keep_error);
      return true;
    }();
    latest_error.clear();
    const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
    const auto close = [](thandle_t) { return 0; };
    const auto size = [](thandle_t self) -> toff_t { return static_cast<TiffReader*>(self)->file_.size(); };
    tiff_.reset(TIFFClientOpen("file", "rm", this, read, write, seek, close, size, nullptr, nullptr));
    if (!tiff_) fail();
  }
  TiffReader(const TiffReader&) = delete;
  TiffReader& operator=(const TiffReader&) = delete;

  operator TIFF*() const { return tiff_.get(); }

  /// T must be the type that libtiff has for the tag.
  template <class T>
  T field(ttag_t tag, T fallback = {}) const {
    TIFFGetField(*this, tag, &fallback);
    return fallback;
  }

 private:
  static tmsize_t read(thandle_t handle, void* out, tmsize_t wanted) {
    TiffReader& self = *static_cast<TiffReader*>(handle);
    if (self.at_ >= self.file_.size()) return 0;
    const std::uint64_t count = std::min<std::uint64_t>(wanted, self.file_.size() - self.at_);
    try {
      self.file_.part(self.at_, count).read_into({static_cast<std::uint8_t*>(out), count});
    } catch (const InputError&) {
      return -1;
    }
    self.at_ += count;
    return static_cast<tmsize_t>(count);
  }

  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    TiffReader& self = *static_cast<TiffReader*>(handle);
    return self.at_ = offset + (whence == SEEK_CUR ? self.at_ : whence == SEEK_END ? self.file_.size() : 0);
  }

  Extent file_;
  std::uint64_t at_ = 0;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

Element element_in(const TiffReader& page, std::size_t bits) {
  if (const auto samples = page.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1); samples != 1) {
    throw InputError("it is a colour TIFF with {} samples a pixel; save it as greyscale", samples);
  }
  if (bits == 1) return {};
  const auto format = page.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  if (bits % 8 != 0 || format > SAMPLEFORMAT_VOID) {
    throw InputError("TIFF samples of {} bits in format {} are not supported", bits, format);
  }
  const Element::Kind kind = format == SAMPLEFORMAT_IEEEFP ? Element::Kind::real
                             : format == SAMPLEFORMAT_INT  ? Element::Kind::signed_integer
                                                           : Element::Kind::unsigned_integer;
  return checked_element(kind, bits / 8, false);
}

/// Where the pixels start, if they are stored uncompressed and in one run.
std::optional<std::uint64_t> plain_offset(const TiffReader& page) {
  if (page.field<std::uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE) != COMPRESSION_NONE ||
      TIFFIsTiled(page) != 0 || TIFFIsMSB2LSB(page) == 0) {
    return std::nullopt;
  }
  const std::uint64_t start = TIFFGetStrileOffset(page, 0);
  const std::uint64_t strip_bytes = TIFFStripSize64(page);
  for (std::uint32_t strip = 1; strip < TIFFNumberOfStrips(page); ++strip) {
    if (TIFFGetStrileOffset(page, strip) != start + strip * strip_bytes) return std::nullopt;
  }
  return start == 0 ? std::nullopt : std::optional(start);
}

void decode_strips(const TiffReader& page, std::span<std::uint8_t> out) {
  for (std::uint32_t strip = 0; !out.empty(); ++strip) {
    const tmsize_t count = TIFFReadEncodedStrip(page, strip, out.data(), static_cast<tmsize_t>(out.size()));
    if (count <= 0) fail();
    out = out.subspan(count);
  }
}

void decode_tiles(const TiffReader& page, std::size_t row_bytes, std::span<std::uint8_t> out) {
  const Shape tile = checked_shape(page.field<std::uint32_t>(TIFFTAG_TILELENGTH),
                                   page.field<std::uint32_t>(TIFFTAG_TILEWIDTH));
  const std::size_t tile_row_bytes = TIFFTileRowSize64(page);
  if (tile_row_bytes == 0) fail();
  const std::size_t rows = out.size() / row_bytes;
  std::uint32_t index = 0;
  for (std::size_t top = 0; top < rows; top += tile.rows) {
    for (std::size_t left = 0; left < row_bytes; left += tile_row_bytes) {
      const Extent decoded = Extent::filled(tile_row_bytes * tile.rows, [&](std::span<std::uint8_t> room) {
        const auto size = static_cast<tmsize_t>(room.size());
        if (TIFFReadEncodedTile(page, index++, room.data(), size) != size) fail();
      });
      for (std::size_t row = 0; row < std::min<std::size_t>(tile.rows, rows - top); ++row) {
        std::copy_n(&decoded.bytes()[row * tile_row_bytes], std::min(tile_row_bytes, row_bytes - left),
                    &out[(top + row) * row_bytes + left]);
      }
    }
  }
}

/// ImageJ writes one page only for a stack past 4 GB, and gives the count in its description.
std::uint64_t imagej_count(const TiffReader& page) {
  const std::string_view text = page.field<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
  constexpr std::string_view key = "\nimages=";
  const std::size_t at = text.find(key);
  if (!text.starts_with("ImageJ=") || at == std::string_view::npos || !plain_offset(page)) return 1;
  return std::strtoull(text.data() + at + key.size(), nullptr, 10);
}

class TiffFile : public Stack {
 public:
  explicit TiffFile(const Extent& file) : file_(file) {
    const TiffReader reader(file);
    const std::uint64_t room = file.size() / std::max<std::uint64_t>(1, TIFFStripSize64(reader)) + 1;
    const std::uint64_t stated = std::min(imagej_count(reader), room);
    while (true) {
      const bool thumbnail = (reader.field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0;
      if (!thumbnail) pages_.push_back(TIFFCurrentDirOffset(reader));
      if (TIFFLastDirectory(reader) != 0) break;
      if (TIFFReadDirectory(reader) == 0) {
        damage_ = "the TIFF is truncated or damaged after its last readable page: " + latest_error;
        break;
      }
    }
    if (pages_.size() == 1 && damage_.empty() && stated > 1) run_ = stated;
  }

  std::uint64_t size() const override { return run_ * pages_.size() + (breaks_off() ? 1 : 0); }
  bool breaks_off() const override { return !damage_.empty(); }

  std::optional<StoredImage> image(std::uint64_t index) const override {
    if (index / run_ >= pages_.size()) throw InputError("{}", damage_);
    const TiffReader page(file_);
    const std::uint64_t directory = pages_[index / run_];
    if (TIFFCurrentDirOffset(page) != directory && TIFFSetSubDirectory(page, directory) == 0) fail();
    const Shape shape = checked_shape(page.field<std::uint32_t>(TIFFTAG_IMAGELENGTH),
                                      page.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH));
    const std::size_t bits = page.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1);
    Element element = element_in(page, bits);
    const std::size_t row_bytes = (shape.columns * bits + 7) / 8;
    const std::size_t bytes = row_bytes * shape.rows;

    Extent data;
    if (const std::optional<std::uint64_t> offset = plain_offset(page)) {
      data = file_.part(*offset + index % run_ * bytes, bytes);
      element.big_endian = bits > 8 && TIFFIsBigEndian(page) != 0;
    } else {
      data = Extent::filled(bytes, [&](std::span<std::uint8_t> out) {
        TIFFIsTiled(page) != 0 ? decode_tiles(page, row_bytes, out) : decode_strips(page, out);
      });
    }
    if (bits == 1) return unpacked_bits(data.loaded().bytes(), shape, row_bytes, true);
    return StoredImage{shape, element, Encoding::raw, data};
  }

 private:
  Extent file_;
  std::vector<std::uint64_t> pages_;  ///< The offsets of their directories.
  std::uint64_t run_ = 1;             ///< The images that follow each other under one directory.
  std::string damage_;                ///< Why the file cannot be read past `pages_`.
};

}  // namespace

std::unique_ptr<Stack> open_tiff(const Extent& file) {
  return std::make_unique<TiffFile>(file);
}

}  // namespace scatterd
