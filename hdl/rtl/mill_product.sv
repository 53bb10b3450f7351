// The product of two unsigned numbers, one a cycle, after product_cycles(Bits) cycles.
//
// Each 17 × 24-bit tile is one DSP48 with a register straight behind it, and no cycle holds more
// than one addition.
module mill_product
  import mill_step_pkg::*;
#(
    parameter int Bits = 32
) (
    input  logic              clk_i,
    input  logic [  Bits-1:0] a_i,
    input  logic [  Bits-1:0] b_i,
    output logic [2*Bits-1:0] product_o
);
  localparam int Levels = product_cycles(Bits) - 2;
  localparam int Limbs = 1 << Levels;
  // As few as will do. The rest of the tree's limbs are zero, and cost nothing.
  localparam int UsedLimbs = (Bits + 16) / 17;
  localparam int LimbBits = (Bits + UsedLimbs - 1) / UsedLimbs;
  localparam int Tiles = (Bits + 23) / 24;

  logic [Limbs-1:0][LimbBits-1:0] a;
  assign a = $bits(a)'(a_i);

  // Level 0 is each limb of a times b. Each later level joins neighbours.
  for (genvar level = 0; level <= Levels; level++) begin : gen_levels
    localparam int Width = Bits + (LimbBits << level);
    for (genvar i = 0; i < Limbs >> level; i++) begin : gen_sums
      logic [Width-1:0] sum_q;

      if (level == 0) begin : gen_limb
        // A tile's product is under 48 bits, so the even ones do not overlap, and nor do the odd.
        logic [3:0][47:0] tiles;
        for (genvar tile = 0; tile < 4; tile++) begin : gen_tiles
          if (tile < Tiles) begin : gen_tile
            localparam int TileBits = tile < Tiles - 1 ? 24 : Bits - 24 * tile;
            logic [LimbBits+TileBits-1:0] tile_q;
            always_ff @(posedge clk_i) tile_q <= a[i] * b_i[24*tile+:TileBits];
            assign tiles[tile] = 48'(tile_q);
          end else begin : gen_none
            assign tiles[tile] = '0;
          end
        end
        always_ff @(posedge clk_i) begin
          sum_q[23:0] <= tiles[0][23:0];
          sum_q[Width-1:24] <= (Width - 24)'({tiles[2], tiles[0][47:24]})
              + (Width - 24)'({tiles[3], tiles[1]});
        end
      end else begin : gen_join
        localparam int Shift = LimbBits << level - 1;
        logic [Width-Shift-1:0] low, high;
        assign low  = gen_levels[level-1].gen_sums[2*i].sum_q;
        assign high = gen_levels[level-1].gen_sums[2*i+1].sum_q;
        always_ff @(posedge clk_i) sum_q <= {high + (low >> Shift), low[Shift-1:0]};
      end
    end
  end

  assign product_o = gen_levels[Levels].gen_sums[0].sum_q[2*Bits-1:0];

  logic unused;
  assign unused = ^gen_levels[Levels].gen_sums[0].sum_q;
endmodule
