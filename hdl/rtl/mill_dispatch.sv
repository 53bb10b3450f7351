// Runs a launch: deals the program's instructions to the units' queues, and keeps the status.
//
// A stop, a bus error or an unknown opcode lets the instructions that have begun finish, so that
// no AXI burst is left open, and drops the rest. An opcode whose unit the profile lacks is unknown.
module mill_dispatch
  import mill_pkg::*;
  import mill_step_pkg::*;
#(
    parameter int Multiplier = MulMontgomery
) (
    input  logic                     clk_i,
    input  logic                     rst_i,
    input  control_t                 control_i,
    input  logic                     bus_error_i,
    input  logic                     lanes_busy_i,
    output logic                     start_o,
    output status_t                  status_o,
    output logic         [     31:0] cycles_o,
    output logic         [     31:0] wait_cycles_o,
    output logic         [     31:0] retired_o,
    input  logic                     fetch_valid_i,
    output logic                     fetch_ready_o,
    input  instruction_t             fetched_i,
    input  logic                     fetch_finished_i,
    input  logic                     fetch_at_rest_i,
    output logic         [Units-1:0] valid_o,
    input  logic         [Units-1:0] ready_i,
    output instruction_t             instructions_o  [Units],
    input  logic         [Units-1:0] retire_i
);
  logic [Units-1:0] target, full, empty, at_rest;
  logic [Units-1:0][CountBits-1:0] retired;
  logic unknown, ends;

  always_comb begin
    unique case (fetched_i.opcode)
      OpNop: target = '0;
      OpLoad0: target = 1 << UnitLoad0;
      OpLoad1: target = 1 << UnitLoad1;
      OpExpand: target = Units'(Multiplier == MulMontgomery) << UnitExpand;
      OpStore: target = 1 << UnitStore;
      OpNtt, OpDot, OpPermute, OpJoin, OpWiden:
      target = Units'(block_bits(Multiplier) == 0) << UnitVector;
      OpShiftAdd: target = Units'(block_bits(Multiplier) != 0) << UnitVector;
      default: target = '0;
    endcase
    unknown = fetch_valid_i && target == '0 && fetched_i.opcode != OpNop;
  end

  assign start_o = control_i.start && !status_o.busy;
  assign fetch_ready_o = (target & full) == '0;
  assign ends = &at_rest && fetch_at_rest_i && (status_o.stopped || (fetch_finished_i && &empty));

  for (genvar unit = 0; unit < Units; unit++) begin : gen_queues
    mill_queue u_queue (
        .clk_i,
        .clear_i(rst_i || start_o),
        .stop_i(status_o.stopped),
        .push_i(fetch_valid_i && target[unit] && !full[unit]),
        .instruction_i(fetched_i),
        .full_o(full[unit]),
        .all_retired_i(retired),
        .valid_o(valid_o[unit]),
        .ready_i(ready_i[unit]),
        .instruction_o(instructions_o[unit]),
        .retire_i(retire_i[unit]),
        .retired_o(retired[unit]),
        .empty_o(empty[unit]),
        .at_rest_o(at_rest[unit])
    );
  end

  always_ff @(posedge clk_i) begin
    if (rst_i || start_o) begin
      status_o <= '{busy: !rst_i, default: '0};
      {cycles_o, wait_cycles_o, retired_o} <= '0;
    end else if (status_o.busy) begin
      status_o.busy <= !ends;
      status_o.done <= ends;
      if (control_i.stop || bus_error_i || unknown) status_o.stopped <= 1'b1;
      if (bus_error_i) status_o.bus_error <= 1'b1;
      if (unknown) status_o.bad_opcode <= 1'b1;
      cycles_o <= cycles_o + 1'b1;
      wait_cycles_o <= wait_cycles_o + 32'(!lanes_busy_i);
      retired_o <= retired_o + 32'($countones(retire_i));
    end else if (control_i.acknowledge) begin
      status_o.done <= 1'b0;
    end
  end

  logic unused;
  assign unused = ^control_i.unused;
endmodule
