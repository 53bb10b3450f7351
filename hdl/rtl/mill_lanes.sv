// The vector datapath: the lanes, the shuffles around them, and the choice of factors.
//
// A step comes at cycle 0, its rows u, v and w at cycle 3, and its results leave at cycle
// Latency − 1, one cycle after `write_o` names their rows. It never stalls.
// Stages within rows have constant geometry: forward, words i and
// i + Lanes of two rows become words 2i and 2i + 1; the inverse undoes that.
module mill_lanes
  import mill_pkg::*;
  import mill_step_pkg::*;
#(
    parameter int Multiplier = MulMontgomery,
    parameter int WordBits = 32,
    parameter int Lanes = 16,
    parameter int RowBits = 13
) (
    input  logic                          clk_i,
    input  logic                          rst_i,
    input  step_t                         step_i,
    input  logic  [high_bits(WordBits)-1:0] modulus_high_i,
    input  logic  [          RowBits-1:0] write_row_i   [2],
    input  logic  [   Lanes*WordBits-1:0] read_data_i   [3],
    output logic  [                  1:0] write_o,
    output logic  [          RowBits-1:0] write_row_o   [2],
    output logic  [   Lanes*WordBits-1:0] write_data_o  [2],
    output logic                          retire_o
);
  localparam int Bits = value_bits(Multiplier, WordBits);
  localparam int HighBits = high_bits(WordBits);
  localparam int Steps = reduction_steps(Multiplier, WordBits);
  localparam int DigitBits = digit_bits(WordBits);
  localparam int LaneBits = $clog2(Lanes);
  localparam int In = 4;  // the cycle at which the lanes take u and v
  localparam int Sum = In + product_cycles(Bits) + 3;  // the one at which their reductions start
  localparam int Out = latency(Multiplier, WordBits) - 1;
  typedef logic [Bits-1:0] word_t;

  // What goes with the step that is at each cycle.
  step_t step_q[1:Out];
  logic [HighBits-1:0] modulus_high_q[1:Out-2];
  logic [2*RowBits-1:0] rows_q[1:Out-1];
  logic [Out:1][2:0] effects_q;

  always_ff @(posedge clk_i) begin
    step_q[1] <= step_i;
    modulus_high_q[1] <= modulus_high_i;
    rows_q[1] <= {write_row_i[1], write_row_i[0]};
    for (int cycle = 2; cycle <= Out; cycle++) begin
      step_q[cycle] <= step_q[cycle-1];
      if (cycle <= Out - 1) rows_q[cycle] <= rows_q[cycle-1];
      if (cycle <= Out - 2) modulus_high_q[cycle] <= modulus_high_q[cycle-1];
    end
    effects_q <= rst_i ? '0 : {effects_q[Out-1:1], step_i.retire, step_i.write};
  end

  assign retire_o = effects_q[Out][2];
  assign write_o = effects_q[Out-1][1:0];
  assign {write_row_o[1], write_row_o[0]} = rows_q[Out-1];

  // q from its high bits, and zero when the sum is rounded instead.
  function automatic word_t modulus(logic [HighBits-1:0] high);
    case (Multiplier)
      MulMontgomery: return word_t'({high, StepBits'(high != '0)});
      MulProth: return high[2] ? 40961 : 12289;
      MulSolinas32, MulSolinas64: return '1 << step_bits(Multiplier) | 1;
      default: return word_t'(1) << Bits - 1 | 1;
    endcase
  endfunction

  word_t modulus_in_q, modulus_t_q, modulus_out_q;
  logic [Steps-1:0][HighBits-1:0] step_moduli;
  logic round_q, pass;

  assign pass = step_q[Out-2].pass;
  for (genvar step = 0; step < Steps; step++) begin : gen_moduli
    assign step_moduli[step] = modulus_high_q[Sum+2*step];
  end

  always_ff @(posedge clk_i) begin
    modulus_in_q <= modulus(modulus_high_q[In]);
    round_q <= Multiplier == MulMontgomery && modulus_high_q[Sum-2] == '0 && !step_q[Sum-2].carry;
    modulus_t_q <= modulus(modulus_high_q[Out-4]);
    modulus_out_q <= pass ? '0 : modulus(modulus_high_q[Out-2]);
  end

  // Lane i takes word (i & keep) ^ flip of w. Two bits of that index are settled at each of
  // three stages, so that each is a four-way choice.
  word_t w[4][Lanes];
  for (genvar i = 0; i < Lanes; i++) begin : gen_row_w
    assign w[0][i] = read_data_i[2][i*WordBits+:Bits];
  end
  for (genvar stage = 0; stage < 3; stage++) begin : gen_choices
    localparam int Low = 2 * stage;
    for (genvar i = 0; i < Lanes; i++) begin : gen_words
      word_t chosen_q;
      if (Low < LaneBits) begin : gen_choose
        localparam int Mask = (3 << Low) & (Lanes - 1);
        logic [5:0] index;
        assign index = 6'(i) & step_q[3+stage].keep ^ step_q[3+stage].flip;
        always_ff @(posedge clk_i) begin
          chosen_q <= w[stage][LaneBits'(i&~Mask)|LaneBits'(index&6'(Mask))];
        end
      end else begin : gen_delay
        always_ff @(posedge clk_i) chosen_q <= w[stage][i];
      end
      assign w[stage+1][i] = chosen_q;
    end
  end

  logic [2*Bits-1:0] sums[Lanes];
  word_t carried[Lanes], operands[2*Lanes], results[2*Lanes];
  logic unshuffle, shuffle;
  assign unshuffle = step_q[In-1].unshuffle;
  assign shuffle = step_q[Out].shuffle;

  for (genvar i = 0; i < 2 * Lanes; i++) begin : gen_rows
    assign operands[i] = read_data_i[i/Lanes][i%Lanes*WordBits+:Bits];
    assign write_data_o[i/Lanes][i%Lanes*WordBits+:WordBits] =
        WordBits'(shuffle ? results[i/2+i%2*Lanes] : results[i]);
  end

  for (genvar i = 0; i < Lanes; i++) begin : gen_lanes
    word_t u_q, v_q;
    always_ff @(posedge clk_i) begin
      u_q <= unshuffle ? operands[2*i] : operands[i];
      v_q <= unshuffle ? operands[2*i+1] : operands[i+Lanes];
    end

    mill_lane #(
        .Multiplier(Multiplier),
        .WordBits  (WordBits)
    ) u_lane (
        .clk_i,
        .u_i(u_q),
        .v_i(v_q),
        .w_i(w[3][i]),
        .inverse_in_i({step_q[In+1].inverse, step_q[In].inverse}),
        .modulus_in_i(modulus_in_q),
        .restart_i(step_q[Sum-1].restart),
        .round_i(round_q),
        .modulus_high_i(step_moduli),
        .sum_o(sums[i]),
        .carry_i(step_q[Sum+4].carry),
        .carried_i(carried[i]),
        .modulus_t_i(modulus_t_q),
        .pass_i(pass),
        .modulus_out_i(modulus_out_q),
        .x_o(results[i]),
        .y_o(results[i+Lanes])
    );
  end

  if (Multiplier == MulMontgomery) begin : gen_carry
    logic [2*DigitBits-1:0] pairs[Lanes];
    logic [DigitBits-1:0] digits[Lanes];
    for (genvar i = 0; i < Lanes; i++) begin : gen_digits
      assign pairs[i]   = sums[i][2*DigitBits-1:0];
      assign carried[i] = word_t'(digits[i]);
    end

    mill_carry #(
        .WordBits(DigitBits),
        .Lanes(Lanes)
    ) u_carry (
        .clk_i,
        .valid_i(step_q[Sum+1].carry && step_q[Sum+1].write[0]),
        .first_i(step_q[Sum+1].first_row),
        .sums_i (pairs),
        .words_o(digits)
    );
  end else begin : gen_no_carry
    assign carried = '{default: '0};
  end

  logic unused;
  always_comb begin
    unused = 1'b0;
    for (int i = 0; i < Lanes; i++) unused ^= ^sums[i];
  end
endmodule
