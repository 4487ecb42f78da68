#include "daemon/formats/image.hpp"

#include <catch2/catch.hpp>
#include <random>

#include "daemon/base/files.hpp"
#include "scatterd/errors.hpp"
#include "tests/support/scratch.hpp"

namespace scatterd {
namespace {

using Catch::Contains;
namespace fs = std::filesystem;

template <class T>
std::string npy(std::string_view type, std::string_view shape, const std::vector<T>& values) {
  const std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}\n", type, shape);
  return fmt::format("\x93NUMPY\1{}{}{}{}{}", '\0', static_cast<char>(header.size()), '\0', header,
                     text_of(bytes_of(std::span(values))));
}

/// Empty, with a warning, if the outside data is not there.
fs::path real_files() {
  const char* shared = std::getenv("SCATTERD_SHARED");
  fs::path folder = fs::path(shared != nullptr ? shared : "../shared") / "real";
  if (fs::is_directory(folder)) return folder;
  WARN("NOT TESTED: real files, since SCATTERD_SHARED does not lead to them");
  return {};
}

TEST_CASE("a stored value that is not zero stays so") {
  const test::Scratch folder;
  const Image tiny = read_image(folder.write("a", npy<double>("<f8", "1, 3", {1e-300, 0, -1e-300})));
  CHECK(tiny.shape == Shape{1, 3});
  CHECK((tiny.values[0] > 0 && tiny.values[1] == 0 && tiny.values[2] < 0));
  const Image wide =
      read_image(folder.write("b", npy<std::int64_t>("<i8", "1, 2L, 1L", {256, std::int64_t{1} << 40})));
  CHECK(wide.values == std::vector<float>{256, 0x1p40F});
}

TEST_CASE("what cannot be an image is refused, naming the file and the cause") {
  const test::Scratch folder;
  const auto refusal = [&](std::string_view content, const std::string& cause,
                           const std::string& suffix = "") {
    CHECK_THROWS_WITH(read_image(folder.write("mask", content).string() + suffix),
                      Contains((folder.path() / "mask").string()) && Contains(cause));
  };
  refusal("", "empty");
  refusal(R"({"a": "b=c"})", "none of EDF");
  refusal("PK\3\4", "NPZ");
  refusal(npy<std::uint8_t>("|u1", "2, 1, 1", {1, 2}), "2 images");
  refusal(npy<std::uint8_t>("|u1", "0, 1, 1", {}), "no image");
  refusal(npy<std::uint8_t>("|u1", "16000, 16000", {1}), "truncated");
  refusal(npy<std::uint8_t>("|u1", "4294967296, 4294967296, 1, 1", {1}), "limit");
  refusal(npy<std::uint8_t>("|u1", "1, 1", {1}), "not an HDF5 file", "::/mask");
  refusal("{\nDim_1 = 1 ;\nDim_2 = 1 ;\nDataType = QuadrupleValue ;\n}\n", "quadruplevalue");
  refusal("{\nDim_1 = 2 ;\nDim_2 = 1 ;\nDataType = UnsignedByte ;\nSize = 1 ;\n}\nab", "needs 2 bytes");
  CHECK_THROWS_WITH(read_image(folder.path() / "absent"), Contains("No such file"));
  CHECK_THROWS_WITH(read_image(folder.path()), Contains("not a regular file"));
  CHECK(file_of("a/b.h5::/entry/mask") == "a/b.h5");
}

TEST_CASE("real images have their published figures") {
  const fs::path real = real_files();
  if (real.empty()) return;
  const auto read = [&](const char* name, Shape shape) {
    Image image = read_image(real / name);
    CHECK(image.shape == shape);
    return image.values;
  };
  const auto sum = [](const std::vector<float>& values) {
    double total = 0;
    for (const float value : values) total += std::max(value, 0.0F);
    return total;
  };
  const auto set = [](const std::vector<float>& values) {
    return values.size() - std::ranges::count(values, 0);
  };

  const auto saxs = read("cbf/org_00100.cbf", {1043, 981});
  CHECK(std::pair(sum(saxs), std::ranges::max(saxs)) == std::pair(4340681.0, 279177.0F));
  const auto crystal = read("cbf/in16c_010001.cbf", {619, 487});
  CHECK(std::pair(sum(crystal), std::ranges::max(crystal)) == std::pair(1886800.0, 3363.0F));
  CHECK(std::ranges::count(crystal, -1) == 16558);
  CHECK(std::ranges::count(crystal, -2) == 19);
  const auto powder = read("powder/CeO2_Pilatus1M.tif", {1043, 981});
  CHECK(sum(powder) == 126844086);
  CHECK(std::ranges::count(powder, -1) == 73533);
  CHECK(std::ranges::count(powder, -2) == 27);
  CHECK(set(read("masks/fit2d2.msk", {2048, 2048})) == 238279);
  CHECK(set(read("masks/mask_medipix2x2.edf", {516, 516})) == 8915);
  CHECK(set(read("masks/test.mask", {2048, 2048})) == 452016);
  CHECK(std::ranges::min(read("masks/flatfield_medipix.edf", {256, 256})) < 0);
  CHECK(sum(read("npy/nipa_avg.npy", {150, 150})) > 0);
  CHECK(sum(read("hdf5/test_00_master.h5::/entry/instrument/detector/detectorSpecific/flatfield",
                 {192, 192})) > 0);
  CHECK_THROWS_WITH(read_image(real / "hdf5/test_00_master.h5"), Contains("16 images"));
}

TEST_CASE("real images with garbled headers give an image or an InputError") {
  const fs::path real = real_files();
  if (real.empty()) return;
  const test::Scratch folder;
  std::mt19937 random(3);
  for (const char* name : {"cbf/in16c_010001.cbf", "masks/fit2d2.msk", "masks/flatfield_medipix.edf",
                           "masks/test.mask", "npy/nipa_avg.npy"}) {
    const std::string whole(text_of(read_file(real / name, 1 << 20)));
    int refused = 0;
    for (int trial = 0; trial < 20; ++trial) {
      std::string garbled = whole;
      for (int i = 0; i < 3; ++i) garbled[random() % (24 << trial % 7)] = static_cast<char>(random());
      try {
        const Image image = read_image(folder.write("garbled", garbled));
        REQUIRE(image.values.size() == image.shape.pixels());
      } catch (const InputError&) {
        ++refused;
      }
    }
    CHECK(refused > 0);
  }
}

}  // namespace
}  // namespace scatterd
