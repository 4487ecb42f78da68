#include "daemon/outputs/nexus/frame_store.hpp"

#include "daemon/base/parallel.hpp"
#include "proto/codecs/codecs.hpp"

namespace scatterd {
namespace {

constexpr H5Z_filter_t bitshuffle_filter = 32008;
constexpr H5Z_filter_t lz4_filter = 32004;
constexpr std::size_t recoding_threads = 8;

FrameFormat stored_format(FrameFormat format) {
  if (format.encoding != Encoding::lz4) format.encoding = Encoding::bslz4;
  return format;
}

/// "Optional" lets HDF5 record a filter that it does not have; direct writes never call it.
h5::Handle filter_for(const FrameFormat& format) {
  constexpr std::string_view doing = "declare the frames' filter";
  h5::Handle creation(H5Pcreate(H5P_DATASET_CREATE), doing);
  if (format.encoding == Encoding::lz4) {
    h5::check(H5Pset_filter(creation, lz4_filter, H5Z_FLAG_OPTIONAL, 0, nullptr), doing);
    return creation;
  }
  // Major and minor version, bytes of a pixel, block size (each chunk names its own), LZ4. An installed
  // plugin puts the first three in front by itself.
  const std::array<unsigned, 5> all{0, 4, static_cast<unsigned>(size_of(format.dtype)), 0, 2};
  const auto given = std::span(all).subspan(H5Zfilter_avail(bitshuffle_filter) > 0 ? 3 : 0);
  h5::check(H5Pset_filter(creation, bitshuffle_filter, H5Z_FLAG_OPTIONAL, given.size(), given.data()), doing);
  return creation;
}

Node make_group(const Node& entry) {
  Node group = entry.group("data", "NXdata");
  group.attribute("signal", "data");
  return group;
}

}  // namespace

FrameStore::FrameStore(const Node& entry, const FrameFormat& first)
    : format_(stored_format(first)),
      dataset_(make_group(entry), "data",
               with_type(first.dtype, [](auto zero) { return hdf5_type<decltype(zero)>(); }),
               {first.shape.rows, first.shape.columns}, 1, filter_for(format_)) {
  dataset_.node().attribute("interpretation", "image");
}

void FrameStore::put(std::span<const ReducedFrame> frames) {
  std::vector<const Frame*> foreign;
  for (const ReducedFrame& result : frames) {
    if (result.state != FrameState::done) continue;
    if (result.frame.format == format_) {
      dataset_.write_chunk(result.frame.id, result.frame.data);
    } else {
      foreign.push_back(&result.frame);
    }
  }
  // A frame for each thread at a time bounds the memory.
  for (std::size_t first = 0; first < foreign.size(); first += recoding_threads) {
    std::vector<std::vector<std::uint8_t>> chunks(std::min(recoding_threads, foreign.size() - first));
    parallel_for(chunks.size(), [&](std::size_t i) {
      const Frame& frame = *foreign[first + i];
      chunks[i] = encode_frame(format_, decode_frame(frame.format, frame.data));
    });
    for (std::size_t i = 0; i < chunks.size(); ++i) dataset_.write_chunk(foreign[first + i]->id, chunks[i]);
  }
}

}  // namespace scatterd
