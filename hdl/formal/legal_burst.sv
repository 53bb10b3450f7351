// An address channel keeps the handshake, and its bursts are aligned, short enough for the port,
// and inside one 4 KB page.
module legal_burst #(
    parameter int PortBits = 64,
    parameter int MaxBurst = 16
) (
    input logic        clk_i,
    input logic        rst_i,
    input logic        valid_i,
    input logic        ready_i,
    input logic [31:0] addr_i,
    input logic [ 7:0] len_i
);
  handshake #(40) u_handshake (.*, .data_i({addr_i, len_i}));

  always_comb begin
    if (!rst_i && valid_i) begin
      assert (len_i < MaxBurst && addr_i % (PortBits / 8) == 0);
      assert (addr_i[11:0] + (len_i + 1) * (PortBits / 8) <= 4096);
    end
  end
endmodule
