// Cuts a transfer's segments of main memory into AXI bursts.
//
// No burst crosses a multiple of MaxBurst beats, so none is too long or crosses 4 KB. `start_i`
// takes the inputs while `busy_o` is low. `valid_o` and `ready_i` are a handshake that moves at
// most one burst every second cycle; a burst is offered only if `allow_i` was high just before.
module mill_bursts
  import mill_pkg::*;
#(
    parameter int AddressBits = 32,
    parameter int PortBits = 64,
    parameter int MaxBurst = 16,
    parameter int BeatsPerRow = 8
) (
    input  logic                        clk_i,
    input  logic                        rst_i,
    input  logic                        start_i,
    input  logic      [AddressBits-1:0] base_i,
    input  transfer_t                   transfer_i,
    input  logic                        allow_i,
    output logic                        busy_o,
    output logic                        valid_o,
    input  logic                        ready_i,
    output logic      [AddressBits-1:0] addr_o,
    output logic      [            7:0] len_o
);
  localparam int ByteBits = $clog2(PortBits / 8);
  localparam int BurstBits = $clog2(MaxBurst);
  if (MaxBurst != 1 << BurstBits || MaxBurst > 256 || MaxBurst * PortBits > 8 * 4096)
  begin : gen_bad_burst
    $error("MaxBurst must be a power of two, at most 256 beats and 4 KB");
  end

  // Addresses count beats. `final_q` is a segment's beats less one, `left_q` likewise.
  typedef logic [AddressBits-ByteBits-1:0] beat_t;
  typedef logic [$bits(transfer_i.rows)+$clog2(BeatsPerRow)-1:0] length_t;
  beat_t beat_q, segment_q, stride_q;
  length_t final_q, left_q, room;
  logic [$bits(transfer_i.segments)-1:0] segments_q;
  logic opening_q, closes_q;

  assign room   = length_t'(BurstBits'(~beat_q[BurstBits-1:0]));
  assign addr_o = {beat_q, ByteBits'(0)};

  always_ff @(posedge clk_i) begin
    if (start_i) begin
      segment_q  <= beat_t'((base_i + AddressBits'(transfer_i.offset)) >> ByteBits);
      stride_q   <= beat_t'(transfer_i.stride[31:ByteBits]);
      final_q    <= length_t'(transfer_i.rows * BeatsPerRow - 1);
      segments_q <= transfer_i.segments;
      opening_q  <= 1'b1;
    end else if (opening_q) begin
      beat_q     <= segment_q;
      segment_q  <= segment_q + stride_q;
      left_q     <= final_q;
      segments_q <= segments_q - 1'b1;
      opening_q  <= 1'b0;
    end else if (!valid_o) begin
      closes_q <= left_q <= room;
      len_o    <= 8'(left_q <= room ? left_q : room);
    end else if (ready_i) begin
      beat_q    <= beat_q + beat_t'(len_o) + 1'b1;
      left_q    <= left_q - length_t'(len_o) - 1'b1;
      opening_q <= closes_q;
    end

    if (rst_i) begin
      busy_o  <= 1'b0;
      valid_o <= 1'b0;
    end else begin
      busy_o  <= start_i || (busy_o && !(valid_o && ready_i && closes_q && segments_q == '0));
      valid_o <= valid_o ? !ready_i : busy_o && !opening_q && allow_i;
    end
  end

  logic unused;
  assign unused = ^transfer_i;
endmodule
