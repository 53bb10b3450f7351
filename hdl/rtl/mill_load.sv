// Runs LOAD: reads main memory over one AXI read port and hands whole rows to the inbox.
//
// Takes one instruction at a time, with up to eight bursts in flight, which is what a Zynq-7000
// port accepts. Both `valid` and `ready` pairs are handshakes.
module mill_load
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
    output logic      [AddressBits-1:0]             ar_addr_o,
    output logic      [            7:0]             ar_len_o,
    output logic                                    ar_valid_o,
    input  logic                                    ar_ready_i,
    input  logic      [   PortBits-1:0]             r_data_i,
    input  logic                                    r_last_i,
    input  logic                                    r_valid_i,
    output logic                                    r_ready_o,
    output logic                                    row_valid_o,
    input  logic                                    row_ready_i,
    output logic      [    RowBits-1:0]             row_o,
    output logic      [   RowWidth-1:0]             row_data_o,
    output logic                                    row_last_o
);
  localparam int Beats = RowWidth / PortBits;

  logic [$clog2(Beats)-1:0] beat_q;
  logic [3:0] in_flight_q;
  logic asking, walking, start, beat;

  assign ready_o = !walking && !asking;
  assign start = valid_i && ready_o;
  assign r_ready_o = !row_valid_o || row_ready_i;
  assign beat = r_valid_i && r_ready_o;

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
      .allow_i(!in_flight_q[3]),
      .busy_o (asking),
      .valid_o(ar_valid_o),
      .ready_i(ar_ready_i),
      .addr_o (ar_addr_o),
      .len_o  (ar_len_o)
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
      .step_i    (row_valid_o && row_ready_i),
      .busy_o    (walking),
      .row_o,
      .last_o    (row_last_o)
  );

  always_ff @(posedge clk_i) begin
    for (int slot = 0; slot < Beats; slot++) begin
      if (beat && beat_q == $bits(beat_q)'(slot)) row_data_o[slot*PortBits+:PortBits] <= r_data_i;
    end
    if (rst_i) begin
      beat_q      <= '0;
      in_flight_q <= '0;
      row_valid_o <= 1'b0;
    end else begin
      beat_q      <= beat_q + $bits(beat_q)'(beat);
      in_flight_q <= in_flight_q + 4'(ar_valid_o && ar_ready_i) - 4'(beat && r_last_i);
      row_valid_o <= (beat && &beat_q) || (row_valid_o && !row_ready_i);
    end
  end
endmodule
