// The whole of a Zynq-7000's programmable logic: the overlay, joined to the processor's ports.
//
// The processor's FCLK0 is the one clock. GP0 reaches the registers at 0x40000000 and the interrupt
// controller at 0x40010000, which drives IRQ_F2P[0]. HP1 fetches, HP0 and HP2 load and HP3 stores,
// each 64 bits wide: neighbouring ports share an entry to the DRAM controller, so the two loads get
// ports that do not. The router cannot time the processor's pins, so a register drives each input,
// and each memory channel has a register slice. nextpnr ties the inputs left open here to zero.
module mill_zynq
  import mill_pkg::*;
#(
    parameter int Multiplier = MulMontgomery,
    parameter int WordBits = 32,
    parameter int DroppedBits = 0,
    parameter int Lanes = 8,
    parameter int Rows = 1024,
    parameter int PortBits = 64,
    parameter int MaxBurst = 16,
    parameter int AddressBits = 32,
    parameter int ClockMhz = 100
);
  localparam logic [1:0] EightBytes = 2'd3, Incrementing = 2'd1;
  localparam logic [3:0] Bufferable = 4'b0011;

  if (PortBits != 64 || MaxBurst > 16 || AddressBits != 32) begin : gen_bad_ports
    $error("a Zynq-7000's ports have 64 bits, bursts of at most 16 and addresses of 32 bits");
  end

  typedef struct packed {
    logic [31:0] addr;
    logic [3:0]  len;
  } burst_t;

  typedef struct packed {
    logic [63:0] data;
    logic [1:0]  resp;
    logic        last;
  } beat_t;

  // Clock and reset. Reset lasts for 16 cycles after configuration, and after the processor's own.
  logic clk;
  logic [3:0] fclk, fclk_reset_n;
  // verilator lint_off PROCASSINIT
  logic [1:0] released_q = '0;
  logic [4:0] settled_q = '0;
  logic rst_q = 1'b1;
  // verilator lint_on PROCASSINIT

  BUFG u_clock (
      .I(fclk[0]),
      .O(clk)
  );

  always_ff @(posedge clk) begin
    released_q <= {released_q[0], fclk_reset_n[0]};
    settled_q <= released_q[1] ? settled_q + 5'(!settled_q[4]) : '0;
    rst_q <= !settled_q[4];
  end

  // Registers.
  logic [31:0] gp_aw_addr, gp_ar_addr, gp_w_data, gp_r_data, s_w_data, s_r_data;
  logic [11:0] gp_aw_id, gp_ar_id, gp_id, s_addr;
  logic [3:0] gp_ar_len;
  logic gp_aw_valid, gp_aw_ready, gp_w_last, gp_w_valid, gp_w_ready, gp_b_valid, gp_b_ready;
  logic gp_ar_valid, gp_ar_ready, gp_r_last, gp_r_valid, gp_r_ready, gp_irq, irq;
  logic s_w_valid, s_aw_ready, s_w_ready, s_b_valid, s_ar_valid, s_ar_ready, s_r_valid;

  mill_control_port u_control (
      .clk_i(clk),
      .rst_i(rst_q),
      .irq_i(irq),
      .irq_o(gp_irq),
      .s_aw_id_i(gp_aw_id),
      .s_aw_addr_i(gp_aw_addr[16:2]),
      .s_aw_valid_i(gp_aw_valid),
      .s_aw_ready_o(gp_aw_ready),
      .s_w_data_i(gp_w_data),
      .s_w_last_i(gp_w_last),
      .s_w_valid_i(gp_w_valid),
      .s_w_ready_o(gp_w_ready),
      .s_b_valid_o(gp_b_valid),
      .s_b_ready_i(gp_b_ready),
      .s_ar_id_i(gp_ar_id),
      .s_ar_addr_i(gp_ar_addr[16:2]),
      .s_ar_len_i(gp_ar_len),
      .s_ar_valid_i(gp_ar_valid),
      .s_ar_ready_o(gp_ar_ready),
      .s_r_data_o(gp_r_data),
      .s_r_last_o(gp_r_last),
      .s_r_valid_o(gp_r_valid),
      .s_r_ready_i(gp_r_ready),
      .s_id_o(gp_id),
      .m_addr_o(s_addr),
      .m_w_data_o(s_w_data),
      .m_w_valid_o(s_w_valid),
      .m_w_ready_i(s_w_ready),
      .m_b_valid_i(s_b_valid),
      .m_ar_valid_o(s_ar_valid),
      .m_ar_ready_i(s_ar_ready),
      .m_r_data_i(s_r_data),
      .m_r_valid_i(s_r_valid)
  );

  // Memory: hp_* is the processor's side of each slice, and m_* the overlay's.
  burst_t hp_ar[3], hp_aw;
  beat_t hp_r[3];
  logic [63:0] hp_w_data, m_w_data, m_r_data[3];
  logic [31:0] m_ar_addr[3], m_aw_addr;
  logic [7:0] m_ar_len[3], m_aw_len;
  logic [1:0] hp_b_resp, m_b_resp, m_r_resp[3];
  logic [2:0] hp_ar_valid, hp_ar_ready, hp_r_valid, hp_r_ready;
  logic [2:0] m_ar_valid, m_ar_ready, m_r_last, m_r_valid, m_r_ready;
  logic hp_aw_valid, hp_aw_ready, hp_w_last, hp_w_valid, hp_w_ready, hp_b_valid, hp_b_ready;
  logic m_aw_valid, m_aw_ready, m_w_last, m_w_valid, m_w_ready, m_b_valid, m_b_ready;

  for (genvar port = 0; port < 3; port++) begin : gen_reads
    mill_slice #(
        .Width($bits(burst_t))
    ) u_ar (
        .clk_i  (clk),
        .rst_i  (rst_q),
        .valid_i(m_ar_valid[port]),
        .ready_o(m_ar_ready[port]),
        .data_i ({m_ar_addr[port], 4'(m_ar_len[port])}),
        .valid_o(hp_ar_valid[port]),
        .ready_i(hp_ar_ready[port]),
        .data_o (hp_ar[port])
    );

    mill_slice #(
        .Width($bits(beat_t))
    ) u_r (
        .clk_i  (clk),
        .rst_i  (rst_q),
        .valid_i(hp_r_valid[port]),
        .ready_o(hp_r_ready[port]),
        .data_i (hp_r[port]),
        .valid_o(m_r_valid[port]),
        .ready_i(m_r_ready[port]),
        .data_o ({m_r_data[port], m_r_resp[port], m_r_last[port]})
    );
  end

  mill_slice #(
      .Width($bits(burst_t))
  ) u_aw (
      .clk_i  (clk),
      .rst_i  (rst_q),
      .valid_i(m_aw_valid),
      .ready_o(m_aw_ready),
      .data_i ({m_aw_addr, 4'(m_aw_len)}),
      .valid_o(hp_aw_valid),
      .ready_i(hp_aw_ready),
      .data_o (hp_aw)
  );

  mill_slice #(
      .Width(65)
  ) u_w (
      .clk_i  (clk),
      .rst_i  (rst_q),
      .valid_i(m_w_valid),
      .ready_o(m_w_ready),
      .data_i ({m_w_data, m_w_last}),
      .valid_o(hp_w_valid),
      .ready_i(hp_w_ready),
      .data_o ({hp_w_data, hp_w_last})
  );

  mill_slice #(
      .Width(2)
  ) u_b (
      .clk_i  (clk),
      .rst_i  (rst_q),
      .valid_i(hp_b_valid),
      .ready_o(hp_b_ready),
      .data_i (hp_b_resp),
      .valid_o(m_b_valid),
      .ready_i(m_b_ready),
      .data_o (m_b_resp)
  );

  mill_top #(
      .Multiplier(Multiplier),
      .WordBits(WordBits),
      .DroppedBits(DroppedBits),
      .Lanes(Lanes),
      .Rows(Rows),
      .PortBits(PortBits),
      .MaxBurst(MaxBurst),
      .AddressBits(AddressBits),
      .ClockMhz(ClockMhz)
  ) u_top (
      .clk_i(clk),
      .rst_i(rst_q),
      .irq_o(irq),
      .s_aw_addr_i(s_addr),
      .s_aw_valid_i(s_w_valid),
      .s_aw_ready_o(s_aw_ready),
      .s_w_data_i(s_w_data),
      .s_w_valid_i(s_w_valid),
      .s_w_ready_o(s_w_ready),
      .s_b_valid_o(s_b_valid),
      .s_b_ready_i(1'b1),
      .s_ar_addr_i(s_addr),
      .s_ar_valid_i(s_ar_valid),
      .s_ar_ready_o(s_ar_ready),
      .s_r_data_o(s_r_data),
      .s_r_valid_o(s_r_valid),
      .s_r_ready_i(1'b1),
      .m_ar_addr_o(m_ar_addr),
      .m_ar_len_o(m_ar_len),
      .m_ar_valid_o(m_ar_valid),
      .m_ar_ready_i(m_ar_ready),
      .m_r_data_i(m_r_data),
      .m_r_resp_i(m_r_resp),
      .m_r_last_i(m_r_last),
      .m_r_valid_i(m_r_valid),
      .m_r_ready_o(m_r_ready),
      .m_aw_addr_o(m_aw_addr),
      .m_aw_len_o(m_aw_len),
      .m_aw_valid_o(m_aw_valid),
      .m_aw_ready_i(m_aw_ready),
      .m_w_data_o(m_w_data),
      .m_w_last_o(m_w_last),
      .m_w_valid_o(m_w_valid),
      .m_w_ready_i(m_w_ready),
      .m_b_resp_i(m_b_resp),
      .m_b_valid_i(m_b_valid),
      .m_b_ready_o(m_b_ready)
  );

  (* keep *) PS7 u_processor (
      .FCLKCLK(fclk),
      .FCLKRESETN(fclk_reset_n),
      .IRQF2P(20'(gp_irq)),
      .MAXIGP0ACLK(clk),
      .MAXIGP0AWID(gp_aw_id),
      .MAXIGP0AWADDR(gp_aw_addr),
      .MAXIGP0AWVALID(gp_aw_valid),
      .MAXIGP0AWREADY(gp_aw_ready),
      .MAXIGP0WDATA(gp_w_data),
      .MAXIGP0WLAST(gp_w_last),
      .MAXIGP0WVALID(gp_w_valid),
      .MAXIGP0WREADY(gp_w_ready),
      .MAXIGP0BID(gp_id),
      .MAXIGP0BVALID(gp_b_valid),
      .MAXIGP0BREADY(gp_b_ready),
      .MAXIGP0ARID(gp_ar_id),
      .MAXIGP0ARADDR(gp_ar_addr),
      .MAXIGP0ARLEN(gp_ar_len),
      .MAXIGP0ARVALID(gp_ar_valid),
      .MAXIGP0ARREADY(gp_ar_ready),
      .MAXIGP0RID(gp_id),
      .MAXIGP0RDATA(gp_r_data),
      .MAXIGP0RLAST(gp_r_last),
      .MAXIGP0RVALID(gp_r_valid),
      .MAXIGP0RREADY(gp_r_ready),
      .SAXIHP1ACLK(clk),
      .SAXIHP1ARADDR(hp_ar[0].addr),
      .SAXIHP1ARLEN(hp_ar[0].len),
      .SAXIHP1ARSIZE(EightBytes),
      .SAXIHP1ARBURST(Incrementing),
      .SAXIHP1ARCACHE(Bufferable),
      .SAXIHP1ARVALID(hp_ar_valid[0]),
      .SAXIHP1ARREADY(hp_ar_ready[0]),
      .SAXIHP1RDATA(hp_r[0].data),
      .SAXIHP1RRESP(hp_r[0].resp),
      .SAXIHP1RLAST(hp_r[0].last),
      .SAXIHP1RVALID(hp_r_valid[0]),
      .SAXIHP1RREADY(hp_r_ready[0]),
      .SAXIHP0ACLK(clk),
      .SAXIHP0ARADDR(hp_ar[1].addr),
      .SAXIHP0ARLEN(hp_ar[1].len),
      .SAXIHP0ARSIZE(EightBytes),
      .SAXIHP0ARBURST(Incrementing),
      .SAXIHP0ARCACHE(Bufferable),
      .SAXIHP0ARVALID(hp_ar_valid[1]),
      .SAXIHP0ARREADY(hp_ar_ready[1]),
      .SAXIHP0RDATA(hp_r[1].data),
      .SAXIHP0RRESP(hp_r[1].resp),
      .SAXIHP0RLAST(hp_r[1].last),
      .SAXIHP0RVALID(hp_r_valid[1]),
      .SAXIHP0RREADY(hp_r_ready[1]),
      .SAXIHP2ACLK(clk),
      .SAXIHP2ARADDR(hp_ar[2].addr),
      .SAXIHP2ARLEN(hp_ar[2].len),
      .SAXIHP2ARSIZE(EightBytes),
      .SAXIHP2ARBURST(Incrementing),
      .SAXIHP2ARCACHE(Bufferable),
      .SAXIHP2ARVALID(hp_ar_valid[2]),
      .SAXIHP2ARREADY(hp_ar_ready[2]),
      .SAXIHP2RDATA(hp_r[2].data),
      .SAXIHP2RRESP(hp_r[2].resp),
      .SAXIHP2RLAST(hp_r[2].last),
      .SAXIHP2RVALID(hp_r_valid[2]),
      .SAXIHP2RREADY(hp_r_ready[2]),
      .SAXIHP3ACLK(clk),
      .SAXIHP3AWADDR(hp_aw.addr),
      .SAXIHP3AWLEN(hp_aw.len),
      .SAXIHP3AWSIZE(EightBytes),
      .SAXIHP3AWBURST(Incrementing),
      .SAXIHP3AWCACHE(Bufferable),
      .SAXIHP3AWVALID(hp_aw_valid),
      .SAXIHP3AWREADY(hp_aw_ready),
      .SAXIHP3WDATA(hp_w_data),
      .SAXIHP3WSTRB(8'hff),
      .SAXIHP3WLAST(hp_w_last),
      .SAXIHP3WVALID(hp_w_valid),
      .SAXIHP3WREADY(hp_w_ready),
      .SAXIHP3BRESP(hp_b_resp),
      .SAXIHP3BVALID(hp_b_valid),
      .SAXIHP3BREADY(hp_b_ready)
  );

  logic unused;
  assign unused = ^{
    fclk, fclk_reset_n, gp_aw_addr, gp_ar_addr, s_aw_ready, m_aw_len,
    m_ar_len[0], m_ar_len[1], m_ar_len[2]
  };
endmodule
