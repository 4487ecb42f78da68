// The result files that are to be joined. These need h5::lock() held, and throw InputError.
#pragma once

#include <deque>
#include <filesystem>
#include <map>

#include "daemon/outputs/nexus/layout.hpp"

namespace scatterd {

struct Part {
  std::string name;  ///< As it was given.
  std::string link;  ///< As the merged file names it.
  h5::Handle file;
  std::vector<FrameState> states;
  std::map<std::uint32_t, std::uint32_t> revisions;  ///< The merged file's number for each of its own.

  bool has_frames() const { return !entry_text(file, "process/frame_dtype").empty(); }
  std::vector<hsize_t> sizes(const std::string& path) const;  ///< None if there is no such dataset.
};

struct Parts {
  /// They must be closed, and have the same outputs and axes. Unless they may be `mixed`, each must also
  /// share a revision (settings, geometry and corrections) with the others.
  Parts(const std::vector<std::string>& names, const std::filesystem::path& output, bool mixed);

  std::deque<Part> all;
  const Part* first = nullptr;  ///< That has a frame.
  std::string revision_lines;   ///< For /entry/process/revisions.
};

}  // namespace scatterd
