#include "tools/scatter/reduce/detector_files.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/base/log.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

std::string channel_of(const Config& detector) {
  for (const InputConfig& input : detector.inputs) {
    if (!input.channel.empty() && !detector.detector.empty()) return input.channel;
  }
  return "";
}

std::vector<std::vector<std::string>> files_of_detectors(Config& config,
                                                         const std::vector<std::string>& arguments) {
  if (config.detectors.empty()) return {arguments};
  std::vector<std::string> names(config.detectors.size());
  std::ranges::transform(config.detectors, names.begin(), &Config::detector);
  std::map<std::string, std::vector<std::string>> files;
  std::vector<std::string> takers = names;
  bool is_named = false;
  for (std::string argument : arguments) {
    const auto named = std::ranges::find_if(names, [&](const std::string& name) {
      return lowercase(argument).starts_with(lowercase(name) + '=');
    });
    if (named != names.end()) {
      takers = {*named};
      is_named = true;
      argument.erase(0, named->size() + 1);
    }
    if (!is_named && std::ranges::any_of(config.detectors, &std::string::empty, channel_of))
      throw InputError("say whose files {} are, as in {}=FILES; the detectors are {}", quoted_text(argument),
                       names.front(), fmt::join(names, ", "));
    for (const std::string& name : takers) {
      if (!argument.empty()) files[name].push_back(argument);
    }
  }
  if (files.empty()) throw InputError("no detector has been given files");
  const auto has_no_files = [&](const std::string& name) { return !files.contains(name); };
  std::erase_if(config.joined, [&](const JoinedConfig& joined) {
    const auto absent = std::ranges::find_if(joined.detectors, has_no_files);
    if (absent != joined.detectors.end())
      log_warning("{} is not made, since {} has no files", joined.integration.name, *absent);
    return absent != joined.detectors.end();
  });
  std::erase_if(config.detectors, [&](const Config& detector) { return has_no_files(detector.detector); });
  std::vector<std::vector<std::string>> all;
  all.reserve(config.detectors.size());
  for (const Config& detector : config.detectors) all.push_back(files.at(detector.detector));
  return all;
}

}  // namespace scatterd
