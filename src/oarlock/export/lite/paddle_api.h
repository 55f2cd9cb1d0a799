// Paddle Lite's light C++ API, for models that were exported by Oarlock. It needs C++11.
//
// Link each model's NAME_lite.cc and NAME.o into the app, and give set_model_from_file the path of its NAME.weights.
// A failure throws std::runtime_error or, in a build without exceptions, prints its message and aborts.
#ifndef OARLOCK_PADDLE_API_H
#define OARLOCK_PADDLE_API_H

// Apps count on getting some of these from here.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#define TARGET(name) paddle::lite_api::TargetType::name
#define PRECISION(name) paddle::lite_api::PrecisionType::name

namespace paddle {
namespace lite_api {

using shape_t = std::vector<int64_t>;
using lod_t = std::vector<std::vector<uint64_t>>;

enum class TargetType : int { kUnk = 0, kHost = 1, kX86 = 2, kARM = 4 };
enum class PrecisionType : int { kUnk, kFloat, kInt8, kInt32, kAny, kFP16, kBool, kInt64, kInt16, kUInt8, kFP64 };
enum PowerMode {
    LITE_POWER_HIGH,
    LITE_POWER_LOW,
    LITE_POWER_FULL,
    LITE_POWER_NO_BIND,
    LITE_POWER_RAND_HIGH,
    LITE_POWER_RAND_LOW
};

// An app that asks takes its path for the CPU.
inline bool IsOpenCLBackendValid(bool = false) { return false; }

// What the API is made of. It isn't for apps.
namespace oarlock {

[[noreturn]] inline void Fail(const std::string &message) {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
    throw std::runtime_error(message);
#else
    std::fprintf(stderr, "%s\n", message.c_str());
    std::abort();
#endif
}

struct Port {
    std::string name;
    PrecisionType precision;
    int lod_of;  // -1, or the port whose offsets these are. Such ports come last.
};

struct Array {
    void *items;
    size_t bytes;
    shape_t shape;
};

struct Session {
    virtual ~Session() {}
    // Gives the problem, or nothing. The outputs' items stay until the next run.
    virtual std::string Run(const std::vector<Array> &inputs, std::vector<Array> &outputs) = 0;
};

// It has neither a session nor a problem if the weights are another export's.
struct Opened {
    std::unique_ptr<Session> session;
    std::string problem;
};

struct Export {
    std::string weights_name;
    std::vector<Port> inputs, outputs;
    Opened (*open)(const std::string &path, const std::string *buffer, int threads);
};

inline std::vector<Export> &Exports() {
    static std::vector<Export> exports;
    return exports;
}

template <typename T>
constexpr PrecisionType PrecisionOf() {
    return std::is_same<T, bool>::value       ? PRECISION(kBool)
           : std::is_floating_point<T>::value ? (sizeof(T) == 4 ? PRECISION(kFloat) : PRECISION(kFP64))
           : !std::is_integral<T>::value      ? PRECISION(kUnk)
           : sizeof(T) == 8                   ? PRECISION(kInt64)
           : sizeof(T) == 4                   ? PRECISION(kInt32)
           : sizeof(T) == 2                   ? PRECISION(kInt16)
           : std::is_signed<T>::value         ? PRECISION(kInt8)
                                              : PRECISION(kUInt8);
}

inline std::string Describe(PrecisionType precision) {
    const char *names[] = {"unknown", "float", "int8_t",  "int32_t", "unknown", "float16",
                           "bool",    "int64_t", "int16_t", "uint8_t", "double"};
    return names[static_cast<int>(precision)];
}

inline std::string Describe(const shape_t &shape) {
    std::string text;
    for (int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
    return "[" + text + "]";
}

// An input or an output. The room at `items` is `owned`, the app's own or, for an output, the session's.
struct Slot {
    Port port;
    Array room;
    lod_t lod;
    std::vector<char> owned;

    size_t Bytes() const {
        const bool is_byte = port.precision == PRECISION(kUInt8) || port.precision == PRECISION(kBool);
        double bytes = is_byte ? 1 : port.precision == PRECISION(kInt64) ? 8 : 4;
        for (int64_t size : room.shape) {
            bytes *= static_cast<double>(size);
            if (size < 0 || bytes >= static_cast<double>(PTRDIFF_MAX))
                Fail("'" + port.name + "' can't have the shape " + Describe(room.shape));
        }
        return static_cast<size_t>(bytes);
    }

    void Expect(PrecisionType precision) const {
        if (precision != port.precision)
            Fail("'" + port.name + "' holds " + Describe(port.precision) + ", not " + Describe(precision));
    }
};

}  // namespace oarlock

// A view of a predictor's input or output.
class Tensor {
public:
    explicit Tensor(std::shared_ptr<oarlock::Slot> slot) : slot_(std::move(slot)) {}

    void Resize(const shape_t &shape) { slot_->room.shape = shape; }
    shape_t shape() const { return slot_->room.shape; }
    void SetLoD(const lod_t &lod) { slot_->lod = lod; }
    lod_t lod() const { return slot_->lod; }
    void SetPrecision(PrecisionType precision) { slot_->Expect(precision); }
    PrecisionType precision() const { return slot_->port.precision; }
    TargetType target() const { return TARGET(kHost); }
    bool IsInitialized() const { return slot_->room.items != nullptr; }

    template <typename T>
    const T *data() const {
        if (!std::is_void<T>::value) slot_->Expect(oarlock::PrecisionOf<Item<T>>());
        return static_cast<const T *>(slot_->room.items);
    }

    template <typename T>
    T *mutable_data(TargetType = TARGET(kHost)) const {
        slot_->Expect(oarlock::PrecisionOf<T>());
        if (!slot_->room.items || slot_->room.bytes < slot_->Bytes()) {
            slot_->owned.resize(slot_->Bytes() + 1);
            slot_->room.items = slot_->owned.data();
            slot_->room.bytes = slot_->Bytes();
        }
        return static_cast<T *>(slot_->room.items);
    }

    template <typename T, TargetType = TARGET(kHost)>
    void CopyFromCpu(const T *items) {
        std::copy_n(items, slot_->Bytes() / sizeof(T), mutable_data<T>());
    }

    template <typename T>
    void CopyToCpu(T *items) const {
        if (!IsInitialized() || slot_->room.bytes < slot_->Bytes()) oarlock::Fail("'" + slot_->port.name + "' has no data");
        std::copy_n(data<T>(), slot_->Bytes() / sizeof(T), items);
    }

    void ShareExternalMemory(void *items, size_t bytes, TargetType) {
        slot_->room.items = items;
        slot_->room.bytes = bytes;
    }

private:
    template <typename T>
    using Item = typename std::conditional<std::is_void<T>::value, char, T>::type;

    std::shared_ptr<oarlock::Slot> slot_;
};

class MobileConfig {
public:
    void set_model_from_file(const std::string &path) {
        path_ = path;
        buffer_.reset();
    }
    void set_model_from_buffer(std::string weights) {
        path_ = "the model's buffer";
        buffer_ = std::make_shared<const std::string>(std::move(weights));
    }
    void set_model_from_buffer(const char *weights, size_t bytes) { set_model_from_buffer(std::string(weights, bytes)); }
    const std::string &lite_model_file() const { return path_; }
    bool is_model_from_memory() const { return buffer_ != nullptr; }

    // There are never more threads than cores.
    void set_threads(int threads) {
        const int cores = static_cast<int>(std::thread::hardware_concurrency());
        threads_ = threads < 1 ? 1 : cores && threads > cores ? cores : threads;
    }
    int threads() const { return threads_; }

    // The system places the threads in every mode. One on a slow core just takes less of the work.
    void set_power_mode(PowerMode mode) { mode_ = mode; }
    PowerMode power_mode() const { return mode_; }

private:
    friend class PaddlePredictor;
    std::string path_;
    std::shared_ptr<const std::string> buffer_;
    int threads_ = 1;
    PowerMode mode_ = LITE_POWER_NO_BIND;
};

// It serves one thread at a time. Clone makes another on the same weights.
class PaddlePredictor {
public:
    explicit PaddlePredictor(const MobileConfig &config) : config_(config) {
        Open();
        inputs_ = MakeSlots(export_.inputs);
        outputs_ = MakeSlots(export_.outputs);
    }

    std::unique_ptr<Tensor> GetInput(int i) { return At(inputs_, i, "input"); }
    std::unique_ptr<const Tensor> GetOutput(int i) const { return At(outputs_, i, "output"); }
    std::vector<std::string> GetInputNames() const { return Names(inputs_); }
    std::vector<std::string> GetOutputNames() const { return Names(outputs_); }
    std::unique_ptr<Tensor> GetInputByName(const std::string &name) { return Named(inputs_, name, "input"); }
    std::unique_ptr<const Tensor> GetOutputByName(const std::string &name) const { return Named(outputs_, name, "output"); }

    // Only inputs and outputs exist. `oarlock export --outputs` makes an output of any tensor.
    std::unique_ptr<const Tensor> GetTensor(const std::string &name) const { return Named(Ends(), name, "input or output"); }
    std::unique_ptr<Tensor> GetMutableTensor(const std::string &name) { return Named(Ends(), name, "input or output"); }

    std::shared_ptr<PaddlePredictor> Clone() const { return std::make_shared<PaddlePredictor>(config_); }
    std::string GetVersion() const { return "oarlock"; }

    void Run() {
        std::vector<oarlock::Array> outputs;
        const std::vector<oarlock::Array> inputs = InputArrays();
        for (const auto &slot : outputs_) {
            slot->room = oarlock::Array();
            slot->lod.clear();
        }
        const std::string problem = session_->Run(inputs, outputs);
        if (!problem.empty()) {
            std::string shapes;
            for (const auto &slot : inputs_) shapes += ", '" + slot->port.name + "' " + oarlock::Describe(slot->room.shape);
            oarlock::Fail(config_.path_ + shapes + ": " + problem);
        }
        for (size_t i = 0; i < outputs.size(); i++) {
            const int owner = export_.outputs[i].lod_of;
            const uint64_t *offsets = static_cast<const uint64_t *>(outputs[i].items);
            if (owner < 0) outputs_[i]->room = outputs[i];
            else if (outputs[i].bytes) outputs_[owner]->lod.emplace_back(offsets, offsets + outputs[i].shape[0]);
        }
    }

private:
    using Slots = std::vector<std::shared_ptr<oarlock::Slot>>;

    // The weights tell which export they belong to. Between exports with the same weights, the file's name does.
    void Open() {
        const std::string &path = config_.path_, file = path.substr(path.find_last_of("/\\") + 1);
        std::string problem, linked;
        int matches = 0;
        for (const oarlock::Export &offered : oarlock::Exports()) {
            oarlock::Opened opened = offered.open(path, config_.buffer_.get(), config_.threads_);
            linked += " " + offered.weights_name;
            if (!opened.problem.empty()) problem = opened.problem;
            if (!opened.session) continue;
            export_ = offered;
            session_ = std::move(opened.session);
            if (offered.weights_name == file) return;
            matches++;
        }
        if (matches > 1) oarlock::Fail(path + ": several exports have these weights. Keep the file's exported name");
        if (matches) return;
        if (linked.empty()) problem = "no export is linked in. Build each NAME_lite.cc into the app, not into an archive";
        oarlock::Fail(path + ": " + (problem.empty() ? "these are not the weights of a linked export:" + linked : problem));
    }

    std::vector<oarlock::Array> InputArrays() const {
        std::vector<oarlock::Array> arrays;
        std::vector<size_t> levels(inputs_.size());
        for (const auto &slot : inputs_) {
            if (!slot->room.items || slot->room.bytes < slot->Bytes())
                oarlock::Fail("'" + slot->port.name + "' has no data: call mutable_data after Resize");
            arrays.push_back({slot->room.items, slot->Bytes(), slot->room.shape});
        }
        for (size_t i = inputs_.size(); i < export_.inputs.size(); i++) {
            const int owner = export_.inputs[i].lod_of;
            lod_t &lod = inputs_[owner]->lod;
            const size_t level = levels[owner]++, count = level < lod.size() ? lod[level].size() : 0;
            arrays.push_back({count ? lod[level].data() : nullptr, count * 8, {static_cast<int64_t>(count)}});
        }
        for (size_t i = 0; i < inputs_.size(); i++)
            if (levels[i] && inputs_[i]->lod.size() > levels[i])
                oarlock::Fail("'" + inputs_[i]->port.name + "' has more levels of LoD than the model takes");
        return arrays;
    }

    Slots Ends() const {
        Slots ends = outputs_;
        ends.insert(ends.end(), inputs_.begin(), inputs_.end());
        return ends;
    }

    static Slots MakeSlots(const std::vector<oarlock::Port> &ports) {
        Slots slots;
        for (const oarlock::Port &port : ports)
            if (port.lod_of < 0) slots.emplace_back(new oarlock::Slot{port, oarlock::Array(), {}, {}});
        return slots;
    }

    static std::vector<std::string> Names(const Slots &slots) {
        std::vector<std::string> names;
        for (const auto &slot : slots) names.push_back(slot->port.name);
        return names;
    }

    static std::unique_ptr<Tensor> At(const Slots &slots, int i, const std::string &side) {
        if (i < 0 || static_cast<size_t>(i) >= slots.size())
            oarlock::Fail("there is no " + side + " " + std::to_string(i) + ": the model has " + std::to_string(slots.size()));
        return std::unique_ptr<Tensor>(new Tensor(slots[i]));
    }

    static std::unique_ptr<Tensor> Named(const Slots &slots, const std::string &name, const std::string &side) {
        std::string names;
        for (const auto &slot : slots) {
            if (slot->port.name == name) return std::unique_ptr<Tensor>(new Tensor(slot));
            names += " '" + slot->port.name + "'";
        }
        oarlock::Fail("there is no " + side + " '" + name + "': the model has" + names);
    }

    MobileConfig config_;
    oarlock::Export export_;
    std::unique_ptr<oarlock::Session> session_;
    Slots inputs_, outputs_;
};

template <typename Config>
std::shared_ptr<PaddlePredictor> CreatePaddlePredictor(const Config &config) {
    return std::make_shared<PaddlePredictor>(config);
}

}  // namespace lite_api
}  // namespace paddle
#endif
