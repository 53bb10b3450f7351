// One set bit of a low-weight multiplier: a stream of blocks, shifted left by the bit's position.
//
// `open_i` starts a stream and takes the position. Blocks follow from the next cycle on, lowest
// first, with `valid_i` and their `count_i`, and leave four cycles later. A delay line moves them
// by whole blocks and a funnel shifter by the rest. A tap that is not `used_i` gives zeros.
module mill_tap
  import mill_pkg::*;
#(
    parameter  int BlockBits = 64,
    localparam int ShiftBits = $clog2(BlockBits),
    localparam int DelayBits = PositionBits - ShiftBits
) (
    input  logic                    clk_i,
    input  logic                    open_i,
    input  logic                    used_i,
    input  logic [PositionBits-1:0] position_i,
    input  logic                    valid_i,
    input  logic [   DelayBits-1:0] count_i,
    input  logic [   BlockBits-1:0] block_i,
    output logic [   BlockBits-1:0] block_o
);
  (* ram_style = "distributed" *) logic [BlockBits-1:0] line_q[1<<DelayBits];
  logic [DelayBits-1:0] delay_q, index_q;
  logic [7:0] drop_q;
  logic [BlockBits-1:0] current_q, previous_q;
  logic [BlockBits+14:0] coarse_q;
  logic used_q, begun_q, valid_q;

  always_ff @(posedge clk_i) begin
    if (valid_i) line_q[count_i] <= block_i;
    index_q <= count_i - delay_q;
    valid_q <= valid_i;

    if (open_i) begin
      used_q <= used_i;
      delay_q <= position_i[PositionBits-1:ShiftBits];
      drop_q <= 8'(ShiftBits'(~position_i[ShiftBits-1:0]));
      begun_q <= 1'b0;
    end else if (valid_i && count_i == delay_q) begin
      begun_q <= used_q;
    end

    if (!begun_q) {current_q, previous_q} <= '0;
    else if (valid_q) {current_q, previous_q} <= {line_q[index_q], current_q};
    coarse_q <= $bits(coarse_q)'({current_q, previous_q} >> 1 >> {drop_q[7:4], 4'b0});
    block_o  <= BlockBits'(coarse_q >> drop_q[3:0]);
  end
endmodule
