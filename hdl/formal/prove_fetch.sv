// The fetcher's bursts are legal, it has room for all that it asks for, an instruction stays on
// offer until it is taken, and it is at rest only when no burst is open.
module prove_fetch
  import mill_pkg::*;
#(
    parameter int PortBits = 128
) (
    input logic clk_i, start_i, stop_i, ar_ready_i, r_valid_i, ready_i,
    input logic [31:0] program_i,
    input logic [23:0] length_i,
    input logic [PortBits-1:0] r_data_i
);
  localparam int Beats = FetchGroup * InstructionBits / PortBits;

  logic rst_i, ar_valid_o, valid_o, finished_o, at_rest_o;
  logic [31:0] ar_addr_o;
  logic [7:0] ar_len_o, owed_q;
  instruction_t instruction_o;

  first_cycle u_reset (.clk_i, .rst_o(rst_i));
  mill_fetch #(.PortBits(PortBits)) u_fetch (.*);

  legal_burst #(PortBits, 16) u_ar (clk_i, rst_i, ar_valid_o, ar_ready_i, ar_addr_o, ar_len_o);
  handshake #($bits(opcode_e)) u_out (clk_i, rst_i || start_i, valid_o, ready_i, instruction_o.opcode);

  always_ff @(posedge clk_i) begin
    owed_q <= rst_i ? '0 : owed_q + (ar_valid_o && ar_ready_i ? 8'(Beats) : '0) - 8'(r_valid_i);
  end

  always_comb begin
    if (owed_q == '0) assume (!r_valid_i);
    if (start_i) assume (at_rest_o && program_i[6:0] == '0);
    if (!rst_i) begin
      assert (u_fetch.level <= 32);
      if (at_rest_o) assert (owed_q == '0 && !ar_valid_o);
      // What makes those inductive.
      assert (u_fetch.reserved_q <= 32 && u_fetch.reserved_q == int'(u_fetch.level) + u_fetch.awaited_q);
      assert ((int'(u_fetch.awaited_q) - u_fetch.push_q) * (Beats / FetchGroup)
          == int'(owed_q) + u_fetch.beat_q + (ar_valid_o ? Beats : 0));
      if (u_fetch.groups_q != '0) assert (ar_addr_o[6:0] == '0);
    end
  end
endmodule
