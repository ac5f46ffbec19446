/* Encoder for the modewatch serial protocol, version 1. C99, with no allocation and no library calls. */
#ifndef MODEWATCH_H
#define MODEWATCH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each format's number is the bytes that one value takes on the wire. */
#define MW_INT16 2   /* values are int16_t */
#define MW_INT24 3   /* values are int32_t, and saturate at 24 bits */
#define MW_FLOAT32 4 /* values are float */

#define MW_MAX_CHANNELS 64
#define MW_MAX_SAMPLES 255
#define MW_MAX_PAYLOAD_BYTES 4096

/* Room enough for one frame. */
#define MW_FRAME_BYTES(format, channels, samples) \
    (31 + (format) * (channels) * (samples) + (28 + (format) * (channels) * (samples)) / 254)

typedef struct {
    uint8_t format;
    uint8_t channels;
    uint32_t boot_id; /* different after every reset */
    uint32_t counter; /* of the next sample; add to it the samples that were missed */
    float rate_hz;
    float scale; /* m/s^2 for a value of 1 */
    uint8_t has_temperature;
    float temperature_c;
} mw_stream;

/* Writes one frame to `out`, and returns its length. `values` holds `samples` rows of `channels` each.
 * Returns 0 if the frame would pass a limit or not fit in `capacity`. The counter moves on either way,
 * so that the host counts what was not sent. */
size_t mw_encode(mw_stream *stream, const void *values, size_t samples, uint8_t *out, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
