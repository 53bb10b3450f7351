// The scratchpad's address side: which port has which bank, in each cycle.
//
// There are four banks, each with one read and one write port. A row's bank is its half (the top
// address bit) and the parity of its other bits. A step of the lanes reads up to three rows: u;
// v, which differs from u in one bit below the top; and w, from the half that v is not in. These
// never share a bank, and nor do its two results. Stores and the inbox take the banks left over.
// A store that has waited Patience cycles takes its bank and holds the step back.
module mill_banks #(
    parameter int RowBits = 13
) (
    input  logic               clk_i,
    input  logic               rst_i,
    // Reads by the lanes: u, v, w. They happen unless `hold_o`.
    input  logic [        2:0] read_i,
    input  logic [RowBits-1:0] read_row_i    [3],
    input  logic               bubble_i,
    output logic               hold_o,
    input  logic               store_valid_i,
    output logic               store_ready_o,
    input  logic [RowBits-1:0] store_row_i,
    // Writes by the lanes, which always happen, in the cycle after this notice.
    input  logic [        1:0] write_i,
    input  logic [RowBits-1:0] write_row_i   [2],
    input  logic               inbox_valid_i,
    output logic               inbox_ready_o,
    input  logic [RowBits-1:0] inbox_row_i,
    input  logic               inbox_parity_i,  // of all but the top bit of its row
    // The bank of u, v, w and the store, and what each bank does.
    output logic [        1:0] port_bank_o   [4],
    output logic [        3:0] bank_read_o,
    output logic [RowBits-3:0] read_index_o  [4],
    output logic [        3:0] bank_write_o,
    output logic [RowBits-3:0] write_index_o [4],
    output logic [        1:0] write_source_o[4]   // a result of the lanes, or 2 for the inbox
);
  localparam logic [1:0] Patience = 2'd3;

  function automatic logic [1:0] bank_of(logic [RowBits-1:0] row);
    return {row[RowBits-1], ^row[RowBits-2:0]};
  endfunction

  logic [1:0] waited_q, inbox_bank;
  logic [3:0] lanes_read, lanes_write_q, second_q;
  logic [RowBits-3:0] result_index_q[2];
  logic contested;

  always_comb begin
    lanes_read = '0;
    for (int port = 0; port < 3; port++) begin
      port_bank_o[port] = bank_of(read_row_i[port]);
      lanes_read |= 4'(read_i[port]) << port_bank_o[port];
    end
    port_bank_o[3] = bank_of(store_row_i);

    contested = lanes_read[port_bank_o[3]];
    hold_o = bubble_i || waited_q == Patience;
    store_ready_o = hold_o || !contested;
    inbox_bank = {inbox_row_i[RowBits-1], inbox_parity_i};
    inbox_ready_o = !lanes_write_q[inbox_bank];

    bank_read_o = hold_o ? '0 : lanes_read;
    bank_write_o = lanes_write_q | 4'(inbox_valid_i) << inbox_bank;
    for (int bank = 0; bank < 4; bank++) begin
      read_index_o[bank] = store_row_i[RowBits-2:1];
      for (int port = 0; port < 3; port++) begin
        if (!hold_o && read_i[port] && port_bank_o[port] == 2'(bank)) begin
          read_index_o[bank] = read_row_i[port][RowBits-2:1];
        end
      end
      write_source_o[bank] = {!lanes_write_q[bank], second_q[bank]};
      write_index_o[bank] =
          lanes_write_q[bank] ? result_index_q[second_q[bank]] : inbox_row_i[RowBits-2:1];
    end
    bank_read_o |= 4'(store_valid_i) << port_bank_o[3];
  end

  always_ff @(posedge clk_i) begin
    automatic logic [3:0] second = 4'(write_i[1]) << bank_of(write_row_i[1]);
    second_q <= second;
    lanes_write_q <= second | 4'(write_i[0]) << bank_of(write_row_i[0]);
    for (int port = 0; port < 2; port++) result_index_q[port] <= write_row_i[port][RowBits-2:1];
    waited_q <= !rst_i && store_valid_i && !store_ready_o ? waited_q + 1'b1 : '0;
  end

  logic unused;
  assign unused = inbox_row_i[0];
endmodule
