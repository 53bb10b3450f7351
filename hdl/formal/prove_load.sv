// For any transfer and any slave, LOAD's bursts are legal, at most eight are in flight, and a row
// stays on offer until the inbox takes it.
module prove_load
  import mill_pkg::*;
#(
    parameter int PortBits = 64,
    parameter int MaxBurst = 16
) (
    input logic clk_i, valid_i, ar_ready_i, r_last_i, r_valid_i, row_ready_i,
    input transfer_t transfer_i,
    input logic [Spaces-1:0][31:0] bases_i,
    input logic [PortBits-1:0] r_data_i
);
  logic rst_i, ready_o, ar_valid_o, r_ready_o, row_valid_o, row_last_o;
  logic [31:0] ar_addr_o;
  logic [7:0] ar_len_o;
  logic [12:0] row_o;
  logic [2*PortBits-1:0] row_data_o;
  logic [3:0] open_q;

  first_cycle u_reset (.clk_i, .rst_o(rst_i));
  mill_load #(.RowWidth(2 * PortBits), .PortBits(PortBits), .MaxBurst(MaxBurst)) u_load (.*);

  legal_burst #(PortBits, MaxBurst) u_ar (clk_i, rst_i, ar_valid_o, ar_ready_i, ar_addr_o, ar_len_o);
  handshake #(2 * PortBits) u_data (clk_i, rst_i, row_valid_o, row_ready_i, row_data_o);
  handshake #(14) u_row (
      clk_i, rst_i, row_valid_o && u_load.walking, row_ready_i, {row_o, row_last_o}
  );

  always_ff @(posedge clk_i) begin
    open_q <= rst_i ? '0 : open_q + 4'(ar_valid_o && ar_ready_i) - 4'(r_valid_i && r_ready_o && r_last_i);
  end

  always_comb begin
    if (open_q == '0) assume (!r_valid_i);
    if (!rst_i) begin
      assert (open_q <= 8);
      // What makes those inductive.
      assert (open_q == u_load.in_flight_q);
      if (ar_valid_o) assert (open_q < 8 && u_load.asking && !u_load.u_bursts.opening_q);
    end
  end
endmodule
