#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "daemon/base/opencl/choice.hpp"

namespace scatterd {

/// The sizes that the kernels are compiled with. Each becomes a macro of the same name in capitals, and each
/// `*_lanes` is the size of a work-group. The defaults suit a GPU.
struct Tuning {
  std::uint32_t scan_lanes = 256;
  std::uint32_t offset_lanes = 64;
  std::uint32_t offset_chunk = 32;  ///< Bytes for each lane; a multiple of 16.
  std::uint32_t lz4_lanes = 32;
  std::uint32_t lz4_block = 8192;  ///< The largest block that is decoded in local memory.
  std::uint32_t tile_lanes = 256;
  std::uint32_t tile_width = 32;
  std::uint32_t tile_height = 8;
  std::uint32_t tile_pairs = 384;  ///< A tile with more pairs of entries is split.
  std::uint32_t ell_lanes = 256;   ///< A multiple of 16.
  std::uint32_t ell_depth = 16;    ///< Entries for each lane; a multiple of 8.
  std::uint32_t ell_quads = 2;     ///< Quads (four pixels) that each lane copies to local memory.
  std::uint32_t ell_rows = 32;     ///< Image rows in a tile.
  std::uint32_t group_frames = 32;
  std::uint32_t vector = 1;  ///< Frames for each lane.
  std::uint32_t bin_lanes = 256;
  std::uint32_t row_lanes = 128;   ///< A power of two.
  std::uint32_t row_cache = 9856;  ///< Pixels that a group keeps in local memory between its passes.
  std::uint32_t map_lanes = 128;   ///< For kernels that treat every pixel alike.
  std::uint32_t map_share = 4;     ///< Items for each lane of those kernels.
  std::uint32_t lag_lanes = 64;
  std::uint32_t event_lanes = 128;
  std::uint32_t event_words = 4;
  std::uint32_t registers = 0;  ///< NVIDIA's limit for each lane; 0 leaves it to the compiler.

  /// The words of the event bitmap that each lane handles in kernels/xpcs/pixel_lists.cl.
  std::uint32_t lists_share() const { return map_lanes > 1 ? 1 : 32; }

  bool operator==(const Tuning&) const = default;
};

struct TuningField {
  const char* name;
  std::uint32_t Tuning::*member;
};
const std::vector<TuningField>& tuning_fields();

Tuning default_tuning(const DeviceInfo& device);

/// What `scatter bench --tune` stored for this device, driver and these kernels; else the defaults.
Tuning tuning_for(const DeviceInfo& device);
void store_tuning(const DeviceInfo& device, const Tuning& tuning);

/// Concatenates the named files of kernels/. The names have no extension.
std::string kernel_files(std::initializer_list<const char*> names);

/// The source of the main program. Stages may build programs of their own.
const std::string& kernel_source();
std::string build_options(const Tuning& tuning, const DeviceInfo& device);

}  // namespace scatterd
