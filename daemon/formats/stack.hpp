#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/formats/stored.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/messages.hpp"

namespace scatterd {

/// The images of one file, in order. Any thread may use it. Its errors are std::runtime_error and leave
/// it to the caller to name the file.
class Stack {
 public:
  virtual ~Stack() = default;

  virtual std::uint64_t size() const = 0;

  /// Whether the file is so damaged that the number of its images is unknown. If so, `size` counts one more
  /// image than can be read, and reading that one throws.
  virtual bool breaks_off() const { return false; }

  /// Finds an image, reading as little as it can. Gives nothing if the image was never written.
  virtual std::optional<StoredImage> image(std::uint64_t index) const = 0;

  /// Gives the text of an entry in an image's header, if there is one. Keys match in any letter case.
  virtual std::optional<std::string> header_entry(std::uint64_t /*index*/, std::string_view /*key*/) const {
    return std::nullopt;
  }

  /// Only such a file can have a `detector`, or datasets beside its images.
  virtual bool is_hdf5() const { return false; }

  /// What the file says of the detector that made it.
  virtual std::optional<DetectorInfo> detector() const { return std::nullopt; }

  /// The other files that hold its images.
  virtual std::vector<std::filesystem::path> linked_files() const { return {}; }

  /// False if the file lacks an ending that its format usually has, and so may still be being written.
  virtual bool has_ending() const { return true; }
};

/// An HDF5 file is sound, but it is not clear which of its datasets, if any, holds images.
class NoImagesError : public InputError {
 public:
  using InputError::InputError;
};

/// Opens a file of any format of `read_image`, or `file.h5::/path`. `channel` is the name or number of the
/// channel to take from a 4-D HDF5 stack; empty for the first.
std::unique_ptr<Stack> open_stack(const std::string& location, const std::string& channel = {});

// `open_stack` calls one of these, by the content of the file.
std::unique_ptr<Stack> open_edf(const Extent& file);
std::unique_ptr<Stack> open_npy(const Extent& file);
std::unique_ptr<Stack> open_smv(const Extent& file);
std::unique_ptr<Stack> open_tiff(const Extent& file);
std::unique_ptr<Stack> open_hdf5(const std::filesystem::path& file, const std::string& dataset,
                                 const std::string& channel);

/// No file holds more images than this.
inline constexpr std::uint64_t max_stack_size = std::uint64_t{1} << 32;

/// The number of images in an array, whose last two sizes are rows and columns. Throws InputError for
/// fewer than two dimensions, and past `max_stack_size`.
std::uint64_t count_images(std::span<const std::uint64_t> sizes);

}  // namespace scatterd
