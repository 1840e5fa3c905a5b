#include "receiver.h"

#include <string.h>

#define MAX_RAW_NUMBER 250u /* 251 to 255 are J1939's indicators: 255 is not a friction of 1.275 */

/* CRC-8/SAE-J1850 */
static uint8_t compute_crc8(const uint8_t *data, size_t length) {
    uint8_t crc = 0xFF;
    for (size_t index = 0; index < length; index++) {
        crc ^= data[index];
        for (int bit = 0; bit < 8; bit++) crc = (uint8_t)((crc << 1) ^ (crc & 0x80 ? 0x1D : 0));
    }
    return crc ^ 0xFF;
}

hs_result hs_receive_frame(hs_receiver *receiver, uint32_t now_ms, uint32_t can_id, const uint8_t *data, size_t length) {
    uint32_t pgn = (can_id >> 8) & 0x3FFFF; /* not the source address, which the gateway claims at run time */
    if (pgn != HS_ADHESION_PGN && pgn != HS_DRIVING_PGN) return HS_OTHER_PGN;
    hs_mailbox *mailbox = pgn == HS_ADHESION_PGN ? &receiver->adhesion : &receiver->driving;
    if (length != sizeof mailbox->data) return HS_BAD_LENGTH;
    if (data[7] != compute_crc8(data, 7)) return HS_BAD_CRC;
    /* The counter outlives a timeout, so that a stuck sender stays rejected. A gap is only a lost frame. */
    if (mailbox->has_counter && (data[6] & 0x0F) == (mailbox->data[6] & 0x0F)) return HS_REPEATED_COUNTER;
    memcpy(mailbox->data, data, sizeof mailbox->data);
    mailbox->has_counter = mailbox->is_current = true;
    mailbox->accepted_ms = now_ms;
    return HS_ACCEPTED;
}

/* The timeout is latched, so that old data does not become current when the clock wraps around. */
static const uint8_t *get_payload(hs_mailbox *mailbox, uint32_t now_ms, uint32_t timeout_ms) {
    static const uint8_t not_available[8] = {0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF};
    if ((uint32_t)(now_ms - mailbox->accepted_ms) > timeout_ms) mailbox->is_current = false;
    return mailbox->is_current ? mailbox->data : not_available;
}

/* A reserved value, which a later release may define, is not available. */
static uint8_t decode_nibble(int bits, int max_value, bool has_error_value) {
    int value = bits & 0x0F;
    return (uint8_t)(value <= max_value || (has_error_value && value == HS_ERROR) ? value : HS_NOT_AVAILABLE);
}

static hs_number decode_number(uint8_t raw, uint8_t thousandths_per_bit) {
    bool is_available = raw <= MAX_RAW_NUMBER;
    return (hs_number){is_available, (uint16_t)(is_available ? raw * thousandths_per_bit : 0)};
}

hs_adhesion hs_get_adhesion(hs_receiver *receiver, uint32_t now_ms) {
    const uint8_t *data = get_payload(&receiver->adhesion, now_ms, HS_ADHESION_TIMEOUT_MS);
    return (hs_adhesion){
        .status = decode_nibble(data[0], HS_SERIOUS_FAULT, true),
        .wheel = decode_nibble(data[0] >> 4, HS_SECOND_REAR_RIGHT, false),
        .cause = decode_nibble(data[1], HS_CORNERING, false),
        .slip = decode_number(data[2], 4),
        .friction_in_use = decode_number(data[3], 5),
        .peak_friction = decode_number(data[4], 5),
        .confidence = decode_number(data[5], 4),
    };
}

hs_driving hs_get_driving(hs_receiver *receiver, uint32_t now_ms) {
    const uint8_t *data = get_payload(&receiver->driving, now_ms, HS_DRIVING_TIMEOUT_MS);
    return (hs_driving){
        .cycle = decode_nibble(data[0], HS_MIXED, true),
        .mode = decode_nibble(data[0] >> 4, HS_LOW_GRIP, false),
        .confidence = decode_number(data[1], 4),
        .has_release = data[5] <= MAX_RAW_NUMBER,
        .release = (uint32_t)data[2] | (uint32_t)data[3] << 8 | (uint32_t)data[4] << 16 | (uint32_t)data[5] << 24,
    };
}
