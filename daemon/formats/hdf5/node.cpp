#include "daemon/formats/hdf5/node.hpp"

#include "daemon/base/utf8.hpp"

namespace scatterd {
namespace {

constexpr std::string_view making_type = "make a type";

h5::Handle utf8_names() {
  constexpr std::string_view doing = "set the encoding of names";
  h5::Handle properties(H5Pcreate(H5P_LINK_CREATE), doing);
  h5::check(H5Pset_char_encoding(properties, H5T_CSET_UTF8), doing);
  return properties;
}

/// The enumeration that h5py reads as bool.
h5::Handle flag_type() {
  h5::Handle type(H5Tenum_create(H5T_NATIVE_INT8), making_type);
  for (const std::int8_t value : {std::int8_t{0}, std::int8_t{1}}) {
    h5::check(H5Tenum_insert(type, value == 0 ? "FALSE" : "TRUE", &value), making_type);
  }
  return type;
}

}  // namespace

h5::Handle text_type(std::size_t bytes) {
  h5::Handle type(H5Tcopy(H5T_C_S1), making_type);
  h5::check(H5Tset_size(type, bytes), making_type);
  h5::check(H5Tset_cset(type, H5T_CSET_UTF8), making_type);
  if (bytes != H5T_VARIABLE) h5::check(H5Tset_strpad(type, H5T_STR_NULLPAD), making_type);
  return type;
}

std::string padded(std::string_view text, std::size_t bytes) {
  std::string value(utf8_prefix(text, bytes));
  value.resize(bytes);
  return value;
}

h5::Handle space_of(std::span<const hsize_t> shape) {
  return {H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr), "make a dataspace"};
}

h5::Handle rows_of(std::vector<hsize_t> sizes, hsize_t first, hsize_t rows) {
  h5::Handle space = space_of(sizes);
  std::vector<hsize_t> corner(sizes.size());
  corner.at(0) = first;
  sizes[0] = rows;
  h5::check(H5Sselect_hyperslab(space, H5S_SELECT_SET, corner.data(), nullptr, sizes.data(), nullptr),
            "choose rows");
  return space;
}

Node Node::root_of(hid_t file) {
  return Node({H5Gopen2(file, "/", H5P_DEFAULT), "open the root group"});
}

const Node& Node::set_attribute(const char* name, hid_t type, const std::vector<hsize_t>& shape,
                                const void* data) const {
  constexpr std::string_view doing = "write an attribute";
  const h5::Handle made(H5Acreate2(id(), name, type, space_of(shape), H5P_DEFAULT, H5P_DEFAULT), doing);
  h5::check(H5Awrite(made, type, data), doing);
  return *this;
}

const Node& Node::attribute(const char* name, const std::string& text) const {
  const char* pointer = text.c_str();
  return set_attribute(name, text_type(H5T_VARIABLE), {}, &pointer);
}

const Node& Node::attribute(const char* name, const std::vector<std::string>& texts) const {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return set_attribute(name, text_type(H5T_VARIABLE), {texts.size()}, pointers.data());
}

const Node& Node::attribute(const char* name, std::int64_t number) const {
  return set_attribute(name, H5T_NATIVE_INT64, {}, &number);
}

Node Node::group(const std::string& name, const char* nexus_class) const {
  Node made(
      {H5Gcreate2(id(), name.c_str(), utf8_names(), H5P_DEFAULT, H5P_DEFAULT), "make the group " + name});
  made.attribute("NX_class", nexus_class);
  return made;
}

Node Node::dataset(const std::string& name, hid_t type, hid_t space, hid_t creation) const {
  return Node({H5Dcreate2(id(), name.c_str(), type, space, utf8_names(), creation, H5P_DEFAULT),
               "make the dataset " + name});
}

void Node::write(hid_t type, const void* data) const {
  constexpr std::string_view doing = "write a dataset";
  // For each text, HDF5 would otherwise clear two conversion buffers of 1 MiB.
  const h5::Handle transfer(H5Pcreate(H5P_DATASET_XFER), doing);
  h5::check(H5Pset_buffer(transfer, 4096, nullptr, nullptr), doing);
  h5::check(H5Dwrite(id(), type, H5S_ALL, H5S_ALL, transfer, data), doing);
}

Node Node::filled(const std::string& name, hid_t type, const std::vector<hsize_t>& shape,
                  const void* data) const {
  Node made = dataset(name, type, space_of(shape));
  made.write(type, data);
  return made;
}

Node Node::text(const std::string& name, const std::string& text) const {
  const char* pointer = text.c_str();
  return filled(name, text_type(H5T_VARIABLE), {}, &pointer);
}

Node Node::fixed_text(const std::string& name, std::string_view text, std::size_t bytes) const {
  return filled(name, text_type(bytes), {}, padded(text, bytes).data());
}

Node Node::flag(const std::string& name, bool value) const {
  const std::int8_t stored = value ? 1 : 0;
  return filled(name, flag_type(), {}, &stored);
}

void Node::link(const std::string& name, const char* target) const {
  h5::check(H5Lcreate_soft(target, id(), name.c_str(), H5P_DEFAULT, H5P_DEFAULT), "make the link " + name);
}

Node Node::open(const std::string& name) const {
  return Node({H5Oopen(id(), name.c_str(), H5P_DEFAULT), "open " + name});
}

void Node::remove(const std::string& name) const {
  h5::check(H5Ldelete(id(), name.c_str(), H5P_DEFAULT), "remove " + name);
}

void Node::set_number(std::uint64_t value) const {
  write(H5T_NATIVE_UINT64, &value);
}

void Node::set_fixed_text(std::string_view text) const {
  const h5::Handle type(H5Dget_type(id()), making_type);
  write(type, padded(text, H5Tget_size(type)).data());
}

}  // namespace scatterd
