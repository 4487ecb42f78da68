#include "daemon/stages/device_batch.hpp"

#include <algorithm>
#include <stdexcept>

namespace scatterd {
namespace {

template <class Group>
Group& named(std::span<Group> groups, std::string_view name) {
  const auto found = std::ranges::find_if(groups, [&](const Group& one) { return one.group->name == name; });
  if (found == groups.end())
    throw std::logic_error("no stage declares the column group " + std::string(name));
  return *found;
}

}  // namespace

GroupOnDevice& group_in(std::span<GroupOnDevice> groups, std::string_view name) {
  return named(groups, name);
}

ColumnPlace place_in(std::span<GroupOnDevice> groups, std::string_view group, std::string_view column) {
  GroupOnDevice& found = named(groups, group);
  const Column* declared = found.group->find(column);
  if (declared == nullptr || declared->ragged)
    throw std::logic_error("no stage declares the fixed column " + std::string(column));
  found.has_records = true;
  return {found.records, found.group->offset_of(*declared), found.group->record_bytes()};
}

void DeviceBatch::set_lists(std::string_view group, RaggedLists lists) const {
  named(groups, group).lists = std::move(lists);
}

const GroupResults& HostRows::group(std::string_view name) const {
  return named(groups, name);
}

}  // namespace scatterd
