#include "daemon/formats/npz.hpp"

#include <zip.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

double number_at(const std::uint8_t* at, Element element) {
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < element.bytes; ++i)
    bits = bits << 8 | at[element.big_endian ? i : element.bytes - 1 - i];
  if (element.kind == Element::Kind::unsigned_integer) return static_cast<double>(bits);
  const std::size_t spare = (64 - 8 * element.bytes) % 64;
  if (element.kind == Element::Kind::signed_integer)
    return static_cast<double>(static_cast<std::int64_t>(bits << spare) >> spare);
  if (element.bytes == 2) throw InputError("float16 arrays are not supported");
  return element.bytes == 8 ? std::bit_cast<double>(bits)
                            : std::bit_cast<float>(static_cast<std::uint32_t>(bits));
}

}  // namespace

Npz::Npz(const std::filesystem::path& path, std::size_t most_items) : most_items_(most_items) {
  Extent::of_file(path);  // for the system's reason, if it cannot be read
  zip* opened = zip_open(path.c_str(), ZIP_RDONLY, nullptr);
  if (opened == nullptr) throw InputError("it is no .npz file, or a damaged one");
  archive_ = {opened, zip_discard};
}

bool Npz::has(const std::string& name) const {
  return zip_name_locate(archive_.get(), (name + ".npy").c_str(), 0) >= 0;
}

Extent Npz::member(const std::string& name) const {
  zip_stat_t status{};
  if (zip_stat(archive_.get(), (name + ".npy").c_str(), 0, &status) != 0)
    throw InputError("it has no array \"{}\"", name);
  if (status.size / 8 > most_items_ + (1 << 13))
    throw InputError("its array \"{}\" is past limits.matrix_entries", name);
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      zip_fopen_index(archive_.get(), status.index, 0), zip_fclose);
  return Extent::filled(status.size, [&](std::span<std::uint8_t> out) {
    char more = 0;  // only a read past the end compares the checksum
    if (file && zip_fread(file.get(), out.data(), out.size()) == std::ssize(out) &&
        zip_fread(file.get(), &more, 1) == 0)
      return;
    throw InputError("its array \"{}\" is damaged", name);
  });
}

std::string Npz::text(const std::string& name) const {
  const Extent file = member(name);
  std::string letters = file.text(read_npy_header(file, true).start, 1024);
  std::erase(letters, '\0');
  return letters;
}

template <class T>
std::vector<T> Npz::numbers(const std::string& name) const {
  const Extent file = member(name);
  const NpyHeader header = read_npy_header(file);
  double count = 1;
  for (const std::uint64_t size : header.sizes) count *= static_cast<double>(size);
  if (count > static_cast<double>(most_items_ + 2))
    throw InputError("its array \"{}\" is past limits.matrix_entries", name);
  const Bytes bytes = file.part(header.start, static_cast<std::size_t>(count) * header.element.bytes).bytes();
  std::vector<T> all(static_cast<std::size_t>(count));
  for (std::size_t i = 0; i < all.size(); ++i) {
    const double value = number_at(&bytes[i * header.element.bytes], header.element);
    if (!(value >= std::numeric_limits<T>::lowest() && value <= std::numeric_limits<T>::max())) {
      throw InputError("its array \"{}\" holds {}", name, value);
    }
    all[i] = static_cast<T>(value);
  }
  return all;
}

template std::vector<float> Npz::numbers(const std::string&) const;
template std::vector<double> Npz::numbers(const std::string&) const;
template std::vector<std::uint32_t> Npz::numbers(const std::string&) const;

}  // namespace scatterd
