// The options that `scatter send` shares with `scatter simulate` and with `scatter reduce`.
#pragma once

#include "tools/scatter/key_arguments.hpp"
#include "tools/scatter/replay/sender.hpp"

namespace scatterd {

struct FileSeriesOptions;

std::vector<Argument> reading_arguments(std::vector<std::string>& files, FileSeriesOptions& options,
                                        bool required);

Argument value_argument(FileSeriesOptions& options);

struct SendingArguments {
  std::vector<std::string> connect, bind;
  std::string protocol = "native";
  std::string series;
  double rate = 0;
  std::uint64_t frames_per_message = 1;
  KeyArguments keys;

  /// Returns a command's `own` arguments, followed by these.
  std::vector<Argument> after(std::vector<Argument> own);

  /// With no address given, it binds the protocol's usual port on loopback. Throws InputError.
  SenderOptions sender_options() const;
};

}  // namespace scatterd
