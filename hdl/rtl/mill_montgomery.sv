// Sums of products, divided by R = 2^(Step·Steps) modulo q = k·2^Step + 1.
//
// Takes any two values each cycle. With P = product_cycles, `sum_o` is the running sum P + 2
// cycles later, and `result_o` its reduction C = reduction_cycles after that: in [0, q), given a sum
// of at most 255 products that is below R·q.
//
// MulMontgomery has k = modulus_high, and multiplies by it. With modulus_high zero the result is
// instead the sum over R, rounded down, and `round_i` starts the sum at R/2. It costs 7 DSP48E1 at
// 32 bits, and 16 at 49. For the fixed moduli a product by k is at most one addition, and no DSP.
//
// The controls come with the data that they act on: `restart_i` and `round_i` P cycles after the
// operands, `modulus_high_i[s]` P + 1 + 2s cycles after, and `modulus_i` P + 1 + C after.
module mill_montgomery
  import mill_pkg::*;
  import mill_step_pkg::*;
#(
    parameter  int Multiplier = MulMontgomery,
    parameter  int WordBits   = 32,
    localparam int Bits       = value_bits(Multiplier, WordBits),
    localparam int Steps      = reduction_steps(Multiplier, WordBits)
) (
    input  logic                                      clk_i,
    input  logic [  Bits-1:0]                         a_i,
    input  logic [  Bits-1:0]                         b_i,
    input  logic                                      restart_i,
    input  logic                                      round_i,
    input  logic [ Steps-1:0][high_bits(WordBits)-1:0] modulus_high_i,
    input  logic [  Bits-1:0]                         modulus_i,
    output logic [2*Bits-1:0]                         sum_o,
    output logic [  Bits-1:0]                         result_o
);
  localparam int Step = step_bits(Multiplier);
  localparam int RadixBits = Step * Steps;
  localparam int SumBits = RadixBits < Bits + 8 ? Bits + RadixBits : 2 * Bits + 8;
  localparam bit Split = splits_steps(Multiplier, WordBits);
  localparam int TileBits = 24;  // what a DSP takes of k
  typedef logic [Bits-1:0] value_t;

  logic [2*Bits-1:0] product;
  logic [SumBits-Bits-1:0] sum_high_q;
  logic [SumBits-1:0] sum;
  value_t sum_low_q, late_low_q, product_high_q;
  logic carry_q, restart_q, round_q;

  mill_product #(
      .Bits(Bits)
  ) u_product (
      .clk_i,
      .a_i,
      .b_i,
      .product_o(product)
  );

  // The high half is added a cycle after the low. That halves the carry chain and costs no time,
  // since the reduction starts from the lowest bits.
  always_ff @(posedge clk_i) begin
    {carry_q, sum_low_q} <= {1'b0, restart_i ? '0 : sum_low_q} + {1'b0, product[Bits-1:0]};
    {restart_q, round_q, product_high_q} <= {restart_i, round_i, product[2*Bits-1:Bits]};
    late_low_q <= sum_low_q;
    sum_high_q <= (restart_q ? $bits(sum_high_q)'(round_q) << RadixBits - Bits - 1 : sum_high_q)
        + $bits(sum_high_q)'(product_high_q) + $bits(sum_high_q)'(carry_q);
  end
  assign sum   = {sum_high_q, late_low_q};
  assign sum_o = sum[2*Bits-1:0];

  // Since q is 1 modulo 2^Step, taking low·q from a number clears its low bits. Each step leaves a
  // two's-complement number above −q and Step bits shorter, and the last is below q.
  for (genvar step = 0; step < Steps; step++) begin : gen_steps
    localparam int Left = SumBits - Step * (step + 1);
    localparam int Width = (Left > Bits ? Left : Bits) + 1;
    // `rest_q` has the step's lowest bits. `rest` has them all, and may take another addition.
    logic [Width-1:0] high, rest_q, rest;
    logic [Step-1:0] low;

    if (step == 0) begin : gen_first
      assign high = Width'(sum[SumBits-1:Step]);
      assign low  = sum_low_q[Step-1:0];
    end else begin : gen_later
      always_ff @(posedge clk_i) high <= Width'($signed(gen_steps[step-1].rest) >>> Step);
      assign low = gen_steps[step-1].rest_q[Step-1:0];
    end

    if (Split) begin : gen_split
      // The second DSP's product and the first's borrow do not overlap, and neither reaches the
      // bits that the next step starts from. They are subtracted while that step multiplies.
      logic [TileBits+Step-1:0] first_q;
      logic [Bits-TileBits-1:0] second_q, late_second_q;
      logic borrow_q;

      always_ff @(posedge clk_i) begin
        first_q <= low * modulus_high_i[step][TileBits-1:0];
        second_q <= low * modulus_high_i[step][high_bits(WordBits)-1:TileBits];
        late_second_q <= second_q;
        {borrow_q, rest_q[Bits-1:0]} <= {1'b0, high[Bits-1:0]} - (Bits + 1)'(first_q);
        rest_q[Width-1:Bits] <= high[Width-1:Bits];
      end
      assign rest = {
        rest_q[Width-1:TileBits] - (Width - TileBits)'({borrow_q, late_second_q}),
        rest_q[TileBits-1:0]
      };
    end else begin : gen_whole
      value_t multiple_d, multiple_q;

      if (Multiplier == MulMontgomery) begin : gen_any
        assign multiple_d = low * modulus_high_i[step];
      end else if (Multiplier == MulProth) begin : gen_proth
        // 12289 has k = 2 + 1, and 40961 has k = 2 + 8.
        assign multiple_d = (value_t'(low) << 1) + (value_t'(low) << (modulus_high_i[step][2] ? 3 : 0));
      end else if (Multiplier == MulSolinas64 || Multiplier == MulSolinas32) begin : gen_solinas
        assign multiple_d = (value_t'(low) << Bits - Step) - value_t'(low);
      end else begin : gen_fermat
        assign multiple_d = value_t'(low);
      end

      always_ff @(posedge clk_i) begin
        multiple_q <= multiple_d;
        rest_q <= high - Width'(multiple_q);
      end
      assign rest = rest_q;
    end
  end

  logic [Bits:0] last;
  if (Split) begin : gen_late_last
    always_ff @(posedge clk_i) last <= gen_steps[Steps-1].rest;
  end else begin : gen_last
    assign last = gen_steps[Steps-1].rest;
  end
  always_ff @(posedge clk_i) result_o <= last[Bits-1:0] + (last[Bits] ? modulus_i : '0);

  logic unused;
  assign unused = ^modulus_high_i;
endmodule
