// Runs EXPAND: hands rows of AES-128-CTR key stream to the inbox.
//
// A block of 128 bits takes 10 / Stages cycles.
// The counter block is the term's number, then the block's, each 64 bits and big-endian. Bits
// after the first `stream_bits_i` are zero. Both `valid` and `ready` pairs are handshakes.
module mill_expand
  import mill_pkg::*;
#(
    parameter int RowWidth = 512,
    parameter int RowBits  = 13,
    parameter int Stages   = 10
) (
    input  logic                   clk_i,
    input  logic                   rst_i,
    input  logic                   valid_i,
    output logic                   ready_o,
    input  expand_t                expand_i,
    input  logic    [10:0][127:0]  round_keys_i,
    input  logic    [        63:0] stream_term_i,
    input  logic    [        31:0] stream_block_i,
    input  logic    [        31:0] stream_bits_i,
    output logic                   row_valid_o,
    input  logic                   row_ready_i,
    output logic    [ RowBits-1:0] row_o,
    output logic    [RowWidth-1:0] row_data_o,
    output logic                   row_last_o
);
  localparam int Blocks = RowWidth / 128;

  logic [63:0] term_q;
  logic [31:0] block_q;
  logic [24:0] whole_blocks_q;
  logic [Stages:0] filled_q;
  logic [$clog2(Blocks)-1:0] slot_q;
  logic [127:0] counter, stream, mask_q;
  logic walking, start, advance, take, ended_q, cipher_ready;

  assign ready_o = !walking;
  assign start = valid_i && ready_o;
  assign advance = walking && cipher_ready && (!row_valid_o || row_ready_i);
  assign take = advance && filled_q[Stages];
  assign counter = {<<8{term_q, 32'b0, block_q}};

  mill_aes #(
      .Stages(Stages)
  ) u_aes (
      .clk_i,
      .enable_i(advance),
      .ready_o (cipher_ready),
      .round_keys_i,
      .block_i (counter),
      .block_o (stream)
  );

  mill_walk #(
      .RowBits(RowBits)
  ) u_walk (
      .clk_i,
      .rst_i,
      .start_i   (start),
      .row_i     (expand_i.row[RowBits-1:0]),
      .rows_i    (expand_i.rows[RowBits:0]),
      .segments_i(expand_i.segments[RowBits:0]),
      .stride_i  (expand_i.row_stride[RowBits-1:0]),
      .step_i    (row_valid_o && row_ready_i),
      .busy_o    (walking),
      .row_o,
      .last_o    (row_last_o)
  );

  // The cipher runs on past the last row; the next instruction drops what is left in it.
  always_ff @(posedge clk_i) begin
    if (start) begin
      term_q         <= stream_term_i + 64'(expand_i.term);
      block_q        <= stream_block_i;
      whole_blocks_q <= stream_bits_i[31:7];
      ended_q        <= 1'b0;
      filled_q       <= '0;
      slot_q         <= '0;
    end else if (advance) begin
      block_q  <= block_q + 1'b1;
      filled_q <= {filled_q[Stages-1:0], 1'b1};
      slot_q   <= slot_q + $bits(slot_q)'(take);
      if (filled_q[Stages-1]) begin
        whole_blocks_q <= whole_blocks_q - 1'b1;
        ended_q <= ended_q || whole_blocks_q == '0;
        if (ended_q) mask_q <= '0;
        else mask_q <= whole_blocks_q == '0 ? ~({128{1'b1}} << stream_bits_i[6:0]) : '1;
      end
    end
    for (int slot = 0; slot < Blocks; slot++) begin
      if (take && slot_q == $bits(slot_q)'(slot)) row_data_o[128*slot+:128] <= stream & mask_q;
    end
    row_valid_o <= !rst_i && ((take && &slot_q) || (row_valid_o && !row_ready_i));
  end

  logic unused;
  assign unused = ^expand_i;
endmodule
