// Ibex with its register file of flip-flops. Inputs that are left open are 0: there is no interrupt and no debugger.
module isalab_core #(
    parameter logic [31:0] VECTORS = 0
) (
    input  logic        clk, rst_n, fetch_valid, data_valid,
    input  logic [31:0] fetch_answer, data_answer,
    output logic        fetch_request, data_request, data_write, decoding, leaves,
    output logic [ 3:0] data_bytes,
    output logic [31:0] fetch_address, data_address, stored, pc, instruction
);
  logic [4:0] read_a, read_b, written;
  logic [31:0] value_a, value_b, result;
  logic writes;

  ibex_core #(
      .RV32M(ibex_pkg::`ISALAB_MULTIPLIER),
      .RV32B(ibex_pkg::`ISALAB_BIT_MANIPULATION),
      .BranchTargetALU(`ISALAB_BRANCH_TARGET_ALU),
      .WritebackStage(`ISALAB_WRITEBACK_STAGE)
  ) core (
      .clk_i(clk),
      .rst_ni(rst_n),
      .fetch_enable_i(ibex_pkg::IbexMuBiOn),
      .boot_addr_i(VECTORS),
      .instr_req_o(fetch_request),
      .instr_gnt_i(1'b1),
      .instr_addr_o(fetch_address),
      .instr_rvalid_i(fetch_valid),
      .instr_rdata_i(fetch_answer),
      .data_req_o(data_request),
      .data_gnt_i(1'b1),
      .data_we_o(data_write),
      .data_be_o(data_bytes),
      .data_addr_o(data_address),
      .data_wdata_o(stored),
      .data_rvalid_i(data_valid),
      .data_rdata_i(data_answer),
      .rf_raddr_a_o(read_a),
      .rf_rdata_a_ecc_i(value_a),
      .rf_raddr_b_o(read_b),
      .rf_rdata_b_ecc_i(value_b),
      .rf_we_wb_o(writes),
      .rf_waddr_wb_o(written),
      .rf_wdata_wb_ecc_o(result)
  );

  ibex_register_file_ff registers (
      .clk_i(clk),
      .rst_ni(rst_n),
      .raddr_a_i(read_a),
      .rdata_a_o(value_a),
      .raddr_b_i(read_b),
      .rdata_b_o(value_b),
      .we_a_i(writes),
      .waddr_a_i(written),
      .wdata_a_i(result)
  );

  assign decoding = core.instr_valid_id;
  // With a writeback stage, the core does not call a system call done.
  assign leaves = core.instr_id_done || (decoding && instruction == 32'h73 && core.ready_wb);
  assign pc = core.pc_id;
  assign instruction = core.instr_rdata_id;
endmodule

// The core leaves this cell to its user.
module prim_buf #(
    parameter int Width = 1
) (
    input  logic [Width-1:0] in_i,
    output logic [Width-1:0] out_o
);
  assign out_o = in_i;
endmodule
