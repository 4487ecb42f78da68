#pragma once

#include "daemon/pipeline/batch.hpp"
#include "scatterd/reducer.hpp"

namespace scatterd {

/// Joins the pieces of one call's batches, which come in order, into whole arrays.
class Collector {
 public:
  Collector(const Config& config, const BatchSpec& job, std::size_t frames, Queue& queue);

  void add(const BatchResults& piece);
  Reduced finish();

 private:
  struct Target {
    std::size_t integration, array;
    float* host;
    Buffer buffer;
  };

  template <class T>
  T* on_host(const std::string& name, const char* dtype, std::vector<std::uint64_t> shape,
             std::vector<T> values);
  Buffer on_device(const std::string& name, const char* dtype, std::vector<std::uint64_t> shape);
  void add_patterns(const BatchResults& piece);
  void add_events(const BatchResults& piece);

  const BatchSpec job_;
  Queue& queue_;
  const char* count_dtype_;
  Reduced reduced_;
  std::size_t row_ = 0;
  std::vector<Target> targets_;
  std::vector<double*> values_;
  std::size_t given_values_;
  std::uint8_t *bad_monitor_, *left_out_ = nullptr;
  std::vector<std::uint64_t> offsets_{0};
  std::vector<std::uint32_t> pixels_, counts_;
  std::vector<std::pair<Buffer, Buffer>> kept_events_;
};

}  // namespace scatterd
