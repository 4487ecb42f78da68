#include "tools/scatter/output_name.hpp"

#include "daemon/base/draft_file.hpp"
#include "daemon/outputs/nexus/file_name.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

namespace fs = std::filesystem;

fs::path absolute_output(const fs::path& given) {
  fs::path output = fs::weakly_canonical(fs::absolute(given));
  if (!output.has_filename() || fs::is_directory(output))
    throw InputError("the output {} is a folder; name a file in it", given.string());
  return output;
}

void check_is_free(const fs::path& output, bool may_replace) {
  if (fs::exists(output) && (!may_replace || !fs::is_regular_file(output)))
    throw InputError("the output {} exists; choose another name, or give --overwrite", output.string());
}

fs::path give_name(const fs::path& closed, const fs::path& output, bool replaces) {
  if (!replaces)
    return take_free_path(output, [&](const fs::path& to) { return rename_exclusively(closed, to); });
  fs::rename(closed, output);
  return output;
}

}  // namespace scatterd
