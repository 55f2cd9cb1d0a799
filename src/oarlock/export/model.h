/* A neural network, exported by Oarlock for $triple ($cpu). Link with model.o, and with -pthread.
 *
 *     model_session session;
 *     model_open(&session, weights, weights_bytes, arena, MODEL_ARENA_BYTES(4), 4);
 *     model_run(&session, 0, inputs, outputs, counts);      (any number of times)
 *     model_close(&session);
 *
 * Where a size is free, or depends on the data without a bound, model_run_arrays takes the place of model_run.
 *
 * You own all memory. Nothing here has global state or aborts, and a run allocates nothing. A session serves one call
 * at a time; for more, open several on the same weights.
 *
 * Define MODEL_NO_THREADS for the whole program to do without pthread. Every run then stays on its caller's thread.
 */
#ifndef MODEL_H_$identity
#define MODEL_H_$identity

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define MODEL_MOST_THREADS $most_threads

/* ---- What depends on the system. The interface follows it. ---- */

$system
/* ---- The interface. ---- */

#ifdef __cplusplus
extern "C" {
#endif

#define MODEL_SIZES $sizes /* The sets of input shapes that were exported, in the order of --shape. */
#define MODEL_INPUTS $input_count
#define MODEL_OUTPUTS $output_count
#define MODEL_MOST_AXES $most_axes
#define MODEL_WEIGHTS_BYTES ((size_t)${weights_bytes}u)
/* What model_open needs. For the sizes that are fixed, it includes the working memory of a run. */
#define MODEL_ARENA_BYTES(threads) \
    ((size_t)((threads) <= $few_threads ? ${arena_bytes}u : ${most_arena_bytes}u) + (size_t)(threads) * ${scratch_bytes}u)

typedef enum { MODEL_FLOAT32, MODEL_INT64, MODEL_INT32, MODEL_UINT8, MODEL_BOOL } model_dtype;

/* Its items lie side by side, with the last axis running fastest. */
typedef struct {
    const char *name; /* UTF-8 */
    model_dtype dtype;
    size_t item_bytes;
    size_t bytes;     /* The room that it needs, or 0 if a size is -1. */
    int varying_axis; /* -1, or the axis whose size depends on the data. `shape` then has its maximum. */
    int rank;
    int64_t shape[MODEL_MOST_AXES]; /* With -1 where an input's size is free, or an output's isn't known yet. */
    int lod_of; /* -1, or the number of the tensor whose LoD offsets these are. The outermost level comes first. */
} model_tensor;

/* A tensor of one run. Its dtype and its rank are in the tables below. */
typedef struct {
    void *data;
    size_t bytes; /* The room at `data`. */
    int64_t shape[MODEL_MOST_AXES];
} model_array;

static const model_tensor model_inputs[MODEL_SIZES][MODEL_INPUTS] = {
$inputs
};

static const model_tensor model_outputs[MODEL_SIZES][MODEL_OUTPUTS] = {
$outputs
};

typedef enum {
    MODEL_OK,
    MODEL_BAD_ARGUMENT,
    MODEL_WRONG_CPU,
    MODEL_WRONG_WEIGHTS,
    MODEL_SHORT_WEIGHTS,
    MODEL_SMALL_ARENA,
    MODEL_BAD_INPUT,
    MODEL_DAMAGED_WEIGHTS,
    MODEL_BAD_SHAPE,
    MODEL_SMALL_OUTPUT
} model_status;

/* Its fields are private. Don't move or copy it while it is open. */
typedef struct {
    int64_t *state;
    uintptr_t arena;
    size_t arena_bytes;
    int first_entry;
    model_team team;
} model_session;

/* `weights` holds model.weights, and is only read, so it can be mapped. It starts on a multiple of 4 bytes, or better
 * of 64. `arena` is memory of at least MODEL_ARENA_BYTES(threads). Both must stay until the session is closed.
 * `threads` counts the caller's, and the others are started here. */
static inline model_status model_open(model_session *session, const void *weights, size_t weights_bytes, void *arena,
                                      size_t arena_bytes, int threads);

/* Runs on inputs of the shapes in model_inputs[size]. Each output needs the `bytes` of its entry in
 * model_outputs[size], and may overlap nothing. Unless `counts` is NULL, it gets the number of items in each output. */
static inline model_status model_run(model_session *session, int size, const void *const inputs[],
                                     void *const outputs[], int64_t counts[]);

/* Runs on inputs of any shapes that were exported, and sets each output's `shape`.
 *
 * If it gives MODEL_SMALL_ARENA or MODEL_SMALL_OUTPUT, it has raised the `bytes` of each output that needs more room,
 * and set `*arena_bytes` for model_set_arena, unless that is NULL. Provide those, and call it again. So outputs can
 * start as zeros. A loop in the model may need several tries. */
static inline model_status model_run_arrays(model_session *session, const model_array inputs[], model_array outputs[],
                                            size_t *arena_bytes);

/* Tells without running what a run on inputs of those shapes needs: each output's `shape` and `bytes`, and the bytes
 * for model_set_arena. An input's `data` is only read if it isn't NULL. Where the data decides a size, this gives the
 * most. If there is none, a size that isn't known is -1, and the bytes are only a start. */
static inline model_status model_measure(model_session *session, const model_array inputs[], model_array outputs[],
                                         size_t *arena_bytes);

/* Gives the following runs their working memory. What an earlier call gave can be freed, but the arena of model_open
 * must stay. */
static inline model_status model_set_arena(model_session *session, void *arena, size_t arena_bytes);

/* Ends the threads. It may follow an open that has failed. */
static inline void model_close(model_session *session);

static inline const char *model_explain(model_status status);

$picture/* ---- The rest is the implementation. ---- */

typedef struct {
    int64_t data, bytes, shape[MODEL_MOST_AXES];
} model_port;

/* With a `guess` for the counts in the data, a call only binds its launches. */
typedef struct {
    int64_t entry, guess, arena, arena_bytes, status, has_read;
    model_port inputs[MODEL_INPUTS], outputs[MODEL_OUTPUTS];
} model_call;

void model_checksum_$identity(const void *weights, int64_t bytes, uint64_t *checksum);
void model_start_$identity(int64_t *state, const void *weights, int64_t threads);
void model_replay_$identity(int64_t *state, model_call *call);
void model_help_$identity(int64_t *state, int64_t thread);

static inline model_status model_open(model_session *session, const void *weights, size_t weights_bytes, void *arena,
                                      size_t arena_bytes, int threads) {
    static const char stamp[] = "$stamp";
    uint64_t checksum;
    if (!session) return MODEL_BAD_ARGUMENT;
    memset(session, 0, sizeof *session);
    if (!model_cpu_suits()) return MODEL_WRONG_CPU;
    if (weights_bytes < sizeof stamp) return MODEL_SHORT_WEIGHTS;
    if (!weights || (uintptr_t)weights % 4 || !arena) return MODEL_BAD_ARGUMENT;
    if (threads < 1 || threads > MODEL_MOST_THREADS) return MODEL_BAD_ARGUMENT;
    if (memcmp(weights, stamp, sizeof stamp)) return MODEL_WRONG_WEIGHTS;
    if (weights_bytes < MODEL_WEIGHTS_BYTES) return MODEL_SHORT_WEIGHTS;
    if (arena_bytes < MODEL_ARENA_BYTES(threads)) return MODEL_SMALL_ARENA;
    model_checksum_$identity(weights, (int64_t)MODEL_WEIGHTS_BYTES, &checksum);
    if (checksum != ${checksum}u) return MODEL_DAMAGED_WEIGHTS;

    session->state = (int64_t *)(((uintptr_t)arena + $alignment - 1) / $alignment * $alignment);
    session->arena = (uintptr_t)session->state + ${own_bytes}u + (size_t)threads * ${thread_bytes}u;
    session->arena_bytes = arena_bytes - (session->arena - (uintptr_t)arena);
    session->first_entry = ($has_better_cpu) * MODEL_SIZES;
    memset(session->state, 0, $zeroed_bytes);
    model_start_$identity(session->state, weights, MODEL_THREADED ? threads : 1);
    model_team_start(&session->team, threads - 1, model_help_$identity, session->state);
    return MODEL_OK;
}

static inline model_status model_set_arena(model_session *session, void *arena, size_t arena_bytes) {
    const size_t skipped = (0 - (uintptr_t)arena) % $alignment;
    if (!session || !session->state) return MODEL_BAD_ARGUMENT;
    session->arena = (uintptr_t)arena + skipped;
    session->arena_bytes = arena && arena_bytes > skipped ? arena_bytes - skipped : 0;
    return arena || !arena_bytes ? MODEL_OK : MODEL_BAD_ARGUMENT;
}

/* -1 if no process could hold it. */
static inline int64_t model_bytes_of(const model_tensor *tensor, const int64_t *shape) {
    int64_t bytes = (int64_t)tensor->item_bytes, is_full = 1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (shape[axis] < 0 || shape[axis] > INT64_MAX / bytes) return -1;
        if (shape[axis]) bytes *= shape[axis];
        else is_full = 0;
    }
    return bytes * is_full > PTRDIFF_MAX ? -1 : bytes * is_full;
}

/* The first of the exported sizes that the inputs have, or -1. */
static inline int model_size_of(const model_array inputs[]) {
    for (int size = 0; size < MODEL_SIZES; size++) {
        int fits = 1;
        for (int i = 0; i < MODEL_INPUTS; i++) {
            const model_tensor *tensor = &model_inputs[size][i];
            fits &= model_bytes_of(tensor, inputs[i].shape) >= 0;
            for (int axis = 0; axis < tensor->rank; axis++)
                fits &= tensor->shape[axis] < 0 || tensor->shape[axis] == inputs[i].shape[axis];
        }
        if (fits) return size;
    }
    return -1;
}

/* Offsets rise from 0 to the number of rows, or of the next level's sequences. */
static inline int model_offsets_suit(const model_tensor tensors[], const model_array inputs[], int i) {
    const int owner = tensors[i].lod_of, is_outer = i + 1 < MODEL_INPUTS && tensors[i + 1].lod_of == owner;
    const int64_t *offsets = (const int64_t *)inputs[i].data, count = inputs[i].shape[0];
    const int64_t end = is_outer ? inputs[i + 1].shape[0] - 1 : tensors[owner].rank ? inputs[owner].shape[0] : 0;
    if (!count || offsets[0] || offsets[count - 1] != end) return 0;
    for (int64_t n = 1; n < count; n++)
        if (offsets[n] < offsets[n - 1]) return 0;
    return 1;
}

static inline model_status model_take_inputs(const model_session *session, int size, const model_array inputs[],
                                             int needs_data, model_call *call) {
    if (size < 0) return MODEL_BAD_SHAPE;
    memset(call, 0, sizeof *call);
    call->entry = session->first_entry + size;
    for (int i = 0; i < MODEL_INPUTS; i++) {
        const model_tensor *tensor = &model_inputs[size][i];
        const size_t bytes = (size_t)model_bytes_of(tensor, inputs[i].shape);
        const uintptr_t data = (uintptr_t)inputs[i].data;
        memcpy(call->inputs[i].shape, inputs[i].shape, (size_t)tensor->rank * sizeof(int64_t));
        if (!data && !needs_data) continue;
        if ((!data && bytes) || inputs[i].bytes < bytes || data % tensor->item_bytes) return MODEL_BAD_ARGUMENT;
        if (tensor->lod_of >= 0 && !model_offsets_suit(model_inputs[size], inputs, i)) return MODEL_BAD_INPUT;
        call->inputs[i].data = (int64_t)data;
    }
    return MODEL_OK;
}

/* Raises the call's `arena_bytes` and its outputs' `bytes` to what a run needs, and sets their shapes. */
static inline model_status model_foresee(const model_session *session, int size, model_call *call) {
    int is_sized = 1;
    for (int guess = $most; guess >= $least; guess--) {
        model_call dry = *call;
        dry.guess = guess;
        model_replay_$identity(session->state, &dry);
        if (dry.status != $done && !dry.has_read) return MODEL_BAD_SHAPE;
        if (dry.arena_bytes > call->arena_bytes) call->arena_bytes = dry.arena_bytes;
        if (guess == $most) is_sized = dry.status == $done;
        for (int i = 0; i < MODEL_OUTPUTS; i++) {
            const model_tensor *tensor = &model_outputs[size][i];
            const int64_t *shape = is_sized ? dry.outputs[i].shape : tensor->shape;
            model_port *output = &call->outputs[i];
            for (int axis = 0; axis < tensor->rank; axis++)
                if (guess == $most || (dry.status == $done && shape[axis] > output->shape[axis]))
                    output->shape[axis] = shape[axis];
            const int64_t bytes = model_bytes_of(tensor, output->shape);
            if (bytes < 0 && is_sized) return MODEL_BAD_SHAPE;
            if (bytes > output->bytes) output->bytes = bytes;
            if (output->bytes > PTRDIFF_MAX) return MODEL_BAD_SHAPE;
        }
        if (!dry.has_read) break;
    }
    return call->arena_bytes < PTRDIFF_MAX ? MODEL_OK : MODEL_BAD_SHAPE;
}

static inline model_status model_measure(model_session *session, const model_array inputs[], model_array outputs[],
                                         size_t *arena_bytes) {
    model_call call;
    if (!session || !session->state || !inputs || !outputs) return MODEL_BAD_ARGUMENT;
    const int size = model_size_of(inputs);
    model_status status = model_take_inputs(session, size, inputs, 0, &call);
    if (status || (status = model_foresee(session, size, &call))) return status;
    for (int i = 0; i < MODEL_OUTPUTS; i++) {
        outputs[i].bytes = (size_t)call.outputs[i].bytes;
        memcpy(outputs[i].shape, call.outputs[i].shape, sizeof outputs[i].shape);
    }
    if (arena_bytes) *arena_bytes = (size_t)call.arena_bytes + $alignment;
    return MODEL_OK;
}

static inline model_status model_run_size(model_session *session, int size, const model_array inputs[],
                                          model_array outputs[], size_t *arena_bytes) {
    model_call call;
    model_status status = model_take_inputs(session, size, inputs, 1, &call);
    if (status) return status;
    for (int i = 0; i < MODEL_OUTPUTS; i++) {
        const uintptr_t data = (uintptr_t)outputs[i].data;
        if ((!data && outputs[i].bytes) || data % model_outputs[size][i].item_bytes) return MODEL_BAD_ARGUMENT;
        call.outputs[i].data = (int64_t)data;
        call.outputs[i].bytes = (int64_t)outputs[i].bytes;
    }
    call.arena = (int64_t)session->arena;
    call.arena_bytes = (int64_t)session->arena_bytes;
    model_team_wake(&session->team);
    model_replay_$identity(session->state, &call);
    if (call.status == $done) {
        for (int i = 0; i < MODEL_OUTPUTS; i++)
            memcpy(outputs[i].shape, call.outputs[i].shape, sizeof outputs[i].shape);
        return MODEL_OK;
    }
    if (call.status != $paused) return call.status == $stopped || call.has_read ? MODEL_BAD_INPUT : MODEL_BAD_SHAPE;

    const int lacks_arena = call.arena_bytes > (int64_t)session->arena_bytes;
    if (!lacks_arena) call.arena_bytes = (int64_t)session->arena_bytes;
    else if (call.has_read) call.arena_bytes += call.arena_bytes / 2; /* A loop may go on growing. */
    if ((status = model_foresee(session, size, &call))) return status;
    for (int i = 0; i < MODEL_OUTPUTS; i++) {
        const size_t bytes = (size_t)call.outputs[i].bytes;
        const int is_unbounded = model_bytes_of(&model_outputs[size][i], call.outputs[i].shape) < 0;
        /* A result that outgrows its room costs a whole run, so one without a bound gets room to spare. */
        if (outputs[i].bytes < bytes || (is_unbounded && !outputs[i].bytes))
            outputs[i].bytes = is_unbounded ? 2 * bytes + 65536 : bytes;
    }
    if (arena_bytes) *arena_bytes = (size_t)call.arena_bytes + $alignment;
    return lacks_arena ? MODEL_SMALL_ARENA : MODEL_SMALL_OUTPUT;
}

static inline model_status model_run_arrays(model_session *session, const model_array inputs[], model_array outputs[],
                                            size_t *arena_bytes) {
    if (!session || !session->state || !inputs || !outputs) return MODEL_BAD_ARGUMENT;
    return model_run_size(session, model_size_of(inputs), inputs, outputs, arena_bytes);
}

static inline model_status model_run(model_session *session, int size, const void *const inputs[],
                                     void *const outputs[], int64_t counts[]) {
    model_array arrays[MODEL_INPUTS + MODEL_OUTPUTS], *results = arrays + MODEL_INPUTS;
    if (!session || !session->state || size < 0 || size >= MODEL_SIZES || !inputs || !outputs)
        return MODEL_BAD_ARGUMENT;
    for (int i = 0; i < MODEL_INPUTS + MODEL_OUTPUTS; i++) {
        const int is_input = i < MODEL_INPUTS, index = is_input ? i : i - MODEL_INPUTS;
        const model_tensor *tensor = (is_input ? model_inputs[size] : model_outputs[size]) + index;
        if (model_bytes_of(tensor, tensor->shape) < 0) return MODEL_BAD_SHAPE;
        arrays[i].data = is_input ? (void *)(uintptr_t)inputs[index] : outputs[index];
        arrays[i].bytes = tensor->bytes;
        memcpy(arrays[i].shape, tensor->shape, sizeof tensor->shape);
    }
    const model_status status = model_run_size(session, size, arrays, results, NULL);
    for (int i = 0; i < MODEL_OUTPUTS && counts && !status; i++) {
        const model_tensor *tensor = &model_outputs[size][i];
        counts[i] = model_bytes_of(tensor, results[i].shape) / (int64_t)tensor->item_bytes;
    }
    return status;
}

static inline void model_close(model_session *session) {
    if (!session || !session->state) return;
    model_team_stop(&session->team);
    session->state = NULL;
}

static inline const char *model_explain(model_status status) {
    switch (status) {
    case MODEL_OK: return "no error";
    case MODEL_BAD_ARGUMENT: return "an argument is null, misaligned or out of range";
    case MODEL_WRONG_CPU: return "this CPU lacks the instruction set that the export needs ($cpu)";
    case MODEL_WRONG_WEIGHTS: return "the weights aren't those that were exported with this object";
    case MODEL_SHORT_WEIGHTS: return "the weights are cut short";
    case MODEL_SMALL_ARENA: return "the arena is too small";
    case MODEL_BAD_INPUT: return "an input holds an index, an offset or a size that is out of range";
    case MODEL_DAMAGED_WEIGHTS: return "the weights are damaged";
    case MODEL_BAD_SHAPE: return "the inputs have shapes that this export doesn't take";
    case MODEL_SMALL_OUTPUT: return "an output has too little room";
    }
    return "unknown error";
}

#ifdef __cplusplus
}
#endif
#endif
