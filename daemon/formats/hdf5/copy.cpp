#include "daemon/formats/hdf5/copy.hpp"

#include "daemon/base/draft_file.hpp"
#include "daemon/formats/hdf5/access.hpp"
#include "daemon/formats/hdf5/node.hpp"

namespace scatterd {
namespace {

constexpr std::string_view doing = "copy a part of a file";

}  // namespace

void copy_attributes(hid_t from, hid_t to) {
  const auto copy = [](hid_t owner, const char* name, const H5A_info_t*, void* target) -> herr_t {
    try {
      const h5::Handle old(H5Aopen(owner, name, H5P_DEFAULT), doing), type(H5Aget_type(old), doing),
          space(H5Aget_space(old), doing);
      const h5::Handle made(
          H5Acreate2(*static_cast<hid_t*>(target), name, type, space, H5P_DEFAULT, H5P_DEFAULT), doing);
      std::vector<std::uint8_t> value(H5Tget_size(type) * H5Sget_simple_extent_npoints(space));
      h5::check(H5Aread(old, type, value.data()), doing);
      const herr_t status = H5Awrite(made, type, value.data());
      H5Dvlen_reclaim(type, space, H5P_DEFAULT, value.data());
      return status;
    } catch (const std::exception&) {
      return -1;
    }
  };
  h5::check(H5Aiterate2(from, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, copy, &to), doing);
}

void repack(const std::filesystem::path& path, hid_t access) {
  const DraftFile draft(path);
  const h5::Handle from(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access), doing);
  h5::Handle to(H5Fcreate(draft.path().c_str(), H5F_ACC_EXCL, H5P_DEFAULT, access), doing);
  copy_attributes(Node::root_of(from).id(), Node::root_of(to).id());
  for (const std::string& name : h5in::names_in(from, "/"))
    h5::check(H5Ocopy(from, name.c_str(), to, name.c_str(), H5P_DEFAULT, H5P_DEFAULT), doing);
  to.close(doing);
  draft.replace();
}

}  // namespace scatterd
