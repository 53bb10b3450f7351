// Routes every net by negotiated congestion: McMurchie and Ebeling's PathFinder.
//
// At first nets may share a wire. In each pass the wires that are shared get dearer, and the
// connections that use them are routed again, until none is. A connection on a long path minds its
// delay more than the price, so the others give way to it.
#pragma once
#include "connection.h"
#include "search.h"
#include <cmath>

struct Connection : TimedConnection {
  int net, sink;
  Route route;
  float urgency = 0, urgency_when_routed = 0;
};

struct Net {
  Constant constant;
  int source; // or kNoWire, for a constant
  std::vector<int> connections, wires;
};

class Negotiation {
public:
  Negotiation(Graph graph, std::vector<Net> nets, std::vector<Connection> connections, size_t cells)
      : search_(std::move(graph)), nets_(std::move(nets)), connections_(std::move(connections)), cells_(cells) {
    for (size_t i = 0; i < connections_.size(); i++) nets_[connections_[i].net].connections.push_back(i);
  }

  // Returns the connections with their routes. `name(wire)` is for the reason of a failure.
  template <class Name> std::vector<Connection> run(Name name) {
    for (Connection &c : connections_)
      if (const Net &net = nets_[c.net]; !net.constant) c.wire = search_.guess_delay(net.source, c.sink);
    weigh_connections();
    search_.pressure = kFirstPressure;
    std::vector<Connection> best;
    for (int pass = 1, best_pass = 0, best_path = 0; pass <= kMostPasses; pass++) {
      size_t routed = 0, used = 0;
      for (Net &net : nets_) {
        routed += route(net, name);
        used += net.wires.size();
      }
      const std::vector<int> overused = raise_prices();
      const int longest = weigh_connections();
      std::fprintf(stderr, "pass %d: %zu connections routed, %zu wires used, %zu overused, longest path %d ps\n",
                   pass, routed, used, overused.size(), longest);
      if (overused.empty() && (!best_pass || longest < best_path))
        best = connections_, best_pass = pass, best_path = longest;
      if (best_pass && pass > best_pass + kPatience) break;
      if (!best_pass && pass == kMostPasses) fail(("nets still share " + name(overused[0])).c_str());
      // Once all is legal, the long paths may push others aside again.
      search_.pressure = overused.empty() ? kSecondPressure : std::min(search_.pressure * kPressureGrowth, kMostPressure);
      is_polishing_ = overused.empty();
    }
    return best;
  }

private:
  // It stops when this many passes have not shortened the longest path.
  static constexpr int kPatience = 15, kMostPasses = 300;
  static constexpr float kFirstPressure = 0.3, kSecondPressure = 2, kPressureGrowth = 1.3, kMostPressure = 1000;
  static constexpr float kPriceRise = 30;
  static constexpr float kLeastUrgency = 0.15, kMostUrgency = 0.95, kUrgencyRise = 0.15, kUrgencyPower = 6;
  // The paths within this share of the longest are routed again each time that all is legal.
  static constexpr float kPolished = 0.92;

  // Returns how many of its connections it routed again.
  template <class Name> size_t route(Net &net, Name name) {
    std::vector<Connection *> again;
    for (int index : net.connections) {
      Connection &c = connections_[index];
      auto is_shared = [&](Step step) { return search_.wires[step.wire].users > 1; };
      const bool is_long = is_polishing_ && c.path > kPolished * aim_;
      if (c.route.empty() || is_long || c.urgency > c.urgency_when_routed + kUrgencyRise ||
          std::any_of(c.route.begin(), c.route.end(), is_shared))
        c.route.clear(), again.push_back(&c);
    }
    if (again.empty()) return 0;
    for (int wire : net.wires) search_.wires[wire].users--;
    search_.start_tree(net.constant);
    if (!net.constant) search_.add_to_tree({{net.source, 0}});
    for (int index : net.connections) search_.add_to_tree(connections_[index].route);
    search_.time_tree();
    std::stable_sort(again.begin(), again.end(), [](auto *a, auto *b) { return a->urgency > b->urgency; });
    for (Connection *c : again) {
      c->route = search_.find(c->sink, c->urgency, c->least);
      if (c->route.empty()) fail(("no route reaches " + name(c->sink)).c_str());
      search_.add_to_tree(c->route);
      c->urgency_when_routed = c->urgency;
    }
    search_.time_tree();
    for (int index : net.connections)
      if (Connection &c = connections_[index]; !net.constant) c.wire = search_.wires[c.sink].delay;
    net.wires = search_.tree();
    for (int wire : net.wires) search_.wires[wire].users++;
    return again.size();
  }

  // Returns the wires that nets share.
  std::vector<int> raise_prices() {
    std::vector<int> overused;
    for (const Net &net : nets_)
      for (int wire : net.wires)
        if (search_.wires[wire].users > 1) overused.push_back(wire);
    for (int wire : overused) search_.wires[wire].price += kPriceRise;
    std::sort(overused.begin(), overused.end());
    overused.erase(std::unique(overused.begin(), overused.end()), overused.end());
    return overused;
  }

  // Returns the longest path. Urgency fades slowly, or a path would be long again once it is short.
  int weigh_connections() {
    const int longest = time_paths(connections_, cells_);
    aim_ = aim_ ? std::min<float>(aim_ * 1.01, longest) : longest;
    for (Connection &c : connections_) {
      const float share = std::min(1.0f, c.path / aim_);
      if (!nets_[c.net].constant)
        c.urgency = std::max({kLeastUrgency, 0.95f * c.urgency, kMostUrgency * std::pow(share, kUrgencyPower)});
    }
    return longest;
  }

  Search search_;
  std::vector<Net> nets_;
  std::vector<Connection> connections_;
  size_t cells_;
  // The path that counts as long. One stray path must not make all the others seem short.
  float aim_ = 0;
  bool is_polishing_ = false;
};

// Reads the nets and their connections, as `__init__.py` writes them. `wire(name)` finds a wire.
template <class Find> auto read_nets(std::istream &in, Find wire) {
  size_t cells, net_count, connection_count;
  in >> cells >> net_count >> connection_count;
  std::vector<Net> nets(net_count);
  std::vector<Connection> connections(connection_count);
  std::string name;
  for (Net &net : nets) {
    in >> name;
    net.constant = name == "GND" ? kZero : name == "VCC" ? kOne : kSignal;
    net.source = net.constant ? kNoWire : wire(name);
  }
  for (Connection &c : connections) {
    in >> c.net >> name;
    c.sink = wire(name);
    c.read_timing(in);
  }
  if (!in) fail("the problem is cut short");
  return std::tuple{std::move(nets), std::move(connections), cells};
}
