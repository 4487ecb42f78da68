#include "proto/dectris/detector.hpp"
#include "proto/dectris/sender.hpp"
#include "proto/protocols.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

Json description_of(const char* htype, Shape shape, Dtype dtype) {
  return {{"htype", htype}, {"shape", {shape.columns, shape.rows}}, {"type", name_of(dtype)}};
}

std::string encoding_name(const FrameFormat& format) {
  if (format.encoding == Encoding::raw) return "<";
  if (format.encoding == Encoding::lz4_block) return "lz4<";
  if (format.encoding == Encoding::bslz4) return fmt::format("bs{}-lz4<", 8 * size_of(format.dtype));
  throw InputError("Stream V1 carries raw, bslz4 and lz4_block frames, not {}", name_of(format.encoding));
}

template <class T>
void add_array(Parts& parts, const char* htype, Shape shape, Dtype dtype, const std::vector<T>& pixels) {
  parts.emplace_back(dumped(description_of(htype, shape, dtype)));
  parts.emplace_back(std::string(text_of(bytes_of(std::span(pixels)))));
}

/// A header of full detail has all three arrays, so those that `detector` lacks are sent as neutral ones.
void add_arrays(Parts& parts, const DetectorInfo& detector, Shape shape) {
  std::vector<float> flat = detector.flat;
  flat.resize(shape.pixels(), 1);
  std::vector<std::uint32_t> mask(detector.mask.begin(), detector.mask.end());
  mask.resize(shape.pixels(), 0);
  add_array(parts, "dflatfield-1.0", shape, Dtype::float32, flat);
  add_array(parts, "dpixelmask-1.0", shape, Dtype::uint32, mask);
  add_array(parts, "dcountrate_table-1.0", {2, 2}, Dtype::float32, std::vector<float>{0, 0, 1, 1});
}

class StreamV1Encoder final : public TypedEncoder {
 public:
  explicit StreamV1Encoder(const ParserOptions& options) : names_(options.values) {}

 private:
  std::vector<Parts> write(const StartMessage& start) override {
    const DetectorInfo detector = start.detector.value_or(DetectorInfo{});
    Json settings = write_settings(detector, stream_v1_keys);
    settings["detector_distance"] = detector.distance.value_or(0);
    if (detector.two_theta) settings["two_theta_start"] = *detector.two_theta;
    settings["nimages"] = start.frames.value_or(0);
    settings["ntrigger"] = 1;
    const bool arrays = detector.shape && !(detector.mask.empty() && detector.flat.empty());
    Parts parts{dumped({{"htype", "dheader-1.0"},
                        {"series", counter_.open(start)},
                        {"header_detail", arrays ? "all" : "basic"}}),
                dumped(settings)};
    if (detector.shape && arrays) add_arrays(parts, detector, *detector.shape);
    if (const Json meta = meta_of(start); !meta.is_null()) parts.emplace_back(dumped(meta));
    return {std::move(parts)};
  }

  std::vector<Parts> write(const EndMessage& end) override {
    return {Parts{dumped({{"htype", "dseries_end-1.0"}, {"series", counter_.stamp(end.series).number}})}};
  }

  std::vector<Parts> write(const FramesMessage& message) override {
    std::vector<Parts> messages;
    messages.reserve(message.frames.size());
    for (const Frame& frame : message.frames) messages.push_back(write_frame(message.series, frame));
    return messages;
  }

  Parts write_frame(const std::string& series, const Frame& frame) {
    const Json appendix = appendix_for(frame, names_);
    const SeriesCounter::Stamp stamp = counter_.stamp(series, frame.time);
    // Only differences of these times count, so they must not go back to 0 when the epoch moves.
    const std::uint64_t start =
        static_cast<std::uint64_t>(std::max(0.0, stamp.epoch)) * 1'000'000'000 + stamp.start_ns;
    Json description = description_of("dimage_d-1.0", frame.format.shape, frame.format.dtype);
    description["encoding"] = encoding_name(frame.format);
    description["size"] = frame.data.size();
    Parts parts{
        dumped({{"htype", "dimage-1.0"}, {"series", stamp.number}, {"frame", frame.id}, {"hash", ""}}),
        dumped(description), frame.data,
        dumped({{"htype", "dconfig-1.0"},
                {"start_time", start},
                {"stop_time", start + stamp.exposure_ns},
                {"real_time", stamp.exposure_ns}})};
    if (!appendix.is_null()) parts.emplace_back(dumped(appendix));
    return parts;
  }

  std::vector<std::string> names_;
  SeriesCounter counter_;
};

}  // namespace

std::unique_ptr<Encoder> make_stream_v1_encoder(const ParserOptions& options) {
  return std::make_unique<StreamV1Encoder>(options);
}

}  // namespace scatterd
