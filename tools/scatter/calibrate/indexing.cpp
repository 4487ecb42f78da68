#include "tools/scatter/calibrate/indexing.hpp"

#include <map>

#include "daemon/base/parallel.hpp"

namespace scatterd::calibrate {
namespace {

constexpr std::size_t max_rings = 14, points_in_ring = 8, max_first_line = 50, max_poses = 4;
constexpr Patience brief_fit{1e-3, 8};

/// Gives the inner rings that are well seen, each as a few points that stand for parts of it.
std::vector<Ring> condensed(const RingSet& set) {
  std::vector<double> sizes;
  sizes.reserve(set.rings.size());
  for (const Ring& ring : set.rings) sizes.push_back(static_cast<double>(ring.points.size()));
  const double least_size = quantile(sizes, 0.8) / 10;
  std::vector<Ring> rings;
  for (Ring ring : set.rings) {
    if (rings.size() == max_rings || static_cast<double>(ring.points.size()) < least_size) continue;
    std::ranges::stable_sort(ring.points, {}, [&](Vec point) { return (point - set.conics.centre).angle(); });
    Ring& brief = rings.emplace_back(Ring{ring.radius, {}});
    for (std::size_t part = 0; part < points_in_ring; ++part) {
      const std::size_t first = part * ring.points.size() / points_in_ring;
      const std::size_t end = (part + 1) * ring.points.size() / points_in_ring;
      std::vector<double> radii;
      for (std::size_t i = first; i < end; ++i) radii.push_back(set.conics.at(ring.points[i]).radius);
      brief.points.push_back(set.conics.moved_to(ring.points[(first + end) / 2], quantile(radii)));
    }
  }
  return rings;
}

struct Guess {
  Pose pose;
  std::map<std::size_t, std::size_t> line_of;  ///< For each ring that has one.
  double score = -HUGE_VAL;
};

class Indexer {
 public:
  Indexer(const RingSet& set, const std::vector<Line>& lines)
      : conics_(set.conics), rings_(condensed(set)), lines_(lines), blur_(set.blur) {}

  std::size_t rings() const { return rings_.size(); }

  /// Supposes that one ring is one line. Short arcs then still leave the scale open, so a second ring is
  /// tried as each of the lines near it.
  std::vector<Guess> suppose(std::size_t ring, std::size_t line) const {
    const double distance = rings_[ring].radius / lines_[line].tangent;
    Vec lean = conics_.keystone * distance;
    if (lean.length() > 0.4) lean = lean * (0.4 / lean.length());
    Guess first{{conics_.centre, lean, distance}, {{ring, line}}};
    refit(first);
    std::vector<Guess> guesses;
    for (const std::size_t ahead : {2, 5}) {
      const std::size_t other = std::min(ring + ahead, rings_.size() - 1);
      if (other == ring || (ahead > 2 && other <= ring + 2)) continue;
      const double radius = radius_of(first.pose, other);
      const double leeway = 0.15 * (radius - radius_of(first.pose, ring));
      const std::size_t next = line_beyond(radius / first.pose.distance);
      for (std::size_t i = std::max(next, line + 3) - 2; i < std::min(next + 2, lines_.size()); ++i) {
        if (!(std::abs(lines_[i].tangent * first.pose.distance - radius) < leeway)) continue;
        Guess guess = first;
        guess.line_of[other] = i;
        if (complete(guess)) guesses.push_back(guess);
      }
    }
    return guesses;
  }

 private:
  double radius_of(const Pose& pose, std::size_t ring) const {
    const Conics conics = pose.conics();
    double sum = 0;
    for (const Vec& point : rings_[ring].points) sum += conics.at(point).radius;
    return sum / points_in_ring;
  }

  std::size_t line_beyond(double tangent) const {
    return std::ranges::lower_bound(lines_, tangent, {}, &Line::tangent) - lines_.begin();
  }

  /// The rings that have no line yet still count, by their shape.
  void refit(Guess& guess) const {
    const LeastSquares fit = fit_steps(
        5, rings_.size() * points_in_ring + 2,
        [&](auto steps, std::span<double> out) {
          const Pose pose = guess.pose.stepped(steps);
          for (std::size_t ring = 0; ring < rings_.size(); ++ring) {
            const auto line = guess.line_of.find(ring);
            const double radius =
                line == guess.line_of.end() ? NAN : lines_[line->second].tangent * pose.distance;
            out = write_offsets(pose.conics(), rings_[ring].points, radius, blur_ / 2, out);
          }
          out[0] = pose.lean.y;
          out[1] = pose.lean.x;
        },
        brief_fit);
    guess.pose = guess.pose.stepped(fit.parameters);
  }

  /// Gives each ring the line within `reach` that is likeliest by nearness and strength.
  void assign(Guess& guess, double reach) const {
    guess.line_of.clear();
    for (std::size_t ring = 0; ring < rings_.size(); ++ring) {
      const double radius = radius_of(guess.pose, ring);
      double best = 0;
      for (std::size_t i = line_beyond((radius - reach) / guess.pose.distance); i < lines_.size(); ++i) {
        const double miss = (lines_[i].tangent * guess.pose.distance - radius) / reach;
        if (!(miss < 1)) break;
        if (const double likelihood = lines_[i].strength * std::exp(-4 * miss * miss); likelihood > best) {
          best = likelihood;
          guess.line_of[ring] = i;
        }
      }
    }
  }

  bool complete(Guess& guess) const {
    for (const double reach : {3.0, 1.5, 0.8}) {
      refit(guess);
      assign(guess, reach * blur_);
      if (guess.line_of.size() < std::max<std::size_t>(3, rings_.size() / 3)) return false;
    }
    refit(guess);
    guess.score = score(guess);
    return guess.pose.lean.length() < Pose::max_lean && guess.score > 0;
  }

  /// This is roughly the logarithm of the odds against chance. A ring on a line counts for little where lines
  /// are dense. Rings with no line count against it, and so do strong lines that are passed over.
  double score(const Guess& guess) const {
    const Conics conics = guess.pose.conics();
    double sum = 0;
    std::optional<std::size_t> previous;
    for (std::size_t ring = 0; ring < rings_.size(); ++ring) {
      const auto found = guess.line_of.find(ring);
      if (found == guess.line_of.end()) {
        sum -= radius_of(guess.pose, ring) < lines_.back().tangent * guess.pose.distance ? 2 : 0.5;
        continue;
      }
      const std::size_t line = found->second, low = line - (line > 0),
                        high = std::min(line + 1, lines_.size() - 1);
      const double gap = (lines_[high].tangent - lines_[low].tangent) * guess.pose.distance /
                         static_cast<double>(high - low);
      double squares = 0;
      for (const Vec& point : rings_[ring].points)
        squares += std::pow(conics.offset(point, lines_[line].tangent * guess.pose.distance), 2);
      sum += std::log(gap / (4 * std::sqrt(squares / points_in_ring + 0.01 * blur_ * blur_)));
      for (std::size_t passed = previous.value_or(line) + 1; passed < line; ++passed)
        sum -= lines_[passed].strength > std::min(lines_[*previous].strength, lines_[line].strength) / 2 ? 1.5
                                                                                                         : 0;
      previous = line;
    }
    return sum;
  }

  Conics conics_;
  std::vector<Ring> rings_;
  const std::vector<Line>& lines_;
  double blur_;
};

bool mostly_agree(const Guess& a, const Guess& b) {
  const auto shared = std::ranges::count_if(a.line_of, [&](const auto& entry) {
    const auto other = b.line_of.find(entry.first);
    return other != b.line_of.end() && other->second == entry.second;
  });
  return 4 * shared > 3 * std::min(std::ssize(a.line_of), std::ssize(b.line_of));
}

}  // namespace

std::vector<Pose> index_rings(const RingSet& set, const std::vector<Line>& lines) {
  const Indexer indexer(set, lines);
  if (indexer.rings() < 3) return {};
  // The innermost rings may be those of a window or a capillary.
  const std::size_t anchors = std::min<std::size_t>(3, indexer.rings() - 2);
  std::vector<std::vector<Guess>> found(anchors * std::min(lines.size(), max_first_line));
  parallel_for(found.size(), [&](std::size_t i) { found[i] = indexer.suppose(i % anchors, i / anchors); });
  std::vector<Guess> guesses, kept;
  for (const std::vector<Guess>& some : found) guesses.insert(guesses.end(), some.begin(), some.end());
  std::ranges::stable_sort(guesses, std::greater(), &Guess::score);
  std::vector<Pose> poses;
  for (const Guess& guess : guesses) {
    if (poses.size() == max_poses || guess.score < guesses[0].score / 2) break;
    if (std::ranges::any_of(kept, [&](const Guess& other) { return mostly_agree(guess, other); })) continue;
    kept.push_back(guess);
    poses.push_back(guess.pose);
  }
  return poses;
}

}  // namespace scatterd::calibrate
