// An app for Paddle Lite's API. It runs in the folder of its exports, and turns in.bin into out.bin.
#undef NDEBUG
#include <cassert>
#include <fstream>
#include <iostream>
#include <sstream>

#include "paddle_api.h"
#include "paddle_use_kernels.h"
#include "paddle_use_ops.h"

using namespace paddle::lite_api;

static std::string Contents(const std::string &path) {
    std::ostringstream bytes;
    bytes << std::ifstream(path, std::ios::binary).rdbuf();
    return bytes.str();
}

static std::shared_ptr<PaddlePredictor> Load(const std::string &path) {
    MobileConfig config;
    config.set_model_from_file(path);
    config.set_threads(2);
    config.set_power_mode(PowerMode::LITE_POWER_HIGH);
    return CreatePaddlePredictor<MobileConfig>(config);
}

static void Refused(const std::string &words, const std::function<void()> &call) {
    std::string message;
    try {
        call();
    } catch (const std::runtime_error &error) {
        message = error.what();
    }
    if (message.find(words) != std::string::npos) return;
    std::cerr << "'" << words << "' isn't in '" << message << "'\n";
    std::exit(1);
}

static const std::shared_ptr<PaddlePredictor> digits = Load("any name.nb");

static void ReadDigits() {
    const std::string pixels = Contents("in.bin");
    std::unique_ptr<Tensor> image(digits->GetInput(0));
    std::unique_ptr<const Tensor> scores(digits->GetOutput(0));
    Refused("call mutable_data", [] { digits->Run(); });
    image->Resize({1, 1, 1, 16});
    image->mutable_data<float>();
    Refused("'image' [1, 1, 1, 16]", [] { digits->Run(); });
    image->Resize({1, 1, 32, static_cast<int64_t>(pixels.size() / 32 / sizeof(float))});
    Refused("call mutable_data", [] { digits->Run(); });
    Refused("holds float, not int32_t", [&] { image->mutable_data<int>(); });
    std::memcpy(image->mutable_data<float>(), pixels.data(), pixels.size());
    digits->Run();
    const shape_t shape = scores->shape();
    assert(shape.size() == 3 && scores->lod().empty() && scores->mutable_data<float>() == scores->data<float>());
    std::ofstream("out.bin", std::ios::binary).write(reinterpret_cast<const char *>(scores->data<float>()), shape[1] * shape[2] * 4);
}

static void SumSequences() {
    MobileConfig config;
    config.set_model_from_buffer(Contents("words.weights"));
    const auto words = CreatePaddlePredictor(config)->Clone();
    assert(words->GetInputNames() == std::vector<std::string>{"ids"});
    assert((words->GetOutputNames() == std::vector<std::string>{"rows", "sums"}));
    const auto ids = words->GetInputByName("ids");
    int64_t items[] = {2, 0, 1};
    ids->Resize({3, 1});
    ids->CopyFromCpu(items);
    Refused("offset", [&] { words->Run(); });
    ids->SetLoD({{0, 1}, {0, 3}});
    Refused("more levels", [&] { words->Run(); });
    ids->SetLoD({{0, 2, 3}});
    words->Run();
    std::vector<float> sums(4);
    words->GetTensor("sums")->CopyToCpu(sums.data());
    assert((sums == std::vector<float>{6, 8, 3, 4}) && (words->GetOutput(1)->shape() == shape_t{2, 2}));
    assert((words->GetOutput(0)->lod() == lod_t{{0, 2, 3}}));

    ids->ShareExternalMemory(items, sizeof items, TargetType::kHost);
    items[0] = 3;
    Refused("out of range", [&] { words->Run(); });
    assert(!words->GetOutput(0)->data<float>());
    Refused("no input 1", [&] { words->GetInput(1); });
    Refused("'rows' 'sums' 'ids'", [&] { words->GetTensor("table"); });
}

static float Apply(const std::string &path, float x) {
    const auto predictor = Load(path);
    predictor->GetInput(0)->Resize({1});
    *predictor->GetInput(0)->mutable_data<float>() = x;
    predictor->Run();
    return *predictor->GetOutput(0)->data<float>();
}

int main() {
    ReadDigits();
    SumSequences();
    assert(Apply("./relu.weights", -2) == 0 && Apply("abs.weights", -2) == 2);
    Refused("several exports have these weights", [] { Load("either.nb"); });
    Refused("missing.nb: the weights file can't be read", [] { Load("missing.nb"); });
    Refused("in.bin: these are not the weights of a linked export", [] { Load("in.bin"); });
}
