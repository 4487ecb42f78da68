#include "tests/support/rig.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "scatterd/errors.hpp"
#include "scatterd/messages.hpp"

namespace scatterd::test {

DeviceConfig device_config() {
  const char* given = std::getenv("SCATTERD_TEST_DEVICE");
  const std::string_view type = given == nullptr ? "auto" : given;
  return {.type = type == "gpu"   ? DeviceType::gpu
                  : type == "cpu" ? DeviceType::cpu
                                  : DeviceType::automatic,
          .timeout_s = 600};
}

const std::vector<std::shared_ptr<Device>>& devices() {
  // Never destroyed: a driver may be gone by the time that static objects are.
  static const auto* const all = [] {
    auto* made = new std::vector{std::make_shared<Device>(device_config())};
    const DeviceInfo info = made->front()->info();
    // PoCL 3.1 miscompiles the barriers in the decoders' loops, so their paths for many lanes are left to
    // Oclgrind.
    if (info.is_cpu())
      made->push_back(std::make_shared<Device>(info, Tuning{.lz4_lanes = 1}, device_config().timeout_s));
    fmt::print("kernels run on the {} {}\n", info.status.type, info.status.name);
    return made;
  }();
  return *all;
}

const DenseFrames& Rig::load(const FrameFormat& format, const std::vector<Stream>& streams,
                             const std::vector<float>& monitors) {
  Stream slot;
  std::vector<EncodedFrame> frames(streams.size());
  errors.assign(streams.size(), "");
  for (std::size_t i = 0; i < streams.size(); ++i) {
    frames[i].offset = slot.size();
    if (!monitors.empty()) frames[i].monitor = monitors[i];
    slot.insert(slot.end(), streams[i].begin(), streams[i].end());
    slot.resize(frames[i].offset + padded(streams[i].size()), 0x80);
    try {
      check_encoded_size(format, streams[i].size());
      index_encoded(format, streams[i], frames[i]);
      frames[i].bytes = streams[i].size();
    } catch (const InputError& error) {
      errors[i] = error.what();
      frames[i].blocks.clear();
    }
  }
  const DenseFrames& dense = decoder.decode(format, slot.data(), frames);
  const std::span<const FrameEntry> table = decoder.download_table();
  queue.wait();
  for (std::size_t i = 0; i < streams.size(); ++i) {
    if (errors[i].empty() && table[i].fault != Fault::none) errors[i] = describe_fault(table[i], format);
  }
  return dense;
}

Stream Rig::frame_at(const DenseFrames& dense, std::size_t index) {
  return read<std::uint8_t>(dense.pixels, index * dense.stride, dense.shape.pixels() * size_of(dense.dtype));
}

Stream pixels_of(const std::vector<double>& values, Dtype dtype) {
  return with_type(dtype, [&]<class T>(T) {
    Stream pixels(values.size() * sizeof(T));
    for (std::size_t i = 0; i < values.size(); ++i) {
      const T value =
          std::is_integral_v<T> ? static_cast<T>(std::llround(values[i])) : static_cast<T>(values[i]);
      std::memcpy(&pixels[i * sizeof(T)], &value, sizeof(T));
    }
    return pixels;
  });
}

std::vector<double> values_of(const Stream& pixels, Dtype dtype) {
  return with_type(dtype, [&]<class T>(T value) {
    std::vector<double> values(pixels.size() / sizeof(T));
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::memcpy(&value, &pixels[i * sizeof(T)], sizeof(T));
      values[i] = value;
    }
    return values;
  });
}

Stream random_counts(std::mt19937& random, const FrameFormat& format, double lit, double marked) {
  const bool floats = format.dtype == Dtype::float32;
  std::uniform_real_distribution<double> chance;
  std::vector<double> values(format.shape.pixels());
  for (double& value : values) {
    if (chance(random) < lit) value = floats ? 100 * chance(random) : std::ceil(100 * chance(random));
    if (chance(random) < marked) value = floats ? no_value : -1;
  }
  return pixels_of(values, format.dtype);
}

Stream textured(std::mt19937& random, std::size_t bytes) {
  Stream pixels;
  while (pixels.size() < bytes) {
    const std::size_t length = 1 + random() % (random() % 4 == 0 ? 3000 : 60);
    const std::size_t period = random() % 3 == 0 ? 0 : 1 + random() % (random() % 2 == 0 ? 5 : 300);
    for (std::size_t i = 0; i < length; ++i) {
      pixels.push_back(period == 0 || period > pixels.size() ? static_cast<std::uint8_t>(random())
                                                             : pixels[pixels.size() - period]);
    }
  }
  pixels.resize(bytes);
  pixels.back() |= 1;
  return pixels;
}

}  // namespace scatterd::test
