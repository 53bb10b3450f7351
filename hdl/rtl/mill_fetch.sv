// Reads the program over its own AXI read port, FetchGroup instructions a burst.
//
// A burst is asked for only when the buffer has room for all of it, so the port never holds back
// read data. `start_i` needs `at_rest_o`. After `stop_i`, bursts in flight are read and dropped.
module mill_fetch
  import mill_pkg::*;
#(
    parameter int PortBits = 64,
    parameter int AddressBits = 32
) (
    input  logic                           clk_i,
    input  logic                           rst_i,
    input  logic                           start_i,
    input  logic                           stop_i,
    input  logic         [AddressBits-1:0] program_i,
    input  logic         [           23:0] length_i,
    output logic         [AddressBits-1:0] ar_addr_o,
    output logic         [            7:0] ar_len_o,
    output logic                           ar_valid_o,
    input  logic                           ar_ready_i,
    input  logic         [   PortBits-1:0] r_data_i,
    input  logic                           r_valid_i,
    output logic                           valid_o,
    input  logic                           ready_i,
    output instruction_t                   instruction_o,
    output logic                           finished_o,
    output logic                           at_rest_o
);
  localparam int Depth = 32;
  localparam int Beats = InstructionBits / PortBits;
  typedef logic [$clog2(Depth):0] count_t;

  logic [23:0] groups_q;
  count_t level, reserved_q, awaited_q;
  logic [InstructionBits-1:0] gathered_q, head;
  logic [$clog2(Beats)-1:0] beat_q;
  logic push_q, ask, pop;

  assign ask = groups_q != '0 && !ar_valid_o && !stop_i
      && reserved_q <= count_t'(Depth - FetchGroup);
  assign pop = level != '0 && (!valid_o || ready_i);
  assign ar_len_o = 8'(FetchGroup * Beats - 1);
  assign at_rest_o = awaited_q == '0;
  assign finished_o = groups_q == '0 && reserved_q == '0 && !valid_o;

  mill_fifo #(
      .Width(InstructionBits),
      .Depth(Depth)
  ) u_fifo (
      .clk_i,
      .clear_i(rst_i || start_i),
      .push_i (push_q),
      .data_i (gathered_q),
      .pop_i  (pop),
      .data_o (head),
      .level_o(level)
  );

  always_ff @(posedge clk_i) begin
    if (r_valid_i) gathered_q <= {r_data_i, gathered_q[InstructionBits-1:PortBits]};
    if (pop) instruction_o <= head;
    if (start_i) ar_addr_o <= program_i;
    else if (ar_valid_o && ar_ready_i) begin
      ar_addr_o <= ar_addr_o + AddressBits'(FetchGroup * InstructionBits / 8);
    end

    if (rst_i || start_i) begin
      groups_q   <= rst_i ? '0 : length_i >> $clog2(FetchGroup);
      reserved_q <= '0;
      awaited_q  <= '0;
      beat_q     <= '0;
      push_q     <= 1'b0;
      ar_valid_o <= 1'b0;
      valid_o    <= 1'b0;
    end else begin
      if (ask) groups_q <= groups_q - 1'b1;
      reserved_q <= reserved_q + (ask ? count_t'(FetchGroup) : '0) - count_t'(pop);
      awaited_q  <= awaited_q + (ask ? count_t'(FetchGroup) : '0) - count_t'(push_q);
      beat_q     <= beat_q + $bits(beat_q)'(r_valid_i);
      push_q     <= r_valid_i && &beat_q;
      ar_valid_o <= ask || (ar_valid_o && !ar_ready_i);
      valid_o    <= pop || (valid_o && !ready_i);
    end
  end
endmodule
