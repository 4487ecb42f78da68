#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace scatterd {

/// The `key = value ;` entries of an EDF or SMV header. Keys match in any letter case, and values are in
/// lower case.
class TextHeader {
 public:
  static constexpr std::size_t most_bytes = 1 << 20;

  /// `format` names the header in errors.
  explicit TextHeader(std::string_view format, std::string_view text = "");

  bool contains(std::string_view key) const;
  /// Is empty for an absent key.
  std::string_view text(std::string_view key) const;
  /// These two throw InputError for a value that is no such number. The first also does so for an absent key
  /// that has no `fallback`.
  std::uint64_t number(std::string_view key, std::optional<std::uint64_t> fallback = {}) const;
  std::optional<double> real(std::string_view key) const;

  /// Gives an entry, or else the position of the counter or motor of that name in the ESRF's lists.
  std::optional<std::string> entry(std::string_view key) const;

  /// Takes the entries of a general header that this one lacks, but for sizes.
  void inherit(const TextHeader& general);

 private:
  std::string_view format_;
  std::map<std::string, std::string, std::less<>> entries_;
};

}  // namespace scatterd
