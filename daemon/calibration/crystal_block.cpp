// This file is compiled as C++17, since Clang refuses the CIF header of Debian 12's gemmi as C++20.
#include "daemon/calibration/crystal_block.hpp"

#include <algorithm>
#include <gemmi/cif.hpp>
#include <gemmi/numb.hpp>

#include "daemon/base/utf8.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

using Columns = std::map<std::string, std::vector<std::string>>;

Columns columns_of(const gemmi::cif::Block& block) {
  Columns columns;
  const auto column = [&](std::string tag) -> std::vector<std::string>& {
    std::replace(tag.begin(), tag.end(), '.', '_');
    return columns[gemmi::to_lower(tag)] = {};
  };
  const auto plain = [](const std::string& value) { return gemmi::trim_str(gemmi::cif::as_string(value)); };
  for (const gemmi::cif::Item& item : block.items) {
    if (item.type == gemmi::cif::ItemType::Pair) column(item.pair[0]).push_back(plain(item.pair[1]));
    if (item.type != gemmi::cif::ItemType::Loop) continue;
    for (std::size_t i = 0; i < item.loop.width(); ++i) {
      std::vector<std::string>& values = column(item.loop.tags[i]);
      for (std::size_t row = 0; row < item.loop.length(); ++row)
        values.push_back(plain(item.loop.val(row, i)));
    }
  }
  for (auto next = columns.begin(); next != columns.end();) {
    const std::vector<std::string>& values = next->second;
    const bool is_empty =
        std::all_of(values.begin(), values.end(), [](const std::string& value) { return value.empty(); });
    next = is_empty ? columns.erase(next) : std::next(next);
  }
  return columns;
}

gemmi::cif::Document parse(const std::string& text) {
  try {
    return gemmi::cif::read_memory(text.data(), text.size(), "line");
  } catch (const std::exception& error) {
    throw InputError("it is not valid CIF ({})", cut_short(error.what(), 200));
  }
}

}  // namespace

CifBlock::CifBlock(const std::string& text) {
  // A file from a journal has further blocks, with the authors or with the measured pattern and a cell.
  std::string chosen;
  bool has_atoms = false;
  for (const gemmi::cif::Block& block : parse(text).blocks) {
    Columns columns = columns_of(block);
    const bool atoms = columns.count("_atom_site_fract_x") > 0;
    if (atoms && has_atoms) {
      throw InputError("it holds several structures, in data_{} and data_{}; keep one of them",
                       cut_short(chosen, 40), cut_short(block.name, 40));
    }
    if (!atoms && (has_atoms || columns.count("_cell_length_a") == 0)) continue;
    columns_ = std::move(columns);
    chosen = block.name;
    has_atoms = atoms;
  }
}

const std::vector<std::string>& CifBlock::column(std::initializer_list<std::string> tags) const {
  static const std::vector<std::string> none;
  for (const std::string& tag : tags) {
    if (const auto found = columns_.find(tag); found != columns_.end()) return found->second;
  }
  return none;
}

std::string CifBlock::text(std::initializer_list<std::string> tags, std::size_t row) const {
  const std::vector<std::string>& values = column(tags);
  return row < values.size() ? values[row] : std::string();
}

std::optional<double> CifBlock::number(const std::string& tag, std::size_t row) const {
  const std::string value = text({tag}, row);
  if (value.empty()) return std::nullopt;
  const double parsed = gemmi::cif::as_number(value);
  if (!std::isfinite(parsed)) throw InputError("{} is '{}', which is no number", tag, cut_short(value, 40));
  return parsed;
}

}  // namespace scatterd
