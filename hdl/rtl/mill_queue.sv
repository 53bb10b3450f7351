// One unit's instructions, each held until the instructions that it waits for have finished.
//
// `valid_o` and `ready_i` are a handshake, except that `clear_i` and `stop_i` withdraw `valid_o`.
// The unit pulses `retire_i` once for each instruction, in order, when its effects can be seen.
// Instructions leave at most every third cycle. `clear_i` needs the unit to be at rest.
module mill_queue
  import mill_pkg::*;
#(
    parameter int Depth = 32
) (
    input  logic                                clk_i,
    input  logic                                clear_i,
    input  logic                                stop_i,
    input  logic                                push_i,
    input  instruction_t                        instruction_i,
    output logic                                full_o,
    input  logic         [Units-1:0][CountBits-1:0] all_retired_i,
    output logic                                valid_o,
    input  logic                                ready_i,
    output instruction_t                        instruction_o,
    input  logic                                retire_i,
    output logic         [CountBits-1:0]        retired_o,
    output logic                                empty_o,
    output logic                                at_rest_o
);
  logic [$clog2(Depth):0] level;
  logic [CountBits-1:0] started_q;
  instruction_t head;
  logic held_q, cleared_q, cleared_d, refill, start;

  assign refill = !held_q && level != '0;
  assign valid_o = cleared_q && !stop_i;
  assign start = valid_o && ready_i;
  assign full_o = level[$clog2(Depth)];
  assign empty_o = level == '0 && !held_q;
  assign at_rest_o = started_q == retired_o;

  mill_fifo #(
      .Width(InstructionBits),
      .Depth(Depth)
  ) u_fifo (
      .clk_i,
      .clear_i,
      .push_i,
      .data_i (instruction_i),
      .pop_i  (refill),
      .data_o (head),
      .level_o(level)
  );

  always_comb begin
    cleared_d = held_q;
    for (int unit = 0; unit < Units; unit++) begin
      cleared_d &= all_retired_i[unit] >= instruction_o.waits[unit];
    end
  end

  always_ff @(posedge clk_i) begin
    if (refill) instruction_o <= head;
    if (clear_i) begin
      held_q    <= 1'b0;
      cleared_q <= 1'b0;
      started_q <= '0;
      retired_o <= '0;
    end else begin
      held_q    <= refill || (held_q && !start);
      cleared_q <= cleared_d && !start;
      started_q <= started_q + CountBits'(start);
      retired_o <= retired_o + CountBits'(retire_i);
    end
  end
endmodule
