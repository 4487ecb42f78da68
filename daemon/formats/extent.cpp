#include "daemon/formats/extent.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>

#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

[[noreturn]] void fail_with_errno() {
  throw InputError("{}", std::generic_category().message(errno));
}

}  // namespace

Extent::Extent(std::vector<std::uint8_t> bytes) : size_(bytes.size()) {
  const auto kept = std::make_shared<const std::vector<std::uint8_t>>(std::move(bytes));
  memory_ = kept->data();
  owner_ = kept;
}

Extent Extent::of_file(const std::filesystem::path& path) {
  Extent file;
  file.descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // a FIFO must not block
  if (file.descriptor_ < 0) fail_with_errno();
  file.owner_ = std::shared_ptr<const void>(nullptr, [held = file.descriptor_](const void*) { close(held); });
  struct stat status {};
  if (fstat(file.descriptor_, &status) != 0) fail_with_errno();
  if (!S_ISREG(status.st_mode)) throw InputError("it is not a regular file");
  file.size_ = status.st_size;
  return file;
}

Extent Extent::part(std::uint64_t offset, std::uint64_t size) const {
  if (offset > size_ || size > size_ - offset) {
    throw InputError("it is truncated: {} bytes should start at byte {}, but it ends at {}", size, offset,
                     size_);
  }
  Extent result = *this;
  result.size_ = size;
  result.offset_ += offset;
  if (memory_ != nullptr) result.memory_ += offset;
  return result;
}

std::string Extent::text(std::uint64_t offset, std::uint64_t size) const {
  offset = std::min(offset, size_);
  std::string result(std::min(size, size_ - offset), '\0');
  part(offset, result.size()).read_into({reinterpret_cast<std::uint8_t*>(result.data()), result.size()});
  return result;
}

void Extent::read_into(std::span<std::uint8_t> out) const {
  if (descriptor_ < 0) {
    copy_bytes(part(0, out.size()).bytes(), out.data());
    return;
  }
  for (std::size_t done = 0; done < out.size();) {
    const ssize_t count =
        pread(descriptor_, out.data() + done, out.size() - done, static_cast<off_t>(offset_ + done));
    if (count == 0) throw InputError("it was truncated while it was being read");
    if (count < 0 && errno != EINTR) fail_with_errno();
    if (count > 0) done += count;
  }
}

Extent Extent::loaded() const {
  if (descriptor_ < 0) return *this;
  return filled(size_, [&](std::span<std::uint8_t> out) { read_into(out); });
}

Extent inflated(const Extent& packed, std::size_t limit) {
  constexpr std::size_t step = std::size_t{1} << 20;
  constexpr int either_header = MAX_WBITS + 32;
  z_stream stream{};
  if (inflateInit2(&stream, either_header) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> guard(&stream, inflateEnd);
  std::vector<std::uint8_t> out;
  std::string in;
  std::uint64_t taken = 0;
  while (true) {
    if (stream.avail_in == 0) {
      in = packed.text(taken, step);
      taken += in.size();
      stream.next_in = reinterpret_cast<Bytef*>(in.data());
      stream.avail_in = static_cast<uInt>(in.size());
    }
    out.resize(out.size() + step);
    stream.next_out = &out[out.size() - step];
    stream.avail_out = step;
    const int status = inflate(&stream, Z_NO_FLUSH);
    out.resize(out.size() - stream.avail_out);
    if (out.size() > limit) throw InputError("it unpacks to more than the limit of {} bytes", limit);
    if (status == Z_STREAM_END) {
      if (packed.text(taken - stream.avail_in, 2) != "\x1F\x8B") return Extent(std::move(out));
      inflateReset(&stream);  // a gzip file may have several members
    } else if (status != Z_OK) {
      throw InputError("its compressed data is {}", status == Z_BUF_ERROR ? "truncated" : "corrupt");
    }
  }
}

}  // namespace scatterd
