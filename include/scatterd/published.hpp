// The JSON header (part 1) of what the daemon publishes; proto/README.md is the specification.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frame.hpp"

namespace scatterd {

/// Rises only when a key changes its meaning or goes away; readers skip keys that they do not know.
inline constexpr std::uint64_t published_version = 1;

enum class Topic : std::uint8_t {
  start,
  pattern,
  events,
  end,
  values,
  average,
  series_average,
  image,
  g2,
  columns,
  map,
  slices
};

/// Gives part 0 of a message, such as "start/". The topics of an integration or of another column group end
/// in its name: "pattern/NAME/", "columns/NAME/".
std::string topic_text(Topic topic, std::string_view integration = {});

/// Empty for a topic that this version does not know.
std::optional<Topic> topic_of(std::string_view text);

/// Describes one further part: little-endian and C-ordered.
struct PublishedArray {
  std::string name;
  std::string dtype;  ///< numpy's name.
  std::vector<std::uint64_t> shape;
};

/// NaN and empty texts are null in JSON.
struct PublishedHeader {
  template <class T>
  using Named = std::vector<std::pair<std::string, T>>;

  std::string name, run, series;
  std::uint64_t seq = 0;      ///< Counts the messages of one topic in one run, from 0.
  bool continuation = false;  ///< The series holds late frames of a closed one of this name.
  std::vector<PublishedArray> arrays;

  // These have an entry for each frame, so they are empty in start and end messages.
  std::vector<std::uint64_t> ids;
  std::vector<double> time, monitor;
  Named<std::vector<double>> values;

  // pattern and averages:
  std::string unit;
  std::optional<double> wavelength;  ///< In metres.
  std::vector<bool> bad_monitor;     ///< One for each frame of a pattern message.

  // events:
  Shape shape;
  std::vector<bool> events_left_out;

  // start and end:
  std::string meta;  ///< JSON text. In end, empty unless the start message came after the first frames.
  std::string file, write_error;

  // start:
  std::optional<std::uint64_t> frames;

  // end:
  std::string reason, first_error;
  std::uint64_t length = 0, bad_monitors = 0;
  Named<std::uint64_t> totals;

  /// For each frame that has a time, the revision of the config that it was reduced with.
  std::vector<std::uint32_t> revision;
  /// The flag columns of the message's group, each under the key GROUP_COLUMN. They are only written.
  Named<std::vector<bool>> flags;
  std::string verdict;      ///< Of end.
  std::string second_unit;  ///< Of a map's patterns and averages.
};

/// Writes the keys that belong to `topic`.
std::string write_published_header(Topic topic, const PublishedHeader& header);

/// Reads the header of any topic; absent keys keep their defaults. Throws InputError for other text.
PublishedHeader read_published_header(std::string_view text);

/// The part that holds the array `name`, of the parts after the header; empty if there is no such array.
/// Throws InputError if the part is absent or not of the size that the header gives.
std::optional<Bytes> published_array(const PublishedHeader& header, std::span<const Bytes> parts,
                                     std::string_view name);

}  // namespace scatterd
