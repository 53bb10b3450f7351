// AES-128 encryption, one block a cycle.
//
// A block comes out after 11 cycles with `enable_i`. Byte k of a block or a round key is bits
// 8k + 7 to 8k.
module mill_aes (
    input  logic               clk_i,
    input  logic               enable_i,
    input  logic [10:0][127:0] round_keys_i,
    input  logic [127:0]       block_i,
    output logic [127:0]       block_o
);
  logic [127:0] first_q, states[11];

  always_ff @(posedge clk_i) if (enable_i) first_q <= block_i ^ round_keys_i[0];
  assign states[0] = first_q;
  assign block_o   = states[10];

  for (genvar round = 1; round <= 10; round++) begin : gen_rounds
    mill_aes_round #(
        .Last(round == 10)
    ) u_round (
        .clk_i,
        .enable_i,
        .key_i  (round_keys_i[round]),
        .state_i(states[round-1]),
        .state_o(states[round])
    );
  end
endmodule
