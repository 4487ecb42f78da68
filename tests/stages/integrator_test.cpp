#include "daemon/stages/integrate/integrator.hpp"

#include <catch2/catch.hpp>

#include "tests/reference/reduction.hpp"
#include "tests/support/rig.hpp"

namespace scatterd::test {
namespace {

/// Rings about an off-centre point, each pixel spread over `spread` bins. The last bin is empty.
Matrix ring_matrix(std::mt19937& random, Shape shape, std::uint32_t bins, std::uint32_t spread) {
  std::vector<std::vector<std::uint32_t>> rows(bins + 1);
  for (std::uint32_t pixel = 0; pixel < shape.pixels(); ++pixel) {
    const std::uint32_t row = pixel / shape.columns;
    const double radius = std::hypot(row - 0.3 * shape.rows, pixel % shape.columns - 0.6 * shape.columns);
    const auto first = static_cast<std::uint32_t>(radius / std::hypot(shape.rows, shape.columns) * bins);
    for (std::uint32_t bin = first; bin < std::min(bins, first + spread); ++bin) rows[bin].push_back(pixel);
  }
  Matrix matrix{.offsets = {0}};
  for (const auto& row : rows) {
    for (const std::uint32_t pixel : row) {
      matrix.pixels.push_back(pixel);
      matrix.weights.push_back(random() % 50 == 0 ? 0 : std::uniform_real_distribution<float>()(random));
    }
    matrix.offsets.push_back(to_u32(matrix.pixels.size()));
  }
  return matrix;
}

std::vector<float> random_image(std::mt19937& random, Shape shape, float least, float most) {
  std::vector<float> image(shape.pixels());
  for (float& value : image) value = std::uniform_real_distribution<float>(least, most)(random);
  return image;
}

/// A matrix and its corrections on the device.
struct Bench {
  Bench(const Device& device, const Matrix& matrix, Shape shape, const reference::Corrections& with,
        MatrixLayout layout, const IntegrationConfig& given = {.errors = ErrorModel::poisson})
      : rig(device),
        integrator(rig.queue),
        integration(device, lay_out(matrix, layout, {shape, with.normalization, with.dark}, device.tuning()),
                    {.errors = given.errors,
                     .empty = with.empty,
                     .sigma_clip = given.sigma_clip,
                     .median = given.median}),
        corrections{Buffer(device, with.dark), Buffer(device, with.normalization)},
        validity(with.validity) {}

  /// [frame][array][bin], of the usual arrays.
  std::vector<float> run(const FrameFormat& format, const std::vector<Stream>& frames,
                         const std::vector<float>& monitors = {}) {
    const std::size_t count = frames.size() * integration.arrays.count() * integration.bins;
    const Buffer patterns(rig.device, std::vector<float>(count + 1, -777));
    integrator.integrate(rig.load(format, frames, monitors), validity, corrections, integration,
                         {patterns, sizeof(float)});
    const std::vector<float> all = rig.read<float>(patterns, sizeof(float), count);
    std::vector<float> usual;
    for (std::size_t i = 0; i < count; ++i) {
      if (i / integration.bins % integration.arrays.count() < 6) usual.push_back(all[i]);
    }
    return usual;
  }

  Rig rig;
  Integrator integrator;
  Integration integration;
  CorrectionBuffers corrections;
  Validity validity;
};

void require_reference(const Device& device, const Matrix& matrix, const FrameFormat& format,
                       const std::vector<Stream>& frames, reference::Corrections with, MatrixLayout layout) {
  std::vector<float> monitors(frames.size());
  for (std::size_t i = 0; i < frames.size(); ++i)
    monitors[i] = std::pow(10.0F, static_cast<float>(i % 5) * 6 - 12);
  const std::vector<float> got =
      Bench(device, matrix, format.shape, with, layout).run(format, frames, monitors);
  std::size_t wrong = 0;
  for (std::size_t frame = 0; frame < frames.size(); ++frame) {
    const std::vector<double> values = values_of(frames[frame], format.dtype);
    with.monitor = monitors[frame];
    for (std::size_t bin = 0; bin < matrix.bins(); ++bin) {
      const std::array<double, 6> want = reference::bin_of(matrix, bin, values, format.dtype, with);
      // Terms of both signs cancel in the signal, so its error goes by the size of the terms.
      const double terms = std::abs(want[2]) + 10 * want[5];
      const std::array<double, 6> scale{
          want[5] == 0 ? 0 : terms / want[4], want[1], terms, want[3], want[4], want[5]};
      for (std::size_t array = 0; array < 6; ++array) {
        const double value = got[(frame * 6 + array) * matrix.bins() + bin];
        if (std::abs(value - want.at(array)) <= 2e-6 * std::abs(scale.at(array)) || ++wrong > 3) continue;
        FAIL_CHECK("frame " << frame << ", bin " << bin << ", array " << array << ": " << value << ", not "
                            << want.at(array));
      }
    }
  }
  REQUIRE(wrong == 0);
}

std::vector<Stream> random_frames(std::mt19937& random, const FrameFormat& format, std::size_t count) {
  std::vector<Stream> frames(count);
  constexpr std::array marked{0.0, 0.001, 0.0, 0.3, 1.0};
  for (std::size_t i = 0; i < count; ++i)
    frames[i] = random_counts(random, format, 0.7, marked.at(i % marked.size()));
  return frames;
}

}  // namespace

TEST_CASE("patterns equal the float64 reference", "[kernels]") {
  const MatrixLayout layout = GENERATE(MatrixLayout::csr, MatrixLayout::lut, MatrixLayout::rows);
  struct Case {
    Shape shape;
    std::uint32_t bins, spread, frames;
  };
  for (const auto& device : devices()) {
    std::mt19937 random(7);
    std::size_t turn = 0;
    for (const Case& sizes : {Case{{1, 1}, 1, 1, 1}, Case{{37, 301}, 90, 2, 35}, Case{{129, 67}, 2, 1, 7},
                              Case{{19, 270}, 2500, 40, 5}, Case{{700, 3}, 50, 3, 17}}) {
      const Matrix matrix = ring_matrix(random, sizes.shape, sizes.bins, sizes.spread);
      for (const Dtype dtype : all_dtypes) {
        reference::Corrections with{.normalization = random_image(random, sizes.shape, 0.5, 2), .empty = -3};
        if (++turn % 2 == 0) with.dark = random_image(random, sizes.shape, 0, 9);
        if (turn % 3 == 0) with.validity = {.saturation = 90, .dummy = 20.5, .delta_dummy = 2};
        if (turn % 4 == 0 && dtype != Dtype::uint32) with.validity.markers = false;
        for (std::size_t i = 5; i < with.normalization.size(); i += 41) with.normalization[i] = 0;
        CAPTURE(device->tuning().vector, turn, name_of(dtype));
        const FrameFormat format{sizes.shape, dtype};
        require_reference(*device, matrix, format, random_frames(random, format, sizes.frames), with, layout);
      }
    }
  }
}

TEST_CASE("a frame's pattern is the same bits in batches of 1, 7 and 32, in any order", "[kernels]") {
  const MatrixLayout layout = GENERATE(MatrixLayout::csr, MatrixLayout::lut, MatrixLayout::rows);
  for (const auto& device : devices()) {
    std::mt19937 random(8);
    const FrameFormat format{{83, 291}, Dtype::int32};
    const Matrix matrix = ring_matrix(random, format.shape, 60, 2);
    Bench bench(*device, matrix, format.shape,
                {.dark = random_image(random, format.shape, 0, 5),
                 .normalization = random_image(random, format.shape, 0.5, 2)},
                layout);
    const std::vector<Stream> frames = random_frames(random, format, 32);
    const std::vector<float> whole = bench.run(format, frames);
    const std::size_t row = whole.size() / frames.size();
    for (const std::size_t size : {1, 7}) {
      for (std::size_t first = 0; first < frames.size(); first += size) {
        std::vector<Stream> some;
        for (std::size_t i = first; i < std::min(frames.size(), first + size); ++i)
          some.push_back(frames[i * 5 % 32]);
        const std::vector<float> part = bench.run(format, some);
        for (std::size_t i = 0; i < some.size(); ++i) {
          REQUIRE(std::ranges::equal(bytes_of(std::span(part).subspan(i * row, row)),
                                     bytes_of(std::span(whole).subspan((first + i) * 5 % 32 * row, row))));
        }
      }
    }
  }
}

TEST_CASE("the spread, sigma-clipping and the median equal the float64 reference", "[kernels]") {
  const FrameFormat format{{131, 157}, Dtype::float32};
  const std::uint32_t bins =
      GENERATE(1, 20, 300);  // from one that no cache holds to some that one lane takes
  const int filter = GENERATE(0, 1, 2);
  IntegrationConfig config{.errors = ErrorModel::azimuthal};
  if (filter == 1) config.sigma_clip = {1.6, 2, false};
  if (filter == 2) config.median.emplace();
  for (const auto& device : devices()) {
    std::mt19937 random(12);
    const Matrix matrix = ring_matrix(random, format.shape, bins, 2);
    const reference::Corrections with{.dark = random_image(random, format.shape, 0, 1),
                                      .normalization = random_image(random, format.shape, 0.9F, 1.1F)};
    const Stream frame = random_counts(random, format, 1, 0.01);
    const std::vector<double> values = values_of(frame, format.dtype);
    const std::vector<float> got =
        Bench(*device, matrix, format.shape, with, MatrixLayout::rows, config).run(format, {frame});
    for (std::size_t bin = 0; bin < matrix.bins(); ++bin) {
      std::vector<reference::Pixel> pixels;
      for (std::size_t i = matrix.offsets[bin]; i < matrix.offsets[bin + 1]; ++i) {
        const std::size_t pixel = matrix.pixels[i];
        if (matrix.weights[i] > 0 && !std::isnan(values[pixel]))
          pixels.push_back({values[pixel] - with.dark[pixel], matrix.weights[i], with.normalization[pixel]});
      }
      const reference::Spread want(filter == 2 ? reference::median(pixels)
                                               : reference::clipped(pixels, 1.6, 2 * filter));
      CAPTURE(device->tuning().row_lanes, bins, filter, bin);
      REQUIRE(got[bin] == Approx(want.mean).epsilon(2e-6));
      REQUIRE(got[3 * matrix.bins() + bin] == Approx(want.variance).epsilon(1e-5).margin(1e-6));
    }
  }
}

TEST_CASE("invalid pixels are compared as integers", "[kernels]") {
  const MatrixLayout layout = GENERATE(MatrixLayout::csr, MatrixLayout::lut, MatrixLayout::rows);
  const Matrix matrix{.offsets = {0, 2}, .pixels = {0, 1}, .weights = {1, 1}};
  for (const auto& device : devices()) {
    Bench bench(*device, matrix, {1, 2}, {.normalization = {1, 1}}, layout);
    const std::vector<float> got =
        bench.run({{1, 2}, Dtype::uint32},
                  {pixels_of({4294967295.0, 4}, Dtype::uint32), pixels_of({4294967196.0, 4}, Dtype::uint32)});
    CHECK(got == std::vector<float>{4, 2, 4, 4, 1, 1, 0x1p31F, 0x1p15F, 0x1p32F, 0x1p32F, 2, 2});
  }
}

TEST_CASE("without an error model the errors are zero, and a zero monitor gives no intensity", "[kernels]") {
  const MatrixLayout layout = GENERATE(MatrixLayout::csr, MatrixLayout::lut, MatrixLayout::rows);
  const Matrix matrix{.offsets = {0, 2}, .pixels = {0, 1}, .weights = {1, 1}};
  Bench bench(*devices().front(), matrix, {1, 2}, {.normalization = {1, 1}}, layout, {});
  const std::vector<float> got = bench.run({{1, 2}, Dtype::uint8}, {{3, 5}, {3, 5}}, {2, 0});
  CHECK(std::vector(got.begin(), got.begin() + 6) == std::vector<float>{2, 0, 8, 0, 4, 2});
  CHECK(std::isnan(got[6]));
  CHECK(got[8] == 8);
}

TEST_CASE("a matrix with no entries gives empty bins", "[kernels]") {
  const MatrixLayout layout = GENERATE(MatrixLayout::csr, MatrixLayout::lut, MatrixLayout::rows);
  Bench bench(*devices().front(), {.offsets = {0, 0}}, {1, 2}, {.normalization = {1, 1}, .empty = 7}, layout);
  CHECK(bench.run({{1, 2}, Dtype::uint8}, {{3, 5}}) == std::vector<float>{7, 7, 0, 0, 0, 0});
}

}  // namespace scatterd::test
