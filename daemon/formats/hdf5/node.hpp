// Groups, attributes and fixed-size datasets of a NeXus file. Every function needs h5::lock() held, and may
// throw h5::Error.
#pragma once

#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "daemon/formats/hdf5/handle.hpp"

namespace scatterd {

template <class T>
hid_t hdf5_type() {
  if constexpr (std::is_same_v<T, double>) return H5T_NATIVE_DOUBLE;
  if constexpr (std::is_same_v<T, float>) return H5T_NATIVE_FLOAT;
  constexpr bool has_sign = std::is_signed_v<T>;
  if constexpr (sizeof(T) == 1) return has_sign ? H5T_NATIVE_INT8 : H5T_NATIVE_UINT8;
  if constexpr (sizeof(T) == 2) return has_sign ? H5T_NATIVE_INT16 : H5T_NATIVE_UINT16;
  if constexpr (sizeof(T) == 4) return has_sign ? H5T_NATIVE_INT32 : H5T_NATIVE_UINT32;
  return has_sign ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64;
}

/// UTF-8 text of `bytes`, padded with zeros; or of any length with H5T_VARIABLE.
h5::Handle text_type(std::size_t bytes);

/// `text` as a value of `text_type(bytes)`, cut at a character boundary if it is too long.
std::string padded(std::string_view text, std::size_t bytes);

/// A dataspace of this shape; a scalar one if `shape` is empty.
h5::Handle space_of(std::span<const hsize_t> shape);

/// Makes a dataspace of `sizes` in which `rows` rows from `first` are selected.
h5::Handle rows_of(std::vector<hsize_t> sizes, hsize_t first, hsize_t rows);

/// An open group or dataset.
class Node {
 public:
  explicit Node(h5::Handle handle) : handle_(std::move(handle)) {}
  static Node root_of(hid_t file);

  hid_t id() const { return handle_; }

  const Node& attribute(const char* name, const std::string& text) const;
  const Node& attribute(const char* name, const std::vector<std::string>& texts) const;
  const Node& attribute(const char* name, std::int64_t number) const;

  // These create a member of a group.
  Node group(const std::string& name, const char* nexus_class) const;
  Node text(const std::string& name, const std::string& text) const;
  Node flag(const std::string& name, bool value) const;
  Node dataset(const std::string& name, hid_t type, hid_t space, hid_t creation = H5P_DEFAULT) const;
  void link(const std::string& name, const char* target) const;

  /// Unlike `text`, the value can be changed later, while readers have the file open (SWMR).
  Node fixed_text(const std::string& name, std::string_view text, std::size_t bytes) const;

  template <class T>
  Node number(const std::string& name, T value) const {
    return filled(name, hdf5_type<T>(), {}, &value);
  }

  template <class T>
  Node list(const std::string& name, const std::vector<T>& values) const {
    return filled(name, hdf5_type<T>(), {values.size()}, values.data());
  }

  template <class T>
  Node array(const std::string& name, const std::vector<hsize_t>& shape, const T* values) const {
    return filled(name, hdf5_type<T>(), shape, values);
  }

  // These act on an existing member of a group.
  Node open(const std::string& name) const;
  void remove(const std::string& name) const;

  // These overwrite the value of a scalar dataset.
  void set_number(std::uint64_t value) const;
  void set_fixed_text(std::string_view text) const;

 private:
  Node filled(const std::string& name, hid_t type, const std::vector<hsize_t>& shape, const void* data) const;
  void write(hid_t type, const void* data) const;
  const Node& set_attribute(const char* name, hid_t type, const std::vector<hsize_t>& shape,
                            const void* data) const;

  h5::Handle handle_;
};

}  // namespace scatterd
