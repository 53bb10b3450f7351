// A unit's queue offers an instruction only when all that it waits for has retired, and keeps
// offering it until the unit takes it or the launch stops.
module prove_queue
  import mill_pkg::*;
(
    input logic clk_i, stop_i, push_i, ready_i, retire_i,
    input instruction_t instruction_i,
    input logic [Units-1:0][CountBits-1:0] all_retired_i
);
  logic rst_i, full_o, valid_o, empty_o, at_rest_o;
  logic [CountBits-1:0] retired_o;
  logic [Units-1:0][CountBits-1:0] before_q;
  instruction_t instruction_o;

  first_cycle u_reset (.clk_i, .rst_o(rst_i));
  mill_queue #(.Depth(2)) u_queue (.*, .clear_i(rst_i));
  handshake #(InstructionBits) u_out (clk_i, rst_i, u_queue.cleared_q, ready_i, instruction_o);

  always_ff @(posedge clk_i) before_q <= all_retired_i;

  always_comb begin
    if (full_o) assume (!push_i);
    if (!rst_i) begin
      assert (u_queue.level <= 2 && !(valid_o && (empty_o || stop_i)));
      for (int unit = 0; unit < Units; unit++) begin
        assume (all_retired_i[unit] >= before_q[unit]);
        if (valid_o) assert (before_q[unit] >= instruction_o.waits[unit]);
      end
    end
  end
endmodule
