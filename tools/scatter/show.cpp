// scatter show: prints the verdict and the answers of a result file.
#include <fmt/format.h>

#include <cmath>

#include "daemon/base/interrupt.hpp"
#include "daemon/outputs/live/result_reader.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/messages.hpp"
#include "tools/scatter/command.hpp"
#include "tools/scatter/files/growing_result.hpp"
#include "tools/scatter/printable.hpp"

namespace scatterd {
namespace {

struct Options {
  std::string file;
  std::vector<std::string> names;
  std::uint64_t rows = 13;
  bool wait = false, strict = false;
};

using Table = std::vector<std::vector<std::string>>;

/// Prints nothing for a table that has only its heading.
void print(const std::string& title, const Table& table) {
  if (table.size() < 2) return;
  std::vector<std::size_t> widths(table[0].size());
  for (const auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  fmt::print("\n{}\n", title);
  for (const auto& row : table) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) line += fmt::format("  {:<{}}", row[i], widths[i]);
    fmt::print("{}\n", line.erase(line.find_last_not_of(' ') + 1));
  }
}

/// A number with an error has the digits that this leaves sure, and one or two more.
std::string written(double number, double error = no_value) {
  if (std::isnan(number)) return "-";
  if (!(error > 0 && std::isfinite(error))) return fmt::format("{:.6g}", number);
  const int decimals = std::clamp(1 - static_cast<int>(std::floor(std::log10(error))), 0, 15);
  return fmt::format("{:.{}f} +- {:.{}f}", number, decimals, error, decimals);
}

class Answers {
 public:
  Answers(const std::filesystem::path& path, const Options& options)
      : file_(path), arrays_(file_.arrays()), options_(options) {
    for (const std::string& name : options.names) {
      if (!arrays_.contains("values/" + name))
        throw InputError("{} has no value {}; it has {}", path.string(), quoted_text(name),
                         printable(fmt::to_string(fmt::join(file_.names_in("values"), ", "))));
    }
  }

  std::string verdict() const { return file_.text("ledger/verdict"); }

  void print_all() const {
    fmt::print("{}\n", heading());
    if (options_.names.empty()) {
      print("The values of the frames:", summary("values", "frames"));
    } else {
      print("Some of the frames:", frames());
    }
    for (const std::string& group : file_.names_in("")) print_average(group + "/series_average");
    print("The fits of g2:", decays());
    if (const std::vector<double> center = all("tomography/center"); !center.empty()) {
      fmt::print("\nThe rotation axis is at {:.4g}.\n", center[0]);
      print("The values of the voxels:", summary("tomography/maps", "voxels"));
    }
  }

 private:
  std::string heading() const {
    std::string title = printable(file_.text("title"));
    if (file_.sizes("ledger/state").empty()) return title;
    const std::string state = file_.text("ledger/reason").empty() ? "; it is not closed"
                              : verdict().empty()                 ? ""
                                                  : "; the verdict is " + quoted_text(verdict());
    return fmt::format("{}: {} of {} frames are done{}", title, file_.totals().done, file_.rows(), state);
  }

  std::vector<double> all(const std::string& path) const {
    std::vector<Stride> strides;
    for (const std::uint64_t size : file_.sizes(path)) {
      if (size == 0) return {};
      strides.push_back({.count = size});
    }
    return strides.empty() ? std::vector<double>() : file_.read(path, strides);
  }

  double at(const std::string& path, std::uint64_t row) const {
    const h5in::Sizes sizes = file_.sizes(path);
    return sizes.size() == 1 && row < sizes[0] ? file_.read(path, {{.first = row}})[0] : no_value;
  }

  std::string with_error(const std::string& path, std::uint64_t row) const {
    return written(at(path, row), at(path + "_error", row));
  }

  std::string label(const std::string& group, const std::string& name) const {
    const std::string& units = arrays_.at(group + "/" + name).units;
    return printable(name) + (units.empty() ? "" : " (" + printable(units) + ")");
  }

  /// Gives the names that were asked for, or else those that are no detail of a fit.
  std::vector<std::string> shown_in(const std::string& group) const {
    constexpr std::array details{"_error", "_state",  "_chi2",   "_background",
                                 "_slope", "_amount", "_volume", "_axis"};
    std::vector<std::string> names = options_.names.empty() ? file_.names_in(group) : options_.names;
    std::erase_if(names, [&](const std::string& name) {
      const bool is_detail = name == "time" || std::ranges::any_of(details, [&](const char* end) {
                               return name.ends_with(end);
                             });
      return !arrays_.contains(group + "/" + name) || (is_detail && options_.names.empty());
    });
    return names;
  }

  Table summary(const std::string& group, const std::string& counted) const {
    Table table{{"value", counted, "lowest", "median", "highest"}};
    for (const std::string& name : shown_in(group)) {
      std::vector<double> numbers = all(fmt::format("{}/{}", group, name));
      std::erase_if(numbers, [](double number) { return std::isnan(number); });
      if (numbers.empty() && name == "monitor") continue;
      std::ranges::sort(numbers);
      table.push_back({label(group, name), std::to_string(numbers.size())});
      for (const std::size_t place : {std::size_t{0}, numbers.size() / 2, numbers.size() - 1})
        table.back().push_back(written(numbers.empty() ? no_value : numbers[place]));
    }
    return table;
  }

  Table frames() const {
    Table table{{"frame"}};
    for (const std::string& name : options_.names) table[0].push_back(label("values", name));
    const std::uint64_t count = std::min(options_.rows, file_.rows());
    for (std::uint64_t i = 0; i < count; ++i) {
      const std::uint64_t row = i * (file_.rows() - 1) / std::max<std::uint64_t>(1, count - 1);
      table.push_back({std::to_string(row)});
      for (const std::string& name : options_.names)
        table.back().push_back(with_error("values/" + name, row));
    }
    return table;
  }

  void print_average(const std::string& average) const {
    const double pooled = at(average + "/frames", 0);
    if (!(pooled > 0)) return;
    const std::vector<double> flags = all(average + "/frame_test/left_out");
    std::vector<std::size_t> left_out;
    for (std::size_t id = 0; id < flags.size() && left_out.size() < 50; ++id) {
      if (flags[id] == 1) left_out.push_back(id);
    }
    if (!left_out.empty()) {
      fmt::print("\n{} leaves out {} frames that differ from the others: {}\n", printable(average),
                 std::ranges::count(flags, 1), fmt::join(left_out, ", "));
    }
    Table table{{"value", "number"}};
    for (const std::string& name : shown_in(average + "/values"))
      table.push_back(
          {label(average + "/values", name), with_error(fmt::format("{}/values/{}", average, name), 0)});
    print(fmt::format("The values of {}, which pools {} frames:", printable(average), pooled), table);
  }

  Table decays() const {
    if (!arrays_.contains("xpcs/fit/rate")) return {};
    const std::string positions = "xpcs/instrument/masks/dynamic_q_list";
    Table table{
        {"region", "position", label("xpcs/fit", "rate"), "contrast", "baseline", "stretch", "state"}};
    for (std::uint64_t region = 0; region < file_.sizes("xpcs/fit/rate").at(0); ++region) {
      table.push_back({std::to_string(region + 1), written(at(positions, region))});
      for (const char* name : {"rate", "contrast", "baseline", "stretch", "state"})
        table.back().push_back(with_error(fmt::format("xpcs/fit/{}", name), region));
    }
    return table;
  }

  ResultReader file_;
  std::map<std::string, ResultReader::Array> arrays_;
  const Options& options_;
};

std::filesystem::path once_closed(const std::filesystem::path& path) {
  catch_interrupts();
  GrowingResult growing(path);
  while (growing.next()) {
  }
  if (interrupted()) throw std::runtime_error("interrupted");
  growing.check_writer();
  return growing.path();
}

Command make() {
  const auto options = std::make_shared<Options>();
  return {{{"FILE", &options->file, "A result file", true},
           {"VALUES", &options->names, "The values to list by frame (default: a summary of each)"},
           {"--rows", &options->rows, "The number of frames to list, at even steps"},
           {"--wait", &options->wait, "First wait until the daemon has closed the file"},
           {"--strict", &options->strict, "Exit with 1 unless the series is whole"}},
          [options] {
            const Answers answers(
                options->wait ? once_closed(options->file) : std::filesystem::path(options->file), *options);
            answers.print_all();
            return options->strict && answers.verdict() != "whole" ? 1 : 0;
          }};
}

const Subcommand registered("show", "Print the verdict, the values and the fits of a result file", make);

}  // namespace
}  // namespace scatterd
