// Turns rows of two-word sums into the words of one long integer, lowest first.
//
// Each sum's high word is added to the next lane's low word, and the carries cross the row at
// once, through one Lanes-bit addition. Rows come with `valid_i`, and leave three cycles later.
// `first_i` starts a new integer.
module mill_carry #(
    parameter int WordBits = 32,
    parameter int Lanes = 16
) (
    input  logic                  clk_i,
    input  logic                  valid_i,
    input  logic                  first_i,
    input  logic [2*WordBits-1:0] sums_i [Lanes],
    output logic [  WordBits-1:0] words_o[Lanes]
);
  logic [WordBits:0] added_q[Lanes];
  logic [WordBits-1:0] words_q[Lanes], last_high_q;
  logic [Lanes-1:0] carries_q;
  logic [1:0] valid_q;
  logic first_q, carry_q;

  always_ff @(posedge clk_i) begin
    valid_q <= {valid_q[0], valid_i};
    first_q <= first_i;

    if (valid_q[1]) begin
      for (int i = 0; i < Lanes; i++) words_o[i] <= words_q[i] + WordBits'(carries_q[i]);
    end

    if (valid_q[0]) begin
      automatic logic [Lanes:0] makes = '0, passes = '0;
      for (int i = 0; i < Lanes; i++) begin
        makes[i]  = added_q[i][WordBits];
        passes[i] = &added_q[i][WordBits-1:0];
        words_q[i] <= added_q[i][WordBits-1:0];
      end
      // No lane both makes and passes a carry, so these are the carries into each bit of the sum.
      {carry_q, carries_q} <= ((makes | passes) + makes + (Lanes + 1)'(carry_q && !first_q)) ^ passes;
    end

    if (valid_i) begin
      added_q[0] <= {1'b0, sums_i[0][WordBits-1:0]} + (first_i ? '0 : {1'b0, last_high_q});
      for (int i = 1; i < Lanes; i++) begin
        added_q[i] <= {1'b0, sums_i[i][WordBits-1:0]} + {1'b0, sums_i[i-1][2*WordBits-1:WordBits]};
      end
      last_high_q <= sums_i[Lanes-1][2*WordBits-1:WordBits];
    end
  end
endmodule
