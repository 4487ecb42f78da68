#include "proto/codecs/codecs.hpp"
#include "proto/dectris/dates.hpp"
#include "proto/dectris/sender.hpp"
#include "proto/dectris/v2_arrays.hpp"
#include "proto/protocols.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

CborWriter open_message(const char* type, std::uint64_t number, const std::string& series) {
  CborWriter writer;
  writer.tag(cbor_self_describing_tag).open_map().text("type").text(type);
  writer.text("series_id").count(number).text("series_unique_id").text(valid_utf8(series_name_of(series)));
  return writer;
}

Parts close_message(CborWriter& writer) {
  Parts parts;
  parts.emplace_back(writer.stop().take());
  return parts;
}

void write_time(CborWriter& writer, const char* key, std::uint64_t nanoseconds) {
  writer.text(key).array(2).count(nanoseconds).count(1'000'000'000);
}

Json settings_of(const DetectorInfo& detector) {
  Json settings = write_settings(detector, stream_v2_keys);
  if (detector.distance) {
    settings["detector_translation"] = {detector.beam_x.value_or(0) * detector.pixel_x.value_or(0),
                                        detector.beam_y.value_or(0) * detector.pixel_y.value_or(0),
                                        -*detector.distance};
  }
  if (detector.two_theta)
    settings["goniometer"]["two_theta"] = {{"start", *detector.two_theta}, {"increment", 0.0}};
  return settings;
}

class StreamV2Encoder final : public TypedEncoder {
 public:
  explicit StreamV2Encoder(const ParserOptions& options)
      : names_(options.values), channel_(options.channel.empty() ? "threshold_1" : options.channel) {}

 private:
  std::vector<Parts> write(const StartMessage& start) override {
    CborWriter writer = open_message("start", counter_.open(start), start.series);
    writer.text("arm_date").tag(cbor_date_tag).text(format_date(unix_time()));
    writer.text("channels").array(1).text(channel_);
    if (start.frames) writer.text("number_of_images").count(*start.frames);
    writer.text("user_data").json(meta_of(start));
    if (start.detector) write_detector(writer, *start.detector);
    return {close_message(writer)};
  }

  std::vector<Parts> write(const EndMessage& end) override {
    CborWriter writer = open_message("end", counter_.stamp(end.series).number, end.series);
    return {close_message(writer)};
  }

  std::vector<Parts> write(const FramesMessage& message) override {
    std::vector<Parts> messages;
    for (const Frame& frame : message.frames) {
      const SeriesCounter::Stamp stamp = counter_.stamp(message.series, frame.time);
      CborWriter writer = open_message("image", stamp.number, message.series);
      writer.text("image_id").count(frame.id);
      writer.text("series_date").tag(cbor_date_tag).text(format_date(stamp.epoch));
      write_time(writer, "real_time", stamp.exposure_ns);
      write_time(writer, "start_time", stamp.start_ns);
      write_time(writer, "stop_time", stamp.start_ns + stamp.exposure_ns);
      writer.text("user_data").json(appendix_for(frame, names_));
      write_image(writer, "data", {frame.format, frame.data});
      messages.push_back(close_message(writer));
    }
    return messages;
  }

  void write_detector(CborWriter& writer, const DetectorInfo& detector) const {
    const Json settings = settings_of(detector);
    for (const auto& entry : settings.items()) writer.text(entry.key()).json(entry.value());
    if (!detector.shape) return;
    if (!detector.mask.empty()) {
      const std::vector<std::uint32_t> mask(detector.mask.begin(), detector.mask.end());
      const FrameFormat format{*detector.shape, Dtype::uint32, Encoding::bslz4};
      write_image(writer, "pixel_mask", {format, encode_frame(format, bytes_of(std::span(mask)))});
    }
    if (!detector.flat.empty()) {
      write_image(writer, "flatfield",
                  {{*detector.shape, Dtype::float32}, bytes_of(std::span(detector.flat))});
    }
  }

  void write_image(CborWriter& writer, const char* key, const EncodedImage& image) const {
    write_array(writer.text(key).map(1).text(channel_), image);
  }

  std::vector<std::string> names_;
  std::string channel_;
  SeriesCounter counter_;
};

}  // namespace

std::unique_ptr<Encoder> make_stream_v2_encoder(const ParserOptions& options) {
  return std::make_unique<StreamV2Encoder>(options);
}

}  // namespace scatterd
