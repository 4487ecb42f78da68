#include <catch2/catch.hpp>
#include <cmath>
#include <random>

#include "proto/boundary.hpp"
#include "proto/codecs/cbf.hpp"
#include "proto/dectris/cbor.hpp"
#include "proto/dectris/dates.hpp"
#include "proto/encoder.hpp"
#include "proto/json.hpp"
#include "proto/limits.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/time.hpp"

namespace scatterd {
namespace {

using Catch::Contains;
using Texts = std::vector<std::string>;

/// A parser with the parts of its latest message, into which the frames point.
struct Reader {
  explicit Reader(Protocol protocol, const ParserOptions& options = {})
      : parser(make_parser(protocol, options)) {}

  Message any(Texts message) {
    parts = std::move(message);
    std::vector<Bytes> views;
    for (const std::string& part : parts) views.push_back(bytes_of(part));
    return parser->parse(views);
  }

  StartMessage start(Texts message) { return std::get<StartMessage>(any(std::move(message))); }
  FramesMessage frames(Texts message) { return std::get<FramesMessage>(any(std::move(message))); }
  Frame frame(Texts message) { return frames(std::move(message)).frames.at(0); }

  std::unique_ptr<Parser> parser;
  Texts parts;
};

Texts flattened(const Parts& parts) {
  Texts texts;
  for (const Part& part : parts) {
    const auto* own = std::get_if<std::string>(&part);
    texts.emplace_back(own != nullptr ? *own : text_of(std::get<Bytes>(part)));
  }
  return texts;
}

std::string frames_header(const std::string& changes = "{}") {
  Json header = Json::parse(
      R"({"type":"frames","series":"s","ids":[4,2],"shape":[1,2],"dtype":"uint8","encoding":"raw"})");
  header.merge_patch(Json::parse(changes));
  return header.dump();
}

std::string nested(std::size_t levels) {
  return std::string(levels, '[') + std::string(levels, ']');
}

CborWriter v2_message(const char* type) {
  CborWriter writer;
  writer.open_map().text("type").text(type).text("series_unique_id").text("u").text("image_id").count(3);
  return writer;
}

Texts v1_image(int series, std::uint64_t start_time, std::uint64_t real_time, const char* encoding = "<") {
  return {Json{{"htype", "dimage-1.0"}, {"series", series}, {"frame", 0}}.dump(),
          Json{{"shape", {2, 1}}, {"type", "uint8"}, {"encoding", encoding}, {"size", 2}}.dump(), "ab",
          Json{{"start_time", start_time}, {"real_time", real_time}}.dump()};
}

StartMessage full_start() {
  StartMessage start{"17", 2, R"({"sample":"Å"})", "a/b.h5",
                     DetectorInfo{"EIGER",
                                  Shape{2, 3},
                                  75e-6,
                                  76e-6,
                                  1.5,
                                  0.5,
                                  0.2,
                                  1e-10,
                                  250e-6,
                                  999,
                                  {0, 1, 0, 0, 0, 1},
                                  {1, 2, 3, 4, 5, 6},
                                  false}};
  if (start.detector) start.detector->two_theta = 30;
  return start;
}

const std::string pixels = "abcdefghijkl";

FramesMessage two_frames() {
  const FrameFormat format{{2, 3}, Dtype::uint16, Encoding::raw};
  return {"17",
          {{0, format, bytes_of(pixels), 1.7e9 + 0.5, no_value, {1.5, no_value}},
           {1, format, bytes_of(pixels), 1.7e9 + 0.50025}}};
}

}  // namespace

TEST_CASE("a native frames message gives each frame its own numbers") {
  Reader reader(Protocol::native, {{"x", "y"}});
  const FramesMessage message = reader.frames(
      {frames_header(R"({"monitor":[2,null],"time":[7.5,8],"values":{"y":[1,null],"z":[0,0]},"tme":1})"),
       "ab", "cd"});
  const Frame& first = message.frames.at(0);
  CHECK(first.id == 4);
  CHECK(first.format == FrameFormat{{1, 2}, Dtype::uint8, Encoding::raw});
  CHECK(first.monitor == 2);
  CHECK(first.time == 7.5);
  CHECK(std::isnan(first.values.at(0)));
  CHECK(first.values.at(1) == 1);
  CHECK(std::isnan(message.frames.at(1).monitor));
  CHECK(message.frames[1].data.data() == bytes_of(reader.parts[2]).data());
  REQUIRE(message.warnings.size() == 2);
  CHECK_THAT(message.warnings[0], Contains("\"tme\""));
  CHECK_THAT(message.warnings[1], Contains("\"z\""));
}

TEST_CASE("a faulty native frames message makes its frames corrupt, naming the cause") {
  const auto [changes, cause] = GENERATE(table<std::string, std::string>({
      {R"({"shape":null})", "no \"shape\""},
      {R"({"shape":[1,-2]})", "-2"},
      {R"({"shape":[4294967297,4294967297]})", "limit"},
      {R"({"dtype":"float64"})", "float64"},
      {R"({"encoding":"zip"})", "zip"},
      {R"({"monitor":[1]})", "each of the 2 ids"},
      {R"({"time":["noon",1]})", "noon"},
      {R"({"values":[1,2]})", "values"},
      {R"({"ids":[1,2,3]})", "3 ids but 2"},
      {R"({"error":["no file","no file"],"shape":null})", "no file"},
  }));
  const FramesMessage message = Reader(Protocol::native).frames({frames_header(changes), "ab", "cd"});
  REQUIRE(message.frames.size() >= 2);
  for (const Frame& frame : message.frames) CHECK_THAT(frame.error, Contains(cause));
}

TEST_CASE("a native message that names no series or frames is refused") {
  const auto [header, cause] = GENERATE(table<std::string, std::string>({
      {"", "not valid JSON"},
      {"{\"type\": \xff", "not valid JSON"},
      {"[1]", "not a JSON object"},
      {frames_header(R"({"type":"frame"})"), "\"frame\""},
      {frames_header(R"({"series":""})"), "empty"},
      {frames_header(R"({"ids":[-1]})"), "-1"},
      {frames_header(R"({"ids":[0.5]})"), "0.5"},
      {frames_header(Json{{"series", std::string(max_series_name_bytes + 1, 'a')}}.dump()), "limit"},
      {frames_header(Json{{"ids", std::vector<int>(max_frames_per_message + 1)}}.dump()), "limit"},
      {frames_header() + std::string(max_header_bytes, ' '), "limit"},
      {R"({"type":"start","series":"s","meta":)" + nested(max_nesting) + "}", "nested"},
      {R"({"type":"end","series":"s","frames":"3"})", "frames"},
      {R"({"htype":"dseries_end-1.0","series":1})", "looks like stream_v1"},
      {v2_message("end").stop().take(), "looks like stream_v2"},
  }));
  CHECK_THROWS_WITH(Reader(Protocol::native).any({header}), Contains(cause));
}

TEST_CASE("a native header is read as senders write it") {
  Reader reader(Protocol::native);
  const StartMessage start =
      reader.start({"\xEF\xBB\xBF{\"type\":\"Start\",\"series\":7,\"frames\":3.0,\r\n"
                    "\"meta\":{\"a\":[NaN,-Infinity],\"b\":\"NaN \\\" \xC5\",\"file\":\"x.h5\"}}"});
  CHECK(start.series == "7");
  CHECK(start.frames == 3);
  CHECK(start.meta == "{\"a\":[null,null],\"b\":\"NaN \\\" \uFFFD\",\"file\":\"x.h5\"}");
  CHECK(start.file == "x.h5");
  CHECK_FALSE(start.detector);
  const std::string deepest = nested(max_nesting - 1);
  CHECK(reader.start({R"({"type":"start","series":"s","meta":)" + deepest + "}"}).meta == deepest);
}

TEST_CASE("a CBF file gives its binary section, or fails alone") {
  const FrameFormat format{{1, 2}, Dtype::int32, Encoding::byte_offset};
  const std::string file(text_of(make_cbf({format, bytes_of("\x05\x01")})));
  Reader reader(Protocol::native);
  const auto read = [&](const char* changes) { return reader.frames({frames_header(changes), file, "x"}); };

  const FramesMessage good = read(R"({"encoding":"cbf","dtype":null,"shape":null})");
  CHECK(good.frames[0].format == format);
  CHECK(text_of(good.frames[0].data) == "\x05\x01");
  CHECK(good.frames[0].error.empty());
  CHECK_FALSE(good.frames[1].error.empty());
  CHECK_THAT(read(R"({"encoding":"cbf"})").frames[0].error, Contains("int32") && Contains("uint8"));
  CHECK_THAT(read(R"({"encoding":"cbf","shape":[2,1]})").frames[0].error,
             Contains("1 x 2") && Contains("2 x 1"));
}

TEST_CASE("each parser reads what its encoder writes") {
  const Protocol protocol = GENERATE(Protocol::native, Protocol::stream_v2, Protocol::stream_v1);
  const ParserOptions options{{"x", "y"}};
  const auto encoder = make_encoder(protocol, options);
  Reader reader(protocol, options);

  const StartMessage start = reader.start(flattened(encoder->encode(full_start()).at(0)));
  CHECK(is_series_boundary(bytes_of(reader.parts[0])));
  CHECK(start.warnings.empty());
  CHECK(start.series == "17");
  CHECK(start.frames == 2);
  CHECK(start.meta == R"({"file":"a/b.h5","sample":"Å"})");
  CHECK(start.file == "a/b.h5");
  if (protocol != Protocol::native) {
    const DetectorInfo got = start.detector.value_or(DetectorInfo{});
    const DetectorInfo sent = full_start().detector.value_or(DetectorInfo{});
    const auto fields = [](const DetectorInfo& d) {
      return std::tie(d.description, d.shape, d.pixel_x, d.pixel_y, d.beam_x, d.beam_y, d.distance,
                      d.wavelength, d.frame_time, d.saturation, d.mask, d.flat, d.flat_applied, d.two_theta);
    };
    CHECK((fields(got) == fields(sent)));
  }

  std::vector<Frame> frames;
  for (const Parts& parts : encoder->encode(two_frames())) {
    for (const Frame& frame : reader.frames(flattened(parts)).frames) {
      CHECK(frame.format == two_frames().frames[0].format);
      CHECK(text_of(frame.data) == pixels);
      frames.push_back(frame);
    }
    CHECK_FALSE(is_series_boundary(bytes_of(reader.parts[0])));
  }
  REQUIRE(frames.size() == 2);
  CHECK(frames[1].id == 1);
  CHECK(frames[1].time - frames[0].time == Approx(250e-6).margin(1e-6));
  CHECK(frames[0].values.at(0) == 1.5);
  CHECK(frames[1].values.empty());

  CHECK(std::get<EndMessage>(reader.any(flattened(encoder->encode(EndMessage{"17"}).at(0)))).series == "17");
  CHECK(is_series_boundary(bytes_of(reader.parts[0])));
}

TEST_CASE("an encoder splits frames of different formats, and refuses what it cannot carry") {
  FramesMessage message = two_frames();
  message.frames[1].format.encoding = Encoding::byte_offset;
  CHECK(make_encoder(Protocol::native, {})->encode(message).size() == 2);
  const Protocol protocol = GENERATE(Protocol::stream_v2, Protocol::stream_v1);
  CHECK_THROWS_WITH(make_encoder(protocol, {})->encode(message), Contains("byte_offset"));
  message.frames[0].monitor = 2;
  CHECK_THROWS_WITH(make_encoder(protocol, {})->encode(message), Contains("monitor"));
}

TEST_CASE("damaged messages give an InputError or frames inside their parts") {
  const Protocol protocol = GENERATE(Protocol::native, Protocol::stream_v2, Protocol::stream_v1);
  const ParserOptions options{{"x"}};
  const auto encoder = make_encoder(protocol, options);
  const std::array whole{flattened(encoder->encode(full_start())[0]),
                         flattened(encoder->encode(two_frames())[0])};
  Reader reader(protocol, options);
  std::mt19937 random(1);
  int read = 0, refused = 0, astray = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    Texts parts = whole.at(trial % 2);
    std::string& part = parts[random() % parts.size()];
    part[random() % part.size()] = static_cast<char>(random());
    if (trial % 5 == 0) part.resize(random() % part.size());
    try {
      const Message message = reader.any(parts);
      ++read;
      if (const auto* start = std::get_if<StartMessage>(&message)) astray += !Json::accept(start->meta);
      const auto* frames = std::get_if<FramesMessage>(&message);
      if (frames == nullptr || !frames->frames.at(0).error.empty()) continue;
      const std::string_view data = text_of(frames->frames[0].data);
      astray += std::ranges::none_of(reader.parts, [&](std::string_view p) {
        return data.begin() >= p.begin() && data.end() <= p.end();
      });
    } catch (const InputError&) {
      ++refused;
    }
  }
  CHECK(astray == 0);
  CHECK(read > 100);
  CHECK(refused > 100);
}

TEST_CASE("a Stream V2 image that is broken after its id is a corrupt frame") {
  const auto [rest, cause] = GENERATE(table<std::string, std::string>({
      {"\x5B\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF", "truncated"},
      {"\x9B\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01", "truncated"},
      {"\x1C", "malformed"},
      {"\x81\xFF", "malformed"},
      {std::string(100'000, '\x81'), "nested"},
      {std::string(100'000, '\xC1'), "nested"},
      {"\x9F" + std::string(max_cbor_items, '\x01'), "items"},
      {"\xA0\xFF", "no channel"},
      {"\xA1\x61x\x01\xFF", "row-major"},
      {"\xA0\xFF\x01", "follow"},
  }));
  const Frame frame = Reader(Protocol::stream_v2).frame({v2_message("image").text("data").take() + rest});
  CHECK(frame.id == 3);
  CHECK_THAT(frame.error, Contains(cause));
}

TEST_CASE("a Stream V2 start does without what it cannot use") {
  CborWriter writer = v2_message("start");
  writer.text("pixel_size_x").text("small").text("saturation_value").count(9);
  writer.text("pixel_mask").map(1).text("t").bytes(bytes_of("none"));
  writer.text("user_data").map(1).count(5).array(2).text("\xC5").bytes(bytes_of("\x01\xAB"));
  const StartMessage start = Reader(Protocol::stream_v2).start({writer.stop().take()});
  const DetectorInfo detector = start.detector.value_or(DetectorInfo{});
  CHECK(start.meta == "{\"5\":[\"\uFFFD\",\"01ab\"]}");
  CHECK(detector.saturation == 9);
  CHECK(detector.mask.empty());
  CHECK(detector.flat_applied);
  REQUIRE(start.warnings.size() == 2);
  CHECK_THAT(start.warnings[0], Contains("pixel_size_x"));
  CHECK_THAT(start.warnings[1], Contains("mask"));
}

TEST_CASE("dates are read with their zone") {
  CHECK(parse_date("2023-10-03T17:47:49.5+02:00") == 1696348069.5);
  CHECK(parse_date("2023-10-03T12:17:49-03:30") == 1696348069);
  CHECK(parse_date(format_date(1696348069)) == 1696348069);
  CHECK_FALSE(parse_date("2023-10-03T17:47:49"));
  CHECK_FALSE(parse_date("yesterday"));
}

TEST_CASE("Stream V1 times are nanoseconds, or the ticks that the exposure shows them to be") {
  const std::uint64_t tick_ns = GENERATE(1, 20);
  Reader reader(Protocol::stream_v1);
  reader.start({R"({"htype":"dheader-1.0","series":6,"header_detail":"basic"})", R"({"count_time":2e-4})"});
  for (const int series : {6, 7}) {  // the second has no header
    const double first = reader.frame(v1_image(series, 143051295370, 199'900 / tick_ns)).time;
    const double next =
        reader.frame(v1_image(series, 143051295370 + 250'000 / tick_ns, 199'900 / tick_ns)).time;
    CHECK(first == Approx(unix_time()).epsilon(0).margin(600));
    CHECK(next - first == Approx(250e-6).margin(1e-6));
  }
}

TEST_CASE("Stream V1 images give their shape rows first, and their encoding") {
  Reader reader(Protocol::stream_v1);
  CHECK(reader.frame(v1_image(1, 0, 0, "lz4<")).format ==
        FrameFormat{{1, 2}, Dtype::uint8, Encoding::lz4_block});
  CHECK(reader.frame(v1_image(1, 0, 0, "bs8-lz4<")).format.encoding == Encoding::bslz4);
  CHECK(std::isnan(reader.frame(v1_image(1, 0, 0)).time));
  CHECK_THAT(reader.frame(v1_image(1, 0, 0, "bs16-lz4<")).error, Contains("bs16-lz4<"));
  CHECK_THAT(reader.frame({v1_image(1, 0, 0)[0]}).error, Contains("1 of its 4 parts"));
}

TEST_CASE("a Stream V1 appendix is meta at each level of detail") {
  Reader reader(Protocol::stream_v1);
  const auto head = [](const char* detail) {
    return Json{{"htype", "dheader-1.0"}, {"series", 1}, {"header_detail", detail}}.dump();
  };
  CHECK(reader.start({head("none"), R"({"file":"a.h5"})"}).file == "a.h5");
  CHECK(reader.start({head("basic"), "{}", "caf\xE9"}).meta == "\"caf\uFFFD\"");
  const StartMessage start =
      reader.start({head("all"), R"({"nimages":4,"ntrigger":3,"beam_center_x":0,
      "beam_center_y":0,"detector_distance":0})",
                    R"({"htype":"dpixelmask-1.0","shape":[9,9],"type":"uint32"})", "", "[1]"});
  CHECK(start.meta == "[1]");
  CHECK(start.frames == 12);
  CHECK_FALSE(start.detector.value_or(DetectorInfo{}).beam_x);
  CHECK_FALSE(start.detector.value_or(DetectorInfo{}).distance);
  CHECK_THAT(start.warnings.at(0), Contains("mask"));
}

}  // namespace scatterd
