#include <pthread.h>

typedef pthread_t model_thread;
typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t rung;
} model_bell;

static inline void model_bell_make(model_bell *bell) {
    pthread_mutex_init(&bell->lock, NULL);
    pthread_cond_init(&bell->rung, NULL);
}
static inline void model_bell_free(model_bell *bell) {
    pthread_cond_destroy(&bell->rung);
    pthread_mutex_destroy(&bell->lock);
}
static inline void model_bell_lock(model_bell *bell) { pthread_mutex_lock(&bell->lock); }
static inline void model_bell_unlock(model_bell *bell) { pthread_mutex_unlock(&bell->lock); }
static inline void model_bell_wait(model_bell *bell) { pthread_cond_wait(&bell->rung, &bell->lock); }
static inline void model_bell_ring(model_bell *bell) { pthread_cond_broadcast(&bell->rung); }

static inline void *model_thread_main(void *team) {
    model_team_serve(team);
    return NULL;
}
static inline int model_thread_start(model_thread *thread, void *team) {
    return !pthread_create(thread, NULL, model_thread_main, team);
}
static inline void model_thread_join(model_thread thread) { pthread_join(thread, NULL); }
