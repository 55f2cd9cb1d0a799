/* What JavaScript calls. Each instance has one session. */
#include "exported.h"

#define EXPORT(name) __attribute__((export_name(name)))

static model_session session;
static model_array arrays[MODEL_INPUTS + MODEL_OUTPUTS];
static size_t needed;

/* A page's main thread may not wait, and WebAssembly has no other way to give up the core. */
void sched_yield(void) {}

EXPORT(IDENTITY) void identity(void) {}
EXPORT("arrays") model_array *list_arrays(void) { return arrays; }
EXPORT("needed") size_t needed_bytes(void) { return needed; }
EXPORT("sessionBytes") size_t session_bytes(int threads) { return MODEL_ARENA_BYTES(threads); }
EXPORT("explain") const char *explain(model_status status) { return model_explain(status); }
EXPORT("help") void help(int thread) { session.team.help(session.state, thread); }

EXPORT("open") model_status open_session(const void *weights, size_t weights_bytes, void *arena, int threads) {
    return model_open(&session, weights, weights_bytes, arena, MODEL_ARENA_BYTES(threads), threads);
}

/* Until a run has asked for an arena, that of the session serves. */
EXPORT("run") model_status run(void *arena, size_t arena_bytes) {
    if (arena_bytes) model_set_arena(&session, arena, arena_bytes);
    return model_run_arrays(&session, arrays, arrays + MODEL_INPUTS, &needed);
}

#ifdef MODEL_PLACEMENT
/* Sets the inputs' shapes. */
EXPORT("picture") model_status describe_picture(int width, int height, int stride, model_format format) {
    const model_picture picture = {NULL, width, height, stride, format};
    return model_picture_inputs(&picture, arrays);
}
#endif
