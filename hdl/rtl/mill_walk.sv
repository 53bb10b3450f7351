// Steps through the scratchpad rows of a transfer: `segments_i` runs of `rows_i` rows.
//
// `start_i` takes the inputs. From the next cycle `row_o` is the current row, until `step_i`
// comes with `last_o`.
module mill_walk #(
    parameter int RowBits = 13
) (
    input  logic               clk_i,
    input  logic               rst_i,
    input  logic               start_i,
    input  logic [RowBits-1:0] row_i,
    input  logic [  RowBits:0] rows_i,
    input  logic [  RowBits:0] segments_i,
    input  logic [RowBits-1:0] stride_i,
    input  logic               step_i,
    output logic               busy_o,
    output logic [RowBits-1:0] row_o,
    output logic               last_o
);
  logic [RowBits:0] rows_q, rows_left_q, segments_left_q;
  logic [RowBits-1:0] stride_q, next_segment_q;

  assign last_o = rows_left_q == 1 && segments_left_q == 1;

  always_ff @(posedge clk_i) begin
    if (start_i) begin
      row_o           <= row_i;
      next_segment_q  <= row_i + stride_i;
      stride_q        <= stride_i;
      rows_q          <= rows_i;
      rows_left_q     <= rows_i;
      segments_left_q <= segments_i;
    end else if (step_i && rows_left_q == 1) begin
      row_o           <= next_segment_q;
      next_segment_q  <= next_segment_q + stride_q;
      rows_left_q     <= rows_q;
      segments_left_q <= segments_left_q - 1'b1;
    end else if (step_i) begin
      row_o       <= row_o + 1'b1;
      rows_left_q <= rows_left_q - 1'b1;
    end
    busy_o <= !rst_i && (start_i || (busy_o && !(step_i && last_o)));
  end
endmodule
