#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "base/buffer.h"
#include "base/platform.h"

namespace tflite_ops {
namespace {

// Long enough to bridge the gap between two layers, short enough to hand the core back between frames.
constexpr double kSpinSeconds = 100e-6;

template <class Condition>
bool spin_until(Condition condition) {
  const double deadline = seconds_now() + kSpinSeconds;
  while (!condition()) {
    if (seconds_now() > deadline) return false;
  }
  return true;
}

}  // namespace

class ThreadPool::Crew {
 public:
  explicit Crew(int threads) : shares_(threads) {
    workers_.reserve(threads);
    try {
      for (int thread = 1; thread < threads; ++thread)
        workers_.emplace_back([this, thread] { serve(thread); });
    } catch (const std::exception&) {
      // The threads that did start take over the shares of those that could not.
    }
  }

  ~Crew() {
    stopping_ = true;
    announce();
    for (std::thread& worker : workers_) worker.join();
  }

  bool survived() const { return forks_ == fork_count(); }

  void run(const Job& job) {
    job_ = job;
    const int64_t tasks = ceil_div(job.count, job.task_size);
    const int64_t threads = shares_.size();
    for (int64_t thread = 0; thread < threads; ++thread) {
      shares_[thread].next.store(tasks * thread / threads, std::memory_order_relaxed);
      shares_[thread].end = tasks * (thread + 1) / threads;
    }
    open_ = true;
    announce();
    work(0);
    open_ = false;
    // A worker that lost its core in mid-task may need ours.
    while (!spin_until([this] { return busy_ == 0; })) std::this_thread::yield();
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  // Each thread starts on the same part of every job, so that its rows stay in its own cache.
  struct alignas(kCacheLine) Share {
    std::atomic<int64_t> next{0};
    int64_t end = 0;
  };

  void announce() {
    ++epoch_;
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }

  void serve(int thread) {
    for (uint32_t seen = 0; !stopping_;) {
      const auto announced = [&] { return epoch_ != seen || stopping_; };
      if (!spin_until(announced)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        wake_.wait(lock, announced);
        --sleepers_;
      }
      seen = epoch_;
      ++busy_;
      if (open_) work(thread);
      --busy_;
    }
  }

  void work(int thread) {
    try {
      for (size_t i = 0; i < shares_.size(); ++i) {
        Share& share = shares_[(thread + i) % shares_.size()];
        for (int64_t task; (task = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end;) {
          const int64_t begin = task * job_.task_size;
          job_.call(job_.closure, {begin, std::min(begin + job_.task_size, job_.count)}, thread);
        }
      }
    } catch (...) {
      const std::lock_guard lock(mutex_);
      error_ = std::current_exception();
    }
  }

  const int forks_ = fork_count();
  Job job_{};
  std::vector<Share> shares_;
  std::exception_ptr error_;
  std::atomic<uint32_t> epoch_{0};
  std::atomic<int> busy_{0}, sleepers_{0};
  std::atomic<bool> open_{false}, stopping_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> workers_;
};

ThreadPool::ThreadPool(int threads) : threads_(threads > 1 ? std::min(threads, available_cores()) : 1) {
  if (threads_ > 1) crew_ = std::make_unique<Crew>(threads_);
}

ThreadPool::~ThreadPool() { abandon_crew_after_fork(); }

// A forked child has none of the workers and may hold their locks, so their state cannot even be destroyed.
void ThreadPool::abandon_crew_after_fork() {
  if (crew_ && !crew_->survived()) static_cast<void>(crew_.release());
}

void ThreadPool::run(const Job& job) {
  if (threads_ == 1 || job.count <= job.task_size) {
    for (int64_t begin = 0; begin < job.count; begin += job.task_size) {
      job.call(job.closure, {begin, std::min(begin + job.task_size, job.count)}, 0);
    }
    return;
  }
  abandon_crew_after_fork();
  if (!crew_) crew_ = std::make_unique<Crew>(threads_);
  crew_->run(job);
}

}  // namespace tflite_ops
