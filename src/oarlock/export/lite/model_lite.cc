// Offers a neural network that was exported by Oarlock to paddle_api.h. Link this file and model.o into the app.
#include "paddle_api.h"

#if defined(__GNUC__) || defined(__clang__)
#define MODEL_API static inline __attribute__((unused))
#else
#define MODEL_API static inline
#endif
$functions

namespace {

using namespace paddle::lite_api;

class Session : public oarlock::Session {
public:
    explicit Session(model_handle *handle) : handle_(handle) {}
    ~Session() override { model_destroy(handle_); }

    std::string Run(const std::vector<oarlock::Array> &inputs, std::vector<oarlock::Array> &outputs) override {
        int status = MODEL_OK;
        for (int i = 0; i < MODEL_INPUTS && status == MODEL_OK; i++) {
            const oarlock::Array &x = inputs[i];
            status = model_set_input(handle_, i, x.items, (int64_t)x.bytes, x.shape.data(), (int)x.shape.size());
        }
        if (status == MODEL_OK) status = model_compute(handle_);
        if (status != MODEL_OK) return model_message(status);
        for (int i = 0; i < MODEL_OUTPUTS; i++) {
            oarlock::Array y = {const_cast<void *>(model_output_items(handle_, i)), 0, {}};
            y.bytes = (size_t)model_output_bytes(handle_, i);
            for (int axis = 0; axis < model_output_rank(i); axis++) y.shape.push_back(model_output_size(handle_, i, axis));
            outputs.push_back(y);
        }
        return "";
    }

private:
    model_handle *handle_;
};

oarlock::Opened Open(const std::string &path, const std::string *buffer, int threads) {
    model_handle *handle;
    const int status = buffer ? model_create_from_memory(buffer->data(), (int64_t)buffer->size(), threads, &handle)
                              : model_create(path.c_str(), threads, &handle);
    oarlock::Opened opened;
    if (status == MODEL_OK) opened.session.reset(new Session(handle));
    else if (status != MODEL_WRONG_WEIGHTS) opened.problem = model_message(status);
    return opened;
}

std::vector<oarlock::Port> Ports(const model_tensor *tensors, int count) {
    const PrecisionType precisions[] = {PRECISION(kFloat), PRECISION(kInt64), PRECISION(kInt32), PRECISION(kUInt8),
                                        PRECISION(kBool)};
    std::vector<oarlock::Port> ports;
    for (int i = 0; i < count; i++) ports.push_back({tensors[i].name, precisions[tensors[i].dtype], tensors[i].lod_of});
    return ports;
}

struct Offer {
    Offer() {
        oarlock::Exports().push_back(
            {"model.weights", Ports(model_inputs[0], MODEL_INPUTS), Ports(model_outputs[0], MODEL_OUTPUTS), Open});
    }
};

// It comes before the app's own global objects, which may make predictors.
#if defined(_MSC_VER) && !defined(__clang__)
#pragma warning(disable : 4073)
#pragma init_seg(lib)
Offer offer;
#else
Offer offer __attribute__((init_priority(200)));
#endif

}  // namespace
