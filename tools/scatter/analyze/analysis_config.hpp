#pragma once

#include "tools/scatter/analyze/stored_series.hpp"

namespace scatterd {

/// Joins what a file's config says of how its curves were made with what `given` asks to be done with them.
/// The result has only the integrations of `given`, and nothing that needs frames or sockets. Throws
/// InputError if the file cannot give what is asked.
Config config_for_stored(const Config& given, const StoredSeries& stored);

/// Adds a file's values to those of the config, but for those that were computed from its curves, since the
/// curves may change. Gives the names of those that the config neither computes anew nor names as its values.
std::vector<std::string> keep_stored_values(Config& config, const StoredSeries& stored);

/// Gives the background that an integration's frames had when the file was written, or null. It needs
/// h5::lock() held.
std::shared_ptr<const StoredBackground> recorded_background(hid_t file, const PatternAxes& axes);

}  // namespace scatterd
