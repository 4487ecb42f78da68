#include "daemon/outputs/nexus/frame_store.hpp"

#include "daemon/base/parallel.hpp"
#include "daemon/formats/hdf5/filters.hpp"
#include "proto/codecs/codecs.hpp"

namespace scatterd {
namespace {

constexpr std::size_t recoding_threads = 8;

FrameFormat stored_format(FrameFormat format) {
  if (!codec_of(format.encoding).hdf5_filter) format.encoding = Encoding::bslz4;
  return format;
}

h5::Handle filter_for(const FrameFormat& format) {
  h5::Handle creation(H5Pcreate(H5P_DATASET_CREATE), "declare the frames' filter");
  h5in::declare_encoding(creation, format);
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
  std::vector<const Frame*> to_recode;
  for (const ReducedFrame& result : frames) {
    if (result.state != FrameState::done) continue;
    if (result.frame.format == format_) {
      dataset_.write_chunk(result.frame.id, result.frame.data);
    } else {
      to_recode.push_back(&result.frame);
    }
  }
  // Each thread recodes one frame at a time, which bounds the memory.
  for (std::size_t first = 0; first < to_recode.size(); first += recoding_threads) {
    std::vector<std::vector<std::uint8_t>> chunks(std::min(recoding_threads, to_recode.size() - first));
    parallel_for(chunks.size(), [&](std::size_t i) {
      const Frame& frame = *to_recode[first + i];
      chunks[i] = encode_frame(format_, decode_frame(frame.format, frame.data));
    });
    for (std::size_t i = 0; i < chunks.size(); ++i) dataset_.write_chunk(to_recode[first + i]->id, chunks[i]);
  }
}

}  // namespace scatterd
