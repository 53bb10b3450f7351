// The AXI4-Lite slave. registers.py has the map.
//
// One write and one read may be in flight. Writes are whole words, and those to anything but
// CONTROL are dropped while a program runs. Registers that cannot be read give zero.
module mill_registers
  import mill_pkg::*;
#(
    parameter int AddressBits = 32
) (
    input  logic                                   clk_i,
    input  logic                                   rst_i,
    input  logic     [11:0]                        s_aw_addr_i,
    input  logic                                   s_aw_valid_i,
    output logic                                   s_aw_ready_o,
    input  logic     [31:0]                        s_w_data_i,
    input  logic                                   s_w_valid_i,
    output logic                                   s_w_ready_o,
    output logic                                   s_b_valid_o,
    input  logic                                   s_b_ready_i,
    input  logic     [11:0]                        s_ar_addr_i,
    input  logic                                   s_ar_valid_i,
    output logic                                   s_ar_ready_o,
    output logic     [31:0]                        s_r_data_o,
    output logic                                   s_r_valid_o,
    input  logic                                   s_r_ready_i,
    input  shape_t                                 shape_i,
    input  build_t                                 build_i,
    input  status_t                                status_i,
    input  logic     [31:0]                        cycles_i,
    input  logic     [31:0]                        wait_cycles_i,
    input  logic     [31:0]                        retired_i,
    output control_t                               control_o,
    output logic     [AddressBits-1:0]             program_o,
    output logic     [23:0]                        length_o,
    output logic     [Spaces-1:0][AddressBits-1:0] bases_o,
    output logic     [63:0]                        stream_term_o,
    output logic     [31:0]                        stream_block_o,
    output logic     [31:0]                        stream_bits_o,
    output logic     [10:0][127:0]                 round_keys_o
);
  logic [9:0] word_q;
  logic [31:0] data_q;
  logic writing_q;

  function automatic logic [AddressBits-1:0] with_half(logic [AddressBits-1:0] address, logic high,
                                                       logic [31:0] data);
    automatic logic [63:0] whole = 64'(address);
    return AddressBits'(high ? {data, whole[31:0]} : {whole[63:32], data});
  endfunction

  assign s_aw_ready_o = writing_q;
  assign s_w_ready_o = writing_q;
  assign s_ar_ready_o = !s_r_valid_o;

  always_ff @(posedge clk_i) begin
    word_q <= s_aw_addr_i[11:2];
    data_q <= s_w_data_i;
    control_o <= !rst_i && writing_q && word_q == 10'(RegControl) ? data_q : '0;

    if (writing_q && !status_i.busy) begin
      if (word_q[9:1] == 9'(RegProgram / 2)) program_o <= with_half(program_o, word_q[0], data_q);
      if (word_q == 10'(RegLength)) length_o <= data_q[23:0];
      if (word_q == 10'(RegStreamTerm)) stream_term_o[31:0] <= data_q;
      if (word_q == 10'(RegStreamTerm + 1)) stream_term_o[63:32] <= data_q;
      if (word_q == 10'(RegStreamBlock)) stream_block_o <= data_q;
      if (word_q == 10'(RegStreamBits)) stream_bits_o <= data_q;
      for (int space = 0; space < Spaces; space++) begin
        if (word_q[9:1] == 9'(RegBases / 2 + space)) begin
          bases_o[space] <= with_half(bases_o[space], word_q[0], data_q);
        end
      end
      for (int i = 0; i < 44; i++) begin
        if (word_q == 10'(RegRoundKeys + i)) round_keys_o[i/4][i%4*32+:32] <= data_q;
      end
    end

    if (s_ar_valid_i && s_ar_ready_o) begin
      unique case (s_ar_addr_i[11:2])
        10'(RegIdentity): s_r_data_o <= identity_t'{magic: 16'(Magic), version: 16'(Version)};
        10'(RegShape): s_r_data_o <= shape_i;
        10'(RegBuild): s_r_data_o <= build_i;
        10'(RegStatus): s_r_data_o <= status_i;
        10'(RegCycles): s_r_data_o <= cycles_i;
        10'(RegWaitCycles): s_r_data_o <= wait_cycles_i;
        10'(RegRetired): s_r_data_o <= retired_i;
        default: s_r_data_o <= '0;
      endcase
    end

    if (rst_i) begin
      writing_q   <= 1'b0;
      s_b_valid_o <= 1'b0;
      s_r_valid_o <= 1'b0;
    end else begin
      writing_q   <= s_aw_valid_i && s_w_valid_i && !writing_q && !s_b_valid_o;
      s_b_valid_o <= writing_q || (s_b_valid_o && !s_b_ready_i);
      s_r_valid_o <= s_r_valid_o ? !s_r_ready_i : s_ar_valid_i;
    end
  end

  logic unused;
  assign unused = ^{s_aw_addr_i[1:0], s_ar_addr_i[1:0]};
endmodule
