// An op resolver for TFLite's C++ interpreter, with our ops in it.
#ifndef TFLITE_OPS_RESOLVER_H_
#define TFLITE_OPS_RESOLVER_H_

#include "tflite_ops.h"

namespace tflite_ops {

// `Base` is any tflite::OpResolver, such as tflite::ops::builtin::BuiltinOpResolver. Our registrations keep
// their own names, unlike those that go through AddCustom, so XNNPACK leaves their nodes alone.
template <class Base>
class OpResolver : public Base {
 public:
  using Base::Base;
  using Base::FindOp;

  const TfLiteRegistration* FindOp(const char* name, int version) const override {
    const TfLiteRegistration* ours = tflite_ops_registration(name);
    return ours ? ours : Base::FindOp(name, version);
  }
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_RESOLVER_H_
