// The request is {"integration": NAME, "windows": WINDOW}, the same with "fits", or {"mask": MASK}. WINDOW is
// as in the config. MASK is as `write_drawn_mask` takes it; with "replace" it drops what was drawn before.
#include "daemon/service/page/keep.hpp"

#include <unistd.h>

#include <algorithm>

#include "daemon/base/files.hpp"
#include "daemon/config/detectors.hpp"
#include "daemon/service/page/config_edit.hpp"
#include "daemon/service/page/drawn_mask.hpp"
#include "daemon/service/page/replies.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

/// A change of a config's text, and the settings that must follow from it.
struct Draft {
  std::string text;
  ConfigPlace top;  ///< The place of this detector's settings in the text.
  Json expected;
  Json own;  ///< What the text has at `top`. It lacks what a detector takes from elsewhere.

  ConfigPlace place(const ConfigPlace& below) const {
    ConfigPlace whole = top;
    whole.insert(whole.end(), below.begin(), below.end());
    return whole;
  }
};

/// The page cannot make a change, for this reason, though an editor can.
struct NeedsEditor : InputError {
  using InputError::InputError;
};

/// Gives JSON in ASCII, which suits a file in any encoding that has not been converted.
std::string written(const Json& value) {
  if (value.is_primitive()) return value.dump(-1, ' ', true);
  std::string members;
  for (const auto& item : value.items()) {
    members += members.empty() ? "" : ", ";
    members += (value.is_object() ? written(item.key()) + ": " : "") + written(item.value());
  }
  return value.is_object() ? "{" + members + "}" : "[" + members + "]";
}

void add_to_integration(Draft& draft, const Config& config, const Json& request) {
  const std::string& name = text_member(request, "integration");
  const auto index = static_cast<std::size_t>(
      std::ranges::find(config.integrations, name, &IntegrationConfig::name) - config.integrations.begin());
  if (index == config.integrations.size())
    throw InputError("the config has no integration {}", quoted_text(name));
  if (index >= draft.own.value("integrations", Json::array()).size())
    throw NeedsEditor("{} is not one of {}'s own integrations", name, config.detector);
  const char* key = member(request, "fits") != nullptr ? "fits" : "windows";
  const Json& item = required_member(request, key);
  draft.text = with_item(draft.text, draft.place({"integrations", index, key}), written(item));
  draft.expected["integrations"][index][key].push_back(item);
}

/// All that was drawn is in one file, which takes the place of the former in the config's list.
fs::path add_mask(Draft& draft, const Config& config, const Json& request, const fs::path& config_folder) {
  std::vector<std::string> masks = config.corrections.further_masks;
  if (!config.corrections.mask.empty()) masks.insert(masks.begin(), config.corrections.mask);
  if (!masks.empty() && !draft.own.contains(Json::json_pointer("/corrections/mask")))
    throw NeedsEditor("{} takes its masks from the top of the config", config.detector);
  const auto former =
      std::ranges::find_if(masks, [](const std::string& mask) { return is_drawn_mask(mask); });
  const bool joins = former != masks.end() && !request.value("replace", false);
  // If the config's folder is read-only, the config will not be saved either, and so never names the file.
  const bool is_beside = access(config_folder.c_str(), W_OK) == 0 || !config.write;
  fs::path file = write_drawn_mask(request, config, joins ? *former : "",
                                   is_beside ? config_folder : config.write->directory);
  const Json name = (is_beside ? file.filename() : file).string();
  Json& listed = draft.expected["corrections"]["mask"];
  ConfigPlace place = draft.place({"corrections", "mask"});
  if (former == masks.end()) {
    draft.text = with_item(draft.text, place, written(name));
    if (listed.is_string()) listed = Json::array({listed});
    listed.push_back(name);
    return file;
  }
  const auto index = static_cast<std::size_t>(former - masks.begin());
  if (listed.is_array()) place.emplace_back(index);
  draft.text = with_value(draft.text, place, written(name));
  (listed.is_array() ? listed[index] : listed) = name;
  return file;
}

class Keeper {
 public:
  explicit Keeper(ConfigAccess access)
      : access_(std::move(access)), folder_((fs::current_path() / access_.file).parent_path()) {}

  Reply keep(const std::string& page, const Json& request) {
    const std::lock_guard one_at_a_time(mutex_);
    try {
      return change(page, request);
    } catch (const NeedsEditor& error) {
      throw InputError("{}, so please edit {} by hand", error.what(), access_.file.string());
    }
  }

 private:
  Reply change(const std::string& page, const Json& request) {
    const std::shared_ptr<const Config> whole = access_.running();
    const std::span<const Config> detectors = detectors_of(*whole);
    const auto running = std::ranges::find(detectors, page, &Config::detector);
    if (running == detectors.end()) throw NeedsEditor("{} is a joined pattern", page);
    const auto index = static_cast<std::size_t>(running - detectors.begin());
    const std::string stored = stored_text();
    const Json settings = Json::parse(whole->json);
    Draft draft{text_in_force(settings, stored), {}, Json::parse(running->json), settings};
    if (!whole->detectors.empty()) {
      draft.top = {"detectors", index};
      draft.own = settings.at("detectors").at(index);
    }
    fs::path mask;
    Reloaded outcome;
    try {
      if (const Json* drawn = member(request, "mask")) {
        mask = add_mask(draft, *running, *drawn, folder_);
      } else {
        add_to_integration(draft, *running, request);
      }
      const Config changed = parsed(draft.text);
      if (Json::parse(detectors_of(changed)[index].json) != draft.expected)
        throw NeedsEditor("this would change other settings too");
      outcome = access_.replace(draft.text);
    } catch (...) {
      std::error_code ignored;
      if (!mask.empty()) fs::remove(mask, ignored);
      throw;
    }
    const bool is_saved = stored_text() == draft.text;
    unsaved_ = is_saved ? std::nullopt : std::optional(Unsaved{stored, draft.text});
    return json_reply({{"revision", outcome.revision},
                       {"saved", is_saved},
                       {"file", access_.file.filename().string()},
                       {"warnings", outcome.warnings}});
  }

  /// A text that is in force though the file could not be replaced, and what the file had then.
  struct Unsaved {
    std::string stored, text;
  };

  /// Gives the file's bytes as they are, unless it has UTF-16 or UTF-32.
  std::string stored_text() const {
    const std::string stored(text_of(read_file(access_.file, max_text_bytes)));
    return stored.find('\0') == std::string::npos ? stored : clean_text(stored, "the config");
  }

  Config parsed(const std::string& text) const {
    return parse_config(clean_text(text, "the config"), folder_);
  }

  /// Someone may be in the middle of editing the file. That work is neither put in force nor overwritten.
  std::string text_in_force(const Json& settings, const std::string& stored) const {
    std::vector<std::string> texts{stored};
    if (unsaved_ && unsaved_->stored == stored) texts.push_back(unsaved_->text);
    for (const std::string& text : texts) {
      try {
        if (Json::parse(parsed(text).json) == settings) return text;
      } catch (const InputError&) {
        break;
      }
    }
    throw InputError("{} differs from the config in force; reload it first", access_.file.string());
  }

  const ConfigAccess access_;
  const fs::path folder_;
  std::mutex mutex_;
  std::optional<Unsaved> unsaved_;
};

}  // namespace

KeepRoutes keep_routes(ConfigAccess access) {
  return [keeper = std::make_shared<Keeper>(std::move(access))](const std::string& member) {
    const auto answer = [keeper, member](const Request& request) {
      try {
        return keeper->keep(member, parse_json_object(bytes_of(request.body), "the request"));
      } catch (const Json::exception& error) {
        throw InputError("the request is not as the page sends it: {}", error.what());
      }
    };
    return HttpRoute{"POST", "/live/keep", answer};
  };
}

}  // namespace scatterd
