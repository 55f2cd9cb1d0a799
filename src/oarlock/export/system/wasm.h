/* WebAssembly can't start a thread. JavaScript starts workers and wakes them, and they call `help`. */
#define MODEL_THREADED 1

typedef struct {
    void (*help)(int64_t *state, int64_t thread);
} model_team;

static inline void model_team_start(model_team *team, int helpers, void (*help)(int64_t *, int64_t), int64_t *state) {
    (void)helpers, (void)state;
    team->help = help;
}
static inline void model_team_wake(model_team *team) { (void)team; }
static inline void model_team_stop(model_team *team) { (void)team; }
