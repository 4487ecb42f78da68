#include "daemon/formats/result_file.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "daemon/formats/hdf5/access.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// This goes by the root's attributes alone, since a later format may have moved any path.
void refuse_later_format(hid_t file, const std::string& name) {
  if (h5in::texts_at(file, "/", "creator") != std::vector<std::string>{"scatterd"} ||
      H5Aexists(file, "format_version") <= 0)
    return;
  constexpr std::string_view doing = "read its format_version";
  const h5::Handle attribute(H5Aopen(file, "format_version", H5P_DEFAULT), doing);
  std::int64_t version = 0;
  if (H5Sget_simple_extent_npoints(h5::Handle(H5Aget_space(attribute), doing)) != 1 ||
      H5Aread(attribute, H5T_NATIVE_INT64, &version) < 0 || version != result_format_version)
    throw InputError("{} has a later format; upgrade scatterd", name);
}

bool is_known(hid_t file, const std::string& name, LedgerIs ledger) {
  refuse_later_format(file, name);
  return (ledger == LedgerIs::optional || h5in::has_dataset(file, "/entry/ledger/state")) &&
         h5in::texts_at(file, "/entry/process/program") == std::vector<std::string>{"scatterd"};
}

}  // namespace

bool is_result(hid_t file) {
  return is_known(file, h5in::file_holding(file).string(), LedgerIs::required);
}

void check_is_result(hid_t file, const std::string& name, LedgerIs ledger) {
  if (!is_known(file, name, ledger)) throw InputError("{} is no result file of scatterd", name);
}

h5::Handle open_result(const std::filesystem::path& path) {
  h5::Handle file;
  try {
    file = h5in::open_file(path);
  } catch (const h5::Error& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
  check_is_result(file, path.string());
  // HDF5 would give NaN or zeros for an absent part, without a word.
  const h5::Handle creation(H5Dget_create_plist(h5in::open_dataset(file, "/entry/values/time")),
                            "look for its parts");
  std::size_t parts = 0;
  if (H5Pget_layout(creation) == H5D_VIRTUAL) H5Pget_virtual_count(creation, &parts);
  for (std::size_t i = 0; i < parts; ++i) {
    const std::string name = h5in::source_file_name(creation, i).text;
    if (const std::filesystem::path part = h5in::resolved(path, name); !std::filesystem::exists(part))
      throw InputError("{} needs its part {}, which is absent", path.string(), part.string());
  }
  return file;
}

std::string entry_text(hid_t file, const std::string& path) {
  const std::vector<std::string> texts = h5in::texts_at(file, "/entry/" + path);
  return texts.empty() ? "" : texts[0];
}

std::optional<double> known_number(hid_t file, const std::string& path) {
  const std::optional<double> number = h5in::number_at(file, "/entry/" + path);
  return number && std::isnan(*number) ? std::nullopt : number;
}

void read_all(hid_t file, const std::string& path, std::uint64_t most, hid_t type,
              const std::function<void*(std::size_t)>& room) {
  const std::string doing = "read /entry/" + path;
  const h5::Handle dataset = h5in::open_dataset(file, "/entry/" + path);
  const auto count = static_cast<std::uint64_t>(
      h5::check(H5Sget_simple_extent_npoints(h5::Handle(H5Dget_space(dataset), doing)), doing));
  if (count > most) throw InputError("/entry/{} has {} numbers, past the limit of {}", path, count, most);
  if (count > 0) h5::check(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, room(count)), doing);
}

std::vector<std::string> integrations_in(hid_t file) {
  std::vector<std::string> names = h5in::names_in(file, "/entry");
  std::erase_if(names, [&](const std::string& name) {
    return !h5in::has_dataset(file, "/entry/" + name + "/reduction/program");
  });
  return names;
}

std::vector<FrameState> read_states(hid_t file) {
  if (h5in::sizes_of(h5in::open_dataset(file, "/entry/ledger/state")).size() != 1)
    throw InputError(
        "it is a stack of series, which only `scatter export --columns` and Python read; give one of its "
        "lines");
  return entry_numbers<FrameState>(file, "ledger/state");
}

void read_rows(hid_t file, const std::string& path, std::uint64_t first, std::uint64_t count,
               std::uint64_t row_size, hid_t type, void* numbers) {
  if (count == 0) return;
  const h5::Handle dataset = h5in::open_dataset(file, "/entry/" + path);
  const h5in::Sizes sizes = h5in::sizes_of(dataset);
  if (sizes.empty() || sizes[0] < first + count ||
      std::reduce(sizes.begin() + 1, sizes.end(), std::uint64_t{1}, std::multiplies()) != row_size)
    throw InputError("/entry/{} is damaged: it does not have {} rows of {} numbers", path, first + count,
                     row_size);
  std::vector<hsize_t> shape(sizes.begin(), sizes.end());
  const h5::Handle stored = rows_of(shape, first, count);
  shape[0] = count;
  h5::check(H5Dread(dataset, type, space_of(shape), stored, H5P_DEFAULT, numbers), "read /entry/" + path);
}

}  // namespace scatterd
