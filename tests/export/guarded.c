/* Runs an export on a file of inputs, with all of its memory against pages that can't be touched.
 *
 * A tensor in a file is its sizes and then its items. Each run's outputs follow its status. */
#define _DEFAULT_SOURCE
#undef NDEBUG
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "model.h"

#define PAGE ((size_t)65536)

typedef struct {
    char *start;
    size_t bytes;
} region;

static int at_end = 1;

/* It replaces what the region had, and lies against one end of it. */
static void *guarded(region *memory, size_t bytes) {
    const size_t inner = (bytes + PAGE - 1) / PAGE * PAGE;
    assert(!memory->start || !munmap(memory->start, memory->bytes));
    memory->bytes = inner + 2 * PAGE;
    memory->start = (char *)mmap(NULL, memory->bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(memory->start != MAP_FAILED);
    assert(!inner || !mprotect(memory->start + PAGE, inner, PROT_READ | PROT_WRITE));
    memset(memory->start + PAGE, 0xFF, inner);
    return memory->start + PAGE + at_end * (inner - bytes);
}

static void *read_only(region *memory, size_t bytes, FILE *file) {
    void *contents = guarded(memory, bytes);
    assert(fread(contents, 1, bytes, file) == bytes);
    assert(!bytes || !mprotect(memory->start + PAGE, memory->bytes - 2 * PAGE, PROT_READ));
    return contents;
}

static size_t bytes_of(const model_tensor *tensor, const model_array *array) {
    size_t bytes = tensor->item_bytes;
    for (int axis = 0; axis < tensor->rank; axis++) bytes *= (size_t)array->shape[axis];
    return bytes;
}

static model_session session;
static model_array inputs[MODEL_INPUTS], outputs[MODEL_OUTPUTS];
static size_t arena_bytes;

/* With no more memory than `arena_bytes` and the outputs state. */
static model_status attempt(void) {
    static region arena, results[MODEL_OUTPUTS];
    assert(!model_set_arena(&session, guarded(&arena, arena_bytes), arena_bytes));
    for (int i = 0; i < MODEL_OUTPUTS; i++) outputs[i].data = guarded(&results[i], outputs[i].bytes);
    return model_run_arrays(&session, inputs, outputs, &arena_bytes);
}

static int asks_for_more(model_status status) { return status == MODEL_SMALL_ARENA || status == MODEL_SMALL_OUTPUT; }

static model_status run(void) {
    model_array shapes[MODEL_INPUTS], most[MODEL_OUTPUTS];
    memcpy(shapes, inputs, sizeof shapes);
    for (int i = 0; i < MODEL_INPUTS; i++) shapes[i].data = NULL;
    model_status status = model_measure(&session, shapes, most, &arena_bytes);
    if (status) {
        assert((status = attempt()) == MODEL_BAD_SHAPE || status == MODEL_BAD_INPUT);
        return status;
    }
    /* One refusal gives every output room, also where the data decides its size. */
    const size_t measured = arena_bytes;
    memset(outputs, 0, sizeof outputs);
    arena_bytes = 0;
    if (asks_for_more(attempt()))
        for (int i = 0; i < MODEL_OUTPUTS; i++) assert(outputs[i].bytes || !bytes_of(&model_outputs[0][i], &most[i]));

    arena_bytes = measured;
    memcpy(outputs, most, sizeof most);
    const model_status first = status = attempt();
    for (int tries = 0; asks_for_more(status); tries++, status = attempt()) assert(tries < 40);
    if (status) return status;
    assert(!first || !IS_BOUNDED);
    for (int i = 0; i < MODEL_OUTPUTS; i++) {
        const size_t bytes = bytes_of(&model_outputs[0][i], &outputs[i]);
        for (int axis = 0; axis < model_outputs[0][i].rank; axis++)
            assert(most[i].shape[axis] >= outputs[i].shape[axis] || (!IS_BOUNDED && most[i].shape[axis] == -1));
        outputs[i].bytes = bytes - (bytes ? model_outputs[0][i].item_bytes : 0);
    }
    arena_bytes /= 2;
    for (int tries = 0; asks_for_more(status = attempt()); tries++) assert(tries < (IS_BOUNDED ? 1 : 40));
    return status;
}

int main(int argc, char **argv) {
    static region weights, own, given[MODEL_INPUTS];
    assert(argc == 5);
    const int threads = atoi(argv[1]);
    const size_t own_bytes = MODEL_ARENA_BYTES(threads);
    FILE *stored = fopen(argv[2], "rb"), *in = fopen(argv[3], "rb"), *out = fopen(argv[4], "wb");
    const void *contents = read_only(&weights, MODEL_WEIGHTS_BYTES, stored);
    assert(!model_open(&session, contents, MODEL_WEIGHTS_BYTES, guarded(&own, own_bytes), own_bytes, threads));
    for (; ungetc(fgetc(in), in) != EOF; at_end = !at_end) {
        for (int i = 0; i < MODEL_INPUTS; i++) {
            const size_t rank = (size_t)model_inputs[0][i].rank;
            assert(fread(inputs[i].shape, sizeof(int64_t), rank, in) == rank);
            inputs[i].bytes = bytes_of(&model_inputs[0][i], &inputs[i]);
            inputs[i].data = read_only(&given[i], inputs[i].bytes, in);
        }
        const int64_t status = run();
        fwrite(&status, sizeof status, 1, out);
        for (int i = 0; i < MODEL_OUTPUTS && !status; i++) {
            fwrite(outputs[i].shape, sizeof(int64_t), (size_t)model_outputs[0][i].rank, out);
            fwrite(outputs[i].data, 1, bytes_of(&model_outputs[0][i], &outputs[i]), out);
        }
    }
    model_close(&session);
    return fclose(out);
}
