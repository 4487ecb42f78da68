#include "daemon/formats/stack.hpp"

#include <array>
#include <cstring>

#include "daemon/formats/bzip2.hpp"
#include "proto/codecs/cbf.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t head_bytes = 4096;
constexpr std::size_t in_memory_limit = std::size_t{4} << 30;

class CbfFile : public Stack {
 public:
  explicit CbfFile(Extent file) : file_(std::move(file)) {}

  std::uint64_t size() const override { return 1; }

  std::optional<StoredImage> image(std::uint64_t) const override {
    if (file_.size() > in_memory_limit) throw InputError("it is past the limit of {} bytes", in_memory_limit);
    const Extent whole = file_.loaded();
    const auto [format, data] = parse_cbf(whole.bytes());
    return StoredImage{format.shape, element_of(format.dtype), format.encoding,
                       whole.part(data.data() - whole.bytes().data(), data.size())};
  }

  std::optional<std::string> header_entry(std::uint64_t /*index*/, std::string_view key) const override {
    return cbf_header_entry(file_.text(0, 16 * head_bytes), key);
  }

  bool has_ending() const override {
    constexpr std::uint64_t tail_bytes = 2 * head_bytes;  // XDS fills up to 4096 bytes after the boundary
    const std::string tail = file_.text(file_.size() - std::min(file_.size(), tail_bytes), tail_bytes);
    return tail.find("--CIF-BINARY-FORMAT-SECTION----") != std::string::npos;
  }

 private:
  Extent file_;
};

class Fit2dMask : public Stack {
 public:
  explicit Fit2dMask(Extent file) : file_(std::move(file)) {}

  std::uint64_t size() const override { return 1; }

  std::optional<StoredImage> image(std::uint64_t) const override {
    constexpr std::size_t header_bytes = 1024;
    std::array<std::uint32_t, 6> words{};
    std::memcpy(words.data(), file_.part(0, header_bytes).loaded().bytes().data(), sizeof words);
    const Shape shape = checked_shape(words[5], words[4]);
    const std::size_t row_bytes = (std::size_t{shape.columns} + 31) / 32 * 4;
    return unpacked_bits(file_.part(header_bytes, row_bytes * shape.rows).loaded().bytes(), shape, row_bytes,
                         false);
  }

 private:
  Extent file_;
};

/// The signature is at the start, or after a user block of 512 bytes times a power of two.
bool is_hdf5(const Extent& file) {
  for (std::uint64_t at = 0; at < file.size(); at = std::max<std::uint64_t>(512, 2 * at)) {
    if (file.text(at, 8) == "\x89HDF\r\n\x1A\n") return true;
  }
  return false;
}

bool is_tiff(std::string_view head) {
  const std::string_view magic = head.substr(0, 4);
  return magic == "II*\0"sv || magic == "MM\0*"sv || magic == "II+\0"sv || magic == "MM\0+"sv;
}

bool is_edf(std::string_view head) {
  const std::string_view text = trimmed(head);
  return text.starts_with('{') && text.find('=') < text.find('"');  // JSON has a quote before any =
}

bool is_cbf(std::string_view head) {
  const std::string text = lowercase(head);
  return text.find("###cbf") != std::string::npos || text.find("_array_data.") != std::string::npos ||
         text.find("x-binary-") != std::string::npos || trimmed(text).starts_with("data_");
}

/// Opens a file of any format but HDF5, or gives null if the format is unknown.
std::unique_ptr<Stack> open_plain(const Extent& file) {
  const std::string head = file.text(0, head_bytes);
  if (head.starts_with("\x89HDF")) return nullptr;
  if (head.starts_with("\x93NUMPY")) return open_npy(file);
  if (head.starts_with("M\0\0\0A\0\0\0S\0\0\0K\0\0\0"sv)) return std::make_unique<Fit2dMask>(file);
  if (is_tiff(head)) return open_tiff(file);
  if (head.starts_with('{') && trimmed(std::string_view(head).substr(1)).starts_with("HEADER_BYTES") &&
      head.find("SIZE1") != std::string::npos)
    return open_smv(file);
  if (is_edf(head)) return open_edf(file);
  if (is_cbf(head)) return std::make_unique<CbfFile>(file);
  return nullptr;
}

[[noreturn]] void refuse(const Extent& file) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> others{
      {{"PK\3\4", "a ZIP or NPZ archive"},
       {"\x89PNG", "a PNG picture"},
       {"\xFF\xD8\xFF", "a JPEG picture"},
       {"\x89HDF", "HDF5 inside gzip or bzip2"}}};
  if (file.size() == 0) throw InputError("it is empty");
  for (const auto& [magic, name] : others) {
    if (file.text(0, magic.size()) == magic) throw InputError("it is {}, which is not supported", name);
  }
  throw InputError("it is none of EDF, TIFF, NPY, CBF, SMV, Fit2D msk and HDF5");
}

}  // namespace

std::unique_ptr<Stack> open_stack(const std::string& location, const std::string& channel) {
  const std::filesystem::path path = file_of(location);
  const bool names_dataset = path.native().size() < location.size();
  Extent file = Extent::of_file(path);
  const bool is_gzip = file.text(0, 2) == "\x1F\x8B", packed = is_gzip || file.text(0, 3) == "BZh";
  if (packed)
    file = is_gzip ? inflated(file, in_memory_limit)
                   : Extent(unpack_bzip2(file.loaded().bytes(), in_memory_limit));
  if (std::unique_ptr<Stack> stack = open_plain(file)) {
    if (names_dataset) throw InputError("it is not an HDF5 file, so no dataset can follow '::'");
    return stack;
  }
  if (packed || !is_hdf5(file)) refuse(file);
  return open_hdf5(path, names_dataset ? location.substr(path.native().size() + 2) : "", channel);
}

std::uint64_t count_images(std::span<const std::uint64_t> sizes) {
  if (sizes.size() < 2) throw InputError("it has {} dimensions, but an image has two", sizes.size());
  std::uint64_t count = 1;
  for (const std::uint64_t size : sizes.first(sizes.size() - 2)) {
    if (size > 0 && count > max_stack_size / size) {
      throw InputError("it holds more than the limit of {} images", max_stack_size);
    }
    count *= size;
  }
  return count;
}

}  // namespace scatterd
