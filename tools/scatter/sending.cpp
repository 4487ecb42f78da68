#include "tools/scatter/sending.hpp"

#include "proto/limits.hpp"
#include "proto/names.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/files/file_series.hpp"

namespace scatterd {

std::vector<Argument> reading_arguments(std::vector<std::string>& files, FileSeriesOptions& options,
                                        bool required) {
  return {{"FILES", &files, "CBF, EDF, TIFF, NPY or HDF5 files (FILE.h5::/path), folders, or quoted patterns",
           required},
          {"--channel", &options.channel, "Name or number of the channel of a 4-D HDF5 stack"},
          {"--consecutive", &options.consecutive, "Count ids up, whatever the files' numbers"}};
}

Argument value_argument(FileSeriesOptions& options) {
  return {"--value", &options.value_sources,
          "NAME=KEY of each image's header, NAME=/dataset of its HDF5 file, or NAME=FILE.h5::/dataset; NAME "
          "may be "
          "monitor or time. Repeat it for each value"};
}

std::vector<Argument> SendingArguments::after(std::vector<Argument> own) {
  own.insert(own.end(),
             {{"--bind", &bind,
               "Address for the daemon to connect to; repeat it for several links (default: "
               "tcp://127.0.0.1:9999, or "
               "port 31001 for stream_v2)"},
              {"--connect", &connect, "Address of a daemon that binds; repeat it for several links"},
              {"--protocol", &protocol, "What to speak", false, protocol_names()},
              {"--series", &series, "Name of the series (default: that of the files or the workload)"},
              {"--rate", &rate, "Frames a second; 0 is as fast as they are taken"},
              {"--frames-per-message", &frames_per_message, "Frames in each native message"}});
  return keys.after(std::move(own));
}

SenderOptions SendingArguments::sender_options() const {
  if (frames_per_message < 1 || frames_per_message > max_frames_per_message) {
    throw InputError("--frames-per-message must be from 1 to {}", max_frames_per_message);
  }
  SenderOptions options{.protocol = protocol_named(protocol), .rate = rate, .keys = keys.read()};
  for (const std::string& address : bind) options.links.push_back({address, true});
  for (const std::string& address : connect) options.links.push_back({address, false});
  if (options.links.empty()) {
    options.links.push_back({fmt::format("tcp://127.0.0.1:{}", usual_port(options.protocol)), true});
  }
  return options;
}

}  // namespace scatterd
