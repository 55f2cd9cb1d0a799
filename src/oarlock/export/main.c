/* An example program for model.h. It reads raw inputs, runs the network and writes raw outputs. */
#define _GNU_SOURCE
#define _CRT_SECURE_NO_WARNINGS
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#ifdef _WIN32
#include <windows.h>
#else
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#endif

#include "model.h"

static const char usage[] =
#ifdef MODEL_PLACEMENT
    "[-t THREADS] [-r RUNS] WEIGHTS PICTURE OUTPUT, for a binary PPM or PGM file, or else\n  "
#endif
    "[-t THREADS] [-s SIZE] [-d SHAPE]... [-r RUNS] WEIGHTS INPUT... OUTPUT...\n"
    "  Name a file for each input and each output, or one for all inputs and one for all outputs, in order.\n"
    "  -t  By default, one for each core.\n"
    "  -s  Which of the exported sizes, from 0. By default, the one that has as many bytes as the inputs.\n"
    "  -d  An input's shape, as in 1,3,48,320. Where sizes are free, give one for each input, in order.\n"
    "  -r  Run so many more times, and print the median time.";

static void fail(const char *subject, const char *problem) {
    if (problem) fprintf(stderr, "%s: %s\n", subject, problem);
    else perror(subject);
    exit(1);
}

static size_t file_bytes(const char *path) {
    struct stat status;
    if (stat(path, &status)) fail(path, NULL);
    return (size_t)status.st_size;
}

#ifdef _WIN32
static void *map_file(const char *path, size_t bytes) {
    HANDLE file = CreateFileA(path, GENERIC_READ, FILE_SHARE_READ, NULL, OPEN_EXISTING, 0, NULL);
    HANDLE mapping = file == INVALID_HANDLE_VALUE ? NULL : CreateFileMappingA(file, NULL, PAGE_READONLY, 0, 0, NULL);
    void *contents = mapping ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0) : NULL;
    if (bytes && !contents) fail(path, "it can't be read");
    return contents;
}

static void *allocate(size_t bytes) {
    void *memory = malloc(bytes + 1);
    if (!memory) fail("memory", "there isn't enough");
    return memory;
}

static int usable_cores(void) {
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return system.dwNumberOfProcessors > MODEL_MOST_THREADS ? MODEL_MOST_THREADS : (int)system.dwNumberOfProcessors;
}

static double milliseconds(void) {
    LARGE_INTEGER now, per_second;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&per_second);
    return (double)now.QuadPart * 1e3 / (double)per_second.QuadPart;
}

/* MSVC has none. Here every option takes a value. */
static char *optarg;
static int optind = 1;
static int getopt(int argc, char **argv, const char *options) {
    char *word = optind < argc ? argv[optind] : NULL;
    if (!word || word[0] != '-' || !word[1]) return -1;
    optarg = word[2] ? word + 2 : argv[++optind];
    optind++;
    return optarg && strchr(options, word[1]) ? word[1] : '?';
}
#else
static void *map_file(const char *path, size_t bytes) {
    int flags = MAP_PRIVATE, file = open(path, O_RDONLY);
#ifdef MAP_POPULATE
    flags |= MAP_POPULATE;
#endif
    void *contents = file < 0 ? MAP_FAILED : bytes ? mmap(NULL, bytes, PROT_READ, flags, file, 0) : NULL;
    if (contents == MAP_FAILED) fail(path, NULL);
    close(file);
    return contents;
}

/* Huge pages make a run a few percent faster. */
static void *allocate(size_t bytes) {
    const size_t huge = 2 << 20, alignment = bytes < huge / 2 ? 64 : huge, whole = (bytes / alignment + 1) * alignment;
    void *memory = NULL;
    if (posix_memalign(&memory, alignment, whole)) fail("memory", "there isn't enough");
#ifdef MADV_HUGEPAGE
    if (alignment == huge) madvise(memory, whole, MADV_HUGEPAGE);
#endif
    return memory;
}

static int usable_cores(void) {
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (!sched_getaffinity(0, sizeof allowed, &allowed)) cores = CPU_COUNT(&allowed);
#endif
    return cores < 1 ? 1 : cores > MODEL_MOST_THREADS ? MODEL_MOST_THREADS : (int)cores;
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}
#endif

static size_t item_count(const int64_t *shape, int rank) {
    size_t count = 1;
    for (int axis = 0; axis < rank; axis++) count *= (size_t)shape[axis];
    return count;
}

static void parse_shape(char *text, const model_tensor *tensor, model_array *input) {
    char *end = text;
    for (int axis = 0; axis < tensor->rank; axis++) {
        const char *start = end + (axis && *end == ',');
        input->shape[axis] = strtoll(start, &end, 10);
        if (end == start || input->shape[axis] < 0) fail(text, "that shape lacks a size");
    }
    if (*end) fail(text, "that shape has more than the input's sizes");
    input->bytes = item_count(input->shape, tensor->rank) * tensor->item_bytes;
}

static void take_size(int size, model_array inputs[]) {
    for (int i = 0; i < MODEL_INPUTS; i++) {
        const model_tensor *tensor = &model_inputs[size][i];
        for (int axis = 0; axis < tensor->rank; axis++)
            if ((inputs[i].shape[axis] = tensor->shape[axis]) < 0) fail(tensor->name, "give its shape with -d");
        inputs[i].bytes = tensor->bytes;
    }
}

static int fits(const model_array inputs[], char **paths, int files) {
    size_t total = 0;
    for (int i = 0; i < MODEL_INPUTS; i++) {
        total += inputs[i].bytes;
        if (files > 1 && file_bytes(paths[i]) != inputs[i].bytes) return 0;
    }
    return files > 1 || file_bytes(paths[0]) == total;
}

static int choose_size(int asked, model_array inputs[], char **paths, int files) {
    int chosen = -1;
    for (int size = 0; size < MODEL_SIZES; size++) {
        if (asked >= 0 && size != asked) continue;
        take_size(size, inputs);
        if (!fits(inputs, paths, files)) continue;
        if (chosen >= 0) fail(paths[0], "several exported sizes have that many bytes: choose one with -s");
        chosen = size;
    }
    if (chosen < 0) fail(paths[0], "the inputs don't have the bytes of an exported size: see model.h");
    take_size(chosen, inputs);
    return chosen;
}

/* The working memory and the outputs grow as the run asks. */
static model_status run(model_session *session, const model_array inputs[], model_array outputs[]) {
    static void *arena;
    static size_t room[MODEL_OUTPUTS];
    size_t arena_bytes = 0;
    model_status status;
    while ((status = model_run_arrays(session, inputs, outputs, &arena_bytes)) == MODEL_SMALL_ARENA ||
           status == MODEL_SMALL_OUTPUT) {
        if (status == MODEL_SMALL_ARENA) {
            printf("working memory: %llu bytes\n", (unsigned long long)arena_bytes);
            free(arena);
            model_set_arena(session, arena = allocate(arena_bytes), arena_bytes);
        }
        for (int i = 0; i < MODEL_OUTPUTS; i++) {
            if (outputs[i].bytes == room[i]) continue;
            free(outputs[i].data);
            outputs[i].data = allocate(room[i] = outputs[i].bytes);
        }
    }
    return status;
}

/* The i-th tensor has a file of its own, or follows the one before. */
static FILE *next_file(FILE *file, char **paths, int files, int i, const char *mode) {
    if (i >= files) return file;
    if (file && fclose(file)) fail(paths[i - 1], NULL);
    if (!(file = fopen(paths[i], mode))) fail(paths[i], NULL);
    return file;
}

static int by_time(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Whether this export takes a picture. It is then read from a PPM or PGM file with 255 levels. */
static int read_picture(const char *path, model_array inputs[]) {
#ifdef MODEL_PLACEMENT
    int fields[4] = {0, 0, 0, 0}; /* The kind, the width, the height and the highest level. */
    FILE *file = fopen(path, "rb");
    if (!file) fail(path, NULL);
    const int is_netpbm = fgetc(file) == 'P';
    for (int i = 0; i < 4; i++) {
        char mark[2];
        while (fscanf(file, " %1[#]%*[^\n]", mark) == 1) continue;
        if (fscanf(file, "%9d", &fields[i]) != 1) break;
    }
    const model_picture picture = {NULL, fields[1], fields[2], 0, fields[0] == 5 ? MODEL_GREY : MODEL_RGB};
    if (!is_netpbm || (fields[0] != 5 && fields[0] != 6) || fields[3] != 255 || model_picture_inputs(&picture, inputs))
        fail(path, "that isn't a binary PPM or PGM file of 8 bits");
    fgetc(file);
    if (inputs[0].bytes > file_bytes(path) ||
        fread(inputs[0].data = allocate(inputs[0].bytes), 1, inputs[0].bytes, file) != inputs[0].bytes)
        fail(path, "it is cut short");
    fclose(file);
    return 1;
#else
    (void)path, (void)inputs;
    return 0;
#endif
}

static void read_tensors(model_array inputs[], char **paths, int files) {
    FILE *file = NULL;
    if (!fits(inputs, paths, files)) fail(paths[0], "the inputs don't have the bytes of those shapes");
    for (int i = 0; i < MODEL_INPUTS; i++) {
        file = next_file(file, paths, files, i, "rb");
        if (fread(inputs[i].data = allocate(inputs[i].bytes), 1, inputs[i].bytes, file) != inputs[i].bytes)
            fail(paths[i < files ? i : 0], "it can't be read");
    }
    fclose(file);
}

int main(int argc, char **argv) {
    static model_array inputs[MODEL_INPUTS], outputs[MODEL_OUTPUTS];
    char *shapes[MODEL_INPUTS];
    int threads = usable_cores(), size = -1, shape_count = 0, runs = 0, option;
    while ((option = getopt(argc, argv, "t:s:d:r:")) != -1) {
        if (option == 't') threads = atoi(optarg);
        else if (option == 's') size = atoi(optarg);
        else if (option == 'd' && shape_count < MODEL_INPUTS) shapes[shape_count++] = optarg;
        else if (option == 'r') runs = atoi(optarg);
        else fail("usage", usage);
    }
    const int files = argc - optind - 1, input_files = files == 2 ? 1 : MODEL_INPUTS, output_files = files - input_files;
    if ((files != 2 && files != MODEL_INPUTS + MODEL_OUTPUTS) || runs < 0) fail("usage", usage);
    if (shape_count && shape_count < MODEL_INPUTS) fail("-d", "each input needs one");
    if (size >= MODEL_SIZES) fail("-s", "there aren't so many exported sizes");
    if (threads < 1 || threads > MODEL_MOST_THREADS) fail("-t", "that isn't a possible number of threads");
    char *weights_path = argv[optind], **input_paths = argv + optind + 1, **output_paths = input_paths + input_files;

    model_session session;
    const size_t weights_bytes = file_bytes(weights_path), arena_bytes = MODEL_ARENA_BYTES(threads);
    const void *weights = map_file(weights_path, weights_bytes);
    model_status status = model_open(&session, weights, weights_bytes, allocate(arena_bytes), arena_bytes, threads);
    if (status) fail(status == MODEL_WRONG_CPU ? argv[0] : weights_path, model_explain(status));

    const int has_picture = !shape_count && read_picture(input_paths[0], inputs);
    if (!shape_count && !has_picture) size = choose_size(size, inputs, input_paths, input_files);
    if (size < 0) size = 0;
    for (int i = 0; i < shape_count; i++) parse_shape(shapes[i], &model_inputs[size][i], &inputs[i]);
    if (!has_picture) read_tensors(inputs, input_paths, input_files);

    double *times = (double *)allocate(((size_t)runs + 1) * sizeof *times);
    for (int number = 0; number <= runs; number++) {
        const double start = milliseconds();
        if ((status = run(&session, inputs, outputs))) fail(input_paths[0], model_explain(status));
        times[number] = milliseconds() - start;
    }
    model_close(&session);

    FILE *file = NULL;
    for (int i = 0; i < MODEL_OUTPUTS; i++) {
        const model_tensor *tensor = &model_outputs[size][i];
        const size_t count = item_count(outputs[i].shape, tensor->rank);
        file = next_file(file, output_paths, output_files, i, "wb");
        if (count && fwrite(outputs[i].data, tensor->item_bytes, count, file) != count)
            fail(output_paths[i < output_files ? i : 0], NULL);
        printf("output %d: %lld items [", i, (long long)count);
        for (int axis = 0; axis < tensor->rank; axis++) printf("%s%lld", axis ? "," : "", (long long)outputs[i].shape[axis]);
        puts("]");
    }
    if (fclose(file)) fail(output_paths[output_files - 1], NULL);
    qsort(times + 1, (size_t)runs, sizeof *times, by_time);
    if (runs) printf("median: %.3f ms\n", times[1 + runs / 2]);
    return 0;
}
