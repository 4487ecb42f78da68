#include "tools/scatter/export/events.hpp"

#include <bit>

#include "daemon/base/interrupt.hpp"
#include "daemon/formats/hdf5/paged_dataset.hpp"
#include "daemon/outputs/nexus/provenance.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/correlate/stored_lists.hpp"
#include "tools/scatter/new_hdf5_file.hpp"
#include "tools/scatter/progress.hpp"

namespace scatterd {
namespace {

template <class T>
T count_as(std::uint32_t bits) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(bits);
  } else {
    return static_cast<T>(bits);
  }
}

template <class T>
void write_list(const Node& root, const std::string& name, const std::vector<std::uint32_t>& list) {
  constexpr std::size_t chunk_rows = 1 << 16;
  PageBudget budget;
  PagedDataset dataset(root, name,
                       {.type = hdf5_type<T>(), .most_chunk_rows = chunk_rows, .compressed = true}, budget);
  for (std::size_t first = 0; first < list.size(); first += chunk_rows) {
    std::vector<T> values(std::min(chunk_rows, list.size() - first));
    std::ranges::transform(std::span(list).subspan(first, values.size()), values.begin(), count_as<T>);
    dataset.put(first, bytes_of(std::span<const T>(values)));
  }
  dataset.write_out();
}

template <class T>
void write_frames(const Node& group, const StoredEvents& stored) {
  const Shape shape = stored.description().shape;
  PageBudget budget;
  PagedDataset dataset(group, "data", {hdf5_type<T>(), {shape.rows, shape.columns}, 1, true}, budget);
  std::vector<T> frame;
  std::vector<std::uint32_t> pixels(shape.pixels()), counts(shape.pixels());
  ProgressLine progress;
  for (std::uint64_t id = 0; id < stored.frames(); ++id) {
    progress.show_share("exported", id, stored.frames());
    if (interrupted()) throw std::runtime_error("interrupted");
    if (stored.present()[id] == 0) continue;
    stored.read(id, pixels.data(), counts.data());
    frame.assign(shape.pixels(), 0);
    for (std::size_t i = 0; i < stored.count(id); ++i) frame[pixels[i]] = count_as<T>(counts[i]);
    dataset.put(id, bytes_of(std::span<const T>(frame)));
  }
  dataset.expect(stored.frames());
  dataset.write_out();
}

}  // namespace

void export_pixel_lists(const StoredEvents& stored, const std::filesystem::path& path,
                        const DeviceConfig& device, std::uint64_t memory_mb) {
  check_is_free(path);
  const Shape shape = stored.description().shape;
  const FrameRange range(stored, 0, std::nullopt, 1);
  if (const std::size_t needed = divide_up(bytes_for_lists(shape, range), mebibyte); needed > memory_mb) {
    throw InputError("the lists of {} events take {} MiB, past --memory-mb {}", range.events, needed,
                     memory_mb);
  }
  Profile profile;
  const StoredLists lists = lists_of(stored, range, Device(device), profile);
  write_new_hdf5(path, [&](const Node& root) {
    with_type(stored.dtype(), [&]<class T>(T) { write_list<T>(root, "events", lists.counts); });
    write_list<std::int32_t>(root, "times", lists.times);
    root.list("offsets", lists.offsets);
    root.list("shape", std::vector<std::uint64_t>{stored.frames(), shape.rows, shape.columns});
    root.list("present", stored.present());
  });
}

void export_dense(const StoredEvents& stored, const std::filesystem::path& path) {
  write_new_hdf5(path, [&](const Node& root) {
    const Node entry = make_bare_entry(root);
    entry.attribute("default", "data");
    const Node group = entry.group("data", "NXdata");
    group.attribute("signal", "data");
    entry.list("present", stored.present());
    with_type(stored.dtype(), [&]<class T>(T) { write_frames<T>(group, stored); });
  });
}

}  // namespace scatterd
