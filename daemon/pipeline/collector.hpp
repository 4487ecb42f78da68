#pragma once

#include "daemon/pipeline/batch.hpp"
#include "scatterd/reducer.hpp"

namespace scatterd {

/// Joins the results of one call of a Reducer, which come in the order of the frames, into whole arrays.
class Collector {
 public:
  Collector(const BatchSpec& spec, std::size_t frames, Queue& queue);

  void add(const BatchResults& results);
  Reduced finish();

 private:
  /// A fixed column's array, which is on the host or on the device.
  struct FixedArray {
    std::size_t group;
    const Column* column;
    std::uint8_t* host;
    Buffer buffer;
  };
  /// The ragged columns of a group, as far as they have come.
  struct Lists {
    std::size_t group;
    std::vector<std::uint64_t> offsets{0};
    std::map<const Column*, std::vector<std::uint8_t>> on_host;
    std::vector<std::vector<Buffer>> on_device;  ///< The buffers that each BatchResults brought.
  };

  std::uint8_t* host_array(const std::string& name, ColumnType type, std::vector<std::uint64_t> shape,
                           std::vector<std::uint8_t> content = {});
  Buffer device_array(const std::string& name, ColumnType type, std::vector<std::uint64_t> shape);
  void add_cells(const FixedArray& array, const BatchResults& results);
  void add_items(Lists& lists, const BatchResults& results) const;
  void finish_lists(Lists& lists);

  const BatchSpec spec_;
  const std::vector<ColumnGroup>& groups_;
  Queue& queue_;
  Reduced reduced_;
  std::size_t row_ = 0;
  std::uint8_t* bad_monitor_;
  std::vector<FixedArray> fixed_;
  std::vector<Lists> lists_;
};

}  // namespace scatterd
