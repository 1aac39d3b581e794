// Lets a stage start with steps whose rows it reads with a halo, as a 3x3 convolution does. Such a lead-in
// runs just ahead of its readers, into a ring of a few rows, so its output never exists whole.
#pragma once

#include "fusion/stages.h"

namespace tflite_ops {

// Moves steps from the end of each stage to the start of the next, where that keeps a large tensor in the
// cache.
std::vector<Stage> with_lead_ins(const Tensors& tensors, const Steps& steps, std::vector<Stage> stages,
                                 int threads);

// Fills in, for each of a stage's lead-ins, those of its bands that these bands of the stage depend on.
void find_needs(const Steps& steps, const Stage& stage, Range bands, Range* needs);

}  // namespace tflite_ops
