// A reset in the first cycle. Every other register starts in any state at all.
module first_cycle (
    input  logic clk_i,
    output logic rst_o
);
  logic first_q = 1'b1;
  always_ff @(posedge clk_i) first_q <= 1'b0;
  assign rst_o = first_q;
endmodule
