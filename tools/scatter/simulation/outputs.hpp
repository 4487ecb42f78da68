// Where a simulated series goes: to a socket or to files, with what is needed to reduce it.
#pragma once

#include "tools/scatter/progress.hpp"
#include "tools/scatter/replay/sender.hpp"
#include "tools/scatter/simulation/sample.hpp"

namespace scatterd {

class Node;

class SimulatedSeries {
 public:
  /// Frame k is the generator's frame k modulo `distinct`, since making frames is slower than sending them.
  SimulatedSeries(const Workload& workload, std::string name, std::uint64_t length, std::uint64_t seed,
                  std::uint64_t distinct);

  /// One series of a sample, with the frames that `sample_frames` gave for it.
  SimulatedSeries(const Sample& sample, const SampleSeries& series, std::uint64_t seed, EncodedFrames frames);

  const std::string& name() const { return name_; }

  /// Stops early, with an end message, once the process is `interrupted`. This object must outlive `sender`.
  void send(Sender& sender, std::size_t frames_per_message, Progress& progress) const;

  /// Writes FOLDER/NAME_00000.cbf and so on, for byte_offset or raw frames. No file is overwritten.
  void write_cbf_files(const std::filesystem::path& folder, Progress& progress) const;

  /// Writes a new file with the stack /entry/data/data. The frames must be raw or have an HDF5 filter.
  /// A sample's monitors and values go to /entry/values, as in a result file.
  void write_stack(const std::filesystem::path& path, Progress& progress) const;

 private:
  Frame frame(std::uint64_t id) const;
  void write_values(const Node& entry) const;

  Workload workload_;
  std::string name_;
  std::uint64_t length_, seed_;
  EncodedFrames encoded_;
  std::vector<std::string> value_names_;
  std::function<Exposure(std::uint64_t)> exposure_;  ///< Only a sample has it.
  std::function<bool(std::uint64_t)> is_lost_;
};

/// Writes the workload's PONI file. Like `write_config`, it throws InputError rather than replace a file that
/// holds something else.
void write_poni(const Workload& workload, const std::filesystem::path& path);

/// Writes what a user has before an experiment: a frame of the sample's calibrant, and its CIF files or its
/// mask. Gives a line about each file.
std::string write_preparations(const Sample& sample, std::uint64_t seed, const std::filesystem::path& folder);

/// Writes a config for the workload, whose daemon is at the other end of the sender's links. With a
/// `sample`, it has that sample's settings, and the files that they name are written beside it.
void write_config(const Workload& workload, const SenderOptions& sender, const std::filesystem::path& poni,
                  const std::filesystem::path& path, const Sample* sample);

}  // namespace scatterd
