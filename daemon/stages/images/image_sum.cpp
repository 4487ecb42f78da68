#include "daemon/stages/images/image_sum.hpp"

#include <utility>

namespace scatterd {

ImageSummer::ImageSummer(Queue& queue) : queue_(queue) {
  for (int i = 0; i < 3; ++i) memory_.add(std::make_unique<Pinned>());
}

void ImageSummer::add(ImageSum& sum, const FramesOnDevice& from, std::span<const std::size_t> rows,
                      std::optional<double> threshold) {
  const Device& device = queue_.device();
  const DenseFrames& dense = from.frames.dense;
  const std::size_t quads = divide_up(dense.shape.pixels(), 4);
  if (sum.fresh && !spares_.empty()) {
    sum = std::move(spares_.back());
    spares_.pop_back();
  }
  sum.sums.reserve(device, 4 * quads * sizeof(double));
  sum.counts.reserve(device, 4 * quads * sizeof(std::uint32_t));
  while (!rows.empty()) {
    const std::size_t first = rows[0];
    cl_uint chosen = 0;
    for (; !rows.empty() && rows[0] - first < 32; rows = rows.subspan(1)) chosen |= 1U << (rows[0] - first);
    queue_.run("image_add", {device.groups_for(quads)}, dense.pixels, dense.stride, dense.type_code(),
               rule_for(from.frames.validity, dense.dtype, threshold), to_u32(from.first + first), chosen,
               to_u32(quads), cl_uint{std::exchange(sum.fresh, false)}, sum.sums, sum.counts);
  }
}

void ImageSummer::take(ImageSum& sum, Shape shape, const PixelBuffers& pixels, Form form,
                       DerivedResult& derived) {
  const Device& device = queue_.device();
  const std::size_t bytes = shape.pixels() * sizeof(float);
  const CorrectionBuffers corrections = form == Form::raw ? CorrectionBuffers() : pixels.corrections;
  image_.reserve(device, bytes);
  queue_.run("image_finish", {device.groups_for(shape.pixels())}, sum.sums, sum.counts,
             to_u32(shape.pixels()), pixels.usable, corrections.dark, corrections.normalization,
             static_cast<float>(form == Form::raw ? 0 : no_value), image_);

  const std::shared_ptr<Pinned> memory = memory_.borrow();
  memory->reserve(device, form == Form::counted ? 2 * bytes : bytes);
  const auto download = [&](const char* name, const char* dtype, const Buffer& from, std::uint8_t* to) {
    queue_.download("download_image", from, 0, bytes, to);
    derived.arrays.push_back({{name, dtype, {1, shape.rows, shape.columns}}, {to, bytes}});
  };
  download("image", "float32", image_, memory->data());
  if (form == Form::counted) download("count", "uint32", sum.counts, memory->data() + bytes);
  derived.memory.push_back(memory);
  queue_.wait();
  sum.fresh = true;
  spares_.push_back(std::exchange(sum, {}));
}

}  // namespace scatterd
