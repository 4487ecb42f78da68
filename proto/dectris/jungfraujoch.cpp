#include "proto/dectris/jungfraujoch.hpp"

#include <cmath>

namespace scatterd {

Json with_users_keys(Json user_data) {
  if (const Json* appendix = member(user_data, "user"); appendix != nullptr && appendix->is_object()) {
    const Json keys = *appendix;
    user_data.insert(keys.begin(), keys.end());
  }
  return user_data;
}

void add_image_numbers(const CborItem& image, const std::vector<std::string>& names,
                       std::vector<double>& values) {
  using Kind = CborItem::Kind;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const CborItem* item = image.find(names[i]);
    if (item == nullptr ||
        (item->kind != Kind::count && item->kind != Kind::negative && item->kind != Kind::real))
      continue;
    values.resize(names.size(), no_value);
    if (const Json number = to_json(*item); number.is_number() && std::isnan(values[i]))
      values[i] = number.get<double>();
  }
}

}  // namespace scatterd
