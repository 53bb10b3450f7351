// Rows on their way into the scratchpad, which wait here for a bank that the lanes are not writing.
//
// Takes one row a cycle from the highest source that has one. The lanes cannot stop, so when rows
// pile up `bubble_o` keeps a step from being issued, which frees every bank Latency cycles later.
// `retire_o` marks the write of a source's last row. `parity_o` is the row's, for mill_banks.
module mill_inbox #(
    parameter int Sources  = 3,
    parameter int RowWidth = 512,
    parameter int RowBits  = 13,
    parameter int Latency  = 19
) (
    input  logic                clk_i,
    input  logic                rst_i,
    input  logic [ Sources-1:0] valid_i,
    output logic [ Sources-1:0] ready_o,
    input  logic [ RowBits-1:0] row_i     [Sources],
    input  logic [RowWidth-1:0] data_i    [Sources],
    input  logic [ Sources-1:0] last_i,
    output logic                valid_o,
    input  logic                ready_i,
    output logic [ RowBits-1:0] row_o,
    output logic                parity_o,
    output logic [RowWidth-1:0] data_o,
    output logic [ Sources-1:0] retire_o,
    output logic                bubble_o
);
  localparam int Depth = 32;
  // Rows that may wait for a free bank by luck alone.
  localparam int Patience = 4;
  typedef logic [$clog2(Depth):0] count_t;

  count_t level, unused_level, bubbles_q;
  logic [Latency-1:0] bubble_line_q;
  logic [Sources-1:0] ends;
  logic [$clog2(Sources)-1:0] chosen;
  logic push, pop;

  always_comb begin
    automatic logic open = !level[$clog2(Depth)];
    chosen = '0;
    for (int source = Sources - 1; source >= 0; source--) begin
      ready_o[source] = open;
      open &= !valid_i[source];
    end
    for (int source = 1; source < Sources; source++) if (valid_i[source]) chosen = $bits(chosen)'(source);
  end

  assign push = |(valid_i & ready_o);
  assign valid_o = level != '0;
  assign pop = valid_o && ready_i;

  mill_fifo #(
      .Width(Sources + 1 + RowBits),
      .Depth(Depth)
  ) u_labels (
      .clk_i,
      .clear_i(rst_i),
      .push_i (push),
      .data_i ({valid_i & ready_o & last_i, ^row_i[chosen][RowBits-2:0], row_i[chosen]}),
      .pop_i  (pop),
      .data_o ({ends, parity_o, row_o}),
      .level_o(level)
  );

  mill_fifo #(
      .Width(RowWidth),
      .Depth(Depth)
  ) u_rows (
      .clk_i,
      .clear_i(rst_i),
      .push_i (push),
      .data_i (data_i[chosen]),
      .pop_i  (pop),
      .data_o,
      .level_o(unused_level)
  );

  always_ff @(posedge clk_i) begin
    if (rst_i) begin
      retire_o      <= '0;
      bubble_o      <= 1'b0;
      bubbles_q     <= '0;
      bubble_line_q <= '0;
    end else begin
      retire_o      <= pop ? ends : '0;
      bubble_o      <= !ready_i && level > bubbles_q + count_t'(bubble_o) + count_t'(Patience);
      bubbles_q     <= bubbles_q + count_t'(bubble_o) - count_t'(bubble_line_q[Latency-1]);
      bubble_line_q <= {bubble_line_q[Latency-2:0], bubble_o};
    end
  end
endmodule
