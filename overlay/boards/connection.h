// The timing that the placer and the router share: how long the longest path through each
// connection is. `delays.py` writes the connections.
#pragma once
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <istream>
#include <vector>

[[noreturn]] inline void fail(const char *reason) {
  std::fprintf(stderr, "%s\n", reason);
  std::exit(1);
}

// From one cell's output to an input of another. Times are in picoseconds.
struct TimedConnection {
  int from_cell, to_cell;
  int launch; // from the clock to the output, if a register drives it
  int delay;  // through the cell, or its setup time
  int is_end;
  int least;  // the wire's delay that the input's hold time needs
  int wire = 0, path = 0;

  void read_timing(std::istream &in) {
    in >> from_cell >> to_cell >> launch >> delay >> is_end >> least;
  }
};

// Sets each `path` from every `wire`, and returns the longest. They come in the order of their paths.
template <class Connection> int time_paths(std::vector<Connection> &connections, size_t cells) {
  std::vector<int> before(cells), after(cells);
  int longest = 0;
  for (TimedConnection &c : connections) {
    c.path = std::max(before[c.from_cell], c.launch);
    int &arrival = c.is_end ? longest : before[c.to_cell];
    arrival = std::max(arrival, c.path + c.wire + c.delay);
  }
  for (auto c = connections.rbegin(); c != connections.rend(); ++c) {
    const int rest = c->wire + c->delay + (c->is_end ? 0 : after[c->to_cell]);
    after[c->from_cell] = std::max(after[c->from_cell], rest);
    c->path += rest;
  }
  return longest;
}
