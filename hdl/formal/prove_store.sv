// For any transfer and any slave, STORE's bursts are legal, its data keeps the handshake, no
// burst's data ends before its address is offered, neither of its queues overflows, and it retires
// only when every burst has been answered.
module prove_store
  import mill_pkg::*;
#(
    parameter int MaxBurst = 16
) (
    input logic clk_i, valid_i, read_ready_i, aw_ready_i, w_ready_i, b_valid_i,
    input transfer_t transfer_i,
    input logic [Spaces-1:0][31:0] bases_i,
    input logic [31:0] read_data_i
);
  // The control does not depend on the width of the data, and narrow data keeps the proof short.
  localparam int PortBits = 16;

  logic rst_i, ready_o, retire_o, read_valid_o, aw_valid_o, w_last_o, w_valid_o;
  logic [12:0] read_row_o;
  logic [31:0] aw_addr_o;
  logic [7:0] aw_len_o;
  logic [PortBits-1:0] w_data_o;
  logic [3:0] addressed_q, written_q;

  first_cycle u_reset (.clk_i, .rst_o(rst_i));
  mill_store #(.RowWidth(2 * PortBits), .PortBits(PortBits), .MaxBurst(MaxBurst)) u_store (.*);

  legal_burst #(PortBits, MaxBurst) u_aw (clk_i, rst_i, aw_valid_o, aw_ready_i, aw_addr_o, aw_len_o);
  handshake #(PortBits + 1) u_w (clk_i, rst_i, w_valid_o, w_ready_i, {w_data_o, w_last_o});
  handshake #(13) u_read (clk_i, rst_i, read_valid_o, read_ready_i, read_row_o);

  // Bursts without a response whose address, and whose last beat, the slave has taken.
  always_ff @(posedge clk_i) begin
    addressed_q <= rst_i ? '0 : addressed_q + 4'(aw_valid_o && aw_ready_i) - 4'(b_valid_i);
    written_q <= rst_i ? '0 : written_q + 4'(w_valid_o && w_ready_i && w_last_o) - 4'(b_valid_i);
  end

  always_comb begin
    if (addressed_q == '0 || written_q == '0) assume (!b_valid_i);
    if (!rst_i) begin
      assert (addressed_q <= 8 && written_q <= addressed_q + 4'(aw_valid_o));
      assert (u_store.rows <= 8 && u_store.bursts <= 8);
      if (retire_o) assert (addressed_q == '0 && !aw_valid_o && !w_valid_o);
      // What makes those inductive.
      assert (u_store.unanswered_q == addressed_q && !(aw_valid_o && addressed_q[3]));
      assert (int'(written_q) + u_store.bursts + (w_valid_o && w_last_o) == int'(addressed_q) + u_store.offered_q);
      assert (u_store.reserved_q == u_store.rows + $countones({u_store.arriving_q, read_valid_o}));
      assert (u_store.reserved_q <= 8);
      if (aw_valid_o) assert (u_store.asking && !u_store.u_bursts.opening_q);
      if (u_store.asking) assert (u_store.busy_q);
      if (u_store.offered_q) assert (aw_valid_o);
      if (w_valid_o && !w_last_o) assert (u_store.bursts != '0);
    end
  end
endmodule
