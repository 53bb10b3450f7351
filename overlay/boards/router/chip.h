// Reads the graph of a 7-series chip from nextpnr's database, version 6.
//
// The chip is a grid of tiles, and a tile's type lists its pieces of wire, switches and cells'
// places. Pieces in several tiles make one wire, which is numbered after its first piece.
#pragma once
#include "connection.h"
#include "graph.h"
#include <fstream>
#include <map>
#include <set>
#include <string>
#include <unordered_map>

class Chip {
  // The file's pointers count from their own place.
  template <class T> struct Pointer {
    int32_t offset;
    const T *get() const { return (const T *)((const char *)this + offset); }
  };
  template <class T> struct List : Pointer<T> {
    int32_t size;
    const T &operator[](int i) const { return this->get()[i]; }
  };
  struct Place { int32_t name, type; int16_t z, padding; int32_t flags, site, unused[4]; };
  struct Piece { int32_t name, type, tile_wire, constant, flags, timing, unused[6]; };
  struct SwitchDetail { int32_t site, place, config; };
  enum Kind { kBetweenSites, kIntoSite, kOutOfSite, kWithinSite, kLutInput };
  struct Switch { int32_t from, to, type, kind, timing; Pointer<SwitchDetail> detail; };
  struct TileType { int32_t name; List<Place> places; List<Piece> pieces; List<Switch> switches; int32_t unused[3]; };
  struct Tile { int32_t prefix, type, shape, unused; };
  struct Link { int16_t dx; uint16_t dy, piece; };
  static constexpr int16_t kAlone = 0x7000, kFirstPiece = 0x7001;
  struct TileShape { List<Link> links; int32_t unused; };
  struct WireShape { int32_t unused[2], timing; };
  struct Corners { int32_t unused[3], slowest; };
  struct SwitchTiming { Corners delay, capacitance, resistance; int32_t flags; };
  struct WireTiming { Corners capacitance, resistance, delay; };
  struct Grade { int32_t name; List<SwitchTiming> switches; List<WireTiming> wires; };
  struct Names { int32_t first; List<Pointer<char>> texts; };
  struct Header {
    int32_t magic, version, width, height, unused[3];
    List<TileType> types;
    List<Tile> tiles;
    List<WireShape> wire_shapes;
    List<TileShape> tile_shapes;
    int32_t packages[2];
    List<Grade> grades;
    Pointer<Names> names;
  };

public:
  explicit Chip(const char *path) {
    std::ifstream file(path, std::ios::binary);
    bytes_.assign(std::istreambuf_iterator<char>(file), {});
    if (bytes_.size() < sizeof(Header)) fail("the chip's database cannot be read");
    header_ = ((const Pointer<Header> *)bytes_.data())->get();
    if (header_->magic != 0xca7ca7 || header_->version != 6) fail("the chip's database is not of version 6");
    first_piece_.push_back(0);
    for (int tile = 0; tile < tiles(); tile++)
      first_piece_.push_back(first_piece_.back() + type(tile).pieces.size);
    for (int tile = 0; tile < tiles(); tile++)
      for (int piece = 0; piece < type(tile).pieces.size; piece++) {
        const Link to = link(tile, piece);
        const int first = tile + to.dx + int16_t(to.dy) * header_->width;
        wires_.push_back(to.dx >= kAlone ? wires_.size() : first_piece_[first] + to.piece);
      }
    states_.resize(tiles());
  }

  // Names are nextpnr's: X1Y2/NAME.
  int wire(const std::string &name) {
    const int tile = tile_of(name);
    return wires_[first_piece_[tile] + find(pieces_by_name_, tile, type(tile).pieces, name)];
  }

  // Only sites that hold a cell are entered. A LUT that remembers cannot have its inputs swapped.
  void occupy(const std::string &name, bool remembers) {
    const int tile = tile_of(name);
    const Place &place = type(tile).places[find(places_by_name_, tile, type(tile).places, name)];
    states_[tile].sites.insert({place.site, place.site & ~0xFF});
    if (remembers) states_[tile].fixed_luts |= 1 << (place.z >> 4);
  }

  Graph graph() const {
    Graph graph;
    const size_t size = wires_.size();
    graph.exits.resize(size), graph.entries.resize(size), graph.constants.resize(size);
    graph.is_lut_pin.resize(size), graph.load_delays.resize(size);
    std::vector<WireTiming const *> timings(size);
    std::vector<bool> is_barred(size);
    for (int tile = 0; tile < tiles(); tile++)
      for (int piece = 0; piece < type(tile).pieces.size; piece++) {
        const int own = first_piece_[tile] + piece, wire = wires_[own];
        const std::string_view name = text(type(tile).pieces[piece].name);
        // nextpnr would time a signal on a clock tree as far too fast.
        if (name.find("GCLK") != name.npos) is_barred[wire] = true;
        // These pass an address from one block RAM to the next, and lead nowhere else.
        if (name.find("CASCOUT_ADDR") != name.npos) is_barred[wire] = true;
        if (wire != own) continue;
        timings[wire] = wire_timing(tile, piece);
        if (type(tile).pieces[piece].constant && !name.empty())
          graph.constants[wire] = name.find("VCC") != name.npos ? kOne : kZero;
      }
    const auto [columns, rows] = switch_box_grid();
    graph.out.build(size, [&, &columns = columns, &rows = rows](auto add) {
      each_switch([&](int tile, const Switch &s, int from, int to) {
        if (is_barred[to]) return;
        if (s.kind == kLutInput) graph.is_lut_pin[from] = true;
        add(from, {to, delay(s, timings[from], timings[to])});
        if (s.timing >= 0) graph.load_delays[from] = std::max<int>(graph.load_delays[from], load_delay(s, timings[from]));
        const int x = columns[tile % header_->width], y = rows[tile / header_->width];
        graph.exits[from].add(x, y), graph.entries[to].add(x, y);
      });
    });
    return graph;
  }

  // For each wire that has one, the name of the switch from `drivers[wire]` to it.
  std::unordered_map<int, std::string> switch_names(const std::vector<int> &drivers) const {
    std::unordered_map<int, std::string> names;
    each_switch([&](int tile, const Switch &s, int from, int to) {
      if (drivers[to] == from) names.emplace(to, piece_name(tile, s.to) + "/" + text(type(tile).pieces[s.from].name));
    });
    return names;
  }

  std::string wire_name(int wire) const {
    const int tile = std::upper_bound(first_piece_.begin(), first_piece_.end(), wire) - first_piece_.begin() - 1;
    return piece_name(tile, wire - first_piece_[tile]);
  }

private:
  struct TileState {
    std::set<int> sites; // each as its number times 256 plus its variant
    int fixed_luts = 0;
  };
  using Index = std::map<int, std::unordered_map<std::string, int>>;

  int tiles() const { return header_->tiles.size; }
  const TileType &type(int tile) const { return header_->types[header_->tiles[tile].type]; }

  Link link(int tile, int piece) const {
    const List<Link> &links = header_->tile_shapes[header_->tiles[tile].shape].links;
    return piece < links.size ? links[piece] : Link{kAlone, 0, 0};
  }

  // Empty for the few names that are built into nextpnr and not in the file.
  const char *text(int name) const {
    const Names &names = *header_->names.get();
    return name < names.first ? "" : names.texts[name - names.first].get();
  }

  std::string piece_name(int tile, int piece) const {
    const int x = tile % header_->width, y = tile / header_->width;
    return "X" + std::to_string(x) + "Y" + std::to_string(y) + "/" + text(type(tile).pieces[piece].name);
  }

  int tile_of(const std::string &name) const {
    int x, y;
    if (std::sscanf(name.c_str(), "X%dY%d/", &x, &y) != 2) fail(("no such tile: " + name).c_str());
    return y * header_->width + x;
  }

  template <class T> int find(Index &index, int tile, const List<T> &list, const std::string &name) {
    auto &known = index[header_->tiles[tile].type];
    if (known.empty())
      for (int i = 0; i < list.size; i++) known.emplace(text(list[i].name), i);
    const auto found = known.find(name.substr(name.find('/') + 1));
    if (found == known.end()) fail(("the chip has no " + name).c_str());
    return found->second;
  }

  // Those that may be used, with the wires that each joins.
  template <class Visit> void each_switch(Visit visit) const {
    for (int tile = 0; tile < tiles(); tile++) {
      const List<Switch> &switches = type(tile).switches;
      const int *wires = &wires_[first_piece_[tile]];
      for (int i = 0; i < switches.size; i++)
        if (const Switch &s = switches[i]; is_usable(s, states_[tile])) visit(tile, s, wires[s.from], wires[s.to]);
    }
  }

  static bool is_usable(const Switch &s, const TileState &state) {
    if (s.kind == kBetweenSites) return true;
    if (state.sites.empty()) return false;
    const auto [site, place, config] = *s.detail.get();
    if (s.kind == kWithinSite) return state.sites.count(site);
    // `config` has four bits each for the LUT, the slice's pin and the LUT's input.
    if (s.kind == kLutInput) return !(state.fixed_luts >> (config >> 8 & 15) & 1) || (config >> 4 & 15) == (config & 15);
    return s.kind == kIntoSite || s.kind == kOutOfSite;
  }

  const WireTiming *wire_timing(int tile, int piece) const {
    const Link l = link(tile, piece);
    const int index = l.dx == kFirstPiece ? header_->wire_shapes[l.dy | l.piece << 16].timing
                                          : type(tile).pieces[piece].timing;
    return index < 0 ? nullptr : &header_->grades[0].wires[index];
  }

  // Delays are Elmore's, as in nextpnr: a resistance times a capacitance is in 10^-6 ps.
  int load_delay(const Switch &s, const WireTiming *from) const {
    constexpr int64_t kUsualDriver = 1200;
    const int64_t resistance = kUsualDriver + (from ? from->resistance.slowest / 2 : 0);
    return resistance * header_->grades[0].switches[s.timing].capacitance.slowest / 1000000;
  }

  int delay(const Switch &s, const WireTiming *from, const WireTiming *to) const {
    constexpr int kUntimed = 100;
    if (s.timing < 0) return kUntimed;
    const SwitchTiming &t = header_->grades[0].switches[s.timing];
    const int64_t charging = to ? int64_t(t.resistance.slowest + to->resistance.slowest / 2) * to->capacitance.slowest : 0;
    return t.delay.slowest + load_delay(s, from) + charging / 1000000;
  }

  // For each column and row of tiles, how many of switch boxes come up to it.
  std::pair<std::vector<int>, std::vector<int>> switch_box_grid() const {
    // Only a switch box has this many switches, and so few pieces of wire.
    constexpr int kManySwitches = 3000, kFewPieces = 700;
    std::vector<int> columns(header_->width), rows(header_->height);
    for (int tile = 0; tile < tiles(); tile++)
      if (type(tile).switches.size > kManySwitches && type(tile).pieces.size < kFewPieces)
        columns[tile % header_->width] = rows[tile / header_->width] = 1;
    for (auto *line : {&columns, &rows})
      for (size_t i = 1; i < line->size(); i++) (*line)[i] += (*line)[i - 1];
    return {columns, rows};
  }

  std::vector<char> bytes_;
  const Header *header_;
  std::vector<int> first_piece_, wires_;
  std::vector<TileState> states_;
  Index pieces_by_name_, places_by_name_;
};
