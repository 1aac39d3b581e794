// Adds nodes to a model, and works out their results with naive loops that share nothing with the kernels.
// Values are small integers, so that every order of summing gives the same floats and ties are common. Only
// results that are not integers, or that Winograd's method may have rounded, have a tolerance.
#pragma once

#include <random>
#include <string_view>
#include <utility>

#include "models/model.h"
#include "models/window.h"

namespace tflite_ops::test {

enum class Dialect { kOwn, kMediaPipe, kTensorFlow, kBuiltin };

enum class Alignment { kOrigins, kCorners, kCentres };  // Of a resize.

struct BuiltinOp {
  abi::Builtin code;
  const char* name;
};

// Those of layers/list.h.
std::vector<BuiltinOp> listed_builtins();
BuiltinOp builtin(std::string_view name);

struct Pooled {
  int values;
  int indices;
};

class Builder {
 public:
  explicit Builder(uint32_t seed = 0) : random_(seed + 1) {}

  int input(const Ints& shape, abi::ElementType type = abi::kFloat32);
  // From -most to most. Float16 constants come through DEQUANTIZE.
  int constant(const Ints& shape, int most, abi::ElementType type = abi::kFloat32);

  Pooled pool(int x, const Window& window, Dialect dialect, abi::ElementType index_type);
  // The output takes its spatial size from `like`, by a third input or by the options, where the op can.
  int unpool(Pooled pooled, const Window& window, Dialect dialect, int like = kNoTensor,
             bool third_input = false);

  // The window's kernel must be that of the weights, whose channels give the groups or the depth multiplier.
  int conv(int x, int weights, int bias, const Window& window);
  int depthwise(int x, int weights, int bias, const Window& window);
  int transposed_conv(int x, int weights, int bias, const Window& window, const Ints& size, Dialect dialect);

  // Of vectors, or of images with one pixel. It gives vectors.
  int fully_connected(int x, int weights, int bias, Activation activation);

  // ADD, MUL or PRELU, with broadcasting.
  int binary(abi::Builtin code, int a, int b, Activation activation = kNone);
  int activate(int x, Activation activation);
  int logistic(int x);
  int hard_swish(int x);
  int leaky_relu(int x, int slope);
  int average_pool(int x, const Window& window);
  int mean(int x, bool keeps_axes);
  int resize(int x, const Ints& size, bool nearest, Alignment alignment);
  int reshape(int x, const Ints& shape);
  int depth_to_space(int x, int side);
  int softmax(int x, float beta);
  int arg_max(int x, abi::ElementType type);
  // With a scalar `value` it is PADV2.
  int pad(int x, const Ints& before, const Ints& after, int value = kNoTensor);
  int slice(int x, const Ints& begin, const Ints& size, bool strided);
  int concat(const Ints& parts);
  // An op that the delegate cannot take. It rounds too, so its result is exact again.
  int negate(int x);

  // Makes outputs of the results that nothing reads.
  Model build() const;

  Array& operator[](int tensor) { return model_.tensors[tensor]; }

 private:
  int add_tensor(Array array);
  int add_integers(const Ints& values);
  int add_node(abi::Builtin code, const char* name, const Ints& inputs, std::string options, Array output);
  int add_node(BuiltinOp op, const Ints& inputs, std::string options, Array output) {
    return add_node(op.code, op.name, inputs, std::move(options), std::move(output));
  }
  Values draw(const Ints& shape, int least, int most);
  Array convolve(abi::Builtin code, const Array& input, const Array& filter, int bias, const Window& window,
                 const Ints& size);
  Array shifted(int x, const Ints& shape, const Ints& offset, double outside = 0);

  Model model_;
  std::minstd_rand random_;
};

// No constant that multiplies a tensor is larger, which bounds the error of the product.
constexpr int kLargestFactor = 3;

Array zeros(const Ints& shape);
double largest_magnitude(const Array& array);

// Bounds are real values, also where the tensor is quantized.
Array clamped(Array array, Activation activation);

// Steps `at` through `shape` in row-major order. False once it has come round.
bool advance(Ints& at, const Ints& shape);

}  // namespace tflite_ops::test
