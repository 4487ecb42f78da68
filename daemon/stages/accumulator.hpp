#pragma once

#include <functional>

#include "daemon/stages/workspace.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// Makes derived results from the done frames of one series, after the ledger has let them through.
class Accumulator {
 public:
  using Emit = std::function<void(DerivedResult)>;

  virtual ~Accumulator() = default;
  virtual void add(const SeriesResults& results) = 0;
  /// Is called every 100 to 300 ms.
  virtual void tick() {}
  virtual void finish(const SeriesEnd& end) = 0;
};

using Accumulators = std::vector<std::unique_ptr<Accumulator>>;

class Analyser;

/// What a stage keeps from one series to the next, as one object for each type. It lasts across reloads.
class LastingState {
 public:
  template <class T>
  T& get() {
    std::shared_ptr<void>& object = objects_[typeid(T)];
    if (!object) object = std::make_shared<T>();
    return *static_cast<T*>(object.get());
  }

 private:
  std::map<std::type_index, std::shared_ptr<void>> objects_;
};

/// What the accumulators of a series are made from.
struct AccumulatorInputs {
  const SeriesResults& first;  ///< The series' first results with a done frame. They are added afterwards.
  const Config& config;
  /// Gives the workspace on a device for the accumulators' thread.
  std::function<Workspace&(const Device&)> workspace;
  Accumulator::Emit emit;
  Analyser& analyser;  ///< It is the series' own, and outlasts its accumulators.
  LastingState& lasting;
};

}  // namespace scatterd
