/* Both C and C++. All memory ends against a page that can't be touched. */
#define _DEFAULT_SOURCE
#undef NDEBUG
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "digits.h"
#include "lookup.h"

static void *guarded(size_t bytes) {
    const size_t page = 65536, inner = (bytes + page - 1) / page * page;
    char *memory = (char *)mmap(NULL, inner + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(memory != MAP_FAILED && !mprotect(memory + inner, page, PROT_NONE));
    memset(memory, 0xFF, inner);
    return memory + inner - bytes;
}

static void *read_file(const char *path, size_t bytes) {
    void *contents = guarded(bytes);
    FILE *file = fopen(path, "rb");
    assert(file && fread(contents, 1, bytes, file) == bytes && fgetc(file) == EOF && !fclose(file));
    return contents;
}

static void digits(const void *weights, const void *others) {
    const size_t bytes = DIGITS_WEIGHTS_BYTES, result_bytes = digits_outputs[1][0].bytes;
    const digits_tensor *image = &digits_inputs[1][0];
    float *pixels = (float *)guarded(image->bytes);
    const void *inputs[] = {pixels};
    void *first[] = {guarded(result_bytes)}, *again[] = {guarded(result_bytes)};
    digits_session session;
    int64_t count;
    assert(DIGITS_SIZES == 2 && !strcmp(image->name, "image") && image->dtype == DIGITS_FLOAT32);
    assert(image->rank == 4 && image->shape[0] == 8 && image->shape[3] == 200 && image->varying_axis == -1);
    for (size_t i = 0; i < image->bytes / sizeof *pixels; i++) pixels[i] = (float)(i * i % 7) / 7;

    for (int threads = 1; threads < 12; threads += 2) {
        const size_t room = DIGITS_ARENA_BYTES(threads);
        void *arena = guarded(room + (threads == 3) * 127); /* With 127, it has to be aligned by as much. */
        assert(digits_open(&session, weights, bytes - 1, arena, room, threads) == DIGITS_SHORT_WEIGHTS);
        assert(digits_open(&session, others, bytes, arena, room, threads) == DIGITS_WRONG_WEIGHTS);
        assert(digits_open(&session, weights, bytes, arena, room - 1, threads) == DIGITS_SMALL_ARENA);
        assert(digits_open(&session, weights, bytes, NULL, room, threads) == DIGITS_BAD_ARGUMENT);
        assert(digits_open(&session, weights, bytes, arena, room, 0) == DIGITS_BAD_ARGUMENT);
        assert(digits_run(&session, 1, inputs, first, NULL) == DIGITS_BAD_ARGUMENT);
        digits_close(&session);

        assert(digits_open(&session, weights, bytes, arena, room, threads) == DIGITS_OK);
        assert(digits_run(&session, 2, inputs, first, NULL) == DIGITS_BAD_ARGUMENT);
        assert(digits_run(&session, 1, inputs, first, NULL) == DIGITS_OK);
        for (int run = 0; run < 3; run++) {
            assert(digits_run(&session, 0, inputs, again, &count) == DIGITS_OK);
            assert(digits_run(&session, 1, inputs, again, &count) == DIGITS_OK);
            assert((size_t)count * sizeof(float) == result_bytes && !memcmp(first[0], again[0], result_bytes));
        }
        digits_close(&session);
    }
}

static void damaged(unsigned char *weights) {
    static char arena[DIGITS_ARENA_BYTES(1)];
    digits_session session;
    for (size_t i = 40; i < DIGITS_WEIGHTS_BYTES; i += 1 + (DIGITS_WEIGHTS_BYTES - i) / 100) {
        weights[i] ^= (unsigned char)(1 << i % 8);
        assert(digits_open(&session, weights, DIGITS_WEIGHTS_BYTES, arena, sizeof arena, 1) == DIGITS_DAMAGED_WEIGHTS);
        weights[i] ^= (unsigned char)(1 << i % 8);
    }
}

static void lookup(const void *weights) {
    static char arena[LOOKUP_ARENA_BYTES(1)];
    int64_t ids[] = {3, 0}, copied_ids[2];
    float rows[4], same_rows[4], table[6];
    const void *inputs[] = {ids};
    void *outputs[] = {rows, same_rows, copied_ids, table};
    lookup_session session;
    assert(lookup_open(&session, weights, LOOKUP_WEIGHTS_BYTES, arena, sizeof arena, 1) == LOOKUP_OK);
    assert(lookup_run(&session, 0, inputs, outputs, NULL) == LOOKUP_BAD_INPUT);
    ids[0] = 2;
    assert(lookup_run(&session, 0, inputs, outputs, NULL) == LOOKUP_OK && rows[0] == 5 && rows[3] == 2);
    lookup_close(&session);
    fputs(lookup_inputs[0][0].name, stdout);
}

int main(int argc, char **argv) {
    assert(argc == 3);
    const void *table = read_file(argv[2], LOOKUP_WEIGHTS_BYTES);
    digits(read_file(argv[1], DIGITS_WEIGHTS_BYTES), table);
    damaged((unsigned char *)read_file(argv[1], DIGITS_WEIGHTS_BYTES));
    lookup(table);
    return 0;
}
