#include "tools/scatter/new_hdf5_file.hpp"

#include "daemon/base/draft_file.hpp"

namespace scatterd {

void write_new_hdf5(const std::filesystem::path& path, const std::function<void(const Node& root)>& fill) {
  check_is_free(path);
  const DraftFile draft(path);
  const auto held = h5::lock();
  const std::string doing = "write " + path.string();
  h5::Handle file(H5Fcreate(draft.path().c_str(), H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT), doing);
  fill(Node::root_of(file));
  file.close(doing);
  draft.publish();
}

}  // namespace scatterd
