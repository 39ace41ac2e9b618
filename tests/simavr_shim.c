/* Runs a program in simavr. `data` is the whole data space, before and after. */
#include <simavr/sim_avr.h>
#include <stdlib.h>
#include <string.h>

struct counts {
    uint64_t cycles, instructions, measured_cycles, measured_instructions;
};

/* It ends at a jump to itself. The measured part is one call of the function at `measured`. */
int run(const char *chip, uint8_t *flash, uint32_t size, uint8_t *data, uint32_t measured, struct counts *counts) {
    avr_t *avr = avr_make_mcu_by_name(chip);
    avr_init(avr);
    avr->log = 0;
    avr_loadcode(avr, flash, size, 0);
    memcpy(avr->data + avr->ioend + 1, data + avr->ioend + 1, avr->ramend - avr->ioend);
    uint32_t back = 0;
    while (avr->state == cpu_Running && !(avr->flash[avr->pc] == 0xff && avr->flash[avr->pc + 1] == 0xcf)) {
        const uint32_t before = avr->pc;
        avr_run(avr);
        counts->instructions++;
        if (measured && (avr->pc == measured || (back && avr->pc == back))) {
            back = avr->pc == measured ? before + 4 : 0;
            counts->measured_cycles = avr->cycle - counts->measured_cycles;
            counts->measured_instructions = counts->instructions - counts->measured_instructions;
        }
    }
    const int ended = avr->state == cpu_Running;
    counts->cycles = avr->cycle;
    memcpy(data, avr->data, avr->ramend + 1);
    avr_terminate(avr);
    free(avr);
    return ended;
}
