/* Plain functions for a neural network that was exported by Oarlock, to call from any language.
 *
 *     model_handle *handle;
 *     model_create("model.weights", 4, &handle);
 *     model_set_input(handle, 0, items, bytes, shape, 4);
 *     model_compute(handle);                               (those two any number of times)
 *     model_output_items(handle, 0);
 *     model_destroy(handle);
 *
 * A handle owns its memory, and serves one call at a time. A status is 0 for success, and model_message words it.
 * Items lie side by side, with the last axis running fastest. Text is UTF-8.
 */
#ifndef MODEL_SHARED_H
#define MODEL_SHARED_H

#include <stdint.h>

#ifndef MODEL_API
#define MODEL_API
#endif
#ifdef __cplusplus
extern "C" {
#endif

typedef struct model_handle model_handle;

/* `threads` counts the caller's. The file is mapped, so it may be replaced but not overwritten while it is in use. */
MODEL_API int model_create(const char *weights_path, int threads, model_handle **handle);

/* The weights aren't copied, and must stay until the handle is destroyed. They start on a multiple of 4 bytes. */
MODEL_API int model_create_from_memory(const void *weights, int64_t bytes, int threads, model_handle **handle);

/* It takes the NULL that a failure to create leaves. */
MODEL_API void model_destroy(model_handle *handle);

/* Copies the items. They serve each run until the input is set again. */
MODEL_API int model_set_input(model_handle *handle, int input, const void *items, int64_t bytes, const int64_t *shape,
                              int rank);

/* Takes the place of model_set_input in an export with --picture. The format is "rgb", "bgr", "rgba", "bgra", "grey"
 * or "nv21". `stride` is the bytes from one row to the next, or 0 if there is no gap. */
MODEL_API int model_set_picture(model_handle *handle, const void *pixels, int64_t bytes, int width, int height,
                                int stride, const char *format);

MODEL_API int model_compute(model_handle *handle);

/* An output of the last run, which stays until the next. These give NULL or -1 if that run failed. */
MODEL_API const void *model_output_items(const model_handle *handle, int output);
MODEL_API int64_t model_output_bytes(const model_handle *handle, int output);
MODEL_API int64_t model_output_size(const model_handle *handle, int output, int axis);

MODEL_API const char *model_message(int status);

/* A dtype is "float32", "int64", "int32", "uint8" or "bool". A number that is out of range gives NULL or -1. */
MODEL_API int model_input_count(void);
MODEL_API const char *model_input_name(int input);
MODEL_API const char *model_input_dtype(int input);
MODEL_API int model_input_rank(int input);
MODEL_API int model_output_count(void);
MODEL_API const char *model_output_name(int output);
MODEL_API const char *model_output_dtype(int output);
MODEL_API int model_output_rank(int output);

#ifdef __cplusplus
}
#endif
#endif
