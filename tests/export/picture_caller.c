/* Runs a picture against guard pages: WEIGHTS PIXELS HEIGHT WIDTH STRIDE FORMAT OUTPUT. It prints the placement. */
#define _GNU_SOURCE
#undef NDEBUG
#include <assert.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "seer.h"

enum { PAGE = 65536 };

static char *before_guard(size_t bytes) {
    const size_t room = (bytes / PAGE + 1) * PAGE;
    char *start = (char *)mmap(NULL, room + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(start != MAP_FAILED && !mprotect(start + room, PAGE, PROT_NONE));
    return start + room - bytes;
}

static char *read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    assert(file && !fseek(file, 0, SEEK_END));
    const size_t bytes = (size_t)ftell(file);
    char *contents = before_guard(bytes);
    rewind(file);
    assert(fread(contents, 1, bytes, file) == bytes && !fclose(file));
    return contents;
}

static seer_status run_changed(seer_session *session, seer_picture picture, int width, int height, int stride) {
    static seer_array outputs[SEER_OUTPUTS];
    picture.width = width, picture.height = height, picture.stride = stride;
    return seer_run_picture(session, &picture, outputs, NULL, NULL);
}

int main(int argc, char **argv) {
    static seer_array inputs[SEER_INPUTS], outputs[SEER_OUTPUTS];
    seer_session session;
    seer_placement placement;
    size_t arena_bytes = SEER_ARENA_BYTES(3);
    assert(argc == 8);
    assert(!seer_open(&session, read_file(argv[1]), SEER_WEIGHTS_BYTES, before_guard(arena_bytes), arena_bytes, 3));
    seer_picture picture = {NULL, atoi(argv[4]), atoi(argv[3]), atoi(argv[5]), (seer_format)atoi(argv[6])};

    assert(!seer_picture_inputs(&picture, inputs) && !seer_measure(&session, inputs, outputs, &arena_bytes));
    assert(!seer_set_arena(&session, before_guard(arena_bytes), arena_bytes));
    for (int i = 0; i < SEER_OUTPUTS; i++) outputs[i].data = before_guard(outputs[i].bytes);
    assert(seer_run_picture(&session, &picture, outputs, NULL, NULL) == SEER_BAD_ARGUMENT);
    picture.pixels = read_file(argv[2]);
    assert(run_changed(&session, picture, 0, 5, 0) == SEER_BAD_ARGUMENT);
    assert(run_changed(&session, picture, 5, -1, 0) == SEER_BAD_ARGUMENT);
    assert(run_changed(&session, picture, 5, 5, 4) == SEER_BAD_ARGUMENT);
    assert(run_changed(&session, picture, 5, 5, -20) == SEER_BAD_ARGUMENT);
    assert(run_changed(&session, picture, INT_MAX, INT_MAX, 0) == SEER_BAD_SHAPE);
    assert(!seer_run_picture(&session, &picture, outputs, &placement, NULL));
    seer_close(&session);

    FILE *file = fopen(argv[7], "wb");
    const size_t bytes = (size_t)seer_bytes_of(&seer_outputs[0][0], outputs[0].shape);
    assert(file && fwrite(outputs[0].data, 1, bytes, file) == bytes && !fclose(file));
    printf("[%.9g, %.9g, %g, %g, %g, %g]\n", placement.scale_x, placement.scale_y, placement.offset_x,
           placement.offset_y, placement.width, placement.height);
    return 0;
}
