// AES-128 encryption, one block every 10 / Stages cycles.
//
// Each stage applies 10 / Stages rounds to its block, one a cycle. `enable_i` needs `ready_o`, and
// moves every block on by a stage, so a block comes out after Stages + 1 of them. Byte k of a block
// or a round key is bits 8k + 7 to 8k.
module mill_aes #(
    parameter int Stages = 10  // 1, 2, 5 or 10
) (
    input  logic               clk_i,
    input  logic               enable_i,
    output logic               ready_o,
    input  logic [10:0][127:0] round_keys_i,
    input  logic [127:0]       block_i,
    output logic [127:0]       block_o
);
  localparam int Passes = 10 / Stages;
  if (Passes * Stages != 10) begin : gen_bad_stages
    $error("Stages must divide 10");
  end

  logic [127:0] first_q, states[Stages+1];
  logic [3:0] pass;

  if (Passes == 1) begin : gen_unrolled
    assign pass = '0;
  end else begin : gen_iterated
    // From any value this comes to rest at zero, so it needs no reset.
    logic [$clog2(Passes)-1:0] pass_q;
    assign pass = 4'(pass_q);
    always_ff @(posedge clk_i) begin
      if (enable_i || !ready_o) pass_q <= pass >= 4'(Passes - 1) ? '0 : pass_q + 1'b1;
    end
  end

  always_ff @(posedge clk_i) if (enable_i) first_q <= block_i ^ round_keys_i[0];
  assign ready_o   = pass == '0;
  assign states[0] = first_q;
  assign block_o   = states[Stages];

  for (genvar stage = 0; stage < Stages; stage++) begin : gen_rounds
    logic [127:0] key;
    always_comb begin
      key = round_keys_i[stage*Passes+1];
      for (int i = 1; i < Passes; i++) if (pass == 4'(i)) key = round_keys_i[stage*Passes+1+i];
    end

    mill_aes_round u_round (
        .clk_i,
        .enable_i(enable_i || !ready_o),
        .last_i  (stage == Stages - 1 && pass == 4'(Passes - 1)),
        .key_i   (key),
        .state_i (ready_o ? states[stage] : states[stage+1]),
        .state_o (states[stage+1])
    );
  end
endmodule
