// Sums of products, divided by R = 2^(StepBits·Steps) modulo q = modulus_high·2^StepBits + 1.
//
// Takes any two words each cycle. `sum_o` is the running sum three cycles later, and `result_o`
// its reduction 2·Steps + 1 cycles after that: in [0, q), given a sum below R·q. With
// modulus_high zero the result is instead the sum over R, rounded down.
//
// The controls come with the data that they act on: `restart_i` and `round_i` two cycles after
// the operands, `modulus_high_i[k]` 3 + 2k cycles after, and `modulus_i` 3 + 2·Steps after.
// `round_i` starts the sum at R/2. Costs 7 DSP48E1 at 32 bits.
module mill_montgomery
  import mill_pkg::*;
#(
    parameter int WordBits = 32,
    parameter int Steps = 3
) (
    input  logic                           clk_i,
    input  logic [           WordBits-1:0] a_i,
    input  logic [           WordBits-1:0] b_i,
    input  logic                           restart_i,
    input  logic                           round_i,
    input  logic [Steps-1:0][WordBits-StepBits-1:0] modulus_high_i,
    input  logic [           WordBits-1:0] modulus_i,
    output logic [         2*WordBits-1:0] sum_o,
    output logic [           WordBits-1:0] result_o
);
  localparam int RadixBits = StepBits * Steps;
  localparam int SumBits = WordBits + RadixBits;
  localparam int Limbs = WordBits / 16;

  logic [WordBits+15:0] partials_q[Limbs];
  logic [2*WordBits-1:0] product_d, product_q;
  logic [SumBits-1:0] sum_q;

  always_comb begin
    product_d = '0;
    for (int limb = 0; limb < Limbs; limb++) begin
      product_d += (2 * WordBits)'(partials_q[limb]) << 16 * limb;
    end
  end

  always_ff @(posedge clk_i) begin
    for (int limb = 0; limb < Limbs; limb++) partials_q[limb] <= a_i[16*limb+:16] * b_i;
    product_q <= product_d;
    sum_q <= (restart_i ? SumBits'(round_i) << RadixBits - 1 : sum_q) + SumBits'(product_q);
  end
  assign sum_o = sum_q[2*WordBits-1:0];

  // Since q is 1 modulo 2^StepBits, taking low·q from a number clears its low bits. Each step
  // leaves a two's-complement number StepBits shorter, and the last is in (−q, q).
  for (genvar step = 0; step < Steps; step++) begin : gen_steps
    localparam int Bits = SumBits + 1 - StepBits * (step + 1);
    logic [Bits-1:0] high, high_q, rest_q;
    logic [StepBits-1:0] low;
    logic [WordBits-1:0] multiple_q;

    if (step == 0) begin : gen_first
      assign high = {1'b0, sum_q[SumBits-1:StepBits]};
      assign low  = sum_q[StepBits-1:0];
    end else begin : gen_later
      assign {high, low} = gen_steps[step-1].rest_q;
    end

    always_ff @(posedge clk_i) begin
      high_q <= high;
      multiple_q <= low * modulus_high_i[step];
      rest_q <= high_q - Bits'(multiple_q);
    end
  end

  logic [WordBits:0] rest;
  assign rest = gen_steps[Steps-1].rest_q;
  always_ff @(posedge clk_i) result_o <= rest[WordBits-1:0] + (rest[WordBits] ? modulus_i : '0);
endmodule
