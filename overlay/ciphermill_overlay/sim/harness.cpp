// The overlay, its memory and an AXI4-Lite master, behind a C interface for ctypes.
#include "Vmill_top.h"
#include "memory.h"
#include "verilated.h"

namespace {

// Registers and RAMs start with random contents, so a missing reset shows.
VerilatedContext *scrambled(VerilatedContext &context, uint32_t seed) {
  context.threads(1);
  context.randReset(2);
  context.randSeed(seed + 1);
  return &context;
}

struct Board {
  VerilatedContext context;
  Vmill_top top;
  Memory<Vmill_top> memory;

  explicit Board(const Timing &timing) : top(scrambled(context, timing.seed)), memory(top, timing) {
    reset();
  }

  // No output depends on an input without a register between, so outputs are good at any time.
  void edge() {
    top.clk_i = 0;
    top.eval();
    top.clk_i = 1;
    top.eval();
  }

  void tick() {
    memory.sample();
    edge();
    memory.drive();
  }

  void reset() {
    memory.reset();
    top.s_aw_valid_i = top.s_w_valid_i = top.s_ar_valid_i = 0;
    top.s_b_ready_i = top.s_r_ready_i = 1;
    top.rst_i = 1;
    for (int cycle = 0; cycle < 4; cycle++) edge();
    top.rst_i = 0;
  }

  void tick_through(const uint8_t &signal) {
    while (!signal) tick();
    tick();
  }
};

} // namespace

#pragma GCC visibility push(default)
extern "C" {

Board *mill_open(const Timing *timing) { return new Board(*timing); }
void mill_close(Board *board) { delete board; }
void mill_reset(Board *board) { board->reset(); }

void mill_map(Board *board, uint64_t address, uint8_t *bytes, uint64_t size) {
  board->memory.map(address, bytes, size);
}
void mill_unmap(Board *board, uint64_t address) { board->memory.unmap(address); }
void mill_inject(Board *board, Fault fault, uint64_t beats) { board->memory.inject(fault, beats); }
const char *mill_violation(Board *board) { return board->memory.violation; }

// Run until the interrupt, or for this many cycles.
void mill_run(Board *board, uint64_t cycles) {
  while (cycles-- > 0 && !board->top.irq_o) board->tick();
}

void mill_write(Board *board, uint32_t offset, uint32_t value) {
  Vmill_top &top = board->top;
  top.s_aw_addr_i = offset;
  top.s_w_data_i = value;
  top.s_aw_valid_i = top.s_w_valid_i = 1;
  board->tick_through(top.s_aw_ready_o);
  top.s_aw_valid_i = top.s_w_valid_i = 0;
  board->tick_through(top.s_b_valid_o);
}

uint32_t mill_read(Board *board, uint32_t offset) {
  Vmill_top &top = board->top;
  top.s_ar_addr_i = offset;
  top.s_ar_valid_i = 1;
  board->tick_through(top.s_ar_ready_o);
  top.s_ar_valid_i = 0;
  while (!top.s_r_valid_o) board->tick();
  const uint32_t value = top.s_r_data_o;
  board->tick();
  return value;
}
}
#pragma GCC visibility pop
