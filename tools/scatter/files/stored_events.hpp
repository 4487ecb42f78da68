#pragma once

#include <filesystem>

#include "daemon/formats/hdf5/list_reader.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// The events in a result file, which may still be open for writing. Every function may throw InputError or
/// h5::Error.
class StoredEvents {
 public:
  explicit StoredEvents(const std::filesystem::path& path);

  /// Has the file's own XPCS regions, if any, but no integrations.
  const ReductionInfo& description() const { return description_; }
  Dtype dtype() const { return dtype_; }
  std::optional<double> frame_time() const { return frame_time_; }
  std::optional<double> count_time() const { return count_time_; }
  std::uint32_t static_bins() const { return static_bins_; }
  std::string text(const std::string& path_in_entry) const;

  std::uint64_t frames() const { return present_.size(); }

  /// 1 for each frame that is done and whose events were kept; the others have none.
  const std::vector<std::uint8_t>& present() const { return present_; }
  bool was_left_out(std::uint64_t frame) const { return left_out_[frame] != 0; }
  std::uint64_t count(std::uint64_t frame) const { return present_[frame] != 0 ? lengths_[frame] : 0; }

  /// `pixels` and `counts` must have room for `count(frame)` numbers each. If `dtype` is float32, the counts
  /// are the bits of floats.
  void read(std::uint64_t frame, std::uint32_t* pixels, std::uint32_t* counts) const;

 private:
  void describe();
  void read_static_bins();

  std::string name_;
  h5::Handle file_;
  std::optional<h5in::ListReader> pixels_, counts_;
  ReductionInfo description_;
  Dtype dtype_ = Dtype::uint32;
  std::uint32_t static_bins_ = 1;
  std::optional<double> frame_time_, count_time_;
  std::vector<std::uint8_t> present_, left_out_;
  std::vector<std::uint64_t> starts_;
  std::vector<std::uint32_t> lengths_;
};

}  // namespace scatterd
