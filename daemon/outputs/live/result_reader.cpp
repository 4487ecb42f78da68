#include "daemon/outputs/live/result_reader.hpp"

#include <algorithm>
#include <cstring>

#include "daemon/formats/hdf5/dataset.hpp"
#include "daemon/formats/hdf5/posix_driver.hpp"
#include "daemon/formats/result_file.hpp"
#include "daemon/outputs/nexus/layout.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/time.hpp"

namespace scatterd {
namespace {

constexpr std::uint64_t piece_numbers = 65536;
constexpr const char* states_path = "ledger/state";

/// Holds h5::lock(), and lets a waiting writer go first whenever it has had the lock for a millisecond.
class Turn {
 public:
  void give_way_if_due() {
    if (seconds_since(start_) < 1e-3) return;
    held_.unlock();
    held_.lock();
    start_ = Clock::now();
  }

 private:
  std::unique_lock<FairMutex> held_ = h5::lock();
  Clock::time_point start_ = Clock::now();
};

/// Within a process, HDF5 shares what it has cached of a file among all who open it with one driver. With a
/// driver of its own, the page cannot hand an outdated view of a growing file to any other part.
hid_t own_access() {
  static const hid_t access = [] {
    constexpr std::string_view doing = "set up file access";
    const hid_t made = h5::check(H5Pcreate(H5P_FILE_ACCESS), doing);
    h5::check(H5Pset_driver(made, H5FDregister(&h5::posix_driver()), nullptr), doing);
    h5::check(H5Pset_file_locking(made, false, true), doing);
    h5::check(H5Pset_sieve_buf_size(made, 0), doing);
    return made;
  }();
  return access;
}

/// Without a cache, HDF5 reads only the wanted part of a chunk. That pays unless the parts are single
/// numbers.
h5::Handle open_for_parts(hid_t file, const std::string& path, bool is_list) {
  const std::string doing = "open the dataset " + quoted_text(path);
  const h5::Handle access(H5Pcreate(H5P_DATASET_ACCESS), doing);
  if (!is_list) h5::check(H5Pset_chunk_cache(access, 0, 0, 1), doing);
  return {H5Dopen2(file, ("/entry/" + path).c_str(), access), doing};
}

void read_block(hid_t dataset, hid_t stored, const std::vector<Stride>& strides, double* numbers) {
  constexpr std::string_view doing = "read a part of a dataset";
  std::vector<hsize_t> firsts, counts, steps;
  for (const auto& [first, count, step] : strides) {
    firsts.push_back(first);
    counts.push_back(count);
    steps.push_back(step);
  }
  h5::check(H5Sselect_hyperslab(stored, H5S_SELECT_SET, firsts.data(), steps.data(), counts.data(), nullptr),
            doing);
  h5::check(H5Dread(dataset, H5T_NATIVE_DOUBLE, space_of(counts), stored, H5P_DEFAULT, numbers), doing);
}

}  // namespace

ResultReader::ResultReader(const std::filesystem::path& path) {
  const auto held = h5::lock();
  file_ = h5in::open_file(path, own_access());
  check_is_result(file_, path.string(), LedgerIs::optional);
  const h5in::Sizes ledger = sizes(states_path);
  if (ledger.size() > 1) throw InputError("{} is a stack of series; give its lines instead", path.string());
  rows_ = ledger.empty() ? 0 : std::min(ledger[0], max_rows);
}

std::vector<std::string> ResultReader::names_in(const std::string& group) const {
  const auto held = h5::lock();
  return h5in::names_in(file_, "/entry/" + group);
}

void ResultReader::add_arrays(const std::string& group, int depth,
                              std::map<std::string, Array>& arrays) const {
  for (const std::string& name : names_in(group)) {
    const std::string path = group + name, place = "/entry/" + path;
    if (path == "process" || path == "ledger" || (depth == 1 && (name == "reduction" || name == "monitor")))
      continue;
    auto held = h5::lock();
    const hid_t opened = H5Oopen(file_, place.c_str(), H5P_DEFAULT);
    if (opened < 0) continue;
    const h5::Handle object(opened, "open an object");
    if (H5Iget_type(object) == H5I_GROUP) {
      held.unlock();
      if (depth < 3) add_arrays(path + "/", depth + 1, arrays);
    } else if (H5Iget_type(object) == H5I_DATASET) {
      const H5T_class_t kind = H5Tget_class(h5::Handle(H5Dget_type(object), "read a type"));
      const auto attribute = [&](const char* key) {
        const std::vector<std::string> texts = h5in::texts_at(object, ".", key);
        return texts.empty() ? "" : texts[0];
      };
      if (kind == H5T_INTEGER || kind == H5T_FLOAT)
        arrays[path] = {h5in::sizes_of(object), attribute("units"), attribute("long_name")};
    }
  }
}

std::map<std::string, ResultReader::Array> ResultReader::arrays() const {
  std::map<std::string, Array> arrays;
  add_arrays("", 0, arrays);
  return arrays;
}

h5in::Sizes ResultReader::sizes(const std::string& path) const {
  const auto held = h5::lock();
  const hid_t opened = H5Dopen2(file_, ("/entry/" + path).c_str(), H5P_DEFAULT);
  return opened < 0 ? h5in::Sizes() : h5in::sizes_of(h5::Handle(opened, "open a dataset"));
}

std::string ResultReader::text(const std::string& path) const {
  const auto held = h5::lock();
  return entry_text(file_, path);
}

// Unlike h5in::texts_at, this takes the thousands of names that a scan can have.
std::vector<std::string> ResultReader::texts(const std::string& path) const {
  constexpr std::uint64_t most_texts = 65536, longest = 256;
  const h5in::Sizes shape = sizes(path);
  if (shape.size() != 1 || shape[0] == 0 || shape[0] > most_texts) return {};
  const auto held = h5::lock();
  std::string all(shape[0] * longest, '\0');
  h5::check(H5Dread(open_for_parts(file_, path, true), text_type(longest), H5S_ALL, H5S_ALL, H5P_DEFAULT,
                    all.data()),
            "read text");
  std::vector<std::string> texts;
  for (std::size_t at = 0; at < all.size(); at += longest)
    texts.emplace_back(&all[at], strnlen(&all[at], longest));
  return texts;
}

std::optional<double> ResultReader::number(const std::string& path) const {
  const auto held = h5::lock();
  return known_number(file_, path);
}

std::optional<std::uint64_t> ResultReader::latest_row(std::uint64_t every) const {
  constexpr std::uint64_t first_look = 256;
  std::uint64_t end = (rows_ + every - 1) / every;
  for (std::uint64_t look = first_look; end > 0; look = piece_numbers) {
    const std::uint64_t count = std::min(end, look);
    end -= count;
    const std::vector<double> states = read(states_path, {{end * every, count, every}});
    for (std::uint64_t i = count; i-- > 0;) {
      if (states[i] == static_cast<double>(FrameState::done)) return (end + i) * every;
    }
  }
  return std::nullopt;
}

Totals ResultReader::totals() const {
  Totals totals;
  if (rows_ == 0) return totals;
  read_pieces(states_path, {{0, rows_}}, [&](std::span<const double> numbers) {
    std::vector<FrameState> states(numbers.size());
    std::ranges::transform(numbers, states.begin(),
                           [](double state) { return static_cast<FrameState>(static_cast<int>(state)); });
    totals += totals_of(states);
  });
  return totals;
}

void ResultReader::read_pieces(const std::string& path, std::vector<Stride> strides, const Take& take) const {
  if (strides.empty() || std::ranges::count(strides, 0U, &Stride::count) > 0) return;
  Turn turn;
  const h5::Handle dataset = open_for_parts(file_, path, strides.size() == 1);
  const h5::Handle stored(H5Dget_space(dataset), "read a dataset's shape");
  const h5in::Sizes sizes = h5in::sizes_of(dataset);
  if (sizes.size() != strides.size() ||
      !std::equal(strides.begin() + 1, strides.end(), sizes.begin() + 1, std::mem_fn(&Stride::fits)))
    throw InputError("{} has no such part", quoted_text(path));

  // The pieces are cut along the first dimension that has several indices. Each reaches over a bounded
  // stretch of the file, since HDF5 visits every chunk between a selection's ends.
  std::size_t cut = 0;
  while (cut + 2 < strides.size() && strides[cut].count == 1) ++cut;
  std::uint64_t width = 1, stretch = strides[cut].step;
  for (std::size_t i = cut + 1; i < strides.size(); ++i) {
    width *= strides[i].count;
    stretch *= sizes[i];
  }
  const Stride whole = strides[cut];
  const std::uint64_t piece_rows = std::max<std::uint64_t>(1, piece_numbers / stretch);
  std::vector<double> numbers;
  for (std::uint64_t done = 0; done < whole.count; done += piece_rows) {
    Stride& piece = strides[cut] = {whole.first + done * whole.step, std::min(piece_rows, whole.count - done),
                                    whole.step};
    numbers.assign(piece.count * width, no_value);
    if (strides[0].first < sizes[0]) {
      piece.count = std::min(piece.count, (sizes[cut] - 1 - piece.first) / piece.step + 1);
      read_block(dataset, stored, strides, numbers.data());
    }
    take(numbers);
    turn.give_way_if_due();
  }
}

std::optional<StoredFrame> ResultReader::frame(std::uint64_t row) const {
  const h5in::Sizes stack = sizes("data/data");
  if (stack.size() != 3 || row >= stack[0]) return std::nullopt;
  const std::optional<StoredImage> image = h5in::open_images(file_, "/entry/data/data")->image(row);
  return image ? std::optional(frame_of(*image)) : std::nullopt;
}

}  // namespace scatterd
