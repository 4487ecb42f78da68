#include "daemon/pipeline/collector.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "scatterd/published.hpp"

namespace scatterd {
namespace {

constexpr std::size_t word = 4;

std::size_t count_of(const std::vector<std::uint64_t>& shape) {
  return std::reduce(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies());
}

}  // namespace

/// `values` grows to the shape.
template <class T>
T* Collector::on_host(const std::string& name, const char* dtype, std::vector<std::uint64_t> shape,
                      std::vector<T> values) {
  values.resize(count_of(shape));
  const auto kept = std::make_shared<std::vector<T>>(std::move(values));
  reduced_.arrays[name] = {dtype, std::move(shape), kept->data(), nullptr, kept};
  return kept->data();
}

Buffer Collector::on_device(const std::string& name, const char* dtype, std::vector<std::uint64_t> shape) {
  const auto kept = std::make_shared<Buffer>();
  kept->reserve(queue_.device(), count_of(shape) * word);
  reduced_.arrays[name] = {dtype, std::move(shape), nullptr, kept->handle()(), kept};
  return *kept;
}

Collector::Collector(const Config& config, const BatchSpec& job, std::size_t frames, Queue& queue)
    : job_(job),
      queue_(queue),
      count_dtype_(config.dtype_after(job.format.dtype) == Dtype::float32 ? "float32" : "uint32"),
      given_values_(config.values.size()),
      bad_monitor_(on_host<std::uint8_t>("bad_monitor", "bool", {frames}, {})) {
  for (const PatternAxes& axes : job.plan->description->patterns) {
    const std::string prefix = topic_text(Topic::pattern, axes.config.name);
    on_host(prefix + "radial", "float64", {axes.radial.size()}, axes.radial);
    if (!axes.azimuthal.empty())
      on_host(prefix + "azimuthal", "float64", {axes.azimuthal.size()}, axes.azimuthal);
    std::vector<std::uint64_t> shape = axes.shape();
    shape.insert(shape.begin(), frames);
    for (const std::size_t array : arrays_taken(axes.config, {})) {
      const std::string name = prefix + std::string(pattern_arrays.at(array).published);
      Target& target = targets_.emplace_back();
      target.integration = &axes - job.plan->description->patterns.data();
      target.array = array;
      if (job.stays_on_device) {
        target.buffer = on_device(name, "float32", shape);
      } else {
        target.host = on_host<float>(name, "float32", shape, {});
      }
    }
  }
  const std::vector<std::string> names = config.value_names();
  for (const std::string& name : std::span(names).subspan(given_values_))
    values_.push_back(on_host("values/" + name, "float64", {frames}, std::vector(frames, no_value)));
  if (config.events) left_out_ = on_host<std::uint8_t>("events/left_out", "bool", {frames}, {});
}

void Collector::add_patterns(const BatchResults& piece) {
  for (const Target& target : targets_) {
    const Integration& integration = job_.plan->integrations[target.integration];
    const std::size_t bins = integration.bins, bytes = bins * word;
    if (job_.stays_on_device) {
      const std::size_t first = piece.kept.pattern_offsets.at(target.integration) + target.array * bytes;
      queue_.gather("keep_patterns", piece.kept.patterns,
                    {first, bytes, piece.frames.size(), integration.pattern_bytes()}, target.buffer,
                    row_ * bytes);
    }
    for (std::size_t i = 0; i < piece.frames.size(); ++i) {
      const bool done = piece.frames[i].state == FrameState::done;
      if (job_.stays_on_device) {
        if (!done) queue_.clear(target.buffer, (row_ + i) * bytes, bytes, std::bit_cast<std::uint32_t>(NAN));
      } else if (float* row = target.host + (row_ + i) * bins; done) {
        std::copy_n(piece.patterns.at(target.integration).array(i, target.array).data(), bins, row);
      } else {
        std::fill_n(row, bins, NAN);
      }
    }
  }
  if (job_.stays_on_device) queue_.wait();
}

void Collector::add_events(const BatchResults& piece) {
  if (job_.stays_on_device) kept_events_.emplace_back(piece.kept.pixels, piece.kept.counts);
  for (std::size_t i = 0; i < piece.frames.size(); ++i) {
    const ReducedFrame& result = piece.frames[i];
    left_out_[row_ + i] = result.events_left_out ? 1 : 0;
    pixels_.insert(pixels_.end(), result.event_pixels.begin(), result.event_pixels.end());
    counts_.insert(counts_.end(), result.event_counts.begin(), result.event_counts.end());
    offsets_.push_back(job_.stays_on_device ? offsets_.back() + piece.kept.event_lengths.at(i)
                                            : pixels_.size());
  }
}

void Collector::add(const BatchResults& piece) {
  add_patterns(piece);
  if (left_out_ != nullptr) add_events(piece);
  for (const ReducedFrame& result : piece.frames) {
    bad_monitor_[row_] = result.bad_monitor ? 1 : 0;
    if (result.state != FrameState::done) reduced_.errors[row_] = result.frame.error;
    for (std::size_t i = 0; i < values_.size() && result.state == FrameState::done; ++i)
      values_[i][row_] = result.frame.values.at(given_values_ + i);
    ++row_;
  }
}

Reduced Collector::finish() {
  if (left_out_ == nullptr) return std::move(reduced_);
  const std::vector<std::uint64_t> shape{offsets_.back()};
  on_host("events/offsets", "uint64", {offsets_.size()}, offsets_);
  if (!job_.stays_on_device) {
    on_host("events/pixels", "uint32", shape, std::move(pixels_));
    on_host("events/counts", count_dtype_, shape, std::move(counts_));
    return std::move(reduced_);
  }
  const Buffer pixels = on_device("events/pixels", "uint32", shape),
               counts = on_device("events/counts", count_dtype_, shape);
  std::size_t offset = 0;
  for (const auto& [some_pixels, some_counts] : kept_events_) {
    queue_.gather("keep_events", some_pixels, {0, some_pixels.bytes()}, pixels, offset);
    queue_.gather("keep_events", some_counts, {0, some_counts.bytes()}, counts, offset);
    offset += some_pixels.bytes();
  }
  queue_.wait();
  return std::move(reduced_);
}

}  // namespace scatterd
