typedef void (*model_team_job)(int64_t *state, int64_t thread);

#ifdef MODEL_NO_THREADS
#define MODEL_THREADED 0
typedef char model_team;
static inline void model_team_start(model_team *team, int helpers, model_team_job help, int64_t *state) {
    (void)team, (void)helpers, (void)help, (void)state;
}
static inline void model_team_wake(model_team *team) { (void)team; }
static inline void model_team_stop(model_team *team) { (void)team; }
#else
#define MODEL_THREADED 1
static inline void model_team_serve(void *team);

$primitives

typedef struct {
    model_team_job help;
    int64_t *state;
    model_bell bell;
    model_thread helpers[MODEL_MOST_THREADS];
    unsigned runs;
    int started, numbered, closing;
} model_team;

static inline void model_team_serve(void *argument) {
    model_team *team = (model_team *)argument;
    unsigned seen = 0;
    int number;
    model_bell_lock(&team->bell);
    number = ++team->numbered;
    while (!team->closing) {
        if (seen == team->runs) {
            model_bell_wait(&team->bell);
            continue;
        }
        seen = team->runs;
        model_bell_unlock(&team->bell);
        team->help(team->state, number);
        model_bell_lock(&team->bell);
    }
    model_bell_unlock(&team->bell);
}

static inline void model_team_ring(model_team *team, int closing) {
    model_bell_lock(&team->bell);
    team->runs++;
    team->closing = closing;
    model_bell_unlock(&team->bell);
    model_bell_ring(&team->bell);
}

/* A run waits for no thread, so it does without those that can't be started. */
static inline void model_team_start(model_team *team, int helpers, model_team_job help, int64_t *state) {
    memset(team, 0, sizeof *team);
    team->help = help;
    team->state = state;
    model_bell_make(&team->bell);
    while (team->started < helpers && model_thread_start(&team->helpers[team->started], team)) team->started++;
}

static inline void model_team_wake(model_team *team) {
    if (team->started) model_team_ring(team, 0);
}

static inline void model_team_stop(model_team *team) {
    model_team_ring(team, 1);
    while (team->started) model_thread_join(team->helpers[--team->started]);
    model_bell_free(&team->bell);
}
#endif
