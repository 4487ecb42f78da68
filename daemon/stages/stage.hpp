// The seam for results. docs/developers/extending.md shows how to add a stage.
#pragma once

#include "daemon/stages/accumulator.hpp"
#include "daemon/stages/curve_batch.hpp"
#include "daemon/stages/plan_inputs.hpp"

namespace scatterd {

/// The device memory that a stage takes, beside that of its fixed columns.
struct StageMemory {
  std::size_t shared = 0;   ///< All batch workers share this.
  std::size_t working = 0;  ///< Each batch worker has this for itself.
  std::size_t largest = 0;  ///< The largest single buffer of `working`.
};

/// One step of a plan, made for one device, calibration and shape of frame. All batch workers call it at
/// once, so it never changes; whatever a batch needs for itself comes from its workspace.
class Stage {
 public:
  virtual ~Stage() = default;

  /// Declares its columns, other than its values, for frames that are sent in this dtype.
  virtual std::vector<ColumnGroup> columns(Dtype /*sent*/) const { return {}; }
  /// Queues its work for a batch, and does not wait for it.
  virtual void enqueue(DeviceBatch& /*batch*/) const {}
  /// A stage that needs only curves queues its work here instead.
  virtual void analyse(const CurveBatch& /*batch*/) const {}
  /// Sets those of its values and flags that the host computes.
  virtual void finish(const HostRows& /*rows*/) const {}

  /// Only a shortcut is asked this, for each frame. The answer must depend on nothing but these arguments, so
  /// that a frame's results do not depend on its batch.
  virtual bool takes(const FrameFormat& /*format*/, std::size_t /*encoded_bytes*/,
                     const Validity& /*validity*/) const {
    return false;
  }

  /// A shortcut may ask for smaller batches than memory allows.
  virtual std::size_t most_frames(std::size_t limit) const { return limit; }

  /// Gets the working memory for batches of so many frames now, so that the first batch does not wait for it.
  virtual void reserve(Workspace& /*workspace*/, std::size_t /*frames*/) const {}
  virtual StageMemory memory(std::size_t /*frames*/) const { return {}; }
};

/// Puts a stage on a device, once its settings have been checked on the host.
using StageMaker = std::function<std::unique_ptr<const Stage>(const Device&)>;

/// The forms that a frame's data take on the device. They can be joined with `|`.
enum Data : std::uint8_t { no_data = 0, dense_frames = 1, curves = 2, event_lists = 4 };

/// A kind of stage. Each folder of daemon/stages defines one, and stage_table.def lists them all.
struct StageType {
  const char* name;
  /// Says whether a config asks for it. Without this and without `settings_schema`, it runs only when a later
  /// stage needs what it gives.
  bool (*is_wanted)(const Config& config) = nullptr;
  /// With a JSON Schema here, a config asks for it by having its name and its settings under the key
  /// `stages`.
  std::string_view settings_schema;
  unsigned needs = no_data, gives = no_data;
  /// A shortcut goes from encoded frames straight to what it `gives`, for the frames that it `takes`. It is
  /// on the route if no stage needs dense frames for anything else, and `make` may give null. It fills the
  /// columns of the stages that it replaces.
  bool is_shortcut = false;
  /// Declares the values that it computes for each frame; see `value_column`.
  std::vector<Column> (*values)(const Config& config) = nullptr;
  /// Reads the files that its settings name into the config, once for each revision. Throws InputError.
  void (*load)(Config& config) = nullptr;
  /// Builds programs once for each config and device, so that a mistake shows before any frame comes. `make`
  /// gets the result. Throws InputError.
  std::shared_ptr<const void> (*compile)(const Config& config, const Device& device) = nullptr;
  /// Makes its step of a plan. Throws InputError if such frames cannot be reduced.
  std::unique_ptr<const Stage> (*make)(PlanInputs& inputs,
                                       const std::shared_ptr<const void>& compiled) = nullptr;
  /// A stage that needs only curves has these two in place of `values` and `make`, and they are called for
  /// each integration. `analyse` gives null if it has nothing to do there, and throws InputError if its
  /// settings do not suit the axes.
  std::vector<Column> (*curve_values)(const Config& config, const IntegrationConfig& integration) = nullptr;
  StageMaker (*analyse)(const CurveInputs& inputs) = nullptr;
  /// Makes its accumulators for a series. If it needs dense frames, they get those as the frames come.
  /// Otherwise they get the columns, once the late values have been joined.
  Accumulators (*accumulate)(const AccumulatorInputs& inputs) = nullptr;
  /// Is called on the accumulators' thread for each series that opens, even if its config does not ask for
  /// the stage. Accumulators are made only at the first done frame, so only this tells of a series that has
  /// none.
  void (*opened)(LastingState& lasting, const std::shared_ptr<const Series>& series) = nullptr;

  bool accumulates_on_device() const { return accumulate != nullptr && (needs & dense_frames) != 0; }
};

inline Column value_column(std::string name, std::string units = "", int monitor_power = 0) {
  return {.name = std::move(name),
          .type = ColumnType::float64,
          .units = std::move(units),
          .monitor_power = monitor_power};
}

}  // namespace scatterd
