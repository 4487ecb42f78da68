// Moves the objects of a checked document into the structs of config.hpp. A new key needs an entry in
// config/config.schema.json, a field in config.hpp, and a line in a function `read`.
// Section finds `read` by its arguments, so those that one file keeps to itself are in an inline namespace.
#pragma once

#include "daemon/config/document.hpp"
#include "scatterd/config.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

/// An object of a document that conforms to the schema. An absent key leaves its field as it is.
struct Section {
  const Document& object;
  std::string place;  ///< The prefix of its keys in messages. It is empty, or ends with a dot.
  const std::filesystem::path& folder;

  bool has(const char* key) const { return object.contains(key); }

  template <class T>
  void value(const char* key, T& field) const {
    if (has(key)) field = object[key].get<T>();
  }

  template <class T>
  void value(const char* key, std::optional<T>& field) const {
    if (has(key)) field = object[key].get<T>();
  }

  void value(const char* key, Factor& field) const {
    if (has(key)) field = object[key].is_string() ? Factor(text(key)) : Factor(object[key].get<double>());
  }

  /// Gives the files of a key that may be one name or a list of them.
  std::vector<std::filesystem::path> paths(const char* key) const {
    std::vector<std::filesystem::path> all;
    for (const std::string name : object.value(key, Document::array())) {
      if (!name.empty()) all.push_back(folder / name);
    }
    return all;
  }

  void need_one_of(const char* first, const char* second) const {
    if (has(first) == has(second))
      throw InputError("give exactly one of {0}{1} and {0}{2}", place, first, second);
  }

  void refuse_beside(const char* key, std::initializer_list<const char*> others) const {
    for (const char* other : others) {
      if (has(key) && has(other)) throw InputError("{0}{1} cannot go with {0}{2}", place, other, key);
    }
  }

  std::string text(const char* key) const { return object.value(key, std::string()); }

  template <class Path>
  void path(const char* key, Path& field) const {
    if (!text(key).empty()) field = folder / text(key);
  }

  template <class T>
  void section(const char* key, T& field) const {
    if (has(key)) read(Section{object[key], place + key + ".", folder}, field);
  }

  template <class T>
  void section(const char* key, std::optional<T>& field) const {
    if (has(key)) section(key, field.emplace(T{}));
  }

  template <class T>
  void sections(const char* key, std::vector<T>& list) const {
    for (const Document& item : object.value(key, Document::array())) {
      const Section next{item, fmt::format("{}{}[{}].", place, key, list.size()), folder};
      read(next, list.emplace_back());
    }
  }
};

void read(const Section& in, Binning& binning);
void read(const Section& in, IntegrationConfig& integration);

/// Reads the keys that say what is computed from the frames.
void read_stages(const Section& in, Config& config);

/// Reads all keys but `detectors` and `joined`.
void read(const Section& in, Config& config);

}  // namespace scatterd
