#include "daemon/formats/hdf5/access.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>

#include "proto/text.hpp"

namespace scatterd::h5in {
namespace {

constexpr std::size_t text_limit = 1 << 16;
constexpr const char* opening_while_written = "open it while it is written";

/// `read(type, buffer)` reads a dataset or an attribute of this type and space.
template <class Read>
std::vector<std::string> read_texts(const h5::Handle& type, const h5::Handle& space, Read read) {
  const auto count = static_cast<std::size_t>(H5Sget_simple_extent_npoints(space));
  const std::size_t size = H5Tget_size(type);
  if (H5Tget_class(type) != H5T_STRING || count > text_limit || count * size > text_limit) return {};
  std::vector<std::string> texts;
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> pointers(count);
    h5::check(read(type, pointers.data()), "read text");
    for (char* pointer : pointers) {
      texts.emplace_back(pointer == nullptr ? "" : pointer);
      H5free_memory(pointer);
    }
    return texts;
  }
  std::vector<char> all(count * size);
  h5::check(read(type, all.data()), "read text");
  for (std::size_t at = 0; at < all.size(); at += size) {
    texts.emplace_back(trimmed({&all[at], strnlen(&all[at], size)}));
  }
  return texts;
}

SourceName unescaped(std::string stored) {
  SourceName name{std::move(stored)};
  for (std::size_t at = name.text.find('%'); at != std::string::npos; at = name.text.find('%', at + 1)) {
    if (name.text[at + 1] == 'b') name.is_pattern = true;
    if (name.text[at + 1] == '%') name.text.erase(at, 1);
  }
  return name;
}

}  // namespace

h5::Handle open_file(const std::filesystem::path& path, hid_t access) {
  // Locking stays at its default: HDF5 opens linked files so, and cannot have one file open in both ways.
  try {
    return {H5Fopen(path.c_str(), H5F_ACC_RDONLY, access), "open it as HDF5"};
  } catch (const h5::Error& error) {
    if (std::strstr(error.what(), "already open for write") == nullptr) throw;
    return {H5Fopen(path.c_str(), H5F_ACC_RDONLY | H5F_ACC_SWMR_READ, access), opening_while_written};
  }
}

bool is_barred_by_writer(const h5::Error& error) {
  return std::strstr(error.what(), opening_while_written) != nullptr;
}

bool has_dataset(hid_t place, const std::string& path) {
  const hid_t dataset = H5Dopen2(place, path.c_str(), H5P_DEFAULT);
  if (dataset >= 0) return H5Dclose(dataset) >= 0;
  try {
    h5::fail("open the dataset " + quoted_text(path));
  } catch (const h5::Error& error) {
    if (std::strstr(error.what(), "bad version") == nullptr) return false;
    throw h5::Error(
        fmt::format("{}; it is in a newer format than HDF5 {}.{} reads, which `h5repack --high=2` undoes",
                    error.what(), H5_VERS_MAJOR, H5_VERS_MINOR));
  }
}

h5::Handle open_dataset(hid_t place, const std::string& path) {
  // Chunks of several frames must stay in the cache, or each frame would unpack them again.
  constexpr std::size_t cache_slots = 10007;
  constexpr std::size_t cache_bytes = std::size_t{512} << 20;
  const h5::Handle access(H5Pcreate(H5P_DATASET_ACCESS), "make a property list");
  const std::string doing = "open the dataset " + quoted_text(path);
  {
    h5::Handle plain(H5Dopen2(place, path.c_str(), access), doing);
    const h5::Handle creation(H5Dget_create_plist(plain), doing);
    std::array<hsize_t, H5S_MAX_RANK> chunk{};
    const int rank = H5Pget_chunk(creation, H5S_MAX_RANK, chunk.data());
    const Sizes sizes = sizes_of(plain);
    if (rank < 3) return plain;
    double bytes = static_cast<double>(H5Tget_size(h5::Handle(H5Dget_type(plain), doing)));
    for (int axis = 0; axis < rank; ++axis) {
      bytes *= static_cast<double>(chunk.at(axis) + (axis < rank - 2 ? 0 : sizes[axis]));
    }
    H5Pset_chunk_cache(access, cache_slots, static_cast<std::size_t>(std::min<double>(bytes, cache_bytes)),
                       1.0);
  }
  return {H5Dopen2(place, path.c_str(), access), doing};
}

std::vector<std::string> names_in(hid_t place, const std::string& group) {
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5L_info_t*, void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  H5Literate_by_name(place, group.c_str(), H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names, H5P_DEFAULT);
  return names;
}

Sizes sizes_of(hid_t dataset) {
  const h5::Handle space(H5Dget_space(dataset), "read a dataset's shape");
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  const int rank =
      h5::check(H5Sget_simple_extent_dims(space, sizes.data(), nullptr), "read a dataset's shape");
  return {sizes.begin(), sizes.begin() + rank};
}

std::filesystem::path file_holding(hid_t object) {
  return text_from([&](char* text, std::size_t size) { return H5Fget_name(object, text, size); });
}

std::filesystem::path resolved(const std::filesystem::path& referrer, const std::filesystem::path& name) {
  if (name == ".") return referrer;
  std::error_code ignored;
  const std::filesystem::path folder = referrer.parent_path();
  const std::filesystem::path real_folder = std::filesystem::canonical(referrer, ignored).parent_path();
  for (const auto& candidate : {folder / name, real_folder / name, folder / name.filename()}) {
    if (std::filesystem::exists(candidate, ignored)) return candidate;
  }
  return folder / name;
}

std::optional<std::filesystem::path> external_file(hid_t file, const std::string& link) {
  H5L_info_t info{};
  if (H5Lget_info(file, link.c_str(), &info, H5P_DEFAULT) < 0 || info.type != H5L_TYPE_EXTERNAL) return {};
  std::vector<char> value(info.u.val_size);
  const char* name = nullptr;
  h5::check(H5Lget_val(file, link.c_str(), value.data(), value.size(), H5P_DEFAULT), "read a link");
  h5::check(H5Lunpack_elink_val(value.data(), value.size(), nullptr, &name, nullptr), "read a link");
  return resolved(file_holding(file), name);
}

SourceName source_file_name(hid_t creation, std::size_t mapping) {
  return unescaped(text_from(
      [&](char* text, std::size_t size) { return H5Pget_virtual_filename(creation, mapping, text, size); }));
}

SourceName source_dataset_name(hid_t creation, std::size_t mapping) {
  return unescaped(text_from(
      [&](char* text, std::size_t size) { return H5Pget_virtual_dsetname(creation, mapping, text, size); }));
}

std::optional<double> number_at(hid_t place, const std::string& path) {
  if (!has_dataset(place, path)) return std::nullopt;
  const h5::Handle dataset = open_dataset(place, path);
  const h5::Handle space(H5Dget_space(dataset), "read a dataset's shape");
  double value = 0;
  if (H5Sget_simple_extent_npoints(space) != 1 ||
      H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value) < 0) {
    return std::nullopt;
  }
  return value;
}

std::vector<std::string> texts_at(hid_t place, const std::string& path, const char* attribute) {
  constexpr std::string_view doing = "read text";
  if (attribute == nullptr) {
    if (!has_dataset(place, path)) return {};
    const h5::Handle dataset = open_dataset(place, path);
    return read_texts(
        {H5Dget_type(dataset), doing}, {H5Dget_space(dataset), doing},
        [&](hid_t type, void* out) { return H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, out); });
  }
  if (H5Aexists_by_name(place, path.c_str(), attribute, H5P_DEFAULT) <= 0) return {};
  const h5::Handle opened(H5Aopen_by_name(place, path.c_str(), attribute, H5P_DEFAULT, H5P_DEFAULT), doing);
  return read_texts({H5Aget_type(opened), doing}, {H5Aget_space(opened), doing},
                    [&](hid_t type, void* out) { return H5Aread(opened, type, out); });
}

}  // namespace scatterd::h5in
