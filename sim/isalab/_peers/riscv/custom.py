"""Adds custom instructions to a copy of CV32E40P's Verilog."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from isalab._base.errors import InputError, UnsuitableError
from isalab._ext import to_verilog
from isalab._ext.definition import Definition, Instruction
from isalab._ext.encoding import Encoding, Extensions
from isalab._ext.operands import Operand
from isalab._peers import templates
from isalab._peers.riscv.designs import HERE

_READ_PORTS = "abc"
# Its low bits are those of a compressed instruction, so no word of a program reaches the decoder with it.
_STAND_IN_OPCODE = "7'b0000001"
_MULTIPLIES = Encoding(0xFE00_407F, 0x0200_0033, {"r": 31 << 7, "kind": 3 << 12, "a": 31 << 15, "b": 31 << 20})

_DECODER_CASE = f"""{_STAND_IN_OPCODE}: begin
        {{rega_used_o, regb_used_o, regc_used_o}} = '1;
        regc_mux_o = REGC_S4;
        regfile_alu_we = instr_rdata_i[12];
      end
      """
_INSTANCE = """logic isalab_ready, isalab_overwrites_load, isalab_owes_jump_base;
  logic [5:0] isalab_target;
  logic [31:0] isalab_result;
  isalab_unit isalab_unit_i (
      .clk, .rst_n, .instruction(instr_rdata_i), .stand_in(instr), .issues(id_valid_o && is_decoding_o),
      .load_target(regfile_waddr_ex_o), .overwrites_load(isalab_overwrites_load),
      .jump_base(regfile_addr_ra_id), .owes_jump_base(isalab_owes_jump_base),
      .a(alu_operand_a_ex_o), .b(alu_operand_b_ex_o), .c(alu_operand_c_ex_o),
      .core_ready(ex_ready_i), .core_target(regfile_alu_waddr_fw_i), .core_result(regfile_alu_wdata_fw_i),
      .ready(isalab_ready), .target(isalab_target), .result(isalab_result)
  );"""


class _Edit(NamedTuple):
    old: str
    new: str
    places: int = 1


def _before(anchor: str, added: str) -> _Edit:
    return _Edit(anchor, added + anchor)


def _widened(condition: str, signal: str) -> _Edit:
    return _Edit(condition, f"({condition} || {signal})")


_EDITS = {
    "cv32e40p_decoder.sv": [_before("OPCODE_JAL: begin", _DECODER_CASE)],
    "cv32e40p_id_stage.sv": [
        # All that the decode stage hears from the execute stage goes through the unit.
        _Edit("(regfile_alu_waddr_fw_i", "(isalab_target", 4),
        _Edit("= regfile_alu_wdata_fw_i", "= isalab_result", 3),
        _Edit("(regfile_alu_wdata_fw_i", "(isalab_result"),
        _Edit("else if (ex_ready_i)", "else if (isalab_ready)"),
        _Edit("& ex_ready_i", "& isalab_ready"),
        _Edit("assign instr = instr_rdata_i;", _INSTANCE),
        _before(".reg_d_alu_is_reg_a_i(", ".isalab_overwrites_load, .isalab_owes_jump_base, "),
    ],
    "cv32e40p_controller.sv": [
        _before("reg_d_alu_is_reg_a_i,", "isalab_overwrites_load, isalab_owes_jump_base, "),
        _widened("(regfile_waddr_ex_i == regfile_alu_waddr_id_i)", "isalab_overwrites_load"),
        _widened("((regfile_alu_we_fw_i == 1'b1) && (reg_d_alu_is_reg_a_i == 1'b1))", "isalab_owes_jump_base"),
    ],
}


def _bits(encoding: Encoding, name: str, word: str) -> str:
    runs = [f"{word}[{lowest + length - 1}:{lowest}]" for _, length, lowest in encoding.runs(name)]
    return "{" + ", ".join(reversed(runs)) + "}"


@dataclass(frozen=True)
class _Register:
    encoding: Encoding
    operand: Operand
    half: int

    def of(self, word: str) -> str:
        """Its number, in the instruction that this signal holds."""
        return f"5'({_bits(self.encoding, self.operand.name, word)} + 5'd{self.half})"


class _Write(NamedTuple):
    register: _Register
    value: str


class _Added:
    """One instruction, as the unit's template needs it."""

    def __init__(self, number: int, instruction: Instruction, encoding: Encoding) -> None:
        self.number, self.name, self.outputs = number, instruction.name, instruction.outputs
        self.mask, self.bits = encoding.mask, encoding.bits
        self._reads, written = (
            [_Register(encoding, operand, half) for operand in side for half in range(operand.registers)]
            for side in (instruction.inputs, instruction.outputs)
        )
        self.writes = [_Write(own, f"out{number}_{own.operand.name}[{32 * own.half} +: 32]") for own in written]

        def value(operand: Operand) -> str:
            if operand.kind == "state":
                return f"state_{operand.name}"
            if operand.kind == "immediate":
                return _bits(encoding, operand.name, "word")
            ports = [_READ_PORTS[at] for at, own in enumerate(self._reads) if own.operand == operand]
            return "{" + ", ".join(reversed(ports)) + "}"

        self.connections = [f".{own.name}_in({value(own)})" for own in instruction.inputs]
        self.connections += [f".{own.name}_out(out{number}_{own.name})" for own in instruction.outputs]

    def sources(self, word: str) -> list[str]:
        """A port that it does not need reads x0."""
        return [own.of(word) for own in self._reads] + ["5'd0"] * (len(_READ_PORTS) - len(self._reads))


def _flaw(instruction: Instruction, encoding: Encoding) -> tuple[str, str] | None:
    """The key of its file that the core cannot serve, and why."""
    if (reads := sum(operand.registers for operand in instruction.inputs)) > len(_READ_PORTS):
        return "inputs", f"it reads {reads} registers, and the core has {len(_READ_PORTS)} read ports"
    if instruction.accesses:
        return "semantics", "it loads or stores, and the unit that isalab adds has no port to memory"
    if instruction.definition.file.carry:
        return "carry", "the core has no carry flag"
    if encoding.bytes != 4:
        return "encoding", "the core's decoder of compressed instructions would refuse it"
    return None


def instructions(extensions: Extensions) -> list[Instruction]:
    """Those to add, in the order of their numbers. One that an ELF file was built without matches no word."""
    for instruction in extensions.instructions:
        if flaw := _flaw(instruction, extensions.encodings[instruction.name]):
            where = instruction.definition.document.where(flaw[0])
            raise UnsuitableError(f"{where}: {instruction.name} cannot be added to the RTL of cv32e40p: {flaw[1]}")
    return [own for own in extensions.instructions if extensions.encodings[own.name].mask]


@functools.cache
def _multiplier() -> Instruction:
    return Definition.read(HERE / "isalab_multiplier.toml").at(32)


def extended(files: Mapping[str, str], extensions: Extensions) -> dict[str, str]:
    """The core's files with the enabled instructions, and after them a multiplier that can stand in for its own."""
    edited = dict(files)
    wanted = {own: extensions.encodings[own.name] for own in instructions(extensions)} | {_multiplier(): _MULTIPLIES}
    for name, edits in _EDITS.items():
        for old, new, places in edits:
            if edited.get(name, "").count(old) != places:
                raise InputError(f"{name} is not as its package has it: pip install --force-reinstall 'isalab[rtl]'")
            edited[name] = edited[name].replace(old, new)
    unit = templates.render(
        "riscv/custom_unit.sv.j2",
        added=[_Added(number, own, wanted[own]) for number, own in enumerate(wanted)],
        states=dict.fromkeys(state for own in wanted for state in own.state),
        stand_in_opcode=_STAND_IN_OPCODE,
    )
    return edited | {"isalab_unit.sv": unit} | {f"ext_{own.name}.sv": to_verilog.export(own) for own in wanted}
