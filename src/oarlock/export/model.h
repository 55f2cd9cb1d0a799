/* A neural network, exported by Oarlock for $triple ($cpu). Link with model.o, and with -pthread.
 *
 *     model_session session;
 *     model_open(&session, weights, weights_bytes, arena, MODEL_ARENA_BYTES(4), 4);
 *     model_run(&session, 0, inputs, outputs, counts);      (any number of times)
 *     model_close(&session);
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
#define MODEL_WEIGHTS_BYTES ((size_t)${weights_bytes}u)
#define MODEL_ARENA_BYTES(threads) \
    ((size_t)((threads) <= $few_threads ? ${arena_bytes}u : ${most_arena_bytes}u) + (size_t)(threads) * ${scratch_bytes}u)

typedef enum { MODEL_FLOAT32, MODEL_INT64, MODEL_INT32, MODEL_UINT8, MODEL_BOOL } model_dtype;

/* Its items lie side by side, with the last axis running fastest. */
typedef struct {
    const char *name; /* UTF-8 */
    model_dtype dtype;
    size_t item_bytes;
    size_t bytes;     /* The room that it needs. */
    int varying_axis; /* -1, or the axis whose size depends on the data. `shape` then has its maximum. */
    int rank;
    int64_t shape[$most_axes];
} model_tensor;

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
    MODEL_BAD_INPUT
} model_status;

/* Its fields are private. Don't move or copy it while it is open. */
typedef struct {
    int64_t *state;
    model_team team;
} model_session;

/* `weights` holds model.weights, and is only read, so it can be mapped. It starts on a multiple of 4 bytes, or better
 * of 64. `arena` is working memory of at least MODEL_ARENA_BYTES(threads). Both must stay until the session is closed.
 * `threads` counts the caller's, and the others are started here. */
static inline model_status model_open(model_session *session, const void *weights, size_t weights_bytes, void *arena,
                                      size_t arena_bytes, int threads);

/* Runs on inputs of the shapes in model_inputs[size]. Each output needs the `bytes` of its entry in
 * model_outputs[size], and may overlap nothing. Unless `counts` is NULL, it gets the number of items in each output. */
static inline model_status model_run(model_session *session, int size, const void *const inputs[],
                                     void *const outputs[], int64_t counts[]);

/* Ends the threads. It may follow an open that has failed. */
static inline void model_close(model_session *session);

static inline const char *model_explain(model_status status);

/* ---- The rest is the implementation. ---- */

void model_start_$identity(int64_t *state, const void *weights, int64_t threads);
void model_replay_$identity(int64_t *state, int64_t size, const int64_t *arrays, int64_t *outcome);
void model_help_$identity(int64_t *state, int64_t thread);

static inline model_status model_open(model_session *session, const void *weights, size_t weights_bytes, void *arena,
                                      size_t arena_bytes, int threads) {
    static const char stamp[] = "$stamp";
    if (!session) return MODEL_BAD_ARGUMENT;
    memset(session, 0, sizeof *session);
    if (!model_cpu_suits()) return MODEL_WRONG_CPU;
    if (weights_bytes < sizeof stamp) return MODEL_SHORT_WEIGHTS;
    if (!weights || (uintptr_t)weights % 4 || !arena) return MODEL_BAD_ARGUMENT;
    if (threads < 1 || threads > MODEL_MOST_THREADS) return MODEL_BAD_ARGUMENT;
    if (memcmp(weights, stamp, sizeof stamp)) return MODEL_WRONG_WEIGHTS;
    if (weights_bytes < MODEL_WEIGHTS_BYTES) return MODEL_SHORT_WEIGHTS;
    if (arena_bytes < MODEL_ARENA_BYTES(threads)) return MODEL_SMALL_ARENA;

    session->state = (int64_t *)(((uintptr_t)arena + $alignment - 1) / $alignment * $alignment);
    memset(session->state, 0, $board_bytes);
    model_start_$identity(session->state, weights, MODEL_THREADED ? threads : 1);
    model_team_start(&session->team, threads - 1, model_help_$identity, session->state);
    return MODEL_OK;
}

static inline model_status model_run(model_session *session, int size, const void *const inputs[],
                                     void *const outputs[], int64_t counts[]) {
    int64_t arrays[MODEL_INPUTS + MODEL_OUTPUTS + 1], unwanted[MODEL_OUTPUTS], outcome;
    int i;
    if (!session || !session->state || size < 0 || size >= MODEL_SIZES || !inputs || !outputs)
        return MODEL_BAD_ARGUMENT;
    for (i = 0; i < MODEL_INPUTS + MODEL_OUTPUTS; i++) {
        const int is_input = i < MODEL_INPUTS, index = is_input ? i : i - MODEL_INPUTS;
        const model_tensor *tensor = (is_input ? model_inputs[size] : model_outputs[size]) + index;
        const uintptr_t address = is_input ? (uintptr_t)inputs[index] : (uintptr_t)outputs[index];
        if ((!address && tensor->bytes) || address % tensor->item_bytes) return MODEL_BAD_ARGUMENT;
        arrays[i] = (int64_t)address;
    }
    arrays[i] = (int64_t)(uintptr_t)(counts ? counts : unwanted);
    model_team_wake(&session->team);
    model_replay_$identity(session->state, size, arrays, &outcome);
    return outcome == $done ? MODEL_OK : outcome == $paused ? MODEL_SMALL_ARENA : MODEL_BAD_INPUT;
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
    case MODEL_BAD_INPUT: return "an input holds an index that is out of range";
    }
    return "unknown error";
}

#ifdef __cplusplus
}
#endif
#endif
