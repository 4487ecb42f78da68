// With several detectors, every topic starts with "detectors/NAME/", for a detector or a joined pattern.
#pragma once

#include <string>
#include <string_view>

namespace scatterd {

inline constexpr std::string_view detectors_prefix = "detectors/";

/// Gives what comes before the topics of this detector, which is nothing if it has no name.
inline std::string topic_prefix(std::string_view detector) {
  return detector.empty() ? "" : std::string(detectors_prefix).append(detector) + '/';
}

/// Gives the name of the detector that a topic belongs to, or an empty text.
inline std::string_view detector_of_topic(std::string_view topic) {
  const std::size_t end = topic.find('/', detectors_prefix.size());
  if (!topic.starts_with(detectors_prefix) || end == std::string_view::npos) return {};
  return topic.substr(detectors_prefix.size(), end - detectors_prefix.size());
}

}  // namespace scatterd
