// The result files that are to be joined. Every function needs h5::lock() held, and may throw InputError.
#pragma once

#include <deque>
#include <filesystem>
#include <map>

#include "daemon/outputs/nexus/layout.hpp"

namespace scatterd {

struct PartFile {
  std::string name;  ///< This is the path that the user gave.
  std::string link;  ///< This is the path relative to the merged file.
  h5::Handle file;
  std::vector<FrameState> states;
  std::map<std::uint32_t, std::uint32_t> revisions;  ///< Maps its revision numbers to the merged file's.

  bool has_frames() const { return !entry_text(file, "process/frame_dtype").empty(); }
  /// Gives a dataset's shape, which is empty if there is no such dataset.
  std::vector<hsize_t> sizes(const std::string& path) const;
};

struct PartSet {
  /// The files must be closed, and have the same outputs and axes. Unless they may be `mixed`, each must also
  /// share a revision (settings, geometry and corrections) with the others.
  PartSet(const std::vector<std::string>& names, const std::filesystem::path& output, bool mixed);

  std::deque<PartFile> all;
  const PartFile* first = nullptr;  ///< This is the first part that has a frame.
  std::string revision_lines;       ///< This is the text for /entry/process/revisions.
};

}  // namespace scatterd
