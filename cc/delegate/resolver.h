// Our ops as ordinary custom ops, one node at a time.
#pragma once

#include "tflite/custom_ops.h"

namespace tflite_ops {

// Null if the name is not one of ours.
const abi::Registration* find_registration(const char* name);

// Gives a node that no resolver has answered the kernel of this op.
void resolve_in_place(abi::Context& context, int node, CustomOp op);

// Makes a tflite::OpResolver answer our names. Fails if the object does not behave like one.
void extend_resolver(void* resolver);

}  // namespace tflite_ops
