/* A receiver for the two messages of haulsense. C99, with no allocation and no floating point.
 * See docs/messages.md. */
#ifndef HAULSENSE_RECEIVER_H
#define HAULSENSE_RECEIVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Define these when compiling if the gateway's configuration changes them. */
#ifndef HS_ADHESION_PGN
#define HS_ADHESION_PGN 0xFF70u
#endif
#ifndef HS_DRIVING_PGN
#define HS_DRIVING_PGN 0xFF71u
#endif

#define HS_ADHESION_TIMEOUT_MS 300u
#define HS_DRIVING_TIMEOUT_MS 3000u

enum { HS_ERROR = 14, HS_NOT_AVAILABLE = 15 }; /* any enum can be HS_NOT_AVAILABLE; status and cycle HS_ERROR */
enum { HS_NORMAL, HS_SYMPTOM, HS_MINOR_FAULT, HS_SERIOUS_FAULT };
enum { HS_FRONT_LEFT, HS_FRONT_RIGHT, HS_REAR_LEFT, HS_REAR_RIGHT, HS_SECOND_REAR_LEFT, HS_SECOND_REAR_RIGHT };
enum { HS_DRIVE, HS_BRAKE, HS_RETARDER, HS_CORNERING };
enum { HS_URBAN, HS_SUBURBAN, HS_EXPRESSWAY, HS_MIXED };
enum { HS_CITY, HS_REGIONAL, HS_HIGHWAY, HS_LOW_GRIP };

typedef struct {
    bool is_available;
    uint16_t thousandths; /* 220 is a friction of 0.22, or 22 % */
} hs_number;

typedef struct {
    uint8_t status, wheel, cause;
    hs_number slip, friction_in_use, peak_friction, confidence;
} hs_adhesion;

typedef struct {
    uint8_t cycle, mode;
    hs_number confidence;
    bool has_release;
    uint32_t release;
} hs_driving;

typedef struct {
    bool has_counter, is_current;
    uint32_t accepted_ms;
    uint8_t data[8];
} hs_mailbox;

/* Initialise with {0}. If frames arrive in an interrupt, mask it around the hs_get functions. */
typedef struct {
    hs_mailbox adhesion, driving;
} hs_receiver;

typedef enum { HS_ACCEPTED, HS_OTHER_PGN, HS_BAD_LENGTH, HS_BAD_CRC, HS_REPEATED_COUNTER } hs_result;

/* Call for each 29-bit data frame. now_ms is a monotonic clock, which may wrap around. */
hs_result hs_receive_frame(hs_receiver *receiver, uint32_t now_ms, uint32_t can_id, const uint8_t *data, size_t length);

/* Call periodically. After a timeout, every signal is not available. */
hs_adhesion hs_get_adhesion(hs_receiver *receiver, uint32_t now_ms);
hs_driving hs_get_driving(hs_receiver *receiver, uint32_t now_ms);

#endif
