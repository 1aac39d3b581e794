// A fork-join pool in which the caller works too.
#pragma once

#include <cstdint>
#include <memory>

#include "base/portable.h"

namespace tflite_ops {

class ThreadPool {
 public:
  // `threads` counts the caller. More threads than the process has cores would only wait for each other.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return threads_; }

  // Cuts 0..count into ranges of at most `task_size` and calls `task(range, thread)` on each. Never waits for
  // a worker that has not started, allocates nothing, and rethrows what a task throws.
  template <class Task>
  void run(int64_t count, int64_t task_size, const Task& task) {
    const Call call = [](const void* closure, Range range, int thread) {
      (*static_cast<const Task*>(closure))(range, thread);
    };
    run({call, &task, count, task_size});
  }

 private:
  using Call = void (*)(const void* closure, Range range, int thread);
  struct Job {
    Call call;
    const void* closure;
    int64_t count, task_size;
  };
  class Crew;

  void run(const Job& job);
  void abandon_crew_after_fork();

  int threads_;
  std::unique_ptr<Crew> crew_;
};

}  // namespace tflite_ops
