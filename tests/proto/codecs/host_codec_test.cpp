// A codec without a device decoder, added to the table as docs/developers/extending.md describes.
#include <catch2/catch.hpp>

#include "daemon/formats/hdf5/filters.hpp"
#include "daemon/formats/stack.hpp"
#include "proto/codecs/codecs.hpp"
#include "proto/names.hpp"
#include "scatterd/engine.hpp"
#include "scatterd/reducer.hpp"
#include "tests/support/rig.hpp"
#include "tests/support/scratch.hpp"
#include "tools/scatter/export/cbf.hpp"
#include "tools/scatter/new_hdf5_file.hpp"

namespace scatterd::test {
namespace {

using Catch::Contains;

/// The stream is pairs of a length and a byte to repeat.
void decode_runs(const FrameFormat&, Bytes runs, std::span<std::uint8_t> pixels) {
  for (; runs.size() >= 2 && runs[0] <= pixels.size(); runs = runs.subspan(2)) {
    std::ranges::fill(pixels.first(runs[0]), runs[1]);
    pixels = pixels.subspan(runs[0]);
  }
  if (!runs.empty() || !pixels.empty()) throw InputError("the runs do not add up to a frame");
}

Stream encode_runs(const FrameFormat&, Bytes pixels, std::size_t) {
  Stream runs;
  for (const std::uint8_t byte : pixels) {
    if (runs.empty() || runs.back() != byte || runs[runs.size() - 2] == 255)
      runs.insert(runs.end(), {0, byte});
    ++runs[runs.size() - 2];
  }
  return runs;
}

std::uint64_t sum_of_runs(Bytes runs) {
  std::uint64_t bytes = 0;
  for (std::size_t i = 0; i < runs.size(); i += 2) bytes += runs[i];
  return bytes;
}

/// Seven frames, of which one is damaged, one is too short to be looked at, and one is in another encoding.
struct RunLengthFrames {
  static constexpr std::size_t damaged = 2, too_short = 4, other_encoding = 5;

  RunLengthFrames() {
    codecs().push_back({.name = "runs",
                        .bounds =
                            [](const FrameFormat& of) {
                              return SizeBounds{2, 2 * of.decoded_bytes()};
                            },
                        .decode = decode_runs,
                        .encode = encode_runs,
                        .hdf5_filter = Hdf5Filter{256, "runs", sum_of_runs}});
    config.device = device_config();
    config.events.emplace();
    config.batch.frames = 4;
    std::mt19937 random(1);
    for (std::size_t id = 0; id < streams.size(); ++id) {
      const FrameFormat format{
          {60, 71}, Dtype::uint16, encoding_named(id == other_encoding ? "bslz4" : "Runs")};
      pixels[id] = random_counts(random, format, 0.02, 0);
      streams[id] = encode_frame(format, pixels[id]);
      if (id == damaged) streams[id].resize(streams[id].size() - 2);
      if (id == too_short) streams[id].resize(1);
      frames.push_back({.id = id, .format = format, .data = streams[id]});
    }
  }
  RunLengthFrames(const RunLengthFrames&) = delete;
  RunLengthFrames& operator=(const RunLengthFrames&) = delete;
  ~RunLengthFrames() { codecs().pop_back(); }

  Config config;
  std::array<Stream, 7> pixels, streams;
  std::vector<Frame> frames;
};

struct Samples {
  std::map<std::uint64_t, Stream> pixels;
  std::map<std::uint64_t, std::string> errors;
};

/// Keeps the pixels of each frame, decoded as the page decodes its sample, or its error.
struct SampleSink : ResultSink {
  explicit SampleSink(Samples& into) : seen(into) {}
  void opened(const std::shared_ptr<const Series>&) override {}
  void closed(const std::shared_ptr<const Series>&, const SeriesEnd&) override {}
  void reduced(const SeriesResults& results) override {
    for (const ReducedFrame& result : results.frames) {
      const Frame& frame = result.frame;
      seen.errors[frame.id] = frame.error;
      if (result.state == FrameState::done) seen.pixels[frame.id] = decode_frame(frame.format, frame.data);
    }
  }

  Samples& seen;
};

}  // namespace

TEST_CASE_METHOD(RunLengthFrames, "the names of encodings come from the table", "[codec]") {
  CHECK(name_of(frames[0].format.encoding) == "runs");
  CHECK_THROWS_WITH(encoding_named("lz4_block"),
                    Contains("none of raw, byte_offset, cbf, bslz4, lz4, events, bszstd and runs"));
}

TEST_CASE_METHOD(RunLengthFrames, "an engine reduces and stores frames that the host decodes", "[codec]") {
  const Scratch folder;
  config.write =
      parse_config(R"({"events": {}, "write": {"directory": ".", "frames": true}})", folder.path()).write;
  Samples seen;
  Engine engine(config, std::make_unique<SampleSink>(seen), devices().front());
  engine.submit(FramesMessage{"run", frames});
  engine.finish();

  CHECK_THAT(seen.errors.at(damaged), Contains("do not add up"));
  CHECK_THAT(seen.errors.at(too_short), Contains("the runs stream is truncated"));
  CHECK(seen.pixels.size() == frames.size() - 2);
  const auto stack = open_stack((folder.path() / "run.h5").string() + "::/entry/data/data");
  for (const auto& [id, sample] : seen.pixels) {
    CHECK((sample == pixels.at(id)));
    const StoredFrame stored = frame_of(stack->image(id).value());
    CHECK((decode_frame(stored.format, stored.data.loaded().bytes()) == pixels.at(id)));
  }
}

TEST_CASE_METHOD(RunLengthFrames, "a reducer takes frames that the host decodes", "[codec]") {
  config.limits.memory_mb = 16;
  Reducer reducer(config);
  const Reduced reduced = reducer.reduce(frames);
  CHECK(reduced.errors.size() == 2);
  CHECK_THAT(reduced.errors.at(damaged), Contains("do not add up"));
  CHECK_THAT(reduced.errors.at(too_short), Contains("truncated"));

  std::vector<std::uint32_t> expected;
  for (std::size_t id = 0; id < pixels.size(); ++id) {
    for (const double value : values_of(pixels[id], Dtype::uint16)) {
      if (value > 0 && !reduced.errors.contains(id)) expected.push_back(static_cast<std::uint32_t>(value));
    }
  }
  const Reduced::Array& counts = reduced.arrays.at("events/counts");
  CHECK(std::ranges::equal(std::span(static_cast<const std::uint32_t*>(counts.host), counts.shape.at(0)),
                           expected));

  SECTION("one that fits a slot only while it is encoded is corrupt") {
    const FrameFormat large{{1000, 1000}, Dtype::uint32, frames[0].format.encoding};
    const Stream stream = encode_frame(large, Stream(large.decoded_bytes()));
    const Frame frame{.format = large, .data = stream};
    CHECK_THAT(Reducer(config).reduce({&frame, 1}).errors.at(0), Contains("does not fit a slot"));
  }
}

TEST_CASE_METHOD(RunLengthFrames, "a stack with the codec's HDF5 filter is exported as CBF files",
                 "[codec]") {
  const Scratch folder;
  const FrameFormat format = frames[0].format;
  write_new_hdf5(folder.path() / "stack.h5", [&](const Node& root) {
    const std::array<hsize_t, 3> sizes{2, format.shape.rows, format.shape.columns},
        chunk{1, sizes[1], sizes[2]};
    const h5::Handle creation(H5Pcreate(H5P_DATASET_CREATE), "set up"),
        space(H5Screate_simple(3, sizes.data(), nullptr), "set up");
    H5Pset_chunk(creation, 3, chunk.data());
    h5in::register_filters();
    h5in::declare_encoding(creation, format);
    Stream both = pixels[0];
    both.insert(both.end(), pixels[1].begin(), pixels[1].end());
    const h5::Handle stack(
        H5Dcreate2(root.id(), "data", H5T_STD_U16LE, space, H5P_DEFAULT, creation, H5P_DEFAULT), "create");
    h5::check(H5Dwrite(stack, H5T_STD_U16LE, H5S_ALL, H5S_ALL, H5P_DEFAULT, both.data()), "write");
  });
  const FileSeries files({folder.path() / "stack.h5"}, {});
  CHECK(files.frame(1).value().frame.format == format);
  Progress progress("wrote", 2);
  export_cbf(files, folder.path(), "run", config.device, progress);
  for (const int id : {0, 1}) {
    const StoredFrame cbf =
        frame_of(open_stack(folder.path() / fmt::format("run_{:05}.cbf", id))->image(0).value());
    CHECK((decode_frame(cbf.format, cbf.data.loaded().bytes()) == pixels.at(id)));
  }
}

}  // namespace scatterd::test
