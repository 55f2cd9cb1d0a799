/* ---- This export prepares its pictures itself. ---- */

/* Where there is an A, the picture is put on white, and its colours aren't premultiplied. NV21 has the rows of Y, and
 * then a row of V and U in turn for every two of those, at the same stride. Its levels are from 0 to 255, as in JPEG. */
typedef enum { $formats } model_format;

typedef struct {
    const void *pixels; /* The top row comes first. */
    int width, height;
    int stride; /* The bytes from one row to the next, or 0 if there is no gap. The last row needs none. */
    model_format format;
} model_picture;

/* The picture's point x is at x * scale_x - offset_x in the model's input. That has a width and a height, and then any
 * padding. */
typedef struct {
    float scale_x, scale_y, offset_x, offset_y, width, height;
} model_placement;

#define MODEL_PLACEMENT $placement /* The output that is a model_placement. */

/* Describes a picture as the inputs of model_measure or model_run_arrays. It copies no pixel. */
static inline model_status model_picture_inputs(const model_picture *picture, model_array inputs[MODEL_INPUTS]) {
    if (!picture || !inputs || (unsigned)picture->format > MODEL_NV21) return MODEL_BAD_ARGUMENT;
    const int is_nv21 = picture->format == MODEL_NV21;
    const int64_t width = picture->width, height = picture->height;
    const int64_t pixel_bytes = picture->format < MODEL_RGBA ? 3 : picture->format < MODEL_GREY ? 4 : 1;
    const int64_t row_bytes = width * pixel_bytes + is_nv21 * (width % 2), rows = height + is_nv21 * (height + 1) / 2;
    const int64_t stride = picture->stride ? picture->stride : row_bytes;
    if (width < 1 || height < 1 || stride < row_bytes) return MODEL_BAD_ARGUMENT;
    if (rows > PTRDIFF_MAX / stride) return MODEL_BAD_SHAPE;
    const int64_t bytes = (rows - 1) * stride + row_bytes, layout[] = {0, height, width, stride, picture->format};
    memset(inputs, 0, MODEL_INPUTS * sizeof *inputs);
    inputs[0].data = (void *)(uintptr_t)picture->pixels;
    inputs[0].bytes = (size_t)bytes;
    inputs[0].shape[0] = bytes;
    memcpy(inputs[1].shape, layout, sizeof layout);
    return MODEL_OK;
}

/* As model_run_arrays. The placement goes to `placement`, unless that is NULL, and not to its entry in `outputs`. */
static inline model_status model_run_picture(model_session *session, const model_picture *picture,
                                             model_array outputs[], model_placement *placement, size_t *arena_bytes) {
    model_array inputs[MODEL_INPUTS];
    model_placement unwanted;
    model_status status = outputs ? model_picture_inputs(picture, inputs) : MODEL_BAD_ARGUMENT;
    if (status) return status;
    const model_array entry = outputs[MODEL_PLACEMENT];
    outputs[MODEL_PLACEMENT].data = placement ? placement : &unwanted;
    outputs[MODEL_PLACEMENT].bytes = sizeof unwanted;
    status = model_run_arrays(session, inputs, outputs, arena_bytes);
    outputs[MODEL_PLACEMENT] = entry;
    return status;
}

