#include "models/window.h"

#include <algorithm>

namespace tflite_ops::test {

int Window::pooled_size(size_t axis, int full) const {
  if (padding == "same") return (full + stride[axis] - 1) / stride[axis];
  const int room = full + before[axis] + after[axis] - extent(axis);
  const int size = (room + (ceil_mode ? stride[axis] - 1 : 0)) / stride[axis] + 1;
  return size - (ceil_mode && (size - 1) * stride[axis] >= full + before[axis]);
}

int Window::unpooled_size(size_t axis, int pooled) const {
  if (padding == "same") return pooled * stride[axis];
  return (pooled - 1) * stride[axis] + extent(axis) - before[axis] - after[axis];
}

int Window::pad_in_front(size_t axis, int full, int pooled) const {
  return padding == "same" ? std::max((pooled - 1) * stride[axis] + extent(axis) - full, 0) / 2
                           : before[axis];
}

}  // namespace tflite_ops::test
