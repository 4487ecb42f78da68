#include "daemon/service/profile_table.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace scatterd {

std::string profile_table(const std::vector<Profile::Summary>& profile) {
  constexpr std::string_view title = "Stage (times in ms)";
  std::size_t width = title.size();
  for (const Profile::Summary& row : profile) width = std::max(width, row.stage.size());

  std::string table = fmt::format("{:<{}} {:>10} {:>9} {:>9} {:>9} {:>9} {:>9} {:>13}\n", title, width,
                                  "count", "min", "median", "max", "mean", "std", "total");
  const std::size_t line = table.size() - 1;
  double total = 0;
  for (const Profile::Summary& row : profile) {
    const double spent = row.mean * static_cast<double>(row.count);
    total += spent;
    table += fmt::format("{:<{}} {:>10} {:>9.3f} {:>9.3f} {:>9.3f} {:>9.3f} {:>9.3f} {:>13.3f}\n", row.stage,
                         width, row.count, row.min, row.median, row.max, row.mean, row.deviation, spent);
  }
  return table + fmt::format("{:-<{}}\n{:<{}}{:>{}.3f}\n", "", line, "Total", width, total, line - width);
}

}  // namespace scatterd
