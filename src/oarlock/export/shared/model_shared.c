/* The functions of model_shared.h, exported by Oarlock. Link them with model.o. */
#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE
#endif
#if !defined(MODEL_API) && defined(_WIN32)
#define MODEL_API __declspec(dllexport)
#elif !defined(MODEL_API)
#define MODEL_API __attribute__((visibility("default")))
#endif

#ifdef _WIN32
#include <windows.h>
#else
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#endif
#include <stdlib.h>

#include "model.h"
#include "model_shared.h"

enum { NO_MEMORY = 100, NO_FILE, UNSET_INPUT, WRONG_BYTES, NO_PICTURES, BAD_PICTURE };

typedef struct {
    void *start;
    size_t bytes;
} block;

struct model_handle {
    model_session session;
    block file, arena, work, input_room[MODEL_INPUTS], output_room[MODEL_OUTPUTS];
    model_array inputs[MODEL_INPUTS], outputs[MODEL_OUTPUTS];
    int has_outputs;
};

#ifdef _WIN32
static int map_file(const char *path, block *file) {
    const int length = MultiByteToWideChar(CP_UTF8, 0, path, -1, NULL, 0);
    WCHAR *wide = (WCHAR *)malloc((size_t)length * sizeof *wide);
    HANDLE opened, mapping;
    LARGE_INTEGER size;
    if (!wide) return NO_MEMORY;
    MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, length);
    opened = CreateFileW(wide, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, NULL, OPEN_EXISTING, 0, NULL);
    free(wide);
    if (opened == INVALID_HANDLE_VALUE) return NO_FILE;
    file->bytes = GetFileSizeEx(opened, &size) ? (size_t)size.QuadPart : 0;
    if ((mapping = CreateFileMappingW(opened, NULL, PAGE_READONLY, 0, 0, NULL)) != NULL) {
        file->start = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0);
        CloseHandle(mapping);
    }
    CloseHandle(opened);
    if (file->bytes && !file->start) return NO_FILE;
    return MODEL_OK;
}

static void unmap_file(block file) {
    if (file.start) UnmapViewOfFile(file.start);
}
#else
static int map_file(const char *path, block *file) {
    const int opened = open(path, O_RDONLY);
    void *start;
    if (opened < 0) return NO_FILE;
    file->bytes = (size_t)lseek(opened, 0, SEEK_END);
    start = file->bytes ? mmap(NULL, file->bytes, PROT_READ, MAP_PRIVATE, opened, 0) : NULL;
    close(opened);
    if (start == MAP_FAILED) return NO_FILE;
    file->start = start;
    return MODEL_OK;
}

static void unmap_file(block file) {
    if (file.start) munmap(file.start, file.bytes);
}
#endif

/* Whether it has so many bytes now. The contents are lost. */
static int grow(block *room, size_t bytes) {
    if (room->start && bytes <= room->bytes) return 1;
    free(room->start);
    room->start = malloc(bytes ? bytes : 1);
    room->bytes = room->start ? bytes : 0;
#ifdef MADV_HUGEPAGE /* They make the first run start sooner, and the others a few percent faster. */
    {
        const uintptr_t huge = 2 << 20, start = (uintptr_t)room->start, first = (start + huge - 1) / huge * huge;
        if (room->bytes >= 2 * huge) madvise((void *)first, (start + bytes - first) / huge * huge, MADV_HUGEPAGE);
    }
#endif
    return room->start != NULL;
}

int model_create(const char *weights_path, int threads, model_handle **handle) {
    block file = {NULL, 0};
    int status;
    if (handle) *handle = NULL;
    if (!handle || !weights_path) return MODEL_BAD_ARGUMENT;
    if ((status = map_file(weights_path, &file)) != MODEL_OK) return status;
    status = model_create_from_memory(file.start, (int64_t)file.bytes, threads, handle);
    if (status == MODEL_OK) (*handle)->file = file;
    else unmap_file(file);
    return status;
}

int model_create_from_memory(const void *weights, int64_t bytes, int threads, model_handle **handle) {
    model_handle *made;
    int status = NO_MEMORY;
    if (handle) *handle = NULL;
    if (!handle || bytes < 0 || threads < 1) return MODEL_BAD_ARGUMENT;
    if (threads > MODEL_MOST_THREADS) threads = MODEL_MOST_THREADS;
    if ((made = (model_handle *)calloc(1, sizeof *made)) == NULL) return NO_MEMORY;
    if (grow(&made->arena, MODEL_ARENA_BYTES(threads)))
        status = model_open(&made->session, weights, (size_t)bytes, made->arena.start, made->arena.bytes, threads);
    if (status == MODEL_OK) *handle = made;
    else model_destroy(made);
    return status;
}

void model_destroy(model_handle *handle) {
    int i;
    if (!handle) return;
    model_close(&handle->session);
    for (i = 0; i < MODEL_INPUTS; i++) free(handle->input_room[i].start);
    for (i = 0; i < MODEL_OUTPUTS; i++) free(handle->output_room[i].start);
    free(handle->work.start);
    free(handle->arena.start);
    unmap_file(handle->file);
    free(handle);
}

static const model_tensor *input_at(int i) { return i >= 0 && i < MODEL_INPUTS ? &model_inputs[0][i] : NULL; }
static const model_tensor *output_at(int i) { return i >= 0 && i < MODEL_OUTPUTS ? &model_outputs[0][i] : NULL; }

int model_set_input(model_handle *handle, int input, const void *items, int64_t bytes, const int64_t *shape, int rank) {
    model_array *array;
    int axis;
    if (!handle || !input_at(input)) return MODEL_BAD_ARGUMENT;
    array = &handle->inputs[input];
    array->data = NULL; /* After a failure, the old items must not stand in. */
    if (rank != input_at(input)->rank) return MODEL_BAD_SHAPE;
    if ((rank && !shape) || (bytes && !items)) return MODEL_BAD_ARGUMENT;
    for (axis = 0; axis < rank; axis++) array->shape[axis] = shape[axis];
    if (model_bytes_of(input_at(input), shape) < 0) return MODEL_BAD_SHAPE;
    if (model_bytes_of(input_at(input), shape) != bytes) return WRONG_BYTES;
    if (!grow(&handle->input_room[input], (size_t)bytes)) return NO_MEMORY;
    array->data = handle->input_room[input].start;
    array->bytes = (size_t)bytes;
    if (bytes) memcpy(array->data, items, array->bytes);
    return MODEL_OK;
}

#ifdef MODEL_PLACEMENT
int model_set_picture(model_handle *handle, const void *pixels, int64_t bytes, int width, int height, int stride,
                      const char *format) {
    static const struct {
        const char *name;
        model_format format;
    } formats[] = {{"rgb", MODEL_RGB},   {"bgr", MODEL_BGR},   {"rgba", MODEL_RGBA},
                   {"bgra", MODEL_BGRA}, {"grey", MODEL_GREY}, {"nv21", MODEL_NV21}};
    if (!handle) return MODEL_BAD_ARGUMENT;
    handle->inputs[0].data = NULL;
    for (size_t i = 0; format && i < sizeof formats / sizeof *formats; i++) {
        const model_picture picture = {pixels, width, height, stride, formats[i].format};
        model_array x[MODEL_INPUTS];
        if (strcmp(format, formats[i].name)) continue;
        if (model_picture_inputs(&picture, x) || bytes < (int64_t)x[0].bytes) break;
        const int status = model_set_input(handle, 1, NULL, 0, x[1].shape, input_at(1)->rank);
        return status ? status : model_set_input(handle, 0, pixels, (int64_t)x[0].bytes, x[0].shape, 1);
    }
    return BAD_PICTURE;
}
#else
int model_set_picture(model_handle *handle, const void *pixels, int64_t bytes, int width, int height, int stride,
                      const char *format) {
    (void)handle, (void)pixels, (void)bytes, (void)width, (void)height, (void)stride, (void)format;
    return NO_PICTURES;
}
#endif

static int make_room(model_handle *handle, int status, size_t work_bytes) {
    int i, is_made = 1;
    if (status == MODEL_SMALL_ARENA) {
        is_made = grow(&handle->work, work_bytes);
        model_set_arena(&handle->session, handle->work.start, handle->work.bytes);
    }
    for (i = 0; i < MODEL_OUTPUTS; i++) {
        is_made &= grow(&handle->output_room[i], handle->outputs[i].bytes);
        handle->outputs[i].data = handle->output_room[i].start;
        handle->outputs[i].bytes = handle->output_room[i].bytes;
    }
    return is_made;
}

int model_compute(model_handle *handle) {
    size_t work_bytes = 0;
    int i, status = MODEL_OK;
    if (!handle) return MODEL_BAD_ARGUMENT;
    handle->has_outputs = 0;
    for (i = 0; i < MODEL_INPUTS; i++)
        if (!handle->inputs[i].data) return UNSET_INPUT;
    do {
        if (!make_room(handle, status, work_bytes)) return NO_MEMORY;
        status = model_run_arrays(&handle->session, handle->inputs, handle->outputs, &work_bytes);
    } while (status == MODEL_SMALL_ARENA || status == MODEL_SMALL_OUTPUT);
    handle->has_outputs = status == MODEL_OK;
    return status;
}

static int has_output(const model_handle *handle, int output) {
    return handle && handle->has_outputs && output_at(output);
}

const void *model_output_items(const model_handle *handle, int output) {
    return has_output(handle, output) ? handle->outputs[output].data : NULL;
}

int64_t model_output_bytes(const model_handle *handle, int output) {
    return has_output(handle, output) ? model_bytes_of(output_at(output), handle->outputs[output].shape) : -1;
}

int64_t model_output_size(const model_handle *handle, int output, int axis) {
    if (!has_output(handle, output) || axis < 0 || axis >= output_at(output)->rank) return -1;
    return handle->outputs[output].shape[axis];
}

const char *model_message(int status) {
    switch (status) {
    case NO_MEMORY: return "there isn't enough memory";
    case NO_FILE: return "the weights file can't be read";
    case UNSET_INPUT: return "an input hasn't been set";
    case WRONG_BYTES: return "an input's bytes don't go with its shape and dtype";
    case NO_PICTURES: return "the model wasn't exported with --picture";
    case BAD_PICTURE: return "the picture's format, sizes, stride and bytes don't go together";
    }
    return model_explain((model_status)status);
}

static const char *dtype_of(const model_tensor *tensor) {
    if (!tensor) return NULL;
    switch (tensor->dtype) {
    case MODEL_FLOAT32: return "float32";
    case MODEL_INT64: return "int64";
    case MODEL_INT32: return "int32";
    case MODEL_UINT8: return "uint8";
    case MODEL_BOOL: return "bool";
    }
    return NULL;
}

int model_input_count(void) { return MODEL_INPUTS; }
const char *model_input_name(int input) { return input_at(input) ? input_at(input)->name : NULL; }
const char *model_input_dtype(int input) { return dtype_of(input_at(input)); }
int model_input_rank(int input) { return input_at(input) ? input_at(input)->rank : -1; }
int model_output_count(void) { return MODEL_OUTPUTS; }
const char *model_output_name(int output) { return output_at(output) ? output_at(output)->name : NULL; }
const char *model_output_dtype(int output) { return dtype_of(output_at(output)); }
int model_output_rank(int output) { return output_at(output) ? output_at(output)->rank : -1; }
