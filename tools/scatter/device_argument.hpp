#pragma once

#include "scatterd/config.hpp"
#include "tools/scatter/command.hpp"

namespace scatterd {

/// `--device`, for the subcommands that take no config.
struct DeviceArgument {
  std::string type = "auto";

  Argument argument() { return {"--device", &type, "The type of device", false, {"auto", "gpu", "cpu"}}; }

  DeviceConfig config() const {
    return {type == "gpu" ? DeviceType::gpu : type == "cpu" ? DeviceType::cpu : DeviceType::automatic};
  }
};

}  // namespace scatterd
