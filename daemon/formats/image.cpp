#include "daemon/formats/image.hpp"

#include <cmath>

#include "daemon/formats/stack.hpp"

namespace scatterd {

Image read_image(const std::string& location) {
  try {
    const std::unique_ptr<Stack> stack = open_stack(location);
    const std::optional<StoredImage> stored = stack->size() > 0 ? stack->image(0) : std::nullopt;
    if (!stored) throw InputError("it holds no image");
    if (stack->size() > 1) {
      stack->image(stack->size() - 1);  // throws if the file is damaged, which is the better error
      throw InputError("it holds {} images, where one is needed", stack->size());
    }
    return image_of(*stored);
  } catch (const std::runtime_error& error) {
    throw InputError("cannot read {}: {}", location, error.what());
  }
}

Image read_mean_image(const std::string& location) {
  try {
    const std::unique_ptr<Stack> stack = open_stack(location);
    if (stack->size() == 0) throw InputError("it holds no image");
    Image image;
    std::vector<double> sums;
    for (std::uint64_t index = 0; index < stack->size(); ++index) {
      const std::optional<StoredImage> stored = stack->image(index);
      if (!stored) throw InputError("its image {} was never written", index);
      if (index > 0 && stored->shape != image.shape) throw InputError("its images differ in shape");
      image = image_of(*stored);
      sums.resize(image.values.size());
      const std::optional<Dummy>& dummy = stored->dummy;
      for (std::size_t i = 0; i < sums.size(); ++i)
        sums[i] += dummy && dummy->covers(image.values[i]) ? no_value : image.values[i];
    }
    for (std::size_t i = 0; i < sums.size(); ++i)
      image.values[i] = static_cast<float>(sums[i] / static_cast<double>(stack->size()));
    return image;
  } catch (const std::runtime_error& error) {
    throw InputError("cannot read {}: {}", location, error.what());
  }
}

std::filesystem::path file_of(const std::string& location) {
  return location.substr(0, location.find("::"));
}

}  // namespace scatterd
