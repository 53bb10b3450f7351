// A register slice: one cycle of delay in a handshake, at full rate.
//
// Every output comes straight from a register, so no path crosses it in either direction. A word
// that arrives while the output is stalled waits in a spare register.
module mill_slice #(
    parameter int Width = 8
) (
    input  logic             clk_i,
    input  logic             rst_i,
    input  logic             valid_i,
    output logic             ready_o,
    input  logic [Width-1:0] data_i,
    output logic             valid_o,
    input  logic             ready_i,
    output logic [Width-1:0] data_o
);
  logic [Width-1:0] spare_q;
  logic moves, offered;

  assign moves   = !valid_o || ready_i;
  assign offered = valid_i || !ready_o;

  always_ff @(posedge clk_i) begin
    if (ready_o) spare_q <= data_i;
    if (moves) data_o <= ready_o ? data_i : spare_q;
    valid_o <= !rst_i && (offered || !moves);
    ready_o <= rst_i || moves || !offered;
  end
endmodule
