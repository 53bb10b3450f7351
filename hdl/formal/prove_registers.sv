// The AXI4-Lite slave keeps the handshakes, answers each request exactly once, and never stalls a
// master that is ready.
module prove_registers
  import mill_pkg::*;
(
    input logic clk_i,
    input logic [11:0] s_aw_addr_i, s_ar_addr_i,
    input logic [31:0] s_w_data_i, cycles_i, wait_cycles_i, retired_i,
    input logic s_aw_valid_i, s_w_valid_i, s_b_ready_i, s_ar_valid_i, s_r_ready_i,
    input shape_t shape_i,
    input build_t build_i,
    input status_t status_i
);
  logic rst_i, s_aw_ready_o, s_w_ready_o, s_b_valid_o, s_ar_ready_o, s_r_valid_o;
  logic [31:0] s_r_data_o;
  logic [1:0] addresses_q, words_q, reads_q, stalled_q;

  first_cycle u_reset (.clk_i, .rst_o(rst_i));

  mill_registers u_registers (
      .*, .control_o(), .program_o(), .length_o(), .bases_o(), .stream_term_o(), .stream_block_o(),
      .stream_bits_o(), .round_keys_o()
  );

  handshake #(12, 1) u_aw (clk_i, rst_i, s_aw_valid_i, s_aw_ready_o, s_aw_addr_i);
  handshake #(32, 1) u_w (clk_i, rst_i, s_w_valid_i, s_w_ready_o, s_w_data_i);
  handshake #(12, 1) u_ar (clk_i, rst_i, s_ar_valid_i, s_ar_ready_o, s_ar_addr_i);
  handshake #(1) u_b (clk_i, rst_i, s_b_valid_o, s_b_ready_i, 1'b0);
  handshake #(32) u_r (clk_i, rst_i, s_r_valid_o, s_r_ready_i, s_r_data_o);

  always_ff @(posedge clk_i) begin
    addresses_q <= addresses_q + 2'(s_aw_valid_i && s_aw_ready_o) - 2'(s_b_valid_o && s_b_ready_i);
    words_q <= words_q + 2'(s_w_valid_i && s_w_ready_o) - 2'(s_b_valid_o && s_b_ready_i);
    reads_q <= reads_q + 2'(s_ar_valid_i && s_ar_ready_o) - 2'(s_r_valid_o && s_r_ready_i);
    stalled_q <= s_aw_valid_i && s_w_valid_i && s_b_ready_i && !s_aw_ready_o ? stalled_q + 1'b1 : '0;
    if (rst_i) {addresses_q, words_q, reads_q, stalled_q} <= '0;
  end

  always_comb begin
    if (!rst_i) begin
      assert (addresses_q == 2'(s_b_valid_o) && words_q == addresses_q);
      assert (reads_q == 2'(s_r_valid_o) && (s_ar_ready_o || s_r_valid_o));
      assert (stalled_q < 3);
      // What makes those inductive.
      assert (!(s_aw_ready_o && s_b_valid_o) && !(stalled_q != '0 && s_b_valid_o));
      if (stalled_q == 2) assert (s_aw_ready_o);
    end
  end
endmodule
