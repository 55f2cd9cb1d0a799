/* An example program for model.h. It reads raw inputs, runs the network and writes raw outputs. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "model.h"

static const char usage[] =
    "[-t THREADS] [-s SIZE] [-r RUNS] WEIGHTS INPUT... OUTPUT...\n"
    "  Name a file for each input and each output, or one for all inputs and one for all outputs, in order.\n"
    "  -t  By default, one for each core.\n"
    "  -s  Which of the exported sizes, from 0. By default, the one that has as many bytes as the inputs.\n"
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

static int fits(int size, char **paths, int files) {
    size_t total = 0;
    for (int i = 0; i < MODEL_INPUTS; i++) {
        total += model_inputs[size][i].bytes;
        if (files > 1 && file_bytes(paths[i]) != model_inputs[size][i].bytes) return 0;
    }
    return files > 1 || file_bytes(paths[0]) == total;
}

static int choose_size(int asked, char **paths, int files) {
    int chosen = -1;
    for (int size = 0; size < MODEL_SIZES; size++) {
        if ((asked >= 0 && size != asked) || !fits(size, paths, files)) continue;
        if (chosen >= 0) fail(paths[0], "several exported sizes have that many bytes: choose one with -s");
        chosen = size;
    }
    if (chosen < 0) fail(paths[0], "the inputs don't have the bytes of an exported size: see model.h");
    return chosen;
}

/* The i-th tensor has a file of its own, or follows the one before. */
static FILE *next_file(FILE *file, char **paths, int files, int i, const char *mode) {
    if (i >= files) return file;
    if (file && fclose(file)) fail(paths[i - 1], NULL);
    if (!(file = fopen(paths[i], mode))) fail(paths[i], NULL);
    return file;
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int by_time(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    int threads = usable_cores(), size = -1, runs = 0, option;
    while ((option = getopt(argc, argv, "t:s:r:")) != -1) {
        if (option == 't') threads = atoi(optarg);
        else if (option == 's') size = atoi(optarg);
        else if (option == 'r') runs = atoi(optarg);
        else fail("usage", usage);
    }
    const int files = argc - optind - 1, input_files = files == 2 ? 1 : MODEL_INPUTS, output_files = files - input_files;
    if ((files != 2 && files != MODEL_INPUTS + MODEL_OUTPUTS) || runs < 0) fail("usage", usage);
    if (threads < 1 || threads > MODEL_MOST_THREADS) fail("-t", "that isn't a possible number of threads");
    char *weights_path = argv[optind], **input_paths = argv + optind + 1, **output_paths = input_paths + input_files;

    model_session session;
    const size_t weights_bytes = file_bytes(weights_path), arena_bytes = MODEL_ARENA_BYTES(threads);
    const void *weights = map_file(weights_path, weights_bytes);
    model_status status = model_open(&session, weights, weights_bytes, allocate(arena_bytes), arena_bytes, threads);
    if (status) fail(status == MODEL_WRONG_CPU ? argv[0] : weights_path, model_explain(status));

    const void *inputs[MODEL_INPUTS];
    void *outputs[MODEL_OUTPUTS];
    int64_t counts[MODEL_OUTPUTS];
    FILE *file = NULL;
    size = choose_size(size, input_paths, input_files);
    for (int i = 0; i < MODEL_INPUTS; i++) {
        const size_t bytes = model_inputs[size][i].bytes;
        void *input = allocate(bytes);
        file = next_file(file, input_paths, input_files, i, "rb");
        if (fread(input, 1, bytes, file) != bytes) fail(input_paths[i < input_files ? i : 0], "it can't be read");
        inputs[i] = input;
    }
    fclose(file);
    for (int i = 0; i < MODEL_OUTPUTS; i++) outputs[i] = allocate(model_outputs[size][i].bytes);

    double *times = (double *)allocate(((size_t)runs + 1) * sizeof *times);
    for (int run = 0; run <= runs; run++) {
        const double start = milliseconds();
        if ((status = model_run(&session, size, inputs, outputs, counts))) fail(input_paths[0], model_explain(status));
        times[run] = milliseconds() - start;
    }
    model_close(&session);

    file = NULL;
    for (int i = 0; i < MODEL_OUTPUTS; i++) {
        file = next_file(file, output_paths, output_files, i, "wb");
        if (fwrite(outputs[i], model_outputs[size][i].item_bytes, (size_t)counts[i], file) != (size_t)counts[i])
            fail(output_paths[i < output_files ? i : 0], NULL);
        printf("output %d: %lld items\n", i, (long long)counts[i]);
    }
    if (fclose(file)) fail(output_paths[output_files - 1], NULL);
    qsort(times + 1, (size_t)runs, sizeof *times, by_time);
    if (runs) printf("median: %.3f ms\n", times[1 + runs / 2]);
    return 0;
}
