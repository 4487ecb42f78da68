// Seeded frames for demonstrations, tests and benchmarks.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tools/scatter/simulation/poisson.hpp"
#include "tools/scatter/simulation/speckle.hpp"

namespace scatterd {

inline constexpr double simulated_polarization = 0.99;

/// Poisson counts about a mean image: `rings` times the LaB6 pattern, plus `flat`. That pattern is
/// 2 + 20 exp(-q / 15) and a Gaussian of height 300 and sigma 0.08 for each reflection, with q in 1/nm.
struct Workload {
  std::string name;
  FrameFormat format;
  std::string poni_text;
  std::filesystem::path poni_folder;  ///< Where the files that `poni_text` names are.
  double rings = 0;
  double flat = 0;
  std::uint64_t frames = 32;       ///< The usual length of a series.
  std::optional<Speckle> speckle;  ///< If set, it replaces the mean image.
};

/// powder (Eiger2 4M), powder16m (the same rings on an Eiger2 16M), sparse, xpcs and small.
std::vector<std::string> workload_names();

/// Throws InputError, listing the known names.
Workload workload_named(std::string_view name);

Workload speckle_workload(std::uint32_t side, const Speckle& speckle);

/// `powder` as the detector of a PONI file would see it. Throws InputError if the file fixes no shape.
Workload lab6_workload(const std::filesystem::path& poni);

/// Gives the workload with another encoding, and the pixel type that detectors use with it: 32-bit pixels are
/// signed for byte_offset, as a Pilatus writes them, and unsigned otherwise.
Workload with_encoding(Workload workload, Encoding encoding);

/// Makes the frames of a workload; any number of threads may use it. The same seed and index always give
/// the same frame. Module gaps hold -1 in signed frames and all ones in unsigned ones.
class FrameGenerator {
 public:
  explicit FrameGenerator(const Workload& workload);

  std::vector<std::uint8_t> pixels(std::uint64_t seed, std::uint64_t index) const;
  std::vector<std::uint8_t> encoded(std::uint64_t seed, std::uint64_t index) const;

  /// Frames 0 to `count` - 1, encoded on all cores.
  std::vector<std::vector<std::uint8_t>> encoded_frames(std::uint64_t seed, std::size_t count) const;

 private:
  FrameFormat format_;
  std::vector<std::uint8_t> gaps_;
  PoissonField field_;
};

}  // namespace scatterd
