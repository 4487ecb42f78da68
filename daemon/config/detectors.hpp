// A config for several detectors. It becomes a plain config for each detector and each joined pattern, so
// the rest of the daemon, and whatever reads the config in a result file, sees one detector at a time.
#pragma once

#include "daemon/base/passing_fault.hpp"
#include "daemon/config/document.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

/// Reads a document that has `detectors` and conforms to the schema. The result itself has only what all
/// share, and its `inputs` are those that bring late values for all. Each detector has a joined pattern's
/// bins as one more integration, its *part* of that pattern. Throws InputError.
Config read_several_detectors(const Document& document, const std::filesystem::path& folder);

/// Throws InputError if the config is for several detectors. `user` names what takes only one.
void check_is_one_detector(const Config& config, std::string_view user);

/// Gives the configs of the detectors, which is the config itself if it is for one.
std::span<const Config> detectors_of(const Config& config);

/// Gives the detector's fraction of what all the config's detectors have of the memory.
double share_of_memory(const Config& config, const Config& detector);

/// The value that is 1 in the rows of a joined pattern that lack this detector, and else 0.
inline std::string lacking_value(const std::string& detector) {
  return "lacks_" + detector;
}

/// All that is needed to make one joined pattern.
struct JoinedSettings {
  /// The config under which its series open. It has one integration, and that name as its `detector`.
  Config config;
  std::vector<std::size_t> detectors;  ///< Their indices in Config::detectors.
  double timeout_s = 0;
  bool pairs_by_name = true;  ///< Otherwise series are paired in the order in which they open.
};
JoinedSettings joined_settings(const Config& config, std::size_t index);

/// Gives a joined pattern and all its parts this range.
void set_joined_range(Config& config, std::size_t index, std::array<double, 2> radial_range);

/// Runs `action`, and puts the detector's or joined pattern's `name` before the text of an InputError.
template <class Action>
auto on_behalf_of(const std::string& name, Action action) {
  const std::string prefix = name.empty() ? "" : name + ": ";
  try {
    return action();
  } catch (const PassingFault& error) {
    throw PassingFault("{}{}", prefix, error.what());
  } catch (const InputError& error) {
    throw InputError("{}{}", prefix, error.what());
  }
}

}  // namespace scatterd
