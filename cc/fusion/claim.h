// Which layers are worth taking from the stock runtime. docs/performance.md gives the rule and its evidence.
#pragma once

#include "fusion/graph.h"

namespace tflite_ops {

// Takes the layers that we could run, in order, and says for each whether we should.
std::vector<bool> worth_fusing(const std::vector<Layer>& layers);

}  // namespace tflite_ops
