// mill_zynq, or its netlist, with mill_top's ports in the processor's place: for the C++ harness.
//
// The harness's addresses have 12 bits, so those from 0x800 go to the interrupt controller, and
// 0xffc reads the processor's interrupt pins. A wrong ID spoils what is read, and a burst of the
// wrong kind gets an address that the memory refuses.
`define PS u_chip.u_processor

module simulated_board #(
    parameter int Multiplier = 0,
    parameter int WordBits = 0,
    parameter int DroppedBits = 0,
    parameter int Lanes = 0,
    parameter int Rows = 0,
    parameter int PortBits = 0,
    parameter int MaxBurst = 0,
    parameter int AddressBits = 0,
    parameter int ClockMhz = 0
) (
    input  logic                   clk_i,
    input  logic                   rst_i,
    output logic                   irq_o,
    input  logic [           11:0] s_aw_addr_i,
    input  logic                   s_aw_valid_i,
    output logic                   s_aw_ready_o,
    input  logic [           31:0] s_w_data_i,
    input  logic                   s_w_valid_i,
    output logic                   s_w_ready_o,
    output logic                   s_b_valid_o,
    input  logic                   s_b_ready_i,
    input  logic [           11:0] s_ar_addr_i,
    input  logic                   s_ar_valid_i,
    output logic                   s_ar_ready_o,
    output logic [           31:0] s_r_data_o,
    output logic                   s_r_valid_o,
    input  logic                   s_r_ready_i,
    output logic [AddressBits-1:0] m_ar_addr_o [3],
    output logic [            7:0] m_ar_len_o  [3],
    output logic [            2:0] m_ar_valid_o,
    input  logic [            2:0] m_ar_ready_i,
    input  logic [   PortBits-1:0] m_r_data_i  [3],
    input  logic [            1:0] m_r_resp_i  [3],
    input  logic [            2:0] m_r_last_i,
    input  logic [            2:0] m_r_valid_i,
    output logic [            2:0] m_r_ready_o,
    output logic [AddressBits-1:0] m_aw_addr_o,
    output logic [            7:0] m_aw_len_o,
    output logic                   m_aw_valid_o,
    input  logic                   m_aw_ready_i,
    output logic [   PortBits-1:0] m_w_data_o,
    output logic                   m_w_last_o,
    output logic                   m_w_valid_o,
    input  logic                   m_w_ready_i,
    input  logic [            1:0] m_b_resp_i,
    input  logic                   m_b_valid_i,
    output logic                   m_b_ready_o
);
`ifdef NETLIST
  mill_zynq u_chip ();
`else
  mill_zynq #(
      .Multiplier(Multiplier),
      .WordBits(WordBits),
      .DroppedBits(DroppedBits),
      .Lanes(Lanes),
      .Rows(Rows),
      .PortBits(PortBits),
      .MaxBurst(MaxBurst),
      .AddressBits(AddressBits),
      .ClockMhz(ClockMhz)
  ) u_chip ();
`endif

  function automatic logic [31:0] mapped(logic [11:0] offset);
    return {15'h2000, offset[11], 5'b0, offset[10:0]};
  endfunction

  function automatic logic [31:0] checked(logic [31:0] address, logic [1:0] size, logic [1:0] burst,
                                          logic clock);
    return size == 2'd3 && burst == 2'd1 && clock == clk_i ? address : '1;
  endfunction

  assign `PS.FCLKCLK = 4'(clk_i);
  assign `PS.FCLKRESETN = 4'(!rst_i);
  assign irq_o = `PS.IRQF2P[0];

  // The harness offers an address and its data until both are taken. Each burst has a new ID.
  logic addressed_q;
  logic [11:0] id_q;

  always_ff @(posedge clk_i) begin
    addressed_q <= s_aw_valid_i && (addressed_q || `PS.MAXIGP0AWREADY);
    if (s_b_valid_o || s_r_valid_o) id_q <= id_q + 12'h9e3;
  end

  assign {`PS.MAXIGP0AWID, `PS.MAXIGP0AWADDR} = {id_q, mapped(s_aw_addr_i)};
  assign `PS.MAXIGP0AWVALID = s_aw_valid_i && !addressed_q;
  assign {`PS.MAXIGP0WDATA, `PS.MAXIGP0WLAST, `PS.MAXIGP0WVALID} = {s_w_data_i, 1'b1, s_w_valid_i};
  assign {s_aw_ready_o, s_w_ready_o} = {2{`PS.MAXIGP0WREADY}};
  assign {s_b_valid_o, `PS.MAXIGP0BREADY} = {`PS.MAXIGP0BVALID, s_b_ready_i};
  assign {`PS.MAXIGP0ARID, `PS.MAXIGP0ARADDR, `PS.MAXIGP0ARLEN} = {id_q, mapped(s_ar_addr_i), 4'd0};
  assign {`PS.MAXIGP0ARVALID, s_ar_ready_o} = {s_ar_valid_i, `PS.MAXIGP0ARREADY};
  assign {s_r_valid_o, `PS.MAXIGP0RREADY} = {`PS.MAXIGP0RVALID, s_r_ready_i};

  always_comb begin
    s_r_data_o = s_ar_addr_i == 12'hffc ? 32'(`PS.IRQF2P) : `PS.MAXIGP0RDATA;
    if ({`PS.MAXIGP0RID, `PS.MAXIGP0BID} != {2{id_q}}) s_r_data_o = '1;
    if (!`PS.MAXIGP0RLAST || `PS.MAXIGP0ACLK != clk_i) s_r_data_o = '1;
  end

  assign m_ar_addr_o[0] = checked(
      `PS.SAXIHP1ARADDR, `PS.SAXIHP1ARSIZE, `PS.SAXIHP1ARBURST, `PS.SAXIHP1ACLK);
  assign {m_ar_len_o[0], m_ar_valid_o[0]} = 9'({`PS.SAXIHP1ARLEN, `PS.SAXIHP1ARVALID});
  assign {`PS.SAXIHP1ARREADY, m_r_ready_o[0]} = {m_ar_ready_i[0], `PS.SAXIHP1RREADY};
  assign {`PS.SAXIHP1RDATA, `PS.SAXIHP1RRESP} = {m_r_data_i[0], m_r_resp_i[0]};
  assign {`PS.SAXIHP1RLAST, `PS.SAXIHP1RVALID} = {m_r_last_i[0], m_r_valid_i[0]};

  assign m_ar_addr_o[1] = checked(
      `PS.SAXIHP0ARADDR, `PS.SAXIHP0ARSIZE, `PS.SAXIHP0ARBURST, `PS.SAXIHP0ACLK);
  assign {m_ar_len_o[1], m_ar_valid_o[1]} = 9'({`PS.SAXIHP0ARLEN, `PS.SAXIHP0ARVALID});
  assign {`PS.SAXIHP0ARREADY, m_r_ready_o[1]} = {m_ar_ready_i[1], `PS.SAXIHP0RREADY};
  assign {`PS.SAXIHP0RDATA, `PS.SAXIHP0RRESP} = {m_r_data_i[1], m_r_resp_i[1]};
  assign {`PS.SAXIHP0RLAST, `PS.SAXIHP0RVALID} = {m_r_last_i[1], m_r_valid_i[1]};

  assign m_ar_addr_o[2] = checked(
      `PS.SAXIHP2ARADDR, `PS.SAXIHP2ARSIZE, `PS.SAXIHP2ARBURST, `PS.SAXIHP2ACLK);
  assign {m_ar_len_o[2], m_ar_valid_o[2]} = 9'({`PS.SAXIHP2ARLEN, `PS.SAXIHP2ARVALID});
  assign {`PS.SAXIHP2ARREADY, m_r_ready_o[2]} = {m_ar_ready_i[2], `PS.SAXIHP2RREADY};
  assign {`PS.SAXIHP2RDATA, `PS.SAXIHP2RRESP} = {m_r_data_i[2], m_r_resp_i[2]};
  assign {`PS.SAXIHP2RLAST, `PS.SAXIHP2RVALID} = {m_r_last_i[2], m_r_valid_i[2]};

  assign m_aw_addr_o = checked(
      `PS.SAXIHP3AWADDR, `PS.SAXIHP3AWSIZE, `PS.SAXIHP3AWBURST, `PS.SAXIHP3ACLK);
  assign {m_aw_len_o, m_aw_valid_o} = 9'({`PS.SAXIHP3AWLEN, `PS.SAXIHP3AWVALID});
  assign {`PS.SAXIHP3AWREADY, `PS.SAXIHP3WREADY} = {m_aw_ready_i, m_w_ready_i};
  assign m_w_data_o = &`PS.SAXIHP3WSTRB ? `PS.SAXIHP3WDATA : '1;
  assign {m_w_last_o, m_w_valid_o} = {`PS.SAXIHP3WLAST, `PS.SAXIHP3WVALID};
  assign {`PS.SAXIHP3BRESP, `PS.SAXIHP3BVALID} = {m_b_resp_i, m_b_valid_i};
  assign m_b_ready_o = `PS.SAXIHP3BREADY;
endmodule
