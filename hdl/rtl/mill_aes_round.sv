// One round of AES, registered. The last has no MixColumns. Byte k is bits 8k + 7 to 8k.
module mill_aes_round
  import mill_pkg::*;
(
    input  logic         clk_i,
    input  logic         enable_i,
    input  logic         last_i,
    input  logic [127:0] key_i,
    input  logic [127:0] state_i,
    output logic [127:0] state_o
);
  typedef logic [3:0][7:0] column_t;

  function automatic column_t mix(column_t column);
    column_t turned, sum, doubled;
    turned = {column[0], column[3:1]};
    sum = column ^ turned;
    for (int row = 0; row < 4; row++) doubled[row] = sum[row] << 1 ^ (sum[row][7] ? 8'h1b : 8'h00);
    return doubled ^ turned ^ {sum[1:0], sum[3:2]};
  endfunction

  for (genvar c = 0; c < 4; c++) begin : gen_columns
    always_ff @(posedge clk_i) begin
      if (enable_i) begin
        automatic column_t shifted = {
          Sbox[state_i[32*((c+3)%4)+24+:8]],
          Sbox[state_i[32*((c+2)%4)+16+:8]],
          Sbox[state_i[32*((c+1)%4)+8+:8]],
          Sbox[state_i[32*c+:8]]
        };
        state_o[32*c+:32] <= (last_i ? shifted : mix(shifted)) ^ key_i[32*c+:32];
      end
    end
  end
endmodule
