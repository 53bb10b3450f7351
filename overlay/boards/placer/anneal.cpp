// Puts roughly placed blocks on a chip's sites, and anneals them for short wires and short paths.
//
// Reads the problem from standard input, as `__init__.py` writes it, and prints each block's site.
// A site holds one whole block, or up to four LUTs and four lone flip-flops. The cost is the
// weighted half perimeter of each net's bounding box. Each connection on a long path is a further
// net, whose weight grows for as long as the path stays long.
#include "connection.h"
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <map>
#include <vector>

namespace {

enum Grid { kSlices, kDsps, kRams, kGrids };
enum Shape { kWhole, kLut, kFlipFlop, kFixed };

constexpr int kNone = -1;
constexpr int kPerSlice = 4;
// A larger net pulls each of its pins towards their centre instead, which is quicker to update.
constexpr size_t kLargestBox = 10;
constexpr int kTallestMove = 30, kFarthest = 2048;
constexpr int kSteps = 60;
constexpr double kFirstTemperature = 12, kLastTemperature = 1;
// A wire's delay in picoseconds, fitted to routed designs.
constexpr int kWireDelay = 450, kDelayPerUnit = 13;

struct Point {
  int16_t x, y;
};

int distance(Point a, Point b) { return std::abs(a.x - b.x) + std::abs(a.y - b.y); }

struct Block {
  int shape, grid;
  int needs_memory; // a LUT memory or a shift register, which only some slices can be
  int controls;     // its flip-flops' enable and reset, which a slice shares; or kNone
  int above;        // the next block of its carry chain, or kNone
  int site = kNone;
  bool has_below = false;
};

// What a site holds. A whole block is the only entry of list 0; otherwise LUTs are, and lone
// flip-flops are list 1.
struct Contents {
  std::array<std::array<int, kPerSlice>, 2> lists;
  std::array<int, 2> sizes{};

  template <class Visit> void each(Visit visit) const {
    for (int list = 0; list < 2; list++)
      for (int i = 0; i < sizes[list]; i++) visit(lists[list][i]);
  }
};

struct Site {
  int grid, column, row, has_memory;
  Point at;
  Contents held;
};

struct Net {
  int first, last; // in `pins`
  float weight;
  int length = 0;
  uint32_t seen = 0;
};

struct Connection : TimedConnection {
  int from_block, to_block;
  float weight = 0;
};

class Placer {
public:
  explicit Placer(std::istream &in) {
    size_t sites, blocks, nets, connections;
    in >> random_ >> effort_ >> aim_ >> cells_ >> sites >> blocks >> nets >> connections;
    sites_.resize(sites), blocks_.resize(blocks), at_.resize(blocks);
    signals_.resize(nets), connections_.resize(connections);
    for (size_t i = 0; i < sites; i++) {
      Site &s = sites_[i];
      in >> s.grid >> s.column >> s.row >> s.has_memory >> s.at.x >> s.at.y;
      site_points_.push_back(s.at);
      auto &columns = grids_[s.grid];
      columns.resize(std::max<size_t>(columns.size(), s.column + 1));
      columns[s.column].resize(std::max<size_t>(columns[s.column].size(), s.row + 1), kNone);
      columns[s.column][s.row] = i;
    }
    for (size_t i = 0; i < blocks; i++) {
      Block &b = blocks_[i];
      in >> b.shape >> b.grid >> b.needs_memory >> b.controls >> b.above >> at_[i].x >> at_[i].y;
      if (b.above != kNone) blocks_[b.above].has_below = true;
      if (b.shape != kFixed) movable_.push_back(i);
    }
    for (auto &signal : signals_) {
      size_t size;
      in >> size;
      signal.resize(size);
      for (int &block : signal) in >> block;
    }
    for (Connection &c : connections_) c.read_timing(in >> c.from_block >> c.to_block);
    if (!in) fail("the problem is cut short");
  }

  void run() {
    legalise();
    for (int step = 0; step <= kSteps; step++) {
      const double progress = double(step) / kSteps;
      temperature_ = kFirstTemperature * std::pow(kLastTemperature / kFirstTemperature, progress);
      const int longest = weigh_connections();
      build_nets();
      std::array<double, 2> tried{}, taken{};
      for (size_t move = 0; move < effort_ * movable_.size(); move++) {
        const int block = movable_[below(movable_.size())];
        const bool whole = blocks_[block].shape == kWhole;
        // Any block of a carry chain moves it all, which is slow, so fewer of them get a turn.
        if (blocks_[block].has_below && below(4)) continue;
        const int target = near(sites_[blocks_[block].site], reach_[whole]);
        if (target == kNone || target == blocks_[block].site) continue;
        const bool legal = whole || below(16) == 0 ? propose_sites(blocks_[block].site, target)
                                                  : propose_swap(block, target);
        if (legal) tried[whole]++, taken[whole] += decide();
      }
      // Moves reach as far as keeps a fair share of them worth taking.
      for (int whole = 0; whole < 2; whole++) {
        const double share = taken[whole] / std::max(tried[whole], 1.0);
        reach_[whole] = std::clamp(reach_[whole] * (0.8 + share), whole ? 15.0 : 9.0, 400.0);
      }
      if (step % 10 == 0)
        std::fprintf(stderr, "step %d: wire length %ld, longest path %d ps, reach %.0f and %.0f\n",
                     step, wire_length(), longest, reach_[0], reach_[1]);
    }
    for (const Block &block : blocks_) std::printf("%d\n", block.site);
  }

private:
  // SplitMix64, since the standard library's distributions differ between compilers.
  uint32_t below(uint64_t limit) {
    uint64_t z = random_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return (z >> 32) * limit >> 32;
  }

  int site_at(int grid, int column, int row) const {
    const auto &columns = grids_[grid];
    const bool inside = size_t(column) < columns.size() && size_t(row) < columns[column].size();
    return inside ? columns[column][row] : kNone;
  }

  int shifted(int site, int rows) const {
    return site_at(sites_[site].grid, sites_[site].column, sites_[site].row + rows);
  }

  int near(const Site &site, double reach) {
    const bool slice = site.grid == kSlices;
    const int columns = std::max(1.0, reach / (slice ? 3 : 60));
    const int rows = std::max(2.0, reach / (slice ? 3 : 7.5));
    const int column = site.column + int(below(2 * columns + 1)) - columns;
    return site_at(site.grid, column, site.row + int(below(2 * rows + 1)) - rows);
  }

  const Block *whole_block(int site) const {
    const Contents &held = sites_[site].held;
    const Block *first = held.sizes[0] ? &blocks_[held.lists[0][0]] : nullptr;
    return first && first->shape == kWhole ? first : nullptr;
  }

  bool fits(const Contents &held, int site) const {
    int controls = kNone, memories = 0;
    bool agree = true;
    held.each([&](int block) {
      const Block &b = blocks_[block];
      memories += b.needs_memory;
      if (b.controls == kNone) return;
      agree &= controls == kNone || controls == b.controls;
      controls = b.controls;
    });
    // A shift register's data comes in by the pin that a lone flip-flop would take.
    return agree && (!memories || sites_[site].has_memory) && memories + held.sizes[1] <= kPerSlice;
  }

  void fill(int site, const Contents &held) {
    sites_[site].held = held;
    held.each([&](int block) { blocks_[block].site = site, at_[block] = sites_[site].at; });
  }

  // Put each block on the nearest site to its rough place that takes it: the hardest to fit first.
  void legalise() {
    std::vector<int> order = movable_;
    auto rank = [&](int i) {
      const Block &b = blocks_[i];
      return std::array{b.shape != kWhole, !b.needs_memory, b.above == kNone, b.controls == kNone};
    };
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return rank(a) < rank(b); });
    std::vector<std::pair<int, int>> nearby;
    for (int block : order) {
      if (blocks_[block].has_below) continue;
      const Point wanted = at_[block];
      for (int radius = 16; blocks_[block].site == kNone; radius *= 2) {
        if (radius > kFarthest) fail("the design does not fit the chip");
        nearby.clear();
        for (size_t site = 0; site < sites_.size(); site++)
          if (const int away = distance(site_points_[site], wanted); away < radius)
            nearby.push_back({away, site});
        std::sort(nearby.begin(), nearby.end());
        for (auto [away, site] : nearby)
          if (put(block, site)) break;
      }
    }
  }

  bool put(int block, int site) {
    const Block &b = blocks_[block];
    if (site == kNone || sites_[site].grid != b.grid || whole_block(site)) return false;
    Contents held = sites_[site].held;
    const int list = b.shape == kFlipFlop;
    if (b.shape == kWhole ? held.sizes[0] + held.sizes[1] : held.sizes[list] == kPerSlice) return false;
    held.lists[list][held.sizes[list]++] = block;
    if (!fits(held, site) || (b.above != kNone && !put(b.above, shifted(site, 1)))) return false;
    fill(site, held);
    return true;
  }

  // Move a LUT or a flip-flop to a slice, in exchange for one that is there or for nothing.
  bool propose_swap(int block, int target) {
    if (whole_block(target)) return false;
    const int source = blocks_[block].site, list = blocks_[block].shape == kFlipFlop;
    Contents from = sites_[source].held, to = sites_[target].held;
    int &place = *std::find(from.lists[list].begin(), from.lists[list].end(), block);
    moved_.assign(1, {block, target});
    if (const int slot = below(kPerSlice); slot < to.sizes[list]) {
      std::swap(place, to.lists[list][slot]);
      moved_.push_back({place, source});
    } else {
      to.lists[list][to.sizes[list]++] = block;
      place = from.lists[list][--from.sizes[list]];
    }
    changes_.assign({{source, from}, {target, to}});
    return fits(to, target) && fits(from, source);
  }

  // Exchange two runs of sites, each tall enough that it cuts no carry chain. If the runs overlap,
  // the source slides along its column and what it passes fills the gap.
  bool propose_sites(int source, int target) {
    int low = 0, high = 0;
    auto extend = [&](int site) {
      for (;; low--) {
        if (shifted(site, low) == kNone) return false;
        if (auto *b = whole_block(shifted(site, low)); !b || !b->has_below) break;
      }
      for (;; high++) {
        if (shifted(site, high) == kNone) return false;
        if (auto *b = whole_block(shifted(site, high)); !b || b->above == kNone) break;
      }
      return high - low < kTallestMove;
    };
    const int rise = sites_[target].row - sites_[source].row;
    auto overlap = [&] {
      return sites_[target].column == sites_[source].column && std::abs(rise) <= high - low;
    };
    extend(source);
    const bool slides = overlap();
    for (int height = kNone; height != high - low;) {
      height = high - low;
      if (slides) {
        const int end = shifted(target, rise > 0 ? high : low);
        if (end == kNone) return false;
        if (auto *b = whole_block(end); b && (rise > 0 ? b->above != kNone : b->has_below)) return false;
      } else if (!extend(target) || !extend(source) || overlap()) {
        return false;
      }
    }

    changes_.clear(), moved_.clear();
    auto carry = [&](int from, int to) {
      if (from == kNone || to == kNone || !fits(sites_[from].held, to)) return false;
      changes_.push_back({to, sites_[from].held});
      sites_[from].held.each([&](int block) { moved_.push_back({block, to}); });
      return true;
    };
    const int back = !slides ? 0 : rise > 0 ? low - high - 1 : high - low + 1;
    for (int row = low; row <= high; row++) {
      if (!carry(shifted(source, row), shifted(target, row))) return false;
      if (slides && low <= row + rise && row + rise <= high) continue;
      const int gap = slides ? shifted(target, row + back) : shifted(source, row);
      if (!carry(shifted(target, row), gap)) return false;
    }
    return true;
  }

  // Make the proposed move if it lowers the cost, or by chance.
  bool decide() {
    for (auto [block, site] : moved_) at_[block] = sites_[site].at;
    float rise = 0;
    lengths_.clear(), stamp_++;
    for (auto [block, site] : moved_)
      for (int index : nets_of_[block]) {
        Net &net = nets_[index];
        if (net.seen == stamp_) continue;
        net.seen = stamp_;
        const int length = measure(net);
        rise += net.weight * (length - net.length);
        lengths_.push_back({index, length});
      }
    if (rise > 0 && below(1 << 30) >= (1 << 30) * std::exp(-rise / temperature_)) {
      for (auto [block, site] : moved_) at_[block] = sites_[blocks_[block].site].at;
      return false;
    }
    for (auto [index, length] : lengths_) nets_[index].length = length;
    for (const auto &[site, held] : changes_) fill(site, held);
    return true;
  }

  int span(const int *pin, const int *end) const {
    Point least = at_[*pin], most = least;
    while (++pin != end) {
      const Point p = at_[*pin];
      least = {std::min(least.x, p.x), std::min(least.y, p.y)};
      most = {std::max(most.x, p.x), std::max(most.y, p.y)};
    }
    return distance(least, most);
  }

  int measure(const Net &net) const {
    return span(pins_.data() + net.first, pins_.data() + net.last);
  }

  long wire_length() const {
    long total = 0;
    for (const auto &signal : signals_) total += span(signal.data(), signal.data() + signal.size());
    return total;
  }

  void build_nets() {
    nets_.clear(), pins_.clear(), at_.resize(blocks_.size());
    nets_of_.resize(blocks_.size());
    for (auto &list : nets_of_) list.clear();
    auto add = [&](const std::vector<int> &ends, double weight) {
      for (int end : ends)
        if (size_t(end) < blocks_.size()) nets_of_[end].push_back(nets_.size());
      const int first = pins_.size();
      pins_.insert(pins_.end(), ends.begin(), ends.end());
      nets_.push_back({first, int(pins_.size()), float(weight)});
      nets_.back().length = measure(nets_.back());
    };
    for (const auto &signal : signals_) {
      const int size = signal.size();
      // The weights make up for what a tree of wires needs beyond the half perimeter.
      if (signal.size() <= kLargestBox) {
        add(signal, 1 + 0.065 * std::max(0, size - 3));
        continue;
      }
      int x = 0, y = 0;
      for (int block : signal) x += at_[block].x, y += at_[block].y;
      at_.push_back({int16_t(x / size), int16_t(y / size)});
      for (int block : signal) add({block, int(at_.size()) - 1}, 1.2 / std::sqrt(size));
    }
    std::map<std::pair<int, int>, float> pairs;
    for (const Connection &c : connections_)
      if (c.weight > 0.05 && c.from_block != c.to_block) {
        float &weight = pairs[std::minmax(c.from_block, c.to_block)];
        weight = std::max(weight, c.weight);
      }
    for (const auto &[ends, weight] : pairs) add({ends.first, ends.second}, weight);
  }

  // Returns the longest path.
  int weigh_connections() {
    for (Connection &c : connections_) {
      const bool is_direct = c.from_block == c.to_block || blocks_[c.from_block].above == c.to_block;
      c.wire = is_direct ? 0 : kWireDelay + kDelayPerUnit * distance(at_[c.from_block], at_[c.to_block]);
    }
    const int longest = time_paths(connections_, cells_);
    const double limit = std::max(aim_, 0.9 * longest);
    for (Connection &c : connections_) {
      const double urgency = std::max(0.0, (c.path / limit - 0.75) / 0.25);
      c.weight = 0.9 * c.weight + 0.4 * urgency * urgency;
    }
    return longest;
  }

  uint64_t random_;
  size_t effort_, cells_; // effort: moves for each block at each temperature
  double aim_, temperature_;
  std::array<double, 2> reach_{30, 30}; // of small blocks and of whole ones
  std::vector<Site> sites_;
  std::vector<Point> site_points_;
  std::array<std::vector<std::vector<int>>, kGrids> grids_;
  std::vector<Block> blocks_;
  std::vector<int> movable_;
  std::vector<Point> at_; // each block's place, then the centres of the large nets
  std::vector<std::vector<int>> signals_, nets_of_;
  std::vector<Connection> connections_;
  std::vector<Net> nets_;
  std::vector<int> pins_;
  // The move under consideration.
  std::vector<std::pair<int, Contents>> changes_;
  std::vector<std::pair<int, int>> moved_, lengths_;
  uint32_t stamp_ = 0;
};

} // namespace

int main() {
  std::ios::sync_with_stdio(false);
  Placer(std::cin).run();
}
