// Usage: route DATABASE. Reads the placed design from standard input, as `__init__.py` writes it.
// Prints a line for each net, with the names of its sources' wires and of its switches.
#include "chip.h"
#include "negotiate.h"
#include <iostream>

int main(int, char **arguments) {
  std::ios::sync_with_stdio(false);
  Chip chip(arguments[1]);
  size_t places;
  std::cin >> places;
  std::string place;
  for (bool remembers; places-- && std::cin >> place >> remembers;) chip.occupy(place, remembers);
  auto [nets, wanted, cells] = read_nets(std::cin, [&](const std::string &name) { return chip.wire(name); });

  Graph graph = chip.graph();
  constexpr int kUnused = -2;
  std::vector<int> drivers(graph.exits.size(), kUnused);
  // Each net's wires, every one after its driver.
  std::vector<std::vector<int>> trees(nets.size());
  Negotiation negotiation(std::move(graph), std::move(nets), std::move(wanted), cells);
  for (const Connection &c : negotiation.run([&](int wire) { return chip.wire_name(wire); })) {
    int driver = kNoWire;
    for (const Step step : c.route) {
      if (drivers[step.wire] == kUnused) drivers[step.wire] = driver, trees[c.net].push_back(step.wire);
      driver = step.wire;
    }
  }
  const auto switches = chip.switch_names(drivers);
  for (const auto &tree : trees) {
    for (int wire : tree) std::cout << (drivers[wire] == kNoWire ? chip.wire_name(wire) : switches.at(wire)) << ' ';
    std::cout << '\n';
  }
}
