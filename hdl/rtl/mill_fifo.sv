// A first-word-fall-through queue in distributed RAM.
//
// A pushed word shows at `data_o` one cycle later. The user keeps `level_o` within 0 to Depth,
// which is a power of two. `clear_i` empties it.
module mill_fifo #(
    parameter int Width = 8,
    parameter int Depth = 32
) (
    input  logic                   clk_i,
    input  logic                   clear_i,
    input  logic                   push_i,
    input  logic [      Width-1:0] data_i,
    input  logic                   pop_i,
    output logic [      Width-1:0] data_o,
    output logic [$clog2(Depth):0] level_o
);
  localparam int Bits = $clog2(Depth);
  if (Depth != 1 << Bits) begin : gen_bad_depth
    $error("Depth must be a power of two");
  end

  (* ram_style = "distributed" *) logic [Width-1:0] words_q[Depth];
  logic [Bits-1:0] head_q, tail_q;

  assign data_o = words_q[head_q];

  always_ff @(posedge clk_i) begin
    if (push_i) words_q[tail_q] <= data_i;
    if (clear_i) begin
      head_q  <= '0;
      tail_q  <= '0;
      level_o <= '0;
    end else begin
      head_q  <= head_q + Bits'(pop_i);
      tail_q  <= tail_q + Bits'(push_i);
      level_o <= level_o + (Bits + 1)'(push_i) - (Bits + 1)'(pop_i);
    end
  end
endmodule
