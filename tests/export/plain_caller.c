/* Calls the demo's digit reader through the shared library: WEIGHTS IN OUT BATCH WIDTH. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model_shared.h"

#define CHECK(condition) if (!(condition)) return fprintf(stderr, "line %d: %s\n", __LINE__, #condition), 1

static int says(int status, const char *words) { return status && strstr(model_message(status), words); }

int main(int argc, char **argv) {
    CHECK(argc == 6);
    const int64_t shape[] = {atoi(argv[4]), 1, 32, atoi(argv[5])}, bytes = shape[0] * 32 * shape[3] * 4;
    const int64_t narrow[] = {1, 1, 32, 16}, flat[] = {1, 1, 1, 16}, negative[] = {-1, -1, 32, 16};
    const int64_t vast[] = {INT64_MAX, INT64_MAX, 32, 16};
    float *image = (float *)malloc((size_t)bytes);
    FILE *file = fopen(argv[2], "rb");
    CHECK(file && fread(image, (size_t)bytes, 1, file) && !fclose(file));

    CHECK(model_input_count() == 1 && model_input_rank(0) == 4 && !strcmp(model_input_name(0), "image"));
    CHECK(model_output_count() == 1 && model_output_rank(0) == 3 && !strcmp(model_output_dtype(0), "float32"));
    CHECK(!model_input_name(1) && !model_output_dtype(-1) && model_output_rank(1) == -1);

    model_handle *handle;
    CHECK(says(model_create("missing", 1, &handle), "can't be read") && !handle);
    CHECK(says(model_create(argv[2], 1, &handle), "aren't those") && !handle);
    CHECK(says(model_create(argv[1], 0, &handle), "argument") && says(model_compute(handle), "argument"));
    model_destroy(handle);

    CHECK(!model_create(argv[1], 3, &handle));
    CHECK(says(model_compute(handle), "hasn't been set"));
    CHECK(!model_set_input(handle, 0, image, 32 * 16 * 4, narrow, 4) && !model_compute(handle));
    CHECK(says(model_set_input(handle, 0, image, 4, narrow, 4), "bytes"));
    CHECK(says(model_compute(handle), "hasn't been set") && !model_output_items(handle, 0));
    CHECK(model_set_input(handle, 1, image, 32 * 16 * 4, narrow, 4) && model_set_input(handle, 0, image, 128, narrow, 3));
    CHECK(model_set_input(handle, 0, image, 32 * 16 * 4, negative, 4) && model_set_input(handle, 0, image, 0, vast, 4));
    CHECK(!model_set_input(handle, 0, image, 16 * 4, flat, 4) && model_compute(handle));
    CHECK(model_output_bytes(handle, 0) == -1 && model_output_size(handle, 0, 0) == -1);

    CHECK(!model_set_input(handle, 0, image, bytes, shape, 4));
    memset(image, 0, (size_t)bytes);
    CHECK(!model_compute(handle) && !model_compute(handle));
    CHECK(model_output_size(handle, 0, 0) == shape[0] && model_output_size(handle, 0, 3) == -1);
    CHECK((file = fopen(argv[3], "wb")) && fwrite(model_output_items(handle, 0), (size_t)model_output_bytes(handle, 0), 1, file));
    model_destroy(handle);
    free(image);
    return fclose(file);
}
