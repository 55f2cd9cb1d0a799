/* As <windows.h> declares them. Its macros, such as min and ERROR, would break other code. */
#ifdef __cplusplus
extern "C" {
#endif
struct _RTL_SRWLOCK;
struct _RTL_CONDITION_VARIABLE;
struct _SECURITY_ATTRIBUTES;
__declspec(dllimport) void AcquireSRWLockExclusive(struct _RTL_SRWLOCK *);
__declspec(dllimport) void ReleaseSRWLockExclusive(struct _RTL_SRWLOCK *);
__declspec(dllimport) int SleepConditionVariableSRW(struct _RTL_CONDITION_VARIABLE *, struct _RTL_SRWLOCK *,
                                                    unsigned long, unsigned long);
__declspec(dllimport) void WakeAllConditionVariable(struct _RTL_CONDITION_VARIABLE *);
__declspec(dllimport) void *CreateThread(struct _SECURITY_ATTRIBUTES *, size_t, unsigned long (*)(void *), void *,
                                         unsigned long, unsigned long *);
__declspec(dllimport) unsigned long WaitForSingleObject(void *, unsigned long);
__declspec(dllimport) int CloseHandle(void *);
#ifdef __cplusplus
}
#endif

typedef void *model_thread;
typedef struct {
    void *lock, *rung; /* Each is a pointer's worth of zeros at first. */
} model_bell;

static inline void model_bell_make(model_bell *bell) { bell->lock = bell->rung = NULL; }
static inline void model_bell_free(model_bell *bell) { (void)bell; }
static inline void model_bell_lock(model_bell *bell) { AcquireSRWLockExclusive((struct _RTL_SRWLOCK *)&bell->lock); }
static inline void model_bell_unlock(model_bell *bell) { ReleaseSRWLockExclusive((struct _RTL_SRWLOCK *)&bell->lock); }
static inline void model_bell_wait(model_bell *bell) {
    SleepConditionVariableSRW((struct _RTL_CONDITION_VARIABLE *)&bell->rung, (struct _RTL_SRWLOCK *)&bell->lock, ~0ul, 0);
}
static inline void model_bell_ring(model_bell *bell) {
    WakeAllConditionVariable((struct _RTL_CONDITION_VARIABLE *)&bell->rung);
}

static inline unsigned long model_thread_main(void *team) {
    model_team_serve(team);
    return 0;
}
static inline int model_thread_start(model_thread *thread, void *team) {
    return (*thread = CreateThread(NULL, 0, model_thread_main, team, 0, NULL)) != NULL;
}
static inline void model_thread_join(model_thread thread) {
    WaitForSingleObject(thread, ~0ul);
    CloseHandle(thread);
}
