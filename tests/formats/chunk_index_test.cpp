#include "daemon/formats/hdf5/chunk_index.hpp"

#include <catch2/catch.hpp>
#include <random>

#include "daemon/base/parallel.hpp"
#include "daemon/formats/hdf5/access.hpp"
#include "daemon/formats/stack.hpp"
#include "tests/support/scratch.hpp"

namespace scatterd::h5in {
namespace {

namespace fs = std::filesystem;

constexpr hsize_t frames = 1400, side = 8;
constexpr H5Z_filter_t lz4_filter = 32004;

/// The format of the file and the number of unlimited axes decide the type of a dataset's index.
struct Layout {
  H5D_chunk_index_t index;
  H5F_libver_t format;
  int unlimited_axes;
  hsize_t user_block = 0;
};

std::vector<hsize_t> corner_of(std::uint64_t chunk) {
  return {chunk, 0, 0};
}

bool is_gap(std::uint64_t chunk) {
  return chunk % 7 == 3 || (chunk >= 250 && chunk < 520) || chunk + 1 == frames;
}

/// Writes the dataset "data", whose chunks are random bytes of many sizes in a random order.
void write_stack(const fs::path& path, const Layout& layout) {
  const auto held = h5::lock();
  const h5::Handle access(H5Pcreate(H5P_FILE_ACCESS), "set up");
  const h5::Handle file_creation(H5Pcreate(H5P_FILE_CREATE), "set up");
  const h5::Handle creation(H5Pcreate(H5P_DATASET_CREATE), "set up");
  H5Pset_libver_bounds(access, layout.format, H5F_LIBVER_LATEST);
  H5Pset_userblock(file_creation, layout.user_block);
  const std::array<hsize_t, 3> sizes{frames, side, side}, chunk_sizes{1, side, side};
  std::array<hsize_t, 3> limits = sizes;
  std::fill_n(limits.begin(), layout.unlimited_axes, H5S_UNLIMITED);
  H5Pset_chunk(creation, 3, chunk_sizes.data());
  H5Pset_filter(creation, lz4_filter, H5Z_FLAG_OPTIONAL, 0, nullptr);
  const h5::Handle file(H5Fcreate(path.c_str(), H5F_ACC_EXCL, file_creation, access), "create");
  const h5::Handle space(H5Screate_simple(3, sizes.data(), limits.data()), "set up");
  const h5::Handle dataset(
      H5Dcreate2(file, "data", H5T_NATIVE_UINT8, space, H5P_DEFAULT, creation, H5P_DEFAULT), "create");
  H5D_chunk_index_t index = H5D_CHUNK_IDX_NTYPES;
  H5Dget_chunk_index_type(dataset, &index);
  REQUIRE(index == layout.index);
  std::mt19937 random(1);
  std::vector<std::uint64_t> order(frames);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random);
  for (const std::uint64_t chunk : order) {
    if (is_gap(chunk)) continue;
    std::vector<std::uint8_t> bytes(1 + random() % 200);
    std::ranges::generate(bytes, [&] { return static_cast<std::uint8_t>(random()); });
    h5::check(H5Dwrite_chunk(dataset, H5P_DEFAULT, chunk % 5 == 0 ? 1 : 0, corner_of(chunk).data(),
                             bytes.size(), bytes.data()),
              "write");
  }
}

/// Gives the chunks as HDF5 reads them with its own driver, and an empty one for a gap.
std::vector<std::string> chunks_in(const fs::path& path) {
  const auto held = h5::lock();
  const h5::Handle dataset = open_dataset(open_file(path), "data");
  std::vector<std::string> chunks(frames);
  for (std::uint64_t chunk = 0; chunk < frames; ++chunk) {
    if (is_gap(chunk)) continue;
    chunks[chunk].resize(stored_bytes(dataset, corner_of(chunk)));
    std::uint32_t skipped = 0;
    h5::check(
        h5::read_chunk(dataset, corner_of(chunk).data(), skipped, chunks[chunk].data(), chunks[chunk].size()),
        "read");
  }
  return chunks;
}

h5::Handle open_data(const fs::path& path, bool locating) {
  const auto held = h5::lock();
  return open_dataset(open_file(path, locating ? locating_access() : H5P_DEFAULT), "data");
}

TEST_CASE("chunks are located where HDF5 reads them, in each type of index") {
  const Layout layout = GENERATE(
      Layout{H5D_CHUNK_IDX_BTREE, H5F_LIBVER_EARLIEST, 1}, Layout{H5D_CHUNK_IDX_FARRAY, H5F_LIBVER_V110, 0},
      Layout{H5D_CHUNK_IDX_EARRAY, H5F_LIBVER_V110, 1}, Layout{H5D_CHUNK_IDX_BT2, H5F_LIBVER_V110, 2},
      Layout{H5D_CHUNK_IDX_BTREE, H5F_LIBVER_EARLIEST, 0, 1024});
  INFO("index " << layout.index << ", user block " << layout.user_block);
  const test::Scratch scratch;
  const fs::path path = scratch.path() / "stack.h5";
  write_stack(path, layout);
  const std::vector<std::string> expected = chunks_in(path);

  const Extent file = Extent::of_file(path);
  const h5::Handle dataset = open_data(path, true);
  const ChunkIndex index(dataset, frames, file.size(), corner_of);
  std::vector<std::optional<ChunkPlace>> places(frames);
  const auto find = [&](std::size_t i) { places[i * 37 % frames] = index.find(i * 37 % frames); };
  parallel_for(frames, find, 4);
  for (std::uint64_t chunk = 0; chunk < frames; ++chunk) {
    REQUIRE(places[chunk]);
    const ChunkPlace place = places[chunk].value_or(ChunkPlace());
    REQUIRE(file.text(place.offset, place.bytes) == expected[chunk]);
    REQUIRE(place.skipped_filters == (chunk % 5 == 0 && !is_gap(chunk) ? 1U : 0U));
  }
}

TEST_CASE("the chunks of a file with another driver are left to HDF5") {
  const test::Scratch scratch;
  const fs::path path = scratch.path() / "stack.h5";
  write_stack(path, {H5D_CHUNK_IDX_EARRAY, H5F_LIBVER_V110, 1});
  const h5::Handle dataset = open_data(path, false);
  CHECK(!ChunkIndex(dataset, frames, fs::file_size(path), corner_of).find(0));
}

TEST_CASE("frames behind a link or a virtual dataset stay in their file until they are read") {
  const test::Scratch scratch;
  write_stack(scratch.path() / "stack.h5", {H5D_CHUNK_IDX_BTREE, H5F_LIBVER_EARLIEST, 1});
  const std::vector<std::string> expected = chunks_in(scratch.path() / "stack.h5");
  const fs::path master = scratch.path() / "master.h5";
  {
    const auto held = h5::lock();
    const h5::Handle file(H5Fcreate(master.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT), "create");
    h5::check(H5Lcreate_external("stack.h5", "data", file, "linked", H5P_DEFAULT, H5P_DEFAULT), "link");
    const std::array<hsize_t, 3> sizes{frames, side, side};
    const h5::Handle space(H5Screate_simple(3, sizes.data(), nullptr), "set up");
    const h5::Handle creation(H5Pcreate(H5P_DATASET_CREATE), "set up");
    h5::check(H5Pset_virtual(creation, space, "stack.h5", "data", space), "map");
    const h5::Handle made(
        H5Dcreate2(file, "virtual", H5T_NATIVE_UINT8, space, H5P_DEFAULT, creation, H5P_DEFAULT), "create");
  }
  const std::unique_ptr<Stack> stack = open_stack(master.string() + GENERATE("::/linked", "::/virtual"));
  for (std::uint64_t frame = 0; frame < frames; ++frame) {
    const std::optional<StoredImage> image = stack->image(frame);
    REQUIRE(image.has_value() != is_gap(frame));
    if (!image) continue;
    REQUIRE(image->data.bytes().data() == nullptr);
    REQUIRE(image->data.text(0, image->data.size()) == expected[frame]);
    REQUIRE(image->encoding == (frame % 5 == 0 ? Encoding::raw : Encoding::lz4));
  }
}

}  // namespace
}  // namespace scatterd::h5in
