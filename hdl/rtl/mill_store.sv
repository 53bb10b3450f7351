// Runs STORE: reads scratchpad rows and writes them over the AXI write port.
//
// Takes one instruction at a time, and retires it when every burst has had its response. A row
// granted by `read_ready_i` arrives on `read_data_i` three cycles later. Addresses and data go
// out independently, with up to eight bursts unanswered.
module mill_store
  import mill_pkg::*;
#(
    parameter int RowWidth = 512,
    parameter int RowBits = 13,
    parameter int PortBits = 64,
    parameter int MaxBurst = 16,
    parameter int AddressBits = 32
) (
    input  logic                                    clk_i,
    input  logic                                    rst_i,
    input  logic                                    valid_i,
    output logic                                    ready_o,
    input  transfer_t                               transfer_i,
    input  logic      [Spaces-1:0][AddressBits-1:0] bases_i,
    output logic                                    retire_o,
    output logic                                    read_valid_o,
    input  logic                                    read_ready_i,
    output logic      [    RowBits-1:0]             read_row_o,
    input  logic      [   RowWidth-1:0]             read_data_i,
    output logic      [AddressBits-1:0]             aw_addr_o,
    output logic      [            7:0]             aw_len_o,
    output logic                                    aw_valid_o,
    input  logic                                    aw_ready_i,
    output logic      [   PortBits-1:0]             w_data_o,
    output logic                                    w_last_o,
    output logic                                    w_valid_o,
    input  logic                                    w_ready_i,
    input  logic                                    b_valid_i
);
  localparam int Beats = RowWidth / PortBits;
  localparam int Depth = 8;

  logic busy_q, start, asking, walking, unused_last, request, granted;
  logic [RowBits-1:0] row;
  logic offered_q, offered, send, burst_ends;
  logic [3:0] unanswered_q, reserved_q, rows, bursts;
  logic [2:0] arriving_q;
  logic [7:0] burst_len, burst_beat_q;
  logic [$clog2(Beats)-1:0] beat_q;
  logic [Beats-1:0][PortBits-1:0] head;

  assign ready_o = !busy_q;
  assign start = valid_i && ready_o;
  assign retire_o = busy_q && !asking && unanswered_q == '0;
  // A row fills at least two beats, so a request every second cycle keeps the port busy.
  assign request = walking && !read_valid_o && reserved_q < 4'(Depth);
  assign granted = read_valid_o && read_ready_i;

  // A burst's length reaches the data side when its address is first offered, not when it is
  // taken: a slave may wait for data before it takes an address.
  assign offered = aw_valid_o && !offered_q;
  assign send = rows != '0 && bursts != '0 && (!w_valid_o || w_ready_i);
  assign burst_ends = burst_beat_q == burst_len;

  mill_bursts #(
      .AddressBits(AddressBits),
      .PortBits(PortBits),
      .MaxBurst(MaxBurst),
      .BeatsPerRow(Beats)
  ) u_bursts (
      .clk_i,
      .rst_i,
      .start_i(start),
      .base_i (bases_i[transfer_i.space]),
      .transfer_i,
      .allow_i(!unanswered_q[3]),
      .busy_o (asking),
      .valid_o(aw_valid_o),
      .ready_i(aw_ready_i),
      .addr_o (aw_addr_o),
      .len_o  (aw_len_o)
  );

  mill_fifo #(
      .Width(8),
      .Depth(8)
  ) u_lengths (
      .clk_i,
      .clear_i(rst_i),
      .push_i (offered),
      .data_i (aw_len_o),
      .pop_i  (send && burst_ends),
      .data_o (burst_len),
      .level_o(bursts)
  );

  mill_walk #(
      .RowBits(RowBits)
  ) u_walk (
      .clk_i,
      .rst_i,
      .start_i   (start),
      .row_i     (transfer_i.row[RowBits-1:0]),
      .rows_i    (transfer_i.rows[RowBits:0]),
      .segments_i(transfer_i.segments[RowBits:0]),
      .stride_i  (transfer_i.row_stride[RowBits-1:0]),
      .step_i    (request),
      .busy_o    (walking),
      .row_o     (row),
      .last_o    (unused_last)
  );

  mill_fifo #(
      .Width(RowWidth),
      .Depth(Depth)
  ) u_rows (
      .clk_i,
      .clear_i(rst_i),
      .push_i (arriving_q[2]),
      .data_i (read_data_i),
      .pop_i  (send && &beat_q),
      .data_o (head),
      .level_o(rows)
  );

  always_ff @(posedge clk_i) begin
    if (request) read_row_o <= row;
    if (send) begin
      w_data_o <= head[beat_q];
      w_last_o <= burst_ends;
    end
    if (rst_i) begin
      busy_q       <= 1'b0;
      read_valid_o <= 1'b0;
      offered_q    <= 1'b0;
      unanswered_q <= '0;
      reserved_q   <= '0;
      arriving_q   <= '0;
      beat_q       <= '0;
      burst_beat_q <= '0;
      w_valid_o    <= 1'b0;
    end else begin
      busy_q       <= start || (busy_q && !retire_o);
      read_valid_o <= request || (read_valid_o && !read_ready_i);
      offered_q    <= aw_valid_o && !aw_ready_i;
      unanswered_q <= unanswered_q + 4'(aw_valid_o && aw_ready_i) - 4'(b_valid_i);
      reserved_q   <= reserved_q + 4'(request) - 4'(send && &beat_q);
      arriving_q   <= {arriving_q[1:0], granted};
      beat_q       <= beat_q + $bits(beat_q)'(send);
      if (send) burst_beat_q <= burst_ends ? '0 : burst_beat_q + 1'b1;
      w_valid_o <= send || (w_valid_o && !w_ready_i);
    end
  end
endmodule
