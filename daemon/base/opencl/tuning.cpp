#include "daemon/base/opencl/tuning.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/base/cache.hpp"
#include "daemon/base/embedded.hpp"
#include "daemon/base/hash.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

std::string entry_name(const DeviceInfo& device) {
  return "tuning-" + Hash().add(device.status.name).add(device.driver).add(kernel_source()).hex();
}

Tuning cpu_tuning() {
  return {.scan_lanes = 1,
          .offset_lanes = 1,
          .offset_chunk = 32768,
          .lz4_lanes = 1,
          .lz4_block = 65536,
          .tile_lanes = 1,
          .tile_width = 256,
          .tile_height = 8,
          .tile_pairs = 32768,
          .ell_lanes = 64,
          .ell_rows = 8,
          .group_frames = 16,
          .vector = 16,
          .bin_lanes = 1,
          .row_lanes = 1,
          .row_cache = 65536,
          .map_lanes = 1,
          .map_share = 1024,
          .lag_lanes = 1,
          .event_lanes = 1,
          .event_words = 1024};
}

}  // namespace

const std::vector<TuningField>& tuning_fields() {
  static const std::vector<TuningField> fields{{"SCAN_LANES", &Tuning::scan_lanes},
                                               {"OFFSET_LANES", &Tuning::offset_lanes},
                                               {"OFFSET_CHUNK", &Tuning::offset_chunk},
                                               {"LZ4_LANES", &Tuning::lz4_lanes},
                                               {"LZ4_BLOCK", &Tuning::lz4_block},
                                               {"TILE_LANES", &Tuning::tile_lanes},
                                               {"TILE_WIDTH", &Tuning::tile_width},
                                               {"TILE_HEIGHT", &Tuning::tile_height},
                                               {"TILE_PAIRS", &Tuning::tile_pairs},
                                               {"ELL_LANES", &Tuning::ell_lanes},
                                               {"ELL_DEPTH", &Tuning::ell_depth},
                                               {"ELL_QUADS", &Tuning::ell_quads},
                                               {"ELL_ROWS", &Tuning::ell_rows},
                                               {"GROUP_FRAMES", &Tuning::group_frames},
                                               {"VECTOR", &Tuning::vector},
                                               {"BIN_LANES", &Tuning::bin_lanes},
                                               {"ROW_LANES", &Tuning::row_lanes},
                                               {"ROW_CACHE", &Tuning::row_cache},
                                               {"MAP_LANES", &Tuning::map_lanes},
                                               {"MAP_SHARE", &Tuning::map_share},
                                               {"LAG_LANES", &Tuning::lag_lanes},
                                               {"EVENT_LANES", &Tuning::event_lanes},
                                               {"EVENT_WORDS", &Tuning::event_words},
                                               {"REGISTERS", &Tuning::registers}};
  return fields;
}

Tuning default_tuning(const DeviceInfo& device) {
  if (device.is_cpu()) return cpu_tuning();
  Tuning tuning;
  constexpr std::uint32_t least_lanes = 128;
  if (device.largest_group < least_lanes) {
    throw InputError("the work-groups of {} hold {} items, but the kernels need {}; choose another device",
                     device.status.name, device.largest_group, least_lanes);
  }
  const bool has_small_groups = device.largest_group < tuning.scan_lanes;
  if (has_small_groups) tuning.scan_lanes = tuning.bin_lanes = least_lanes;
  if (has_small_groups || device.local_memory < std::size_t{48} << 10) {  // OpenCL promises 32 KiB
    tuning.tile_height = 4;
    tuning.tile_lanes = 128;
    tuning.ell_lanes = 128;
    tuning.ell_rows = 16;
    tuning.row_cache = 4096;
  }
  return tuning;
}

Tuning tuning_for(const DeviceInfo& device) {
  std::vector<Tuning> stored;
  return load_cached_vectors(entry_name(device), stored) && stored.size() == 1 ? stored[0]
                                                                               : default_tuning(device);
}

void store_tuning(const DeviceInfo& device, const Tuning& tuning) {
  store_cached_vectors(entry_name(device), std::vector{tuning});
}

std::string kernel_files(std::initializer_list<const char*> names) {
  std::string text;
  for (const char* name : names) {
    const std::string path = fmt::format("kernels/{}.cl", name);
    text += fmt::format("#line 1 \"{}\"\n{}\n", path, embedded(path));
  }
  return text;
}

const std::string& kernel_source() {
  static const std::string source = kernel_files({"common",
                                                  "decode/byte_offset",
                                                  "decode/bitshuffle",
                                                  "decode/lz4_sequences",
                                                  "decode/lz4_short",
                                                  "decode/lz4_block",
                                                  "decode/lz4",
                                                  "decode/xxh64",
                                                  "decode/zstd_entropy",
                                                  "decode/zstd_sections",
                                                  "decode/zstd",
                                                  "decode/events",
                                                  "pixel_rule",
                                                  "integrate/csr_tiled",
                                                  "integrate/ell",
                                                  "integrate/csr_by_bin",
                                                  "events/events",
                                                  "images/images",
                                                  "xpcs/multi_tau",
                                                  "xpcs/pixel_lists",
                                                  "xpcs/correlate",
                                                  "decode/compress",
                                                  "measure"});
  return source;
}

std::string build_options(const Tuning& tuning, const DeviceInfo& device) {
  std::string options = fmt::format("-cl-std=CL1.2 -w -DLISTS_SHARE={}", tuning.lists_share());
  for (const TuningField& field : tuning_fields())
    options += fmt::format(" -D{}={}", field.name, tuning.*field.member);
  if (tuning.registers > 0 && device.status.platform.starts_with("NVIDIA")) {
    options += fmt::format(" -cl-nv-maxrregcount={}", tuning.registers);
  }
  return options;
}

}  // namespace scatterd
