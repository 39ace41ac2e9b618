// Runs one program on a core's Verilog, serves its system calls, and counts cycles at the core's decode stage.
//
// usage: model ENTRY STACK FUNCTION [START LENGTH]... [+PLUSARG]...
// `memory.bin` has what memory holds at first: a start, a length and the bytes, again and again. FUNCTION is the address
// of the one to measure, or `all`. The counts, and each part of memory that was asked for, go to `report.txt`.

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "Vtop.h"

namespace {

using Word = uint32_t;

// Far more than the longest latency that a core file can give.
constexpr uint64_t MOST_IDLE_CYCLES = 100000;

template <typename... Arguments>
[[noreturn]] void fail(const char* format, Arguments... arguments) {
    std::fputs("fault: ", stderr);
    std::fprintf(stderr, format, arguments...);
    std::fputc('\n', stderr);
    std::exit(1);
}

FILE* opened(const char* name, const char* mode) {
    FILE* file = std::fopen(name, mode);
    if (!file) fail("could not open %s", name);
    return file;
}

// All 4 GiB, which hold zeros until they are written.
class Memory {
    using Page = std::array<Word, 1 << 14>;
    std::vector<std::unique_ptr<Page>> pages{1 << 16};

public:
    Word word(Word address) const {
        const auto& page = pages[address >> 16];
        return page ? (*page)[(address & 0xffff) / 4] : 0;
    }

    uint8_t byte(Word address) const { return word(address) >> 8 * (address % 4); }

    void store(Word address, Word value, unsigned enabled_bytes = 0xf) {
        auto& page = pages[address >> 16];
        if (!page) page = std::make_unique<Page>();
        Word mask = 0;
        for (unsigned at = 0; at < 4; at++) mask |= (enabled_bytes >> at & 1) * (0xffu << 8 * at);
        Word& old = (*page)[(address & 0xffff) / 4];
        old = (old & ~mask) | (value & mask);
    }

    void load(FILE* image) {
        for (Word header[2]; std::fread(header, sizeof header, 1, image) == 1;)
            for (Word address = header[0]; address != header[0] + header[1]; address++)
                store(address, Word(std::fgetc(image)) * 0x01010101, 1 << address % 4);
    }
};

// What runs before the program, and in place of a kernel. It lies at the top of memory, within reach of x0.
namespace firmware {

constexpr Word START = 0xfffffe00, VECTORS = 0xffffff00, BOOT = VECTORS + 0x80;
// Its mailbox. A store to CAUSE asks the bench to act, and the answer is in FIRST.
enum Box : Word { FIRST = START, SECOND = START + 4, THIRD = START + 8, CALL = START + 12, PLACE = START + 16,
                  CAUSE = START + 20, STACK = START + 24, MACHINE_MODE = START + 28 };
enum Register : Word { ZERO = 0, SP = 2, A0 = 10, A1 = 11, A2 = 12, A7 = 17 };
enum Csr : Word { MSTATUS = 0x300, MEPC = 0x341, MCAUSE = 0x342 };

constexpr Word i_type(Word opcode, Word funct3, Word rd, Word rs1, Word immediate) {
    return immediate << 20 | rs1 << 15 | funct3 << 12 | rd << 7 | opcode;
}
constexpr Word lw(Register rd, Box box) { return i_type(0x03, 2, rd, ZERO, box); }
constexpr Word sw(Register rs, Box box) { return i_type(0x23, 2, box & 31, ZERO, (box & ~31u) | rs); }
constexpr Word addi(Register rd, Register rs, Word immediate) { return i_type(0x13, 0, rd, rs, immediate); }
constexpr Word csrr(Register rd, Csr csr) { return i_type(0x73, 2, rd, ZERO, csr); }
constexpr Word csrw(Csr csr, Register rs) { return i_type(0x73, 1, ZERO, rs, csr); }
constexpr Word MRET = 0x30200073;

void install(Memory& memory, Word entry, Word stack) {
    auto place = [&](Word address, std::initializer_list<Word> words) {
        for (Word word : words) memory.store(address, word), address += 4;
    };
    place(VECTORS, {sw(A0, FIRST), sw(A1, SECOND), sw(A2, THIRD), sw(A7, CALL), csrr(A0, MEPC), sw(A0, PLACE),
                    addi(A0, A0, 4), csrw(MEPC, A0), csrr(A0, MCAUSE), sw(A0, CAUSE), lw(A0, FIRST), MRET});
    place(BOOT, {lw(SP, STACK), lw(A0, PLACE), csrw(MEPC, A0), lw(A0, MACHINE_MODE), csrw(MSTATUS, A0),
                 addi(A0, ZERO, 0), MRET});
    memory.store(PLACE, entry);
    memory.store(STACK, stack);
    memory.store(MACHINE_MODE, 3 << 11);
}

// Gives the exit code, or -1 if the program goes on.
int serve_trap(Memory& memory) {
    enum Cause : Word { ILLEGAL = 2, ECALL = 11 };
    enum Call : Word { READ = 63, WRITE = 64, EXIT = 93, EXIT_GROUP = 94 };
    constexpr Word BAD_DESCRIPTOR = -9;
    const Word cause = memory.word(CAUSE), call = memory.word(CALL), place = memory.word(PLACE);
    const Word first = memory.word(FIRST), start = memory.word(SECOND), length = memory.word(THIRD);
    if (cause == ILLEGAL) fail("does not have the instruction at %#010x", place);
    if (cause != ECALL) fail("took the trap %u at %#010x", cause, place);
    if (call == EXIT || call == EXIT_GROUP) return first & 0xff;
    if (call == READ) {
        memory.store(FIRST, first == 0 ? 0 : BAD_DESCRIPTOR);
    } else if (call == WRITE) {
        for (Word at = 0; first == 1 && at < length; at++) std::putchar(memory.byte(start + at));
        memory.store(FIRST, first == 1 || first == 2 ? length : BAD_DESCRIPTOR);
    } else {
        fail("came to the system call %u at %#010x, and its test bench has only read, write and exit", call, place);
    }
    return -1;
}

}  // namespace firmware

// The program's own time. It stands still from a system call until the next instruction is in decode.
class Clock {
    enum { RUNNING, TRAPPING, IN_FIRMWARE } state = IN_FIRMWARE;

public:
    uint64_t cycles = 0;

    // Whether this cycle is the program's.
    bool tick(const Vtop& core) {
        constexpr Word ECALL = 0x73;
        if (core.decoding && core.pc >= firmware::START) state = IN_FIRMWARE;
        else if (core.decoding && state == IN_FIRMWARE) state = RUNNING;
        if (state != RUNNING) return false;
        cycles++;
        if (core.leaves && core.instruction == ECALL) state = TRAPPING;
        return true;
    }
};

// Adds up the measured part: all, or each call of one function, from when the call leaves decode until the return does.
class Meter {
    const bool whole;
    const Word function;
    std::vector<Word> returns;
    size_t depth = 0;
    bool open = whole, may_return = false;
    uint64_t last_left = 0;

public:
    uint64_t cycles = 0, instructions = 0;

    Meter(bool whole, Word function) : whole(whole), function(function) {}

    // `instruction` is in its 32-bit form, and `next` the address behind it.
    void count(uint64_t now, Word pc, Word instruction, Word next) {
        constexpr Word JAL = 0x6f, JALR = 0x67, RA = 1, T0 = 5;
        if (may_return && !returns.empty() && returns.back() == pc) returns.pop_back();
        if (!whole && returns.size() < depth) open = false;
        if (!open && pc == function) open = true, depth = returns.size();
        if (open) cycles += now - last_left, instructions++;
        last_left = now;
        const Word opcode = instruction & 0x7f, link = instruction >> 7 & 31;
        const bool calls = (opcode == JAL || opcode == JALR) && (link == RA || link == T0);
        if (calls && !whole) returns.push_back(next);
        may_return = opcode == JALR && !calls;
    }
};

void edge(Vtop& core) {
    core.clk = 1;
    core.eval();
    core.clk = 0;
    core.eval();
}

// Gives the exit code.
int run(Vtop& core, Memory& memory, Meter& meter) {
    for (bool level : {true, false, false}) core.rst_n = level, edge(core);
    core.rst_n = 1;
    core.eval();
    Clock clock;
    for (uint64_t idle = 0; idle < MOST_IDLE_CYCLES; idle = core.leaves ? 0 : idle + 1) {
        if (clock.tick(core) && core.leaves) {
            const Word bytes = (memory.byte(core.pc) & 3) == 3 ? 4 : 2;
            meter.count(clock.cycles, core.pc, core.instruction, core.pc + bytes);
        }
        core.fetched = memory.word(core.fetch_address);
        core.loaded = memory.word(core.data_address);
        if (core.data_request && core.data_write) {
            memory.store(core.data_address, core.stored, core.data_bytes);
            const int code = core.data_address == firmware::CAUSE ? firmware::serve_trap(memory) : -1;
            if (code >= 0) return code;
        }
        edge(core);
    }
    fail("hangs: no instruction has left decode for %" PRIu64 " cycles, at %#010x", MOST_IDLE_CYCLES, core.pc);
}

}  // namespace

int main(int count, char** arguments) {
    std::vector<Word> numbers;
    for (int at = 1; at < count && arguments[at][0] != '+'; at++) numbers.push_back(std::strtoul(arguments[at], nullptr, 0));
    if (numbers.size() < 3) fail("needs %s", "ENTRY STACK FUNCTION");

    Memory memory;
    memory.load(opened("memory.bin", "rb"));
    firmware::install(memory, numbers[0], numbers[1]);
    Meter meter(std::string(arguments[3]) == "all", numbers[2]);
    VerilatedContext context;
    context.commandArgs(count, arguments);
    Vtop core(&context);
    const int exit_code = run(core, memory, meter);

    FILE* report = opened("report.txt", "w");
    std::fprintf(report, "%" PRIu64 " %" PRIu64 " %d\n", meter.cycles, meter.instructions, exit_code);
    for (size_t part = 3; part + 1 < numbers.size(); part += 2) {
        for (Word at = 0; at < numbers[part + 1]; at++) std::fprintf(report, "%02x", memory.byte(numbers[part] + at));
        std::fputc('\n', report);
    }
    if (std::fclose(report) || std::fflush(stdout)) fail("could not write %s", "its report");
}
