#include "daemon/formats/image.hpp"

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

std::filesystem::path file_of(const std::string& location) {
  return location.substr(0, location.find("::"));
}

}  // namespace scatterd
