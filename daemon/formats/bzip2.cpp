#include "daemon/formats/bzip2.hpp"

#include <bzlib.h>

#include <algorithm>

#include "scatterd/errors.hpp"

namespace scatterd {

std::vector<std::uint8_t> unpack_bzip2(Bytes packed, std::size_t limit) {
  constexpr std::size_t step = std::size_t{1} << 20;
  std::vector<std::uint8_t> out;
  do {
    bz_stream stream{};
    if (BZ2_bzDecompressInit(&stream, 0, 0) != BZ_OK) throw std::bad_alloc();
    const std::unique_ptr<bz_stream, int (*)(bz_stream*)> guard(&stream, BZ2_bzDecompressEnd);
    for (int status = BZ_OK; status != BZ_STREAM_END;) {
      const std::size_t offered = std::min(step, packed.size());
      stream.next_in = const_cast<char*>(reinterpret_cast<const char*>(packed.data()));
      stream.avail_in = static_cast<unsigned>(offered);
      out.resize(out.size() + step);
      stream.next_out = reinterpret_cast<char*>(&out[out.size() - step]);
      stream.avail_out = step;
      status = BZ2_bzDecompress(&stream);
      out.resize(out.size() - stream.avail_out);
      packed = packed.subspan(offered - stream.avail_in);
      if (out.size() > limit) throw InputError("it unpacks to more than the limit of {} bytes", limit);
      if (status < 0) throw InputError("its bzip2 data is corrupt");
      if (status == BZ_OK && packed.empty() && stream.avail_out > 0)
        throw InputError("its bzip2 data is truncated");
    }
  } while (text_of(packed).starts_with("BZh"));
  return out;
}

}  // namespace scatterd
