// Many x86 processors take a hundred cycles over a product with a denormal, and trained networks do have
// them.
#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace tflite_ops {

// Treats denormals as zero on this thread while it lives, as XNNPACK does.
class FlushDenormals {
#ifdef __x86_64__
 public:
  FlushDenormals() { _mm_setcsr(saved_ | kFlushResults | kFlushInputs); }
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned kFlushResults = 0x8000, kFlushInputs = 0x40;
  const unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace tflite_ops
