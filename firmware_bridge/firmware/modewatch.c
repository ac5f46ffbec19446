#include "modewatch.h"

#define VERSION 1
#define NOT_A_NUMBER 0x7FC00000UL
#define INT24_LIMIT 0x7FFFFFL

/* Stuffs bytes (COBS) as they come, so that a frame needs no second buffer. */
typedef struct {
    uint8_t *code; /* where the length of the open run will go */
    uint8_t *next;
    uint32_t crc;
} writer;

static void close_run(writer *w) {
    *w->code = (uint8_t)(w->next - w->code);
    w->code = w->next++;
}

static void put_byte(writer *w, uint8_t byte) {
    w->crc ^= byte;
    for (int bit = 0; bit < 8; bit++) {
        w->crc = (w->crc >> 1) ^ ((w->crc & 1) ? 0xEDB88320UL : 0);
    }
    if (w->next - w->code == 255) {
        close_run(w);
    }
    if (byte == 0) {
        close_run(w);
    } else {
        *w->next++ = byte;
    }
}

static void put(writer *w, uint32_t value, int bytes) {
    for (; bytes > 0; bytes--, value >>= 8) {
        put_byte(w, (uint8_t)value);
    }
}

static uint32_t float_bits(float value) {
    union {
        float value;
        uint32_t bits;
    } both;
    both.value = value;
    return both.bits;
}

static uint32_t value_bits(uint8_t format, const void *values, size_t at) {
    if (format == MW_INT16) {
        return (uint16_t)((const int16_t *)values)[at];
    }
    if (format == MW_FLOAT32) {
        return float_bits(((const float *)values)[at]);
    }
    int32_t value = ((const int32_t *)values)[at];
    return (uint32_t)(value > INT24_LIMIT ? INT24_LIMIT : value < -INT24_LIMIT - 1 ? -INT24_LIMIT - 1 : value);
}

size_t mw_encode(mw_stream *stream, const void *values, size_t samples, uint8_t *out, size_t capacity) {
    const uint8_t format = stream->format, channels = stream->channels;
    const uint32_t counter = stream->counter;
    stream->counter += (uint32_t)samples;
    if (format < MW_INT16 || format > MW_FLOAT32 || channels < 1 || channels > MW_MAX_CHANNELS ||
        samples < 1 || samples > MW_MAX_SAMPLES || samples * channels * format > MW_MAX_PAYLOAD_BYTES ||
        capacity < MW_FRAME_BYTES((size_t)format, channels, samples)) {
        return 0;
    }
    writer w = {out + 1, out + 2, 0xFFFFFFFFUL};
    out[0] = 0;
    put_byte(&w, VERSION);
    put_byte(&w, format);
    put_byte(&w, channels);
    put_byte(&w, (uint8_t)samples);
    put(&w, stream->boot_id, 4);
    put(&w, counter, 4);
    put(&w, float_bits(stream->rate_hz), 4);
    put(&w, float_bits(stream->scale), 4);
    put(&w, stream->has_temperature ? float_bits(stream->temperature_c) : NOT_A_NUMBER, 4);
    for (size_t at = 0; at < samples * channels; at++) {
        put(&w, value_bits(format, values, at), format);
    }
    put(&w, ~w.crc, 4);
    close_run(&w);
    *w.code = 0;
    return (size_t)(w.next - out);
}
