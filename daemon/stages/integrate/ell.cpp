#include "daemon/stages/integrate/ell.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>
#include <unordered_map>
#include <utility>

#include "daemon/base/numbers.hpp"
#include "daemon/base/parallel.hpp"

namespace scatterd {
namespace {

// Local memory has this many banks for pairs of floats, and this many lanes read at once.
constexpr std::uint32_t banks = 16;
constexpr std::uint32_t most_segment_lanes = 16;

struct MatrixEntry {
  std::uint32_t bin, pixel;
  float weight;
};

/// Sorts stably by `key`, which is below `keys`, and returns where each key's entries start and end.
template <class Key>
std::vector<std::size_t> sort_by(std::span<MatrixEntry> entries, std::size_t keys, Key key) {
  std::vector<std::size_t> starts(keys + 2);
  for (const MatrixEntry& entry : entries) ++starts[key(entry) + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (const MatrixEntry& entry : std::vector(entries.begin(), entries.end()))
    entries[starts[key(entry) + 1]++] = entry;
  starts.pop_back();
  return starts;
}

/// The entries of a segment that are not yet assigned to a lane, by bank of local memory.
struct PendingEntries {
  std::array<std::vector<std::pair<std::uint32_t, const MatrixEntry*>>, banks> by_bank;  ///< (place, entry)
  std::uint32_t padding = 0;

  /// Returns the fullest bank whose bit is clear in `used`, or `banks` if all those are empty.
  std::uint32_t fullest(std::uint32_t used) const {
    std::uint32_t best = banks;
    std::size_t most = 0;
    for (std::uint32_t bank = 0; bank < banks; ++bank) {
      const std::size_t size = (used >> bank & 1) != 0 ? 0 : by_bank[bank].size();
      best = size > most ? bank : best;
      most = std::max(most, size);
    }
    return best;
  }
};

/// Lays out the tiles of one strip. Slots are numbered from 0 within it, and `bins` has each slot's bin.
class Strip {
 public:
  Strip(Shape shape, const std::vector<float>& normalization, const Tuning& tuning)
      : columns_(shape.columns),
        normalization_(normalization),
        lanes_(tuning.ell_lanes),
        depth_(tuning.ell_depth),
        rows_(tuning.ell_rows),
        quads_(tuning.ell_lanes * tuning.ell_quads),
        pending_(lanes_ + 1) {}

  /// `entries` must be sorted by bin.
  void lay_out(std::span<MatrixEntry> entries) {
    const std::vector<std::size_t> starts =
        sort_by(entries, divide_up(columns_, 4), [&](const MatrixEntry& entry) { return column_of(entry); });
    for (std::uint32_t first = 0, last = 0; first + 1 < starts.size(); first = last) {
      last = end_of_tile(entries, starts, first);
      const std::span tile = entries.subspan(starts[first], starts[last] - starts[first]);
      std::ranges::stable_sort(tile, {}, &MatrixEntry::bin);
      for (std::span rest = tile; !rest.empty();) rest = add_tile(rest, first, last - first);
    }
    pending_ = {};
  }

  EllMatrix result;
  std::vector<std::uint32_t> bins;

 private:
  std::uint32_t column_of(const MatrixEntry& entry) const { return entry.pixel / 4 * 4 % columns_ / 4; }

  /// Returns the column of quads at which the tile ends. It takes as many as fit, but at least one.
  std::uint32_t end_of_tile(std::span<const MatrixEntry> entries, const std::vector<std::size_t>& starts,
                            std::uint32_t first) const {
    std::unordered_map<std::uint32_t, std::size_t> counts;
    std::size_t lanes = 0;
    std::uint32_t last = first;
    for (; last + 1 < starts.size() && last - first < quads_ / rows_; ++last) {
      for (std::size_t i = starts[last], run = 0; i < starts[last + 1]; i += run) {
        for (run = 1; i + run < starts[last + 1] && entries[i + run].bin == entries[i].bin;) ++run;
        std::size_t& count = counts[entries[i].bin];
        lanes += divide_up(count + run, depth_) - divide_up(count, depth_);
        count += run;
      }
      if (lanes > lanes_) return std::max(last, first + 1);
    }
    return last;
  }

  /// Lists the entry's quad in the tile, and returns its place there. Each row is rotated by a different
  /// amount, so that a ring's pixels spread over the banks whatever its direction.
  std::uint32_t place_of(const MatrixEntry& entry, std::uint32_t first_column, std::uint32_t width,
                         std::span<std::uint32_t> quads) const {
    const std::uint32_t row = entry.pixel / 4 * 4 / columns_ % rows_;
    const std::uint32_t quad = row * width + (column_of(entry) - first_column + row * (row + 1) / 2) % width;
    quads[quad] = entry.pixel / 4;
    return entry.pixel % 4 / 2 * 2 * quads_ + 2 * quad + entry.pixel % 2;
  }

  /// Adds a tile, and returns the entries that did not fit in its lanes.
  std::span<MatrixEntry> add_tile(std::span<MatrixEntry> entries, std::uint32_t first_column,
                                  std::uint32_t width) {
    result.tiles.resize(result.tiles.size() + quads_, entries[0].pixel / 4);
    result.segments.resize(result.segments.size() + lanes_);
    const std::span quads = std::span(result.tiles).last(quads_);
    const std::span lanes = std::span(result.segments).last(lanes_);
    std::vector<PendingEntries*> pending_of_lane;
    for (std::size_t segment = 0; !entries.empty() && pending_of_lane.size() < lanes_; ++segment) {
      const std::size_t room =
          depth_ * std::min<std::size_t>(most_segment_lanes, lanes_ - pending_of_lane.size());
      PendingEntries& pending = pending_[segment];
      std::array<double, 2> sums{};
      std::size_t count = 0;
      for (; count < std::min(room, entries.size()) && entries[count].bin == entries[0].bin; ++count) {
        const MatrixEntry& entry = entries[count];
        const std::uint32_t place = place_of(entry, first_column, width, quads);
        pending.by_bank[place % banks].emplace_back(place, &entry);
        sums = {sums[0] + double{entry.weight} * normalization_[entry.pixel], sums[1] + entry.weight};
      }
      pending.padding = to_u32(round_up(count, depth_) - count);
      lanes[segment] = {to_u32(bins.size()), static_cast<std::uint16_t>(pending_of_lane.size()),
                        static_cast<std::uint16_t>(divide_up(count, depth_))};
      pending_of_lane.resize(pending_of_lane.size() + lanes[segment].lanes, &pending);
      bins.push_back(entries[0].bin);
      result.constants.push_back({static_cast<float>(sums[0]), static_cast<float>(sums[1])});
      entries = entries.subspan(count);
    }
    pending_of_lane.resize(lanes_, &pending_.back());
    assign_to_lanes(pending_of_lane, lanes);
    return entries;
  }

  /// Assigns the entries to the lanes step by step, so that lanes which read at once take different banks.
  void assign_to_lanes(const std::vector<PendingEntries*>& pending_of_lane, std::span<EllLane> lanes) {
    const std::size_t weight_words = std::size_t{lanes_} * depth_;
    result.entries.resize(result.entries.size() + weight_words * 3 / 2);
    const std::span words = std::span(result.entries).last(weight_words * 3 / 2);
    for (std::uint32_t step = 0; step < depth_; ++step) {
      for (std::uint32_t lane = 0, used = 0; lane < lanes_; ++lane) {
        if (lane % banks == 0) used = 0;
        PendingEntries& pending = *pending_of_lane[lane];
        std::uint32_t bank = pending.fullest(used);
        if (bank == banks && pending.padding == 0) bank = pending.fullest(0);
        std::uint32_t place = 4 * quads_ + std::countr_one(used);
        if (bank < banks) {
          const MatrixEntry* entry = nullptr;
          std::tie(place, entry) = pending.by_bank[bank].back();
          pending.by_bank[bank].pop_back();
          words[(step / 4 * lanes_ + lane) * 4 + step % 4] = std::bit_cast<std::uint32_t>(entry->weight);
          lanes[lane].normalization += entry->weight * normalization_[entry->pixel];
          lanes[lane].count += entry->weight;
        } else if (pending.padding > 0) {
          --pending.padding;
        }
        used |= 1U << place % banks;
        words[weight_words + ((step / 8 * lanes_ + lane) * 4 + step % 8 / 2)] |= 8 * place << 16 * (step % 2);
      }
    }
  }

  std::uint32_t columns_;
  const std::vector<float>& normalization_;
  std::uint32_t lanes_, depth_, rows_, quads_;
  std::vector<PendingEntries>
      pending_;  ///< One for each segment of the current tile; the last is always empty.
};

/// The entries of each strip, in the order of their bins. A quad belongs to the row of its first pixel.
std::vector<std::vector<MatrixEntry>> entries_by_strip(const Matrix& matrix, Shape shape,
                                                       const std::vector<float>& normalization,
                                                       std::uint32_t rows) {
  const std::uint32_t strip_pixels = to_u32(std::min(std::size_t{rows} * shape.columns, shape.pixels()));
  std::vector<std::vector<MatrixEntry>> strips(divide_up(shape.rows, rows));
  std::vector<std::size_t> sizes(strips.size());
  for (const std::uint32_t pixel : matrix.pixels) ++sizes[pixel / 4 * 4 / strip_pixels];
  for (std::size_t i = 0; i < strips.size(); ++i) strips[i].reserve(sizes[i]);
  for (std::uint32_t bin = 0; bin < matrix.bins(); ++bin) {
    for (std::uint32_t i = matrix.offsets[bin]; i < matrix.offsets[bin + 1]; ++i) {
      const std::uint32_t pixel = matrix.pixels[i];
      strips[pixel / 4 * 4 / strip_pixels].push_back({bin, pixel, matrix.weights[i]});
    }
  }
  parallel_for(strips.size(), [&](std::size_t i) {
    std::erase_if(strips[i], [&](const MatrixEntry& entry) {
      return entry.weight == 0 || normalization[entry.pixel] == 0;
    });
  });
  return strips;
}

template <class T>
void move_to_end(std::vector<T>& all, std::vector<T>& part) {
  all.insert(all.end(), part.begin(), part.end());
  part = std::vector<T>();
}

}  // namespace

EllMatrix ell_matrix(const Matrix& matrix, Shape shape, const std::vector<float>& normalization,
                     const Tuning& tuning) {
  std::vector<std::vector<MatrixEntry>> entries =
      entries_by_strip(matrix, shape, normalization, tuning.ell_rows);
  std::vector<Strip> strips(entries.size(), Strip(shape, normalization, tuning));
  parallel_for(strips.size(), [&](std::size_t i) {
    std::vector<MatrixEntry> own = std::move(entries[i]);
    strips[i].lay_out(own);
  });

  EllMatrix all{.radial = matrix.radial, .azimuthal = matrix.azimuthal};
  all.first_slots.resize(matrix.bins() + 1);
  std::size_t words = 0;
  for (const Strip& strip : strips) {
    for (const std::uint32_t bin : strip.bins) ++all.first_slots[bin + 1];
    words += strip.result.entries.size();
  }
  std::partial_sum(all.first_slots.begin(), all.first_slots.end(), all.first_slots.begin());
  all.constants.resize(all.first_slots.back());
  all.entries.reserve(words);
  std::vector<std::uint32_t> next = all.first_slots;
  for (Strip& strip : strips) {
    for (EllLane& lane : strip.result.segments) {
      if (lane.lanes == 0) continue;
      const std::uint32_t own = std::exchange(lane.slot, next[strip.bins[lane.slot]]++);
      all.constants[lane.slot] = strip.result.constants[own];
    }
    move_to_end(all.tiles, strip.result.tiles);
    move_to_end(all.segments, strip.result.segments);
    move_to_end(all.entries, strip.result.entries);
  }
  return all;
}

}  // namespace scatterd
