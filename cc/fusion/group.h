// Layers that one kernel does in one pass. The kinds that several layers share are in groups/.
#pragma once

#include "fusion/work.h"

namespace tflite_ops {

class Schedule;

class Group {
 public:
  virtual ~Group() = default;

  // The tensors that it reads while it runs. May hold kNoTensor.
  virtual std::vector<int> reads() const = 0;

  // Those of its tensors whose rows it takes to follow each other directly.
  virtual std::vector<int> gapless() const = 0;

  virtual Work work(const Tensors& tensors) const = 0;

  // Packs its weights, and adds the steps that do its work.
  virtual void add_steps(Schedule& schedule) const = 0;

  const char* name = nullptr;  // Of its first node, for errors.
  std::vector<int> nodes;      // Their numbers in the model.
  std::vector<int> outputs;
};

}  // namespace tflite_ops
