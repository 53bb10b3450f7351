// AES-128 encryption, one block a cycle.
//
// A block comes out after 11 cycles with `enable_i`. Byte k of a block or a round key is bits
// 8k + 7 to 8k.
module mill_aes
  import mill_pkg::*;
(
    input  logic               clk_i,
    input  logic               enable_i,
    input  logic [10:0][127:0] round_keys_i,
    input  logic [127:0]       block_i,
    output logic [127:0]       block_o
);
  typedef logic [3:0][7:0] column_t;

  function automatic column_t mix(column_t column);
    column_t turned, sum, doubled;
    turned = {column[0], column[3:1]};
    sum = column ^ turned;
    for (int row = 0; row < 4; row++) doubled[row] = sum[row] << 1 ^ (sum[row][7] ? 8'h1b : 8'h00);
    return doubled ^ turned ^ {sum[1:0], sum[3:2]};
  endfunction

  column_t state_q[11][4];

  for (genvar c = 0; c < 4; c++) begin : gen_columns
    always_ff @(posedge clk_i) begin
      if (enable_i) state_q[0][c] <= block_i[32*c+:32] ^ round_keys_i[0][32*c+:32];
    end

    for (genvar round = 1; round <= 10; round++) begin : gen_rounds
      always_ff @(posedge clk_i) begin
        if (enable_i) begin
          automatic column_t shifted = {
            Sbox[state_q[round-1][(c+3)%4][3]],
            Sbox[state_q[round-1][(c+2)%4][2]],
            Sbox[state_q[round-1][(c+1)%4][1]],
            Sbox[state_q[round-1][c][0]]
          };
          state_q[round][c] <= (round < 10 ? mix(shifted) : shifted) ^ round_keys_i[round][32*c+:32];
        end
      end
    end

    assign block_o[32*c+:32] = state_q[10][c];
  end
endmodule
