#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

/// Gives the files of each of the config's detectors. With several, an argument NAME=FILES starts those of
/// the detector NAME. Files before any name are for all, whose inputs must then each name a channel.
/// Detectors that get no files are taken out of the config, with the joined patterns that need them. Throws
/// InputError.
std::vector<std::vector<std::string>> files_of_detectors(Config& config,
                                                         const std::vector<std::string>& arguments);

/// Gives the channel that the inputs of one of several detectors name, or an empty text.
std::string channel_of(const Config& detector);

}  // namespace scatterd
