#include "fusion/work.h"

#include <algorithm>

#include "kernels/table.h"

namespace tflite_ops {

double Work::cycles() const {
  const Costs& costs = profile().costs;
  return products / costs.products_per_cycle + bytes / costs.bytes_per_cycle;
}

bool outweighs(int64_t weight_bytes, const Work& rows) {
  return weight_bytes > std::max<double>(rows.bytes, profile().caches.stage_weight_bytes);
}

Work pass_over(const Tensors& tensors, const std::vector<int>& reads, const std::vector<int>& writes) {
  Work work;
  for (const std::vector<int>* list : {&reads, &writes}) {
    for (int tensor : *list) {
      if (tensor != kNoTensor) work.bytes += static_cast<double>(count_bytes(tensors.spec(tensor)));
    }
  }
  return work;
}

}  // namespace tflite_ops
