// Written by `python -m ciphermill_overlay.generate` from isa.py and registers.py.
package mill_pkg;
  localparam int Version = 2;
  localparam int Magic = 49651;
  localparam int InstructionBits = 256;
  localparam int PayloadBits = 172;
  localparam int CountBits = 16;
  localparam int FetchGroup = 4;
  localparam int StepBits = 13;
  localparam int Taps = 15;
  localparam int PositionBits = 12;
  localparam int Units = 5;
  localparam int Spaces = 5;
  localparam int UnitLoad0 = 0;
  localparam int UnitLoad1 = 1;
  localparam int UnitExpand = 2;
  localparam int UnitStore = 3;
  localparam int UnitVector = 4;
  localparam int MulMontgomery = 0;
  localparam int MulSolinas64 = 1;
  localparam int MulSolinas32 = 2;
  localparam int MulFermat32 = 3;
  localparam int MulFermat64 = 4;
  localparam int MulProth = 5;
  localparam int MulShift64 = 6;
  localparam int MulShift128 = 7;
  localparam int MulShift256 = 8;

  typedef enum logic [3:0] {
    OpNop = 4'd0,
    OpLoad0 = 4'd1,
    OpLoad1 = 4'd2,
    OpExpand = 4'd3,
    OpStore = 4'd4,
    OpNtt = 4'd5,
    OpDot = 4'd6,
    OpPermute = 4'd7,
    OpShiftAdd = 4'd8,
    OpJoin = 4'd9,
    OpWiden = 4'd10
  } opcode_e;

  typedef struct packed {
    logic [PayloadBits-1:0] payload;
    logic [Units-1:0][CountBits-1:0] waits;
    opcode_e opcode;
  } instruction_t;

  typedef struct packed {
    logic [46:0] unused;
    logic [31:0] stride;
    logic [31:0] offset;
    logic [2:0] space;
    logic [13:0] row_stride;
    logic [14:0] segments;
    logic [14:0] rows;
    logic [13:0] row;
  } transfer_t;

  typedef struct packed {
    logic [81:0] unused;
    logic [31:0] term;
    logic [13:0] row_stride;
    logic [14:0] segments;
    logic [14:0] rows;
    logic [13:0] row;
  } expand_t;

  typedef struct packed {
    logic [43:0] unused;
    logic spread;
    logic in_rows;
    logic inverse;
    logic [4:0] last_stage;
    logic [4:0] first_stage;
    logic [3:0] size;
    logic [17:0] factors;
    logic [13:0] rows;
    logic [13:0] src;
    logic [13:0] dst;
    logic [50:0] modulus_high;
  } ntt_t;

  typedef struct packed {
    logic [5:0] unused;
    logic carry;
    logic [13:0] addend;
    logic add;
    logic [3:0] period;
    logic [12:0] factor_stride;
    logic by_rows;
    logic [12:0] src_stride;
    logic [7:0] terms;
    logic [17:0] factors;
    logic [13:0] rows;
    logic [13:0] src;
    logic [13:0] dst;
    logic [50:0] modulus_high;
  } dot_t;

  typedef struct packed {
    logic [19:0] unused;
    logic [17:0] step;
    logic [17:0] start;
    logic [4:0] size;
    logic [17:0] factors;
    logic [13:0] rows;
    logic [13:0] src;
    logic [13:0] dst;
    logic [50:0] modulus_high;
  } permute_t;

  typedef struct packed {
    logic [100:0] unused;
    logic add;
    logic [13:0] positions;
    logic [13:0] src_rows;
    logic [13:0] src;
    logic [13:0] rows;
    logic [13:0] dst;
  } shift_add_t;

  typedef struct packed {
    logic [60:0] unused;
    logic [17:0] factors;
    logic [13:0] rows;
    logic [13:0] src;
    logic [13:0] dst;
    logic [50:0] modulus_high;
  } join_words_t;

  typedef struct packed {
    logic [60:0] unused;
    logic [17:0] factors;
    logic [13:0] rows;
    logic [13:0] src;
    logic [13:0] dst;
    logic [50:0] modulus_high;
  } widen_t;

  // Registers, by word address.
  localparam int RegIdentity = 0;
  localparam int RegShape = 1;
  localparam int RegBuild = 2;
  localparam int RegControl = 3;
  localparam int RegStatus = 4;
  localparam int RegCycles = 5;
  localparam int RegWaitCycles = 6;
  localparam int RegRetired = 7;
  localparam int RegProgram = 8;
  localparam int RegLength = 10;
  localparam int RegStreamTerm = 12;
  localparam int RegStreamBlock = 14;
  localparam int RegStreamBits = 15;
  localparam int RegBases = 16;
  localparam int RegRoundKeys = 64;

  typedef struct packed {
    logic [15:0] magic;
    logic [15:0] version;
  } identity_t;

  typedef struct packed {
    logic [11:0] unused;
    logic [3:0] max_burst;
    logic [3:0] port_bits;
    logic [3:0] rows;
    logic [3:0] lanes;
    logic [3:0] word_bits;
  } shape_t;

  typedef struct packed {
    logic [3:0] multiplier;
    logic [7:0] address_bits;
    logic [7:0] dropped_bits;
    logic [11:0] clock_mhz;
  } build_t;

  typedef struct packed {
    logic [28:0] unused;
    logic acknowledge;
    logic stop;
    logic start;
  } control_t;

  typedef struct packed {
    logic [26:0] unused;
    logic bad_opcode;
    logic bus_error;
    logic stopped;
    logic done;
    logic busy;
  } status_t;

  // Last entry first. With a rising range, Yosys would invert each index.
  localparam logic [7:0] Sbox[255:0] = '{
    8'h16, 8'hbb, 8'h54, 8'hb0, 8'h0f, 8'h2d, 8'h99, 8'h41,
    8'h68, 8'h42, 8'he6, 8'hbf, 8'h0d, 8'h89, 8'ha1, 8'h8c,
    8'hdf, 8'h28, 8'h55, 8'hce, 8'he9, 8'h87, 8'h1e, 8'h9b,
    8'h94, 8'h8e, 8'hd9, 8'h69, 8'h11, 8'h98, 8'hf8, 8'he1,
    8'h9e, 8'h1d, 8'hc1, 8'h86, 8'hb9, 8'h57, 8'h35, 8'h61,
    8'h0e, 8'hf6, 8'h03, 8'h48, 8'h66, 8'hb5, 8'h3e, 8'h70,
    8'h8a, 8'h8b, 8'hbd, 8'h4b, 8'h1f, 8'h74, 8'hdd, 8'he8,
    8'hc6, 8'hb4, 8'ha6, 8'h1c, 8'h2e, 8'h25, 8'h78, 8'hba,
    8'h08, 8'hae, 8'h7a, 8'h65, 8'hea, 8'hf4, 8'h56, 8'h6c,
    8'ha9, 8'h4e, 8'hd5, 8'h8d, 8'h6d, 8'h37, 8'hc8, 8'he7,
    8'h79, 8'he4, 8'h95, 8'h91, 8'h62, 8'hac, 8'hd3, 8'hc2,
    8'h5c, 8'h24, 8'h06, 8'h49, 8'h0a, 8'h3a, 8'h32, 8'he0,
    8'hdb, 8'h0b, 8'h5e, 8'hde, 8'h14, 8'hb8, 8'hee, 8'h46,
    8'h88, 8'h90, 8'h2a, 8'h22, 8'hdc, 8'h4f, 8'h81, 8'h60,
    8'h73, 8'h19, 8'h5d, 8'h64, 8'h3d, 8'h7e, 8'ha7, 8'hc4,
    8'h17, 8'h44, 8'h97, 8'h5f, 8'hec, 8'h13, 8'h0c, 8'hcd,
    8'hd2, 8'hf3, 8'hff, 8'h10, 8'h21, 8'hda, 8'hb6, 8'hbc,
    8'hf5, 8'h38, 8'h9d, 8'h92, 8'h8f, 8'h40, 8'ha3, 8'h51,
    8'ha8, 8'h9f, 8'h3c, 8'h50, 8'h7f, 8'h02, 8'hf9, 8'h45,
    8'h85, 8'h33, 8'h4d, 8'h43, 8'hfb, 8'haa, 8'hef, 8'hd0,
    8'hcf, 8'h58, 8'h4c, 8'h4a, 8'h39, 8'hbe, 8'hcb, 8'h6a,
    8'h5b, 8'hb1, 8'hfc, 8'h20, 8'hed, 8'h00, 8'hd1, 8'h53,
    8'h84, 8'h2f, 8'he3, 8'h29, 8'hb3, 8'hd6, 8'h3b, 8'h52,
    8'ha0, 8'h5a, 8'h6e, 8'h1b, 8'h1a, 8'h2c, 8'h83, 8'h09,
    8'h75, 8'hb2, 8'h27, 8'heb, 8'he2, 8'h80, 8'h12, 8'h07,
    8'h9a, 8'h05, 8'h96, 8'h18, 8'hc3, 8'h23, 8'hc7, 8'h04,
    8'h15, 8'h31, 8'hd8, 8'h71, 8'hf1, 8'he5, 8'ha5, 8'h34,
    8'hcc, 8'hf7, 8'h3f, 8'h36, 8'h26, 8'h93, 8'hfd, 8'hb7,
    8'hc0, 8'h72, 8'ha4, 8'h9c, 8'haf, 8'ha2, 8'hd4, 8'had,
    8'hf0, 8'h47, 8'h59, 8'hfa, 8'h7d, 8'hc9, 8'h82, 8'hca,
    8'h76, 8'hab, 8'hd7, 8'hfe, 8'h2b, 8'h67, 8'h01, 8'h30,
    8'hc5, 8'h6f, 8'h6b, 8'hf2, 8'h7b, 8'h77, 8'h7c, 8'h63
  };
endpackage
