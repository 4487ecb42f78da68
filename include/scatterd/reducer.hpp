// The pipeline as a function: frames in, arrays out. The Python module wraps this.
#pragma once

#include <map>

#include "config.hpp"
#include "errors.hpp"

struct _cl_context;
struct _cl_mem;

namespace scatterd {

/// The results for the frames of one call, with a row for each. They may outlive their Reducer.
struct Reduced {
  struct Array {
    std::string dtype;  ///< numpy's name.
    std::vector<std::uint64_t> shape;
    void* host = nullptr;       ///< The C-ordered numbers, unless the array is on the device.
    _cl_mem* buffer = nullptr;  ///< Its memory if it is. Both may be null for an empty array.
    std::shared_ptr<void> owner;
    bool on_device = false;
  };

  /// The arrays have the names of the published messages: "pattern/q/intensity", "pattern/q/radial",
  /// "events/offsets", "values/NAME", "columns/GROUP/COLUMN". Also "events/left_out" and "bad_monitor". Axes,
  /// offsets, values and flags are always on the host.
  std::map<std::string, Array> arrays;

  /// Says for each corrupt frame, by its row, what is wrong with it. Its patterns and values are NaN, and it
  /// has no events.
  std::map<std::uint64_t, std::string> errors;
};

/// Gives what the daemon gives for each frame, bit for bit, with no sockets and no files. It ignores
/// the config's sockets and output folder, and what is made of several frames: averages, images and g2. It
/// runs on the first device.
class Reducer {
 public:
  enum class Place : std::uint8_t { host, device };

  /// Throws InputError or DeviceError.
  explicit Reducer(Config config);
  ~Reducer();

  /// The frames must have one shape and dtype; their ids are not used. Calls from several threads take turns.
  /// Throws InputError if no such frame can be reduced, and DeviceError.
  Reduced reduce(std::span<const Frame> frames, Place place = Place::host);

  /// Gives the shape that the config's files fix for frames, if they do.
  std::optional<Shape> shape() const;

  std::string device_name() const;
  _cl_context* context() const;  ///< The OpenCL context that the buffers belong to.

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace scatterd
