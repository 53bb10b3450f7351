// The rule of every AXI channel: an offer stays, unchanged, until it is taken.
//
// It is proved of the design's outputs, and Assumed of its inputs.
module handshake #(
    parameter int Width   = 1,
    parameter bit Assumed = 1'b0
) (
    input logic             clk_i,
    input logic             rst_i,
    input logic             valid_i,
    input logic             ready_i,
    input logic [Width-1:0] data_i
);
  logic waiting_q = 1'b0;
  logic [Width-1:0] data_q;

  always_ff @(posedge clk_i) begin
    waiting_q <= !rst_i && valid_i && !ready_i;
    data_q <= data_i;
  end

  always_comb begin
    if (waiting_q && Assumed) assume (valid_i && data_i == data_q);
    if (waiting_q && !Assumed) assert (valid_i && data_i == data_q);
  end
endmodule
