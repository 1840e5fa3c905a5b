/* Feeds a candump log on standard input to the receiver, and prints its outputs every 100 ms as CSV,
 * in the columns of the bench log's expected results. */
#include <inttypes.h>
#include <stdio.h>

#include "receiver.h"

#define SAMPLE_PERIOD_MS 100u

static const char *const STATUSES[16] = {"normal", "symptom", "minor fault", "serious fault", [HS_ERROR] = "error"};
static const char *const WHEELS[16] = {"front left", "front right", "rear left", "rear right", "second rear left", "second rear right"};
static const char *const CAUSES[16] = {"drive", "brake", "retarder", "cornering"};
static const char *const CYCLES[16] = {"urban", "suburban", "expressway", "mixed", [HS_ERROR] = "error"};
static const char *const MODES[16] = {"city", "regional", "highway", "low grip"};

static void print_label(const char *const labels[], uint8_t value) {
    printf(",%s", value == HS_NOT_AVAILABLE ? "not available" : labels[value]);
}

static void print_number(hs_number number) {
    putchar(',');
    if (number.is_available) printf("%.3f", number.thousandths / 1000.0);
}

static void print_row(hs_receiver *receiver, uint64_t time_ms) {
    hs_adhesion adhesion = hs_get_adhesion(receiver, (uint32_t)time_ms);
    hs_driving driving = hs_get_driving(receiver, (uint32_t)time_ms);
    printf("%.3f", (double)time_ms / 1000);
    print_label(STATUSES, adhesion.status);
    print_label(WHEELS, adhesion.wheel);
    print_label(CAUSES, adhesion.cause);
    print_number(adhesion.slip);
    print_number(adhesion.friction_in_use);
    print_number(adhesion.peak_friction);
    print_number(adhesion.confidence);
    print_label(CYCLES, driving.cycle);
    print_label(MODES, driving.mode);
    print_number(driving.confidence);
    putchar(',');
    if (driving.has_release) printf("%" PRIu32, driving.release);
    putchar('\n');
}

int main(void) {
    hs_receiver receiver = {0};
    uint64_t sample_ms = 0;
    char line[256];
    puts("time_s,status,wheel,cause,slip,friction_in_use,peak_friction,peak_friction_confidence,"
         "cycle,mode,cycle_confidence,release");
    while (fgets(line, sizeof line, stdin)) {
        uint64_t time_s, time_us;
        uint32_t can_id;
        uint8_t data[8];
        char hex[17] = "";
        if (sscanf(line, "(%12" SCNu64 ".%6" SCNu64 ") %*s %8" SCNx32 "#%16s", &time_s, &time_us, &can_id, hex) < 3) {
            fprintf(stderr, "not a line of candump -l: %s", line);
            return 2;
        }
        size_t length = 0;
        while (length < sizeof data && sscanf(hex + 2 * length, "%2" SCNx8, &data[length]) == 1) length++;
        uint64_t time_ms = time_s * 1000 + time_us / 1000;
        if (!sample_ms) sample_ms = time_ms + SAMPLE_PERIOD_MS / 2;
        for (; sample_ms < time_ms; sample_ms += SAMPLE_PERIOD_MS) print_row(&receiver, sample_ms);
        hs_receive_frame(&receiver, (uint32_t)time_ms, can_id, data, length);
    }
    if (sample_ms) print_row(&receiver, sample_ms);
    return 0;
}
