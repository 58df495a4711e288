// A device for Kineto's plugin interface, so that the real profiler links, nests and exports GPU work without a GPU.
// Each operator that is named below launches some work, and a stream runs one piece at a time.

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <map>

#include <libkineto.h>
#include <output_base.h>

using namespace libkineto;

namespace {

struct Work {
  ActivityType type;
  const char* name;
  int device;
  int stream;
  int64_t duration;
};

const std::map<std::string, Work> kWorkByOperator = {
    {"aten::addmm", {ActivityType::CONCURRENT_KERNEL, "gemm_bias", 0, 7, 3000000}},
    {"aten::mm", {ActivityType::CONCURRENT_KERNEL, "gemm", 0, 7, 2000000}},
    {"aten::clamp_min", {ActivityType::CONCURRENT_KERNEL, "clamp", 0, 20, 50000}},
    {"aten::sum", {ActivityType::CONCURRENT_KERNEL, "reduce", 1, 7, 70000}},
    {"aten::copy_", {ActivityType::GPU_MEMCPY, "Memcpy HtoD", 0, 7, 11000}},
    {"aten::fill_", {ActivityType::GPU_MEMSET, "Memset (Device)", 0, 7, 1000}},
};
const Work kGraphNode = {ActivityType::CONCURRENT_KERNEL, "graph_node", 0, 7, 400000};
const Work kWait = {ActivityType::CUDA_SYNC, "Stream Sync", 0, 7, 5000};

struct Replay {
  int64_t time;
  int thread;
};

bool enabled = false;
std::vector<uint64_t> operator_ids;
std::vector<Replay> replays;

class Session : public IActivityProfilerSession {
 public:
  void start() override {}
  void stop() override {}
  std::vector<std::string> errors() override { return {}; }
  std::unique_ptr<DeviceInfo> getDeviceInfo() override { return nullptr; }
  std::vector<ResourceInfo> getResourceInfos() override { return {}; }
  std::unique_ptr<CpuTraceBuffer> getTraceBuffer() override { return std::move(buffer_); }
  void pushCorrelationId(uint64_t id) override { operator_ids.push_back(id); }
  void processTrace(ActivityLogger&) override {}

  void processTrace(ActivityLogger& logger, getLinkedActivityCallback linked, int64_t, int64_t) override {
    for (uint64_t id : operator_ids) {
      const ITraceActivity* op = linked(id);
      if (op && kWorkByOperator.count(op->name())) {
        auto& call = addCall("cudaLaunchKernel", op->timestamp() + 1, op->resourceId(), op);
        addWork(kWorkByOperator.at(op->name()), call);
      }
    }
    for (const Replay& replay : replays) {
      auto& call = addCall("cudaGraphLaunch", replay.time, replay.thread, nullptr);
      addWork(kGraphNode, call);
      addWork(kGraphNode, call);
      addWork(kWait, call);
    }
    for (auto& activity : buffer_->activities) {
      logger.handleGenericActivity(*activity);
    }
    operator_ids.clear();
    replays.clear();
  }

 private:
  GenericTraceActivity& add(ActivityType type, const char* name, int id, const ITraceActivity* op) {
    buffer_->emplace_activity(buffer_->span, type, name);
    auto& activity = *buffer_->activities.back();
    activity.id = activity.flow.id = id;
    activity.flow.type = kLinkAsyncCpuGpu;
    activity.linked = op;
    activity.addMetadata("correlation", id);
    return activity;
  }

  GenericTraceActivity& addCall(const char* name, int64_t time, int thread, const ITraceActivity* op) {
    auto& call = add(ActivityType::CUDA_RUNTIME, name, ++correlation_, op);
    call.flow.start = true;
    call.device = getpid();
    call.resource = thread;
    call.startTime = time;
    call.endTime = time + 1;
    return call;
  }

  void addWork(const Work& work, const GenericTraceActivity& call) {
    auto& activity = add(work.type, work.name, call.id, call.linked);
    int64_t& free_from = free_from_[{work.device, work.stream}];
    activity.device = work.device;
    activity.resource = work.stream;
    activity.startTime = std::max(free_from, call.endTime + 5000);
    activity.endTime = free_from = activity.startTime + work.duration;
  }

  std::unique_ptr<CpuTraceBuffer> buffer_ = std::make_unique<CpuTraceBuffer>();
  std::map<std::pair<int, int>, int64_t> free_from_;
  int correlation_ = 1000000;
};

class Device : public IActivityProfiler {
 public:
  const std::string& name() const override { return name_; }
  const std::set<ActivityType>& availableActivities() const override { return activities_; }

  std::unique_ptr<IActivityProfilerSession> configure(const std::set<ActivityType>&, const Config&) override {
    return enabled ? std::make_unique<Session>() : nullptr;
  }

  std::unique_ptr<IActivityProfilerSession> configure(
      int64_t, int64_t, const std::set<ActivityType>& types, const Config& config) override {
    return configure(types, config);
  }

 private:
  std::string name_ = "simulated";
  std::set<ActivityType> activities_;
};

}  // namespace

// Kineto cannot forget a device, so it is switched off for other profiles.
extern "C" void set_enabled(bool value) {
  static bool registered = false;
  if (!registered) {
    api().registerProfilerFactory([] { return std::make_unique<Device>(); });
  }
  registered = true;
  enabled = value;
}

// Launches a graph of two kernels, from no operator.
extern "C" void replay_graph() {
  auto now = std::chrono::system_clock::now().time_since_epoch();
  replays.push_back({std::chrono::nanoseconds(now).count(), static_cast<int>(syscall(SYS_gettid))});
}
