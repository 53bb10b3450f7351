// The router on a graph that the test makes up, whose wires are named by their numbers.
// Reads the wires and the edges, then the nets. Prints each connection's net and route.
#include "router/negotiate.h"
#include <iostream>

int main() {
  size_t wires, edges;
  std::cin >> wires >> edges;
  Graph graph;
  graph.exits.resize(wires), graph.constants.resize(wires);
  graph.load_delays.resize(wires), graph.is_lut_pin.resize(wires);
  for (size_t i = 0; i < wires; i++) {
    int x, y, constant;
    std::cin >> x >> y >> constant;
    graph.exits[i].add(x, y), graph.constants[i] = Constant(constant);
  }
  graph.entries = graph.exits;
  std::vector<std::pair<int, Edge>> all(edges);
  for (auto &[from, edge] : all) std::cin >> from >> edge.wire >> edge.delay;
  graph.out.build(wires, [&](auto add) {
    for (auto [from, edge] : all) add(from, edge);
  });
  auto [nets, wanted, cells] = read_nets(std::cin, [](const std::string &name) { return std::stoi(name); });
  Negotiation negotiation(std::move(graph), std::move(nets), std::move(wanted), cells);
  for (const Connection &c : negotiation.run([](int wire) { return std::to_string(wire); })) {
    std::cout << c.net;
    for (Step step : c.route) std::cout << ' ' << step.wire;
    std::cout << '\n';
  }
}
