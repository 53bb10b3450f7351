// A rule for Yosys's `techmap`: each bit of a constant table of 256 entries becomes one slice.
//
// That is four LUT6, two MUXF7 and a MUXF8, with no wire outside the slice. Left to itself, Yosys
// makes AES's S-boxes larger than this, and harder to route.
(* techmap_celltype = "$bmux" *)
module yosys_tables (A, S, Y);
  parameter WIDTH = 1;
  parameter S_WIDTH = 1;
  parameter _TECHMAP_CONSTMSK_A_ = 0;
  parameter _TECHMAP_CONSTVAL_A_ = 0;
  input [(WIDTH << S_WIDTH)-1:0] A;
  input [S_WIDTH-1:0] S;
  output [WIDTH-1:0] Y;

  wire _TECHMAP_FAIL_ = S_WIDTH != 8 || _TECHMAP_CONSTMSK_A_ != {(WIDTH << S_WIDTH) {1'b1}};

  function [63:0] column(input integer place, input integer quarter);
    integer entry;
    for (entry = 0; entry < 64; entry = entry + 1)
      column[entry] = _TECHMAP_CONSTVAL_A_[(64*quarter+entry)*WIDTH+place];
  endfunction

  genvar place, quarter;
  for (place = 0; place < WIDTH && S_WIDTH == 8; place = place + 1) begin : gen_bits
    wire [3:0] quarters;
    wire [1:0] halves;
    for (quarter = 0; quarter < 4; quarter = quarter + 1) begin : gen_quarters
      LUT6 #(.INIT(column(place, quarter))) u_lut (
          .I0(S[0]), .I1(S[1]), .I2(S[2]), .I3(S[3]), .I4(S[4]), .I5(S[5]), .O(quarters[quarter]));
    end
    MUXF7 u_low (.I0(quarters[0]), .I1(quarters[1]), .S(S[6]), .O(halves[0]));
    MUXF7 u_high (.I0(quarters[2]), .I1(quarters[3]), .S(S[6]), .O(halves[1]));
    MUXF8 u_whole (.I0(halves[0]), .I1(halves[1]), .S(S[7]), .O(Y[place]));
  end
endmodule
