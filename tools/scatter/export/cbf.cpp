#include "tools/scatter/export/cbf.hpp"

#include "daemon/base/files.hpp"
#include "daemon/base/interrupt.hpp"
#include "daemon/base/log.hpp"
#include "daemon/base/parallel.hpp"
#include "daemon/stages/decode/decoder.hpp"
#include "proto/codecs/cbf.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/export/byte_offset_compressor.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t batch_frames = 256;
constexpr std::size_t batch_bytes = 256 * mebibyte;  // encoded or decoded, unless one frame has more

class CbfExporter {
 public:
  CbfExporter(const DeviceConfig& config, std::function<fs::path(std::uint64_t)> path_of, Progress& progress)
      : device_(config), path_of_(std::move(path_of)), progress_(progress) {
    log_info("running on {}", device_.info().status.name);
  }

  void add(FileFrame file) {
    const FrameFormat format = file.frame.format;
    try {
      if (file.frame.error.empty()) check_encoded_size(format, file.data.size());
      if (file.frame.error.empty() && format.dtype == Dtype::float32)
        throw InputError("a CBF file cannot hold float32 pixels");
    } catch (const InputError& error) {
      file.fail(error.what());
    }
    if (!file.frame.error.empty()) return progress_.add(file.frame, 0);

    const std::size_t bytes =
        padded(std::max(bytes_on_device(format, file.data.size()), format.decoded_bytes()));
    if (!batch_.empty() &&
        (batch_.size() == batch_frames || bytes_ + bytes > batch_bytes || format != batch_[0].frame.format)) {
      flush();
    }
    batch_.push_back(std::move(file));
    bytes_ += bytes;
  }

  void flush() {
    if (batch_.empty()) return;
    const std::vector<EncodedFrame> encoded = read_batch(batch_[0].frame.format);
    const FrameFormat format = format_on_device(batch_[0].frame.format);
    const DenseFrames& dense = decoder_.decode(format, slot_.data(), encoded);
    const std::span<const FrameEntry> table = decoder_.download_table();
    const std::vector<Bytes> streams = compressor_.compress(dense);
    parallel_for(batch_.size(), [&](std::size_t i) {
      FileFrame& file = batch_[i];
      if (table[i].fault == Fault::none) {
        write_new_file(path_of_(file.frame.id),
                       make_cbf({{format.shape, format.dtype, Encoding::byte_offset}, streams[i]}));
      } else if (file.frame.error.empty()) {
        file.fail(describe_fault(table[i], format));
      }
      progress_.add(file.frame, file.frame.error.empty() ? streams[i].size() : 0);
    });
    batch_.clear();
    bytes_ = 0;
  }

 private:
  std::vector<EncodedFrame> read_batch(const FrameFormat& format) {
    slot_.reserve(device_, round_up(bytes_, 16 * mebibyte));
    std::vector<EncodedFrame> encoded(batch_.size());
    for (std::size_t i = 1; i < batch_.size(); ++i)
      encoded[i].offset = encoded[i - 1].offset + padded(bytes_on_device(format, batch_[i - 1].data.size()));
    parallel_for(batch_.size(), [&](std::size_t i) {
      const Extent& data = batch_[i].data;
      try {
        load_encoded(format, data.size(), std::bind_front(&Extent::read_into, &data), slot_.data(),
                     encoded[i]);
      } catch (const InputError& error) {
        batch_[i].fail(error.what());
      }
    });
    return encoded;
  }

  Device device_;
  Profile profile_;
  Queue queue_{device_, profile_};
  Decoder decoder_{queue_};
  ByteOffsetCompressor compressor_{queue_};
  Pinned slot_;
  std::function<fs::path(std::uint64_t)> path_of_;
  Progress& progress_;
  std::vector<FileFrame> batch_;
  std::size_t bytes_ = 0;
};

}  // namespace

void export_cbf(const FileSeries& files, const fs::path& folder, const std::string& name,
                const DeviceConfig& device, Progress& progress) {
  const auto path_of = [&](std::uint64_t id) { return folder / numbered_cbf_name(name, id); };
  for (std::uint64_t id = 0; id < files.length(); ++id) {
    if (fs::exists(path_of(id)))
      throw InputError("{} exists; choose another folder or --series", path_of(id).string());
  }
  CbfExporter exporter(device, path_of, progress);
  for (std::uint64_t index = 0; index < files.size() && !interrupted(); ++index) {
    if (std::optional<FileFrame> file = files.frame(index)) exporter.add(std::move(*file));
  }
  exporter.flush();
}

}  // namespace scatterd
