// The inbox takes one source's row at a time, never overflows, and offers the oldest row until the
// scratchpad takes it.
module prove_inbox (
    input logic clk_i, ready_i,
    input logic [2:0] valid_i, last_i,
    input logic [5:0] rows_i,
    input logic [2:0] bits_i
);
  logic rst_i, valid_o, parity_o, bubble_o;
  logic [2:0] ready_o, retire_o;
  logic [1:0] row_i[3], row_o;
  logic [0:0] data_i[3], data_o;
  logic [5:0] held_q;

  assign {row_i[0], row_i[1], row_i[2]} = rows_i;
  assign {data_i[0], data_i[1], data_i[2]} = bits_i;

  first_cycle u_reset (.clk_i, .rst_o(rst_i));
  mill_inbox #(.RowWidth(1), .RowBits(2)) u_inbox (.*);
  handshake #(1) u_out (clk_i, rst_i, valid_o, ready_i, data_o);

  always_ff @(posedge clk_i) begin
    held_q <= rst_i ? '0 : held_q + 6'($countones(valid_i & ready_o)) - 6'(valid_o && ready_i);
  end

  always_comb begin
    if (!rst_i) begin
      assert ($countones(valid_i & ready_o) == int'(valid_i != '0 && held_q < 32));
      assert (held_q <= 32 && valid_o == (held_q != '0));
      // What makes those inductive.
      assert (held_q == u_inbox.level && held_q == u_inbox.unused_level);
      assert (5'(u_inbox.u_rows.tail_q - u_inbox.u_rows.head_q) == 5'(held_q));
    end
  end
endmodule
