// Finds one connection's cheapest route, from the wires that its net has already, by A*.
//
// Most of a switch box's switches lead only to cells' pins. The wires past them are "dead ends",
// and are left out of the forward search: a small backward search from the sink finds the ways in.
#pragma once
#include "graph.h"
#include <limits>
#include <map>
#include <utility>

constexpr int kNoWire = -1;

// A wire of a route, and the delay of the edge that leads to it.
struct Step {
  int wire, delay;
};
using Route = std::vector<Step>;

class Search {
public:
  struct Wire {
    Box exits;
    float cost;        // of the best way to it, in the search that `reached` names
    float price;       // its own cost, which rises for good each time that it is overused
    // In that search, or in the tree: the wire before it, and the delays from there and from the source.
    int driver;
    uint16_t step, delay;
    uint32_t reached = 0, tree = 0;
    uint16_t users = 0, loads, load_delay;
    uint8_t is_dead_end = 0, is_way_in = 0;
  };
  std::vector<Wire> wires;
  // How much dearer a wire is for each other net that has it.
  float pressure = 0;

  explicit Search(Graph graph) : wires(graph.exits.size()), constants_(std::move(graph.constants)) {
    for (size_t i = 0; i < wires.size(); i++) {
      const Box exits = graph.exits[i], entries = graph.entries[i];
      wires[i].exits = exits, wires[i].load_delay = graph.load_delays[i];
      const bool is_through = exits.left <= exits.right && entries.left <= entries.right;
      const int across = std::max(exits.right - entries.left, entries.right - exits.left);
      const int up = std::max(exits.top - entries.bottom, entries.top - exits.bottom);
      wires[i].price = kWirePrice + is_through * (kColumnPrice * across + kRowPrice * up);
      if (constants_[i]) ties_[{exits.left, exits.bottom}].push_back(i);
    }
    for (bool found = true; found;) {
      found = false;
      for (size_t i = 0; i < wires.size(); i++) {
        auto ends = [&](Edge edge) { return wires[edge.wire].is_dead_end; };
        if (!wires[i].is_dead_end && std::all_of(graph.out[i].begin(), graph.out[i].end(), ends))
          wires[i].is_dead_end = found = true;
      }
    }
    auto split = [&](bool into_dead_ends) {
      return [&, into_dead_ends](auto add) {
        for (int i = 0; i < int(wires.size()); i++)
          for (Edge edge : graph.out[i])
            if (wires[edge.wire].is_dead_end == into_dead_ends)
              into_dead_ends ? add(edge.wire, {i, edge.delay}) : add(i, edge);
      };
    };
    forward_.build(wires.size(), split(false));
    backward_.build(wires.size(), split(true));
    entries_ = std::move(graph.entries), is_lut_pin_ = std::move(graph.is_lut_pin);
  }

  // A constant's tree has no one source: it grows from any wire that is tied to that constant.
  void start_tree(Constant constant) { tree_.clear(), tree_number_++, constant_ = constant; }

  void add_to_tree(const Route &route) {
    int driver = kNoWire;
    for (const auto [index, step] : route) {
      if (Wire &wire = wires[index]; wire.tree != tree_number_) {
        wire.tree = tree_number_, wire.driver = driver, wire.step = step, wire.loads = 0;
        if (driver != kNoWire) wires[driver].loads++;
        time(wire);
        tree_.push_back(index);
      }
      driver = index;
    }
  }

  // A new branch delays the older ones too.
  void time_tree() {
    for (int index : tree_) time(wires[index]);
  }

  const std::vector<int> &tree() const { return tree_; }

  // Before there is any route.
  int guess_delay(int source, int sink) const {
    constexpr int kLeavingAndEntering = 450;
    const Box from = wires[source].exits, to = entries_[sink];
    if (from.left > from.right || to.left > to.right) return 0;
    const int across = std::abs(from.left - to.left), up = std::abs(from.bottom - to.bottom);
    return across + up ? kLeavingAndEntering + kColumnGuess * across + kRowGuess * up : 0;
  }

  // The whole route from the source, or an empty one. With `urgency` 0 it minds only the wires'
  // prices, and with 1 only the delay, which must be `least` or more.
  Route find(int sink, float urgency, int least) {
    search_number_++, urgency_ = urgency, least_ = least;
    best_ = kNever, queue_.clear(), ways_.clear();
    search_backward(sink);
    // Far wires of a large tree would only fill the queue.
    float nearest = kNever;
    if (!constant_) {
      for (int wire : tree_) nearest = std::min(nearest, start_cost(wire));
      for (int wire : tree_)
        if (start_cost(wire) < nearest + kStartsWithin || guess(wires[wire]) < kNearSink) start_from(wire);
    } else {
      for (int dx = -1; dx <= 1; dx++)
        for (int dy = -1; dy <= 1; dy++)
          for (int wire : ties_[{target_.left + dx, target_.bottom + dy}])
            if (is_start(wire)) start_from(wire);
    }
    search_forward();
    if (best_ == kNever) {
      for (int wire : tree_) start_from(wire);
      search_forward();
    }
    for (const Way &way : ways_) wires[way.wire].is_way_in = false;
    return best_ == kNever ? Route{} : trace();
  }

private:
  // In picoseconds, near enough, so that they weigh against delays.
  static constexpr float kWirePrice = 70, kColumnPrice = 27, kRowPrice = 18;
  static constexpr float kStartsWithin = 700, kNearSink = 250;
  // More than the least that a column and a row can cost, which makes the search greedy and quick.
  static constexpr float kColumnGuess = 66, kRowGuess = 45;
  static constexpr float kNever = std::numeric_limits<float>::infinity();
  static constexpr int kSlowest = 60000;

  // From a wire to the sink, through the way at index `next`. The cost leaves out the wire's own.
  struct Way {
    int wire, next, delay;
    float cost;
  };
  struct Queued {
    float guess;
    int wire;
    bool operator<(const Queued &other) const { return guess > other.guess; }
  };

  void time(Wire &wire) const {
    const Wire *driver = wire.driver == kNoWire ? nullptr : &wires[wire.driver];
    wire.delay = driver ? std::min(driver->delay + wire.step + driver->load_delay * (driver->loads - 1), kSlowest) : 0;
  }

  // What a further load adds to the delay of each load of a wire.
  int branch_delay(int wire) const { return in_tree(wire) ? wires[wire].load_delay * wires[wire].loads : 0; }

  bool in_tree(int wire) const { return wires[wire].tree == tree_number_; }
  bool is_start(int wire) const { return in_tree(wire) || (constant_ && constants_[wire] == constant_); }
  int start_delay(int wire) const { return in_tree(wire) ? wires[wire].delay : 0; }

  float toll(const Wire &wire, int delay) const {
    return urgency_ * delay + (1 - urgency_) * wire.price * (1 + pressure * wire.users);
  }

  float guess(const Wire &wire) const {
    const int dx = std::max({0, wire.exits.left - target_.right, target_.left - wire.exits.right});
    const int dy = std::max({0, wire.exits.bottom - target_.top, target_.bottom - wire.exits.top});
    return kColumnGuess * dx + kRowGuess * dy;
  }

  float start_cost(int wire) const {
    return wires[wire].is_dead_end ? kNever : urgency_ * start_delay(wire) + guess(wires[wire]);
  }

  // The dead ends form no loop and are few, so this simply follows every way.
  void search_backward(int sink) {
    ways_.push_back({sink, kNoWire, 0, 0});
    cheapest_way_ = kNever, target_ = {};
    for (int i = 0; i < int(ways_.size()); i++) {
      const Way way = ways_[i];
      Wire &wire = wires[way.wire];
      if (is_start(way.wire)) {
        if (way.next == 0 && is_lut_pin_[way.wire]) continue;
        finish(i, urgency_ * start_delay(way.wire), start_delay(way.wire));
      } else if (!wire.is_dead_end) {
        wire.is_way_in = true;
        cheapest_way_ = std::min(cheapest_way_, way.cost);
      } else {
        for (Edge edge : backward_[way.wire]) {
          ways_.push_back({edge.wire, i, way.delay + edge.delay, way.cost + toll(wire, edge.delay)});
          if (!wires[edge.wire].is_dead_end) target_.add(entries_[way.wire].left, entries_[way.wire].bottom);
        }
      }
    }
  }

  void finish(int way, float cost, int delay) {
    cost += ways_[way].cost + (way ? branch_delay(ways_[way].wire) : 0);
    if (cost < best_ && delay + ways_[way].delay >= least_) best_ = cost, best_way_ = way;
  }

  void start_from(int index) {
    Wire &wire = wires[index];
    if (wire.is_dead_end) return;
    if (!in_tree(index)) wire.driver = kNoWire, wire.step = wire.delay = 0;
    enqueue(index, urgency_ * wire.delay);
  }

  void enqueue(int index, float cost) {
    Wire &wire = wires[index];
    wire.reached = search_number_, wire.cost = cost;
    queue_.push_back({cost + guess(wire), index});
    std::push_heap(queue_.begin(), queue_.end());
  }

  void search_forward() {
    while (!queue_.empty() && queue_.front().guess + cheapest_way_ < best_) {
      const int index = queue_.front().wire;
      std::pop_heap(queue_.begin(), queue_.end());
      queue_.pop_back();
      Wire &wire = wires[index];
      // No cost is below this, so the wire's driver stays as it is.
      const float cost = std::exchange(wire.cost, -1);
      if (cost < 0) continue;
      for (int i = 0; wire.is_way_in && i < int(ways_.size()); i++)
        if (ways_[i].wire == index) finish(i, cost, wire.delay);
      const int branch = branch_delay(index);
      for (Edge edge : forward_[index]) __builtin_prefetch(&wires[edge.wire]);
      for (Edge edge : forward_[index]) {
        Wire &next = wires[edge.wire];
        const bool is_ours = next.tree == tree_number_;
        // A wire has one driver.
        if (is_ours && next.driver != index) continue;
        const float total = cost + (is_ours ? urgency_ * edge.delay : branch + toll(next, edge.delay));
        if (next.reached == search_number_ && total >= next.cost) continue;
        if (!is_ours) next.driver = index, next.step = edge.delay, next.delay = std::min(wire.delay + edge.delay, kSlowest);
        enqueue(edge.wire, total);
      }
    }
  }

  Route trace() const {
    const Way *way = &ways_[best_way_];
    Route route;
    if (is_start(way->wire) && !in_tree(way->wire)) route.push_back({way->wire, 0});
    else
      for (int wire = way->wire; wire != kNoWire; wire = wires[wire].driver)
        route.push_back({wire, wires[wire].step});
    std::reverse(route.begin(), route.end());
    for (; way->next != kNoWire; way = &ways_[way->next])
      route.push_back({ways_[way->next].wire, way->delay - ways_[way->next].delay});
    return route;
  }

  Edges forward_, backward_;
  std::vector<Box> entries_;
  std::vector<Constant> constants_;
  std::vector<bool> is_lut_pin_;
  std::map<std::pair<int, int>, std::vector<int>> ties_;

  std::vector<int> tree_;
  Constant constant_ = kSignal;
  uint32_t tree_number_ = 0, search_number_ = 0;

  // The search under way.
  std::vector<Way> ways_;
  std::vector<Queued> queue_;
  Box target_;
  float urgency_, best_, cheapest_way_;
  int least_, best_way_;
};
