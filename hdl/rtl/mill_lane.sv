// One lane: a butterfly around a multiply-accumulator, taking a step every cycle.
//
// Forward, with t = Σ v·w / R mod q: x = u + t and y = u − t. Here u and v may be any words; the
// results are congruent words, and are below q if u is. Inverse, for u and v below q: x = u + v
// and y = (v − u)·w / R.
//
// Counting from u and v at cycle 0, with P = product_cycles: w comes at 2, `sum_o` shows at P + 4,
// `carried_i` replaces u at P + 7, t is ready at T = P + 4 + reduction_cycles, and x and y at T + 2.
// Each control's comment is its cycle.
module mill_lane
  import mill_pkg::*;
  import mill_step_pkg::*;
#(
    parameter  int Multiplier = MulMontgomery,
    parameter  int WordBits   = 32,
    localparam int Bits       = value_bits(Multiplier, WordBits),
    localparam int Steps      = reduction_steps(Multiplier, WordBits),
    localparam int HighBits   = high_bits(WordBits)
) (
    input  logic                           clk_i,
    input  logic [  Bits-1:0]              u_i,
    input  logic [  Bits-1:0]              v_i,
    input  logic [  Bits-1:0]              w_i,
    input  logic [       1:0]              inverse_in_i,    // 0, 1
    input  logic [  Bits-1:0]              modulus_in_i,    // 1
    input  logic                           restart_i,       // P + 2
    input  logic                           round_i,         // P + 2
    input  logic [ Steps-1:0][HighBits-1:0] modulus_high_i,  // P + 3, P + 5, …
    output logic [2*Bits-1:0]              sum_o,
    input  logic                           carry_i,         // P + 7
    input  logic [  Bits-1:0]              carried_i,
    input  logic [  Bits-1:0]              modulus_t_i,     // T − 1
    input  logic                           pass_i,          // T: x = u and y = t
    input  logic [  Bits-1:0]              modulus_out_i,   // T + 1; zero with `pass_i`
    output logic [  Bits-1:0]              x_o,
    output logic [  Bits-1:0]              y_o
);
  localparam int Early = product_cycles(Bits) + 5;
  localparam int Late = reduction_cycles(Multiplier, WordBits) - 3;
  typedef logic [Bits-1:0] word_t;
  typedef logic [Bits:0] wide_t;

  function automatic word_t fold_down(wide_t sum, word_t modulus);
    automatic logic [Bits+1:0] less = {1'b0, sum} - {2'b0, modulus};
    return less[Bits+1] ? word_t'(sum) : word_t'(less);
  endfunction

  function automatic word_t fold_up(wide_t difference, word_t modulus);
    return difference[Bits-1:0] + (difference[Bits] ? modulus : '0);
  endfunction

  wide_t sum_in_q, difference_in_q, sum_out_q, difference_out_q;
  word_t factor_q, t;
  logic [Early-1:0][Bits-1:0] early_q;
  word_t kept_q;
  logic [Late-1:0][Bits-1:0] late_q;

  mill_montgomery #(
      .Multiplier(Multiplier),
      .WordBits  (WordBits)
  ) u_multiplier (
      .clk_i,
      .a_i(w_i),
      .b_i(factor_q),
      .restart_i,
      .round_i,
      .modulus_high_i,
      .modulus_i(modulus_t_i),
      .sum_o,
      .result_o(t)
  );

  always_ff @(posedge clk_i) begin
    sum_in_q <= wide_t'(u_i) + (inverse_in_i[0] ? wide_t'(v_i) : '0);
    difference_in_q <= wide_t'(v_i) - (inverse_in_i[0] ? wide_t'(u_i) : '0);
    kept_q <= inverse_in_i[1] ? fold_down(sum_in_q, modulus_in_i) : word_t'(sum_in_q);
    factor_q <= fold_up(difference_in_q, modulus_in_i);

    early_q <= {early_q[Early-2:0], kept_q};
    late_q <= $bits(late_q)'({late_q, carry_i ? carried_i : early_q[Early-1]});

    sum_out_q <= wide_t'(late_q[Late-1]) + (pass_i ? '0 : wide_t'(t));
    difference_out_q <= pass_i ? wide_t'(t) : wide_t'(late_q[Late-1]) - wide_t'(t);
    x_o <= fold_down(sum_out_q, modulus_out_i);
    y_o <= fold_up(difference_out_q, modulus_out_i);
  end
endmodule
