// Joins a Zynq-7000's general-purpose port (s_*, AXI3) to the overlay's registers (m_*, AXI4-Lite).
//
// Serves one burst at a time, a word at a time, and answers with the burst's ID. Every burst counts
// as INCR, of whole words. All outputs come from registers.
//
// Address bit 16 selects an interrupt controller instead. pynq finds an interrupt only behind one,
// so this has those registers of AMD's AXI Interrupt Controller that pynq uses, for one input. It
// latches nothing, since the overlay holds `irq_i` until the driver acknowledges it there.
module mill_control_port (
    input  logic        clk_i,
    input  logic        rst_i,
    input  logic        irq_i,
    output logic        irq_o,
    input  logic [11:0] s_aw_id_i,
    input  logic [16:2] s_aw_addr_i,
    input  logic        s_aw_valid_i,
    output logic        s_aw_ready_o,
    input  logic [31:0] s_w_data_i,
    input  logic        s_w_last_i,
    input  logic        s_w_valid_i,
    output logic        s_w_ready_o,
    output logic        s_b_valid_o,
    input  logic        s_b_ready_i,
    input  logic [11:0] s_ar_id_i,
    input  logic [16:2] s_ar_addr_i,
    input  logic [ 3:0] s_ar_len_i,
    input  logic        s_ar_valid_i,
    output logic        s_ar_ready_o,
    output logic [31:0] s_r_data_o,
    output logic        s_r_last_o,
    output logic        s_r_valid_o,
    input  logic        s_r_ready_i,
    output logic [11:0] s_id_o,        // of both B and R
    output logic [11:0] m_addr_o,      // of both AW and AR
    output logic [31:0] m_w_data_o,
    output logic        m_w_valid_o,   // of both AW and W, which the registers take together
    input  logic        m_w_ready_i,
    input  logic        m_b_valid_i,   // B and R are always taken at once
    output logic        m_ar_valid_o,
    input  logic        m_ar_ready_i,
    input  logic [31:0] m_r_data_i,
    input  logic        m_r_valid_i
);
  // The interrupt controller's registers, by word address.
  localparam logic [9:0] Status = 0, Pending = 1, Enable = 2, SetEnable = 4, ClearEnable = 5;
  localparam logic [9:0] MasterEnable = 7;

  logic [9:0] word_q;
  logic [3:0] reads_left_q;
  logic busy_q, controller_q, last_write_q, controller_write_q, controller_read_q;
  logic enable_q, master_enable_q;
  logic writes, written, read_q, answered, next_read, controller_bit;

  assign m_addr_o = {word_q, 2'b0};
  assign writes = s_w_valid_i && s_w_ready_o;
  assign written = m_b_valid_i || controller_write_q;
  assign next_read = s_r_valid_o && s_r_ready_i && !s_r_last_o;
  assign answered = m_r_valid_i || controller_read_q;

  always_comb begin
    unique case (word_q)
      Status: controller_bit = irq_i;
      Pending: controller_bit = irq_i && enable_q;
      Enable: controller_bit = enable_q;
      MasterEnable: controller_bit = master_enable_q;
      default: controller_bit = 1'b0;
    endcase
  end

  always_ff @(posedge clk_i) begin
    if (s_aw_ready_o) begin
      {s_id_o, controller_q, word_q} <= {s_aw_id_i, s_aw_addr_i[16], s_aw_addr_i[11:2]};
    end else if (s_ar_ready_o) begin
      {s_id_o, controller_q, word_q} <= {s_ar_id_i, s_ar_addr_i[16], s_ar_addr_i[11:2]};
    end else if (written || answered) begin
      word_q <= word_q + 1'b1;
    end
    if (s_ar_ready_o) reads_left_q <= s_ar_len_i;
    if (s_w_ready_o) {m_w_data_o, last_write_q} <= {s_w_data_i, s_w_last_i};
    if (answered) begin
      s_r_data_o   <= controller_q ? 32'(controller_bit) : m_r_data_i;
      s_r_last_o   <= reads_left_q == '0;
      reads_left_q <= reads_left_q - 1'b1;
    end

    if (controller_write_q) begin
      if (word_q == Enable) enable_q <= m_w_data_o[0];
      if (word_q == SetEnable && m_w_data_o[0]) enable_q <= 1'b1;
      if (word_q == ClearEnable && m_w_data_o[0]) enable_q <= 1'b0;
      if (word_q == MasterEnable) master_enable_q <= m_w_data_o[0];
    end
    irq_o <= irq_i && enable_q && master_enable_q;

    s_aw_ready_o <= !busy_q && s_aw_valid_i;
    s_ar_ready_o <= !busy_q && !s_aw_valid_i && s_ar_valid_i;
    if (!busy_q) busy_q <= s_aw_valid_i || s_ar_valid_i;
    else if (s_b_valid_o) busy_q <= !s_b_ready_i;
    else if (s_r_valid_o && s_r_last_o) busy_q <= !s_r_ready_i;

    s_w_ready_o <= s_aw_ready_o || (written && !last_write_q) || (s_w_ready_o && !s_w_valid_i);
    m_w_valid_o <= (writes && !controller_q) || (m_w_valid_o && !m_w_ready_i);
    controller_write_q <= writes && controller_q;
    s_b_valid_o <= (written && last_write_q) || (s_b_valid_o && !s_b_ready_i);

    read_q <= s_ar_ready_o || next_read;
    m_ar_valid_o <= (read_q && !controller_q) || (m_ar_valid_o && !m_ar_ready_i);
    controller_read_q <= read_q && controller_q;
    s_r_valid_o <= answered || (s_r_valid_o && !s_r_ready_i);

    if (rst_i) begin
      {busy_q, enable_q, master_enable_q, read_q, controller_write_q, controller_read_q} <= '0;
      {s_aw_ready_o, s_w_ready_o, s_b_valid_o, s_ar_ready_o, s_r_valid_o} <= '0;
      {m_w_valid_o, m_ar_valid_o} <= '0;
    end
  end

  logic unused;
  assign unused = ^{s_aw_addr_i[15:12], s_ar_addr_i[15:12]};
endmodule
