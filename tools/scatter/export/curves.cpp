#include "tools/scatter/export/curves.hpp"

#include <fmt/format.h>

#include "daemon/base/interrupt.hpp"
#include "daemon/base/log.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/export/curve_writer.hpp"
#include "tools/scatter/files/growing_result.hpp"
#include "tools/scatter/progress.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

/// Opens the curves that are asked for. If frames are to be pooled and the file has only the average of the
/// series, it changes `pooling` to that.
StoredCurves open_curves(hid_t file, const fs::path& result, const CurveExport& options,
                         const TextExportOptions& common, Pooling& pooling) {
  const std::string name =
      choose_integration(file, result, options.integration, pooling.rows, options.sectors.has_value());
  if (!StoredCurves::exist(file, name, pooling.rows)) {
    if (!pooling.pools || pooling.group_size > 0 || !common.frames.has_all())
      throw InputError("{} has only the average of the whole series; give --average, and choose no frames",
                       quoted_text(name));
    pooling = {.rows = CurveRows::series_average, .stands_in = true};
  }
  if (options.subtracted && pooling.pools)
    throw InputError(
        "subtracted curves share their background's errors, so they cannot be pooled; give --series-average "
        "or "
        "--group-averages, or else --background");
  return {file, name, pooling.rows, options.subtracted};
}

/// The daemon may have left damaged frames out of its average, which pooling does not.
void warn_of_rejected_frames(const StoredCurves& stored, std::uint64_t pooled) {
  if (!StoredCurves::exist(stored.file(), stored.name(), CurveRows::series_average)) return;
  const StoredCurves average(stored.file(), stored.name(), CurveRows::series_average);
  if (average.rows() > 0 && average.frames_in(0) < pooled) {
    log_warning("{} frames are pooled, but the stored average kept only {}; --series-average takes that one",
                pooled, average.frames_in(0));
  }
}

void write_frame_table(const fs::path& path, StoredCurves& stored, const TextExportOptions& common) {
  NewTextFile out(path);
  std::string text = stored.is_stack() ? "line,frame,state" : "frame,state";
  for (const std::string& name : stored.value_names()) text += ',' + csv_cell(name);
  out.write_line(text);
  for (const std::uint64_t line : common.chosen_lines(stored.grid())) {
    common.each_frame(stored.rows(), [&](std::uint64_t frame) {
      text = fmt::format("{}{},{}", stored.is_stack() ? fmt::format("{},", line) : "", frame,
                         state_names.at(static_cast<std::size_t>(stored.state(line, frame))));
      for (const auto& [name, value] : stored.values(line, frame)) text += ',' + csv_number(value);
      out.write_line(text);
    });
  }
  out.finish();
}

std::string counted(std::uint64_t with_curve, std::uint64_t without, std::string_view things) {
  return fmt::format("{} {}{}", with_curve, things,
                     without == 0 ? "" : fmt::format("; {} more have no curve", without));
}

std::string what_was_exported(const StoredCurves& stored, const Pooling& pooling, const CurveChoice& choice) {
  if (pooling.stands_in) return "the average of the series";
  if (pooling.rows == CurveRows::series_average)
    return fmt::format("the stored average of the series, which has {} frames", stored.frames_in(0));
  if (pooling.rows == CurveRows::group_averages)
    return counted(choice.rows_with_curve, choice.rows_without, "stored averages of groups");
  std::string frames = counted(choice.rows_with_curve, choice.rows_without, "frames");
  if (!pooling.pools) return frames;
  if (choice.curves.size() == 1) return "the average of " + frames;
  return fmt::format("{} averages, pooled from {}", choice.curves.size(), frames);
}

}  // namespace

std::string export_curves(const fs::path& result, const CurveExport& options,
                          const TextExportOptions& common) {
  const auto held = h5::lock();
  const h5::Handle file = open_result(result);
  Pooling pooling = options.pooling;
  StoredCurves stored = open_curves(file, result, options, common, pooling);
  CurveWriter writer(stored, options, pooling, common.stem_for(result));

  CurveChoice choice;
  for (const std::uint64_t line : common.chosen_lines(stored.grid()))
    common.each_frame(stored.rows(), [&](std::uint64_t row) { choice.add(stored, pooling, line, row); });
  if (choice.curves.empty()) {
    if (pooling.rows == CurveRows::series_average)
      throw InputError("the stored average of the series has no frames; it is made when the series closes");
    if (pooling.rows == CurveRows::group_averages)
      throw InputError("none of the chosen groups has an average; the file has {} groups", stored.rows());
    throw InputError("none of the chosen frames has a curve; the series has {} rows", stored.rows());
  }
  common.warn_of_frames_past(stored.rows());
  if (pooling.pools) warn_of_rejected_frames(stored, choice.rows_with_curve);

  writer.check_room(stored, choice);
  ProgressLine progress;
  for (std::size_t i = 0; i < choice.curves.size(); ++i) {
    progress.show_share("exported", i, choice.curves.size());
    writer.write(stored, choice.curves[i]);
  }
  writer.finish();
  if (const auto table = writer.value_table_path(); table && pooling.gives_frames())
    write_frame_table(*table, stored, common);
  return fmt::format("exported {}\n{}", what_was_exported(stored, pooling, choice), writer.summary());
}

void follow_curves(const fs::path& result, const CurveExport& options, const TextExportOptions& common) {
  GrowingResult growing(result);
  Pooling pooling = options.pooling;
  std::optional<CurveWriter> writer;
  std::uint64_t exported = 0, length = 0;
  while (const auto news = growing.next()) {
    length = news->states.size();
    if (news->rows.empty()) continue;
    const auto held = h5::lock();
    StoredCurves stored = open_curves(news->file, result, options, common, pooling);
    if (!writer) writer.emplace(stored, options, pooling, common.stem_for(result));
    CurveChoice choice;
    for (const std::uint64_t frame : news->rows) {
      if (common.frames.has(frame) && !interrupted()) choice.add(stored, pooling, 0, frame);
    }
    writer->check_room(stored, choice);
    for (const ChosenCurve& chosen : choice.curves) {
      if (interrupted()) break;
      writer->write(stored, chosen);
      ++exported;
    }
  }

  if (const auto table = writer ? writer->value_table_path() : std::nullopt) {
    const auto held = h5::lock();
    const h5::Handle file = open_result(growing.path());
    StoredCurves stored = open_curves(file, result, options, common, pooling);
    write_frame_table(*table, stored, common);
  }
  const bool is_through = growing.has_ended() && !interrupted();
  std::uint64_t chosen = 0;
  common.each_frame(length, [&](std::uint64_t) { ++chosen; });
  fmt::print("exported {}{}\n", counted(exported, is_through ? chosen - exported : 0, "frames"),
             is_through ? "" : ", and was interrupted");
  if (writer) fmt::print("{}\n", writer->summary());
  growing.check_writer();
  if (!is_through) return;
  if (exported == 0)
    throw InputError("none of the chosen frames has a curve; the series has {} rows", length);
  common.warn_of_frames_past(length);
  writer.value().finish();
}

}  // namespace scatterd
