// The on-chip memory: Rows rows in four banks. mill_banks has the rules for its ports.
//
// Read data comes three cycles after its request, and is zero for a lanes' port that did not
// read. The lanes' write data comes one cycle after its request, and a read requested one cycle
// after any write data sees it.
module mill_scratchpad #(
    parameter int RowWidth = 512,
    parameter int RowBits  = 13
) (
    input  logic                clk_i,
    input  logic                rst_i,
    input  logic [         2:0] read_i,
    input  logic [ RowBits-1:0] read_row_i  [3],
    output logic [RowWidth-1:0] read_data_o [3],
    input  logic                bubble_i,
    output logic                hold_o,
    input  logic                store_valid_i,
    output logic                store_ready_o,
    input  logic [ RowBits-1:0] store_row_i,
    output logic [RowWidth-1:0] store_data_o,
    input  logic [         1:0] write_i,
    input  logic [ RowBits-1:0] write_row_i [2],
    input  logic [RowWidth-1:0] write_data_i[2],
    input  logic                inbox_valid_i,
    output logic                inbox_ready_o,
    input  logic [ RowBits-1:0] inbox_row_i,
    input  logic                inbox_parity_i,
    input  logic [RowWidth-1:0] inbox_data_i
);
  // More than a Zynq-7020 or a K26 has in block RAM goes to UltraRAM. Only synthesis reads this.
  /* verilator lint_off UNUSEDPARAM */
  localparam Style = RowWidth << RowBits > 1 << 22 ? "ultra" : "block";
  /* verilator lint_on UNUSEDPARAM */

  logic [1:0] port_bank[4], write_source[4];
  logic [3:0] bank_read, bank_write;
  logic [RowBits-3:0] read_index[4], write_index[4];
  logic [RowWidth-1:0] bank_data[4];

  mill_banks #(
      .RowBits(RowBits)
  ) u_banks (
      .*,
      .port_bank_o(port_bank),
      .bank_read_o(bank_read),
      .read_index_o(read_index),
      .bank_write_o(bank_write),
      .write_index_o(write_index),
      .write_source_o(write_source)
  );

  for (genvar bank = 0; bank < 4; bank++) begin : gen_banks
    // No program reads a row in the cycle of its write, so synthesis need add no logic for that.
    (* ram_style = Style, no_rw_check *) logic [RowWidth-1:0] rows_q[1 << (RowBits - 2)];
    logic [RowWidth-1:0] incoming_q, outgoing_q;
    logic [RowBits-3:0] read_index_q, write_index_q;
    logic read_q, write_q;

    assign bank_data[bank] = outgoing_q;

    always_ff @(posedge clk_i) begin
      if (read_q) outgoing_q <= rows_q[read_index_q];
      if (write_q) rows_q[write_index_q] <= incoming_q;
      if (write_source[bank][1]) incoming_q <= inbox_data_i;
      else incoming_q <= write_data_i[write_source[bank][0]];
      read_q <= bank_read[bank];
      write_q <= bank_write[bank];
      read_index_q <= read_index[bank];
      write_index_q <= write_index[bank];
    end
  end

  // Each port's request, one and two cycles on.
  logic [1:0][3:0] wanted_q;
  logic [1:0][3:0][1:0] source_q;

  always_ff @(posedge clk_i) begin
    wanted_q <= {wanted_q[0], store_valid_i, hold_o ? 3'b0 : read_i};
    source_q <= {source_q[0], port_bank[3], port_bank[2], port_bank[1], port_bank[0]};
    for (int port = 0; port < 3; port++) begin
      if (wanted_q[1][port]) read_data_o[port] <= bank_data[source_q[1][port]];
      else read_data_o[port] <= '0;
    end
    if (wanted_q[1][3]) store_data_o <= bank_data[source_q[1][3]];
  end
endmodule
