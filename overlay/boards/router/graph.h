// A chip's wires and the switches between them, as the router sees them.
#pragma once
#include <algorithm>
#include <cstdint>
#include <vector>

// In columns and rows of switch boxes.
struct Box {
  int16_t left = 9999, right = -9999, bottom = 9999, top = -9999;

  void add(int16_t x, int16_t y) {
    left = std::min(left, x), right = std::max(right, x);
    bottom = std::min(bottom, y), top = std::max(top, y);
  }
};

struct Edge {
  int wire;  // at the switch's other end
  int delay; // in picoseconds
};

// Each wire's edges, in one array.
struct Edges {
  struct Range {
    const Edge *first, *last;
    const Edge *begin() const { return first; }
    const Edge *end() const { return last; }
  };
  std::vector<uint32_t> starts;
  std::vector<Edge> all;

  Range operator[](int wire) const {
    return {all.data() + starts[wire], all.data() + starts[wire + 1]};
  }

  // `each(add)` must call add(wire, edge) for every edge. It runs twice: to count, and to fill.
  template <class Each> void build(size_t wires, Each each) {
    starts.assign(wires + 2, 0);
    each([&](int wire, Edge) { starts[wire + 2]++; });
    for (size_t i = 2; i < starts.size(); i++) starts[i] += starts[i - 1];
    all.resize(starts.back());
    each([&](int wire, Edge edge) { all[starts[wire + 1]++] = edge; });
  }
};

enum Constant : uint8_t { kSignal, kZero, kOne };

struct Graph {
  Edges out;
  // Where each wire can be left, and where it can be entered.
  std::vector<Box> exits, entries;
  // An edge's delay is for a wire with one load. Each further load delays them all by this much.
  std::vector<uint16_t> load_delays;
  // For a wire that is tied to a constant, which one.
  std::vector<Constant> constants;
  // A pin of a slice that can feed any input of its LUT. nextpnr garbles a LUT if it feeds two.
  std::vector<bool> is_lut_pin;
};
