// Runs frames through the real kernels.
#pragma once

#include <random>

#include "daemon/stages/decode/decoder.hpp"

namespace scatterd::test {

/// The device that $SCATTERD_TEST_DEVICE (gpu, cpu or auto) names, with its own tuning. A CPU comes a second
/// time with a GPU's, so that the kernels' paths for many lanes run everywhere.
const std::vector<std::shared_ptr<Device>>& devices();
DeviceConfig device_config();

using Stream = std::vector<std::uint8_t>;

/// A queue with a decoder, and a batch on the device.
struct Rig {
  explicit Rig(const Device& given) : device(given), queue(given, profile), decoder(queue) {}

  /// Decodes the streams as one batch. Those that the host finds bad are marked so, as the batcher does.
  const DenseFrames& load(const FrameFormat& format, const std::vector<Stream>& streams,
                          const std::vector<float>& monitors = {});

  Stream frame_at(const DenseFrames& dense, std::size_t index);

  template <class T>
  std::vector<T> read(const Buffer& buffer, std::size_t offset, std::size_t count) {
    std::vector<T> values(count);
    queue.download("read", buffer, offset, count * sizeof(T), values.data());
    queue.wait();
    return values;
  }

  const Device& device;
  Profile profile;
  Queue queue;
  Decoder decoder;
  std::vector<std::string> errors;  ///< For each frame of the last batch; empty if it is good.
};

inline constexpr std::array all_dtypes{Dtype::uint8,  Dtype::int8,  Dtype::uint16, Dtype::int16,
                                       Dtype::uint32, Dtype::int32, Dtype::float32};

/// Little-endian pixels of `dtype`; integers wrap around.
Stream pixels_of(const std::vector<double>& values, Dtype dtype);
std::vector<double> values_of(const Stream& pixels, Dtype dtype);

/// Counts up to 100 in the share `lit` of the pixels, and -1 (all ones, NaN) in the share `marked`.
Stream random_counts(std::mt19937& random, const FrameFormat& format, double lit, double marked);

/// Noise, runs and repeats of every short period, so that a compressor uses all its forms. The last byte is
/// not zero.
Stream textured(std::mt19937& random, std::size_t bytes);

}  // namespace scatterd::test
