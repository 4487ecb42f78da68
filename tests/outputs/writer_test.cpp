#include "daemon/outputs/nexus/writer.hpp"

#include <sys/resource.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <random>
#include <set>

#include "daemon/formats/hdf5/paged_dataset.hpp"
#include "daemon/outputs/nexus/file_name.hpp"
#include "scatterd/errors.hpp"
#include "tests/support/results.hpp"
#include "tests/support/scratch.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;
using test::Results;

class Stored {
 public:
  explicit Stored(const fs::path& path) : file_(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), "open") {}

  bool has(const std::string& name) const {
    return H5Lexists(file_, ("entry/" + name).c_str(), H5P_DEFAULT) > 0;
  }

  std::vector<hsize_t> shape(const std::string& name) const {
    const h5::Handle space(H5Dget_space(open(name)), "get a space");
    std::vector<hsize_t> extents(H5Sget_simple_extent_ndims(space));
    H5Sget_simple_extent_dims(space, extents.data(), nullptr);
    return extents;
  }

  template <class T = std::uint64_t>
  std::vector<T> read(const std::string& name) const {
    const std::vector<hsize_t> extents = shape(name);
    std::vector<T> values(std::reduce(extents.begin(), extents.end(), hsize_t{1}, std::multiplies()));
    read_into(name, hdf5_type<T>(), values.data());
    return values;
  }

  std::string text(const std::string& name) const {
    const h5::Handle type(H5Dget_type(open(name)), "get a type");
    if (H5Tis_variable_str(type) > 0) {
      char* pointer = nullptr;
      read_into(name, type, &pointer);
      return std::unique_ptr<char, herr_t (*)(void*)>(pointer, H5free_memory).get();
    }
    std::string value(H5Tget_size(type), '\0');
    read_into(name, type, value.data());
    return value.substr(0, value.find('\0'));
  }

 private:
  h5::Handle open(const std::string& name) const {
    return {H5Dopen2(file_, ("entry/" + name).c_str(), H5P_DEFAULT), "open " + name};
  }
  void read_into(const std::string& name, hid_t type, void* data) const {
    h5::check(H5Dread(open(name), type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data), "read " + name);
  }

  h5::Handle file_;
};

struct Rig : Results {
  test::Scratch scratch;
  fs::path out = fs::canonical(scratch.path()) / "out";
  Profile profile;

  explicit Rig(std::uint32_t bins = 7) : Results(bins) { config.write = WriteConfig{out}; }

  /// Writes a series whose results `give` makes.
  template <class Give>
  FileStatus::State write(const std::shared_ptr<Series>& series, const SeriesEnd& end, Give give) {
    const auto writer = make_writer(config, profile);
    writer->opened(series);
    CHECK(series->file.now().stage == FileStatus::Stage::open);
    give(*writer);
    writer->closed(series, end);
    CHECK(series->file.now().stage == FileStatus::Stage::closed);
    return series->file.now();
  }

  FileStatus::State write(const std::shared_ptr<Series>& series, const std::vector<std::uint64_t>& ids = {0},
                          const SeriesEnd& end = {}) {
    return write(series, end, [&](ResultSink& writer) { writer.reduced(done(series, ids)); });
  }
};

TEST_CASE("a column holds what was put last, whatever the order, the flushes and the budget") {
  const test::Scratch scratch;
  const auto held = h5::lock();
  std::mt19937 random(1);
  for (int trial = 0; trial < 60; ++trial) {
    const fs::path path = scratch.path() / std::to_string(trial);
    const std::size_t width = 1 + random() % 3;
    std::vector<double> expected(200 * width, -1);
    PageBudget budget{random() % 500};
    {
      const h5::Handle access(H5Pcreate(H5P_FILE_ACCESS), "set up");
      H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110);
      H5Pset_cache(access, 0, 0, 0, 1);
      const h5::Handle file(H5Fcreate(path.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, access), "create");
      const std::size_t chunk_rows = 1 + random() % 9;
      PagedDataset column(Node::root_of(file).group("entry", "NXentry"), "x",
                          {hdf5_type<double>(), {width}, chunk_rows}, budget);
      for (std::size_t step = 0; step < 80; ++step) {
        const std::size_t row = trial % 2 == 0 ? random() % 180 : 2 * step + random() % 12;
        const auto rows = std::span(expected).subspan(row * width, (1 + random() % (1 + trial % 12)) * width);
        for (double& value : rows) value = static_cast<double>(random());
        column.put(row, bytes_of(std::span<const double>(rows)));
        REQUIRE(budget.used <= budget.limit + chunk_rows * width * sizeof(double));
        if (random() % 10 == 0) column.write_out();
      }
      column.expect(200);
      column.write_out();
    }
    CHECK(budget.used == 0);
    std::vector<double> stored = Stored(path).read<double>("x");
    std::ranges::replace_if(
        stored, [](double value) { return std::isnan(value); }, -1);
    REQUIRE(stored == expected);
  }
}

TEST_CASE("a chunk is known to be unwritten until it is written, in whatever order they come") {
  UnwrittenChunks unwritten;
  std::set<std::uint64_t> written;
  std::mt19937 random(2);
  for (std::uint64_t step = 0; step < 2000; ++step) {
    const bool roughly_in_order = step < 50;
    const std::uint64_t chunk = roughly_in_order ? step + random() % 8 : random() % 1000;
    // It may forget old gaps, but never takes a written chunk for an unwritten one.
    if (roughly_in_order || written.contains(chunk))
      REQUIRE(unwritten.contains(chunk) == !written.contains(chunk));
    if (unwritten.contains(chunk)) unwritten.erase(chunk);
    written.insert(chunk);
  }
  CHECK(unwritten.contains(1000));
}

TEST_CASE("a compressed list is whole, keeps to its budget, and gives back the memory that it was lent") {
  constexpr std::size_t chunk_rows = 65536;
  const test::Scratch scratch;
  const auto held = h5::lock();
  std::mt19937 random(1);
  std::vector<std::uint32_t> expected;
  PageBudget budget(GENERATE(0, 16 << 20));
  {
    const h5::Handle file(H5Fcreate((scratch.path() / "a").c_str(), H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT),
                          "create");
    PagedDataset list(Node::root_of(file).group("entry", "NXentry"), "x",
                      {hdf5_type<std::uint32_t>(), {}, chunk_rows, true}, budget);
    for (int step = 0; step < 12; ++step) {
      const auto items = std::make_shared<std::vector<std::uint32_t>>(random() % (12 * chunk_rows));
      std::ranges::generate(*items, [&] { return random() % 1000; });
      const bool lent = step % 3 != 0;
      list.put(expected.size(), bytes_of(std::span<const std::uint32_t>(*items)), lent ? items : nullptr);
      expected.insert(expected.end(), items->begin(), items->end());
      if (!lent) std::ranges::fill(*items, 0);
      REQUIRE(budget.used <= std::max<std::size_t>(budget.limit, 3 << 20));
      if (step % 4 != 3) continue;
      list.write_out();
      REQUIRE(items.use_count() == 1);
    }
  }
  CHECK(budget.used == 0);
  const bool same = Stored(scratch.path() / "a").read<std::uint32_t>("x") == expected;
  CHECK(same);
}

TEST_CASE("each frame lands in the row of its id, and the gaps are flagged") {
  constexpr std::size_t bins = 900;
  constexpr std::size_t length = 310;
  Rig rig(bins);
  rig.event_scale = 200;
  std::vector<std::uint64_t> ids(300);
  std::iota(ids.begin(), ids.end(), 0);
  std::shuffle(ids.begin(), ids.end(), std::mt19937(2));
  std::vector<std::uint64_t> states(length);
  const auto series = rig.series_named("scan", {.meta = R"({"sample":"LaB6"})"});
  const SeriesEnd end{CloseReason::end, length, {.done = 250, .corrupt = 1}, "a bad frame"};
  const auto state = rig.write(series, end, [&](ResultSink& writer) {
    writer.reduced(Results::failed(series, ids[0], FrameState::corrupt));  // and done later
    writer.reduced(Results::failed(series, ids[298], FrameState::corrupt));
    for (auto first = ids.begin(); first != ids.begin() + 250; first += 25) {
      writer.reduced(rig.done(series, {first, first + 25}));
      for (auto id = first; id != first + 25; ++id) states[*id] = 1;
    }
    writer.reduced(Results::failed(series, ids[299], FrameState::shed));
  });
  states[ids[298]] = 2;
  states[ids[299]] = 3;

  REQUIRE(state.error.empty());
  CHECK(state.path == rig.out / "scan.h5");
  const Stored file(state.path);
  CHECK(file.read("ledger/state") == states);
  const std::array names{"I", "I_errors", "sum_signal", "sum_variance", "sum_normalization", "count"};
  for (std::size_t array = 0; array < names.size(); ++array) {
    const auto values = file.read<float>(std::string("q/data/") + names.at(array));
    REQUIRE(values.size() == length * bins);
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const float expected = test::pattern_value(i / bins, array, i % bins);
      wrong += (states[i / bins] == 1 ? values[i] == expected : std::isnan(values[i])) ? 0 : 1;
    }
    CHECK(wrong == 0);
  }
  const auto starts = file.read("events/start");
  const auto lengths = file.read("events/length");
  const auto pixels = file.read<std::uint32_t>("events/pixels");
  const auto angles = file.read<double>("values/angle");
  CHECK(file.read<std::uint32_t>("events/counts") == pixels);
  CHECK(std::reduce(lengths.begin(), lengths.end()) == pixels.size());
  for (std::size_t id = 0; id < length; ++id) {
    const std::vector events(pixels.begin() + starts.at(id), pixels.begin() + starts[id] + lengths.at(id));
    REQUIRE(events == test::event_pixels(id, states[id] == 1 ? 200 : 0));
    REQUIRE((states[id] == 1 ? angles.at(id) == 2.0 * static_cast<double>(id) : std::isnan(angles.at(id))));
  }
  CHECK(file.text("meta") == R"({"sample":"LaB6"})");
  CHECK(file.text("process/poni") == "a PONI text");
  CHECK(file.text("ledger/reason") == "end");
  CHECK(file.text("ledger/first_error") == "a bad frame");
  CHECK(file.read("ledger/totals/done").at(0) == 250);
  CHECK(file.read("process/frame_shape") == std::vector<std::uint64_t>{30, 40});
}

TEST_CASE("a cake has three axes, and no error model means no error arrays") {
  Rig rig;
  rig.config.integrations[0].binning.azimuth_bins = 4;
  rig.config.integrations[0].errors = ErrorModel::none;
  const Stored file(rig.write(rig.series_named("cake"), {1}).path);
  CHECK(file.text("q/definition") == "NXazint2d");
  CHECK(file.shape("q/data/I") == std::vector<hsize_t>{2, 4, 7});
  CHECK(file.read<float>("q/data/count").back() == test::pattern_value(1, 5, 27));
  CHECK((file.has("q/data/azimuthal_axis") && !file.has("q/data/I_errors") &&
         !file.has("q/data/sum_variance")));
}

TEST_CASE("a series without a done frame has a file with its ledger") {
  Rig rig;
  const auto series = rig.series_named("bad");
  SeriesResults results = Results::failed(series, 1, FrameState::corrupt);
  results.frames[0].frame.source = "frame_0001.cbf";
  const Stored file(
      rig.write(series, {.length = 3}, [&](ResultSink& writer) { writer.reduced(results); }).path);
  CHECK(file.read("ledger/state") == std::vector<std::uint64_t>{0, 2, 0});
  CHECK(file.shape("ledger/source") == std::vector<hsize_t>{3});
  CHECK(
      Stored(rig.write(rig.series_named("empty"), {}, [](ResultSink&) {}).path).read("ledger/state").empty());
}

TEST_CASE("a jump in the ids takes no room") {
  Rig rig(1000);
  const auto state = rig.write(rig.series_named("jump"), {0, 10'000'000});
  CHECK(Stored(state.path).shape("q/data/I")[0] == 10'000'001);
  CHECK(fs::file_size(state.path) < 4'000'000);
}

TEST_CASE("a late announcement gives the file its meta and its name") {
  Rig rig;
  const auto state =
      rig.write(rig.series_named("a"), {0}, {.late_announcement = Announcement{"[1]", "day/b.h5"}});
  CHECK(state.path == rig.out / "day/b.h5");
  CHECK(Stored(state.path).text("meta") == "[1]");
  CHECK(!fs::exists(rig.out / "a.h5"));
  CHECK(rig.write(rig.series_named("a"), {0}, {.late_announcement = Announcement{"2", "day/b.h5"}}).path ==
        rig.out / "day/b_0001.h5");
}

TEST_CASE("senders' names stay inside the folder and overwrite nothing") {
  Rig rig;
  fs::create_directories(rig.out);
  fs::create_directory_symlink(rig.scratch.path(), rig.out / "door");
  fs::create_symlink(rig.scratch.path() / "absent", rig.out / "link.h5");
  const std::vector<std::array<std::string, 3>> cases{
      {"scan", "", "scan.h5"},
      {"scan", "", "scan_0001.h5"},
      {"other", "scan.h5", "scan_0002.h5"},
      {"../a/b\n", "", "_._a_b_.h5"},
      {"", "", "series.h5"},
      {std::string(199, 'x') + "éé", "", std::string(199, 'x') + ".h5"},
      {"link", "", "link_0001.h5"},
      {"a", "user/day 1/x.nxs", "user/day 1/x.nxs"},
      {"b", "user/", "user/b.h5"},
      {"c", "../c.h5", "c.h5"},
      {"d", (rig.scratch.path() / "x.h5").string(), "d.h5"},
      {"e", "door/x.h5", "e.h5"},
      {"f", "door/new/x.h5", "f.h5"},
      {"g", "link.h5/x.h5", "g.h5"},
      {"h", ".", "h.h5"},
      {"i", "..", "i.h5"},
      {"j", std::string(300, 'x'), "j.h5"},
      {"k", "scan.h5/x.h5", "k.h5"},
  };
  for (const auto& [name, file, expected] : cases) {
    CHECK(rig.write(rig.series_named(name, {.file = file})).path == rig.out / expected);
  }
  CHECK(std::distance(fs::directory_iterator(rig.scratch.path()), {}) == 1);
}

TEST_CASE("a name that is used again and again counts up") {
  const test::Scratch scratch;
  const auto create = [&](const fs::path& path) { return !scratch.write(path.filename(), "").empty(); };
  take_free_path(scratch.path() / "a.h5", create);
  for (int i = 1; i < 70; ++i) {
    REQUIRE(take_free_path(scratch.path() / "a.h5", create).filename() == fmt::format("a_{:04}.h5", i));
  }
}

/// Makes every write past `bytes` fail, as on a full disk.
class SizeLimit {
 public:
  explicit SizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~SizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

TEST_CASE("a failed write is reported, wherever it strikes, and the next series is whole") {
  Rig rig(1000);
  const auto size = fs::file_size(rig.write(rig.series_named("whole"), {0, 1, 40}).path);
  for (rlim_t limit = 0; limit < size; limit += limit / 4 + 1500) {
    INFO("limit " << limit);
    const auto series = rig.series_named("cut");
    {
      const SizeLimit full(limit);
      const auto writer = make_writer(rig.config, rig.profile);
      writer->opened(series);
      writer->reduced(rig.done(series, {0, 1, 40}));
      writer->tick();
      writer->closed(series, {});
    }
    CHECK(series->file.now().stage == FileStatus::Stage::closed);
    CHECK_THAT(series->file.now().error, Catch::Contains("File too large"));
    CHECK(Stored(rig.write(rig.series_named("next")).path).read("ledger/state") ==
          std::vector<std::uint64_t>{1});
  }
}

TEST_CASE("a folder that cannot be made is refused") {
  Rig rig;
  rig.config.write = WriteConfig{rig.scratch.write("file", "") / "out"};
  CHECK_THROWS_AS(make_writer(rig.config, rig.profile), InputError);
}

}  // namespace
}  // namespace scatterd
